"""Importing and exporting golden questions as a sheet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Prefetch, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import ValidationError

from layers.core.errors import InvalidInput
from layers.core.models import EndUser, Memory, Trace, Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.core.workspaces import find_end_user
from layers.language.timestamps import is_day_first
from layers.working.models import Message
from services.evaluation import sheet_rows
from services.evaluation.golden import Manner, add_question, ensure_set
from services.evaluation.models import Expectation, GoldenQuestion
from services.evaluation.sheet_rows import NAMES, SheetRow, moment_of, read_sheet
from services.recall.diagnosis.lookup import LONGEST_COMPLAINT, Sought, find_said, meant

# --- Finding the memory or message that someone means


@dataclass(frozen=True)
class NamedAnswer:
    """The memory or message that someone meant by an id or by its words."""

    given: str
    row: Memory | Message
    guessed: bool = False
    """It was found by meaning, so a person should see what was taken."""


def resolve(end_user: EndUser, given: str, *, field: str) -> list[NamedAnswer]:
    """Find the memories or messages that an id, several ids, or words stand for. No error quotes `given`."""
    if row := _by_id(end_user, given, field):
        return [NamedAnswer(given, row)]
    parts = [part for part in re.split(r"""[\s,;，；、\[\]'"]+""", given) if part]
    rows = [_by_id(end_user, part, field) for part in parts] if all(map(_looks_like_an_id, parts)) else []
    if rows and all(rows):
        return [NamedAnswer(part, row) for part, row in zip(parts, rows, strict=True) if row]
    if row := _by_exact_words(end_user, given) or _by_exact_words(end_user, " ".join(given.split())):
        return [NamedAnswer(given, row)]
    if rows:
        raise InvalidInput(field, _("This user has no memory or message with that id."))
    found = meant(find_said(end_user.workspace, end_user.pk, Sought(given[:LONGEST_COMPLAINT])))
    if not found:
        raise InvalidInput(field, _("Nothing that the hub holds for this user says that."))
    return [NamedAnswer(given, next(filter(_is_current, found), found[0]), guessed=True)]


def memories_of(row: Memory | Message, *, field: str) -> list[Memory]:
    """Return this memory, or those made from this message, since only a memory can be forbidden."""
    made = [row] if isinstance(row, Memory) else list(Memory.objects.filter(sources__message=row))
    if not made:
        raise InvalidInput(field, _("That message made no memory, so there is nothing to forbid."))
    return made


def name_of(row: Memory | Message) -> str:
    """Return the id by which `resolve` finds a row. A message's is unique only within its conversation."""
    return str(row.pk) if isinstance(row, Memory) else f"{row.conversation.external_id}/{row.external_id}"


def _by_id(end_user: EndUser, given: str, field: str) -> Memory | Message | None:
    if (pk := _as_uuid(given)) and (memory := _memories(end_user).filter(pk=pk).first()):
        return memory
    in_full = Concat("conversation__external_id", Value("/"), "external_id", output_field=TextField())
    # A spreadsheet writes the number 17 as 17.0.
    ids = {given, given.removesuffix(".0")} if re.fullmatch(r"\d+\.0", given) else {given}
    found = list(_messages(end_user).alias(in_full=in_full).filter(Q(external_id__in=ids) | Q(in_full=given))[:2])
    if len(found) > 1:
        raise InvalidInput(field, _("Several conversations have a message with that id. Write conversation/message."))
    return found[0] if found else None


def _by_exact_words(end_user: EndUser, given: str) -> Memory | Message | None:
    same = list(_memories(end_user).filter(text__iexact=given).order_by("-layer", "-at")[:20])
    if same:
        return next(filter(_is_current, same), same[0])
    return _messages(end_user).filter(text__iexact=given).order_by("-at").first()


def _memories(end_user: EndUser) -> QuerySet[Memory]:
    return Memory.objects.filter(Q(end_user=end_user) | Q(end_user=None), workspace=end_user.workspace_id)


def _messages(end_user: EndUser) -> QuerySet[Message]:
    return Message.objects.filter(conversation__end_user=end_user).select_related("conversation")


def _is_current(row: Memory | Message) -> bool:
    return isinstance(row, Memory) and row.state in CURRENT_STATES and not row.outdated


def _looks_like_an_id(part: str) -> bool:
    return part.isascii() and any(map(str.isdigit, part))


def _as_uuid(text: str) -> UUID | None:
    try:
        return UUID(text)
    except ValueError:
        return None


# --- Importing


@dataclass(frozen=True)
class SkippedRow:
    row: int
    reason: str
    column: str = ""
    question: str = ""


@dataclass
class SheetReport:
    added: int = 0
    extended: int = 0
    unchanged: int = 0
    """These three count questions, of which one may take several rows."""
    skipped: list[SkippedRow] = field(default_factory=list)
    guesses: list[tuple[int, NamedAnswer]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def import_questions(
    *, workspace: Workspace, data: bytes, actor: str, set_name: str = "", encoding: str = ""
) -> SheetReport:
    """Add a file's golden questions. Each row stands or falls alone, and uploading it twice adds nothing.

    `set_name` is for the rows that name no set. Without an `encoding` it is guessed.
    """
    sheet = read_sheet(data, encoding)
    before = dict(GoldenQuestion.objects.filter(workspace=workspace).values_list("pk", "revision"))
    report, after = SheetReport(notes=sheet.notes), dict[UUID, int]()
    day_first = is_day_first(row.cells.get("at", "") for row in sheet.rows)
    for row in sheet.rows:
        try:
            question, guesses = _import_row(workspace, row, actor, set_name, day_first)
        except InvalidInput as error:
            column = "question" if error.field == "query" else error.field
            report.skipped.append(SkippedRow(row.number, str(error), column, row.cells.get("question", "")))
        else:
            after[question.pk] = question.revision
            report.guesses += [(row.number, guess) for guess in guesses]
    report.added = len(after.keys() - before.keys())
    report.unchanged = len(after.items() & before.items())
    report.extended = len(after) - report.added - report.unchanged
    return report


@transaction.atomic
def add_by_names(
    *,
    end_user: EndUser,
    query: str,
    should: Sequence[str],
    must_not: Sequence[str],
    actor: str,
    set_name: str = "",
    trace: Trace | None = None,
    manner: Manner | None = None,
) -> tuple[GoldenQuestion, list[NamedAnswer]]:
    """Add a question whose answers are ids or words. Return it, and the answers that were found by meaning."""
    wanted = [named for given in should for named in resolve(end_user, given, field="should")]
    banned = [named for given in must_not for named in resolve(end_user, given, field="must_not")]
    question = add_question(
        end_user=end_user,
        query=query,
        actor=actor,
        should=[named.row for named in wanted],
        must_not=[memory for named in banned for memory in memories_of(named.row, field="must_not")],
        golden_set=ensure_set(workspace=end_user.workspace, name=set_name) if set_name else None,
        trace=trace,
        manner=manner,
    )
    return question, [named for named in (*wanted, *banned) if named.guessed]


def end_user_named(workspace: Workspace, user_id: str) -> EndUser:
    """Find the user with this id, or raise `InvalidInput`. A spreadsheet may have written 17 as 17.0."""
    if not user_id:
        raise InvalidInput("user_id", _("It names no user."))
    end_user = find_end_user(workspace=workspace, user_id=user_id)
    if end_user is None and re.fullmatch(r"\d+\.0", user_id):
        end_user = find_end_user(workspace=workspace, user_id=user_id.removesuffix(".0"))
    if end_user is None:
        raise InvalidInput("user_id", _("This workspace has no user with exactly that id."))
    return end_user


def _import_row(
    workspace: Workspace, row: SheetRow, actor: str, set_name: str, day_first: bool | None
) -> tuple[GoldenQuestion, list[NamedAnswer]]:
    if row.fault:
        raise InvalidInput("", row.fault)
    if row.inner_users and EndUser.objects.filter(workspace=workspace, external_id__in=row.inner_users).exists():
        raise InvalidInput("", _("One of its cells holds further rows. Is a quotation mark left open?"))
    return add_by_names(
        end_user=end_user_named(workspace, row.cells.get("user_id", "")),
        query=row.cells.get("question", ""),
        should=row.answers["should"],
        must_not=row.answers["must_not"],
        actor=actor,
        set_name=row.cells.get("set", set_name),
        manner=_manner(workspace, row.cells, day_first),
    )


def _manner(workspace: Workspace, cells: dict[str, str], day_first: bool | None) -> Manner:
    zone = workspace.zone
    at = moment_of(cells["at"], zone, day_first=day_first) if "at" in cells else timezone.localtime(timezone=zone)
    try:
        return Manner.read(cells.get("asked", "{}"), at=at, agent_id=cells.get("agent_id", ""))
    except (ValidationError, ValueError, TypeError, RecursionError) as error:
        raise InvalidInput("asked", _("Leave this column as it was exported, or empty.")) from error


# --- Exporting, as a file that can be uploaded again

TEMPLATE_COLUMNS = ("user_id", "question", "should", "must_not", "set")


def with_answers(questions: QuerySet[GoldenQuestion]) -> QuerySet[GoldenQuestion]:
    """Load the questions together with their users, sets and expected answers."""
    answers = Prefetch("expectations", Expectation.objects.select_related("memory", "message__conversation"))
    return questions.select_related("end_user", "golden_set").prefetch_related(answers)


def as_csv(questions: QuerySet[GoldenQuestion]) -> bytes:
    return _table([list(NAMES), *([_cell(row[column]) for column in NAMES] for row in _rows(questions))])


def as_json_lines(questions: QuerySet[GoldenQuestion]) -> bytes:
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in _rows(questions)).encode()


def template() -> bytes:
    """Return a CSV with the header and one example row."""
    example = ["ada", _("What am I allergic to?"), _("I am allergic to peanuts."), "", ""]
    return _table([list(TEMPLATE_COLUMNS), example])


def _rows(questions: QuerySet[GoldenQuestion]) -> Iterator[dict[str, Any]]:
    for question in with_answers(questions).order_by("golden_set__name", "pk").iterator(chunk_size=500):
        answers = [(one.forbidden, row) for one in question.expectations.all() if (row := one.memory or one.message)]
        asked = dict(question.asked)
        yield {
            "user_id": question.end_user.external_id,
            "question": question.query,
            "should": [name_of(row) for forbidden, row in answers if not forbidden],
            "must_not": [name_of(row) for forbidden, row in answers if forbidden],
            "set": question.golden_set.name,
            "at": asked.pop("at"),
            "agent_id": asked.pop("agent_id", ""),
            "asked": asked,
        }


def _cell(value: str | list[str] | dict[str, Any]) -> str:
    if isinstance(value, list) and not any("|" in one or "\n" in one for one in value):
        return "\n".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) if value else ""


def _table(rows: Iterable[list[str]]) -> bytes:
    """Write rows as a CSV. Without the byte-order mark, Excel would not take it for UTF-8."""
    out = io.StringIO()
    csv.writer(out).writerows([sheet_rows.defused(cell) for cell in row] for row in rows)
    return out.getvalue().encode("utf-8-sig")
