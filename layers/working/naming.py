"""Giving each message of a post its id: the caller's, the one that it got when it was posted before, or a new one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import uuid4

from django.db.models import Min, Q
from django.utils import timezone

from layers.core.models.owners import ID_LENGTH
from layers.core.models.sealing import keyed
from layers.working.models import PROMPT_ROLES, Conversation, Message
from layers.working.resending import Posted, Stored, find_resent

# How many of a conversation's latest messages a post is compared with.
MOST_COMPARED = 5000
_WORDLESS = (Message.Outcome.DELETED, Message.Outcome.EXPIRED)


@dataclass(frozen=True)
class Draft:
    """A posted message that is not stored yet."""

    row: Message
    digests: Sequence[int]
    """Its own digest, and then any other that it may have been stored under."""
    is_timed: bool
    turns: Sequence["Draft"] = ()
    """What it is stored as, if it holds several turns."""

    @property
    def stored_digests(self) -> list[int]:
        """Each in the clear, and then sealed: history may be resent at another sensitivity."""
        return [one for digest in self.digests for one in (digest, keyed(digest, self.row.subject_id))]


def as_compared(draft: Draft, conversation: Conversation) -> Sequence[Draft]:
    """Return a message's turns, or else the message itself if an id names it or it was once stored in one piece."""
    if not draft.turns or draft.row.external_id:
        return [draft]

    def is_stored(one: Draft) -> bool:
        return conversation.messages.filter(digest__in=one.stored_digests).exists()

    return [draft] if is_stored(draft) and not all(map(is_stored, draft.turns)) else draft.turns


def rows_of(draft: Draft) -> list[Message]:
    """Return the rows that a named message is stored as. The last has its id, and the others' ids begin with it."""
    rows = [turn.row for turn in draft.turns] or [draft.row]
    name = draft.row.external_id
    for row in rows[:-1]:
        suffix = f"#{uuid4().hex[:8]}"  # random, so that it is never an id of the caller's
        row.external_id = name[: ID_LENGTH - len(suffix)] + suffix
    rows[-1].external_id = name
    return rows


def name_unnamed(drafts: Sequence[Draft], conversation: Conversation) -> None:
    """Give each message without an id the one that it got before, if it was posted before, or else a new one.

    A system prompt, or a message with a time of its own, is known by its content. Any other is known by its place.
    """
    _name_by_content(drafts, conversation)
    turns = [draft for draft in drafts if draft.row.role not in PROMPT_ROLES]
    if any(not draft.row.external_id for draft in turns):
        _name_by_place(turns, conversation)
    for draft in turns:
        draft.row.external_id = draft.row.external_id or uuid4().hex[:16]


def _name_by_content(drafts: Sequence[Draft], conversation: Conversation) -> None:
    seen: Counter[int] = Counter()
    choices: list[tuple[Message, list[str]]] = []
    for draft in drafts:
        row = draft.row
        seen[row.digest] += 1
        if not row.external_id and (draft.is_timed or row.role in PROMPT_ROLES):
            choices.append((row, [f"{digest % 2**64:016x}-{seen[row.digest]}" for digest in draft.stored_digests]))
    known = conversation.messages.filter(external_id__in=[name for _, names in choices for name in names])
    taken = set(known.values_list("external_id", flat=True))
    for row, names in choices:
        row.external_id = next((name for name in names if name in taken), names[row.is_sealed])


def _name_by_place(drafts: Sequence[Draft], conversation: Conversation) -> None:
    posted = list(map(_posted, drafts))
    turns = conversation.messages.exclude(role__in=PROMPT_ROLES)
    alike = Q(digest__in={digest for new in posted for digest in new.digests})
    alike |= Q(external_id__in=[new.id for new in posted if new.id])
    compared = turns.filter(position__gte=conversation.length - MOST_COMPARED)
    first = compared.filter(alike).aggregate(first=Min("position"))["first"]
    if first is None:
        return
    now = timezone.now()
    rows = turns.filter(position__gte=first).order_by("position")
    stored = [
        Stored(name, digest, role, now - received, trace_id, outcome in _WORDLESS)
        for name, digest, role, received, trace_id, outcome in rows.values_list(
            "external_id", "digest", "role", "created_at", "trace", "outcome"
        )
    ]
    from_first = not turns.filter(position__lt=first).exists()
    for place, earlier in find_resent(stored, posted, from_first=from_first).items():
        drafts[place].row.external_id = earlier.id


def _posted(draft: Draft) -> Posted:
    row = draft.row
    call_ids = [str(call["id"] or "") for call in row.tool_calls]
    digests = [] if row.external_id else draft.stored_digests
    return Posted(row.role, row.text, digests, row.external_id, call_ids, row.trace_id)
