"""The memory or message that someone means by an id, or by its words."""

import re
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.utils.translation import gettext as _

from layers.core.errors import InvalidInput
from layers.core.models import Memory, Subject
from layers.core.models.memories import CURRENT_STATES
from layers.recall.diagnosis.finding import LONGEST_TEXT, Sought, find_said, meant
from layers.working.models import Message


@dataclass(frozen=True)
class Named:
    given: str
    row: Memory | Message
    guessed: bool = False
    """It was found by meaning, so a person should see what was taken."""


def resolve(subject: Subject, given: str, *, field: str) -> list[Named]:
    """`given` is an id, several ids, or words. No error quotes it."""
    if row := _by_id(subject, given, field):
        return [Named(given, row)]
    parts = [part for part in re.split(r"""[\s,;，；、\[\]'"]+""", given) if part]
    rows = [_by_id(subject, part, field) for part in parts] if all(map(_looks_like_an_id, parts)) else []
    if rows and all(rows):
        return [Named(part, row) for part, row in zip(parts, rows, strict=True) if row]
    if row := _by_exact_words(subject, given) or _by_exact_words(subject, " ".join(given.split())):
        return [Named(given, row)]
    if rows:
        raise InvalidInput(field, _("This user has no memory or message with that id."))
    if not (found := meant(find_said(subject.workspace, subject.pk, Sought(given[:LONGEST_TEXT])))):
        raise InvalidInput(field, _("Nothing that the hub holds for this user says that."))
    return [Named(given, next(filter(_is_current, found), found[0]), guessed=True)]


def memories_of(row: Memory | Message, *, field: str) -> list[Memory]:
    """Only a memory can be forbidden."""
    if not (made := [row] if isinstance(row, Memory) else list(Memory.objects.filter(sources__message=row))):
        raise InvalidInput(field, _("That message made no memory, so there is nothing to forbid."))
    return made


def name_of(row: Memory | Message) -> str:
    """What `resolve` takes. A message's id is unique only within its conversation."""
    return str(row.pk) if isinstance(row, Memory) else f"{row.conversation.external_id}/{row.external_id}"


def _by_id(subject: Subject, given: str, field: str) -> Memory | Message | None:
    if (pk := _as_uuid(given)) and (memory := _memories(subject).filter(pk=pk).first()):
        return memory
    in_full = Concat("conversation__external_id", Value("/"), "external_id", output_field=TextField())
    # A spreadsheet writes the number 17 as 17.0.
    ids = {given, given.removesuffix(".0")} if re.fullmatch(r"\d+\.0", given) else {given}
    found = list(_messages(subject).alias(in_full=in_full).filter(Q(external_id__in=ids) | Q(in_full=given))[:2])
    if len(found) > 1:
        raise InvalidInput(field, _("Several conversations have a message with that id. Write conversation/message."))
    return found[0] if found else None


def _by_exact_words(subject: Subject, given: str) -> Memory | Message | None:
    same = list(_memories(subject).filter(text__iexact=given).order_by("-layer", "-at")[:20])
    if same:
        return next(filter(_is_current, same), same[0])
    return _messages(subject).filter(text__iexact=given).order_by("-at").first()


def _memories(subject: Subject) -> QuerySet[Memory]:
    return Memory.objects.filter(Q(subject=subject) | Q(subject=None), workspace=subject.workspace_id)


def _messages(subject: Subject) -> QuerySet[Message]:
    return Message.objects.filter(conversation__subject=subject).select_related("conversation")


def _is_current(row: Memory | Message) -> bool:
    return isinstance(row, Memory) and row.state in CURRENT_STATES and not row.outdated


def _looks_like_an_id(part: str) -> bool:
    return part.isascii() and any(map(str.isdigit, part))


def _as_uuid(text: str) -> UUID | None:
    try:
        return UUID(text)
    except ValueError:
        return None
