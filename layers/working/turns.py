"""A conversation's messages with their digests, which are made at first need and kept on the message."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from django.db.models import F, Func, JSONField, Q, Value

from layers.core import inference
from layers.working.digests import Digest, Point, digest_of, mark_for
from layers.working.models import PROMPT_ROLES, Conversation, Message

MOST_TURNS = 5000
STAGE_TURNS = 10
BATCH = 100
QUESTION_CHARACTERS = 600
_DIGESTED = ("conversation", "position", "role", "text", "tool_calls", "served", "sensitivity")
# The parts themselves may be megabytes.
_PART_TYPES = Func(F("attachments"), Value("$[*].type"), function="jsonb_path_query_array", output_field=JSONField())


@dataclass(frozen=True)
class Turn:
    pk: int
    position: int
    role: str
    speaker: str
    digest: Digest
    call_ids: list[str] = field(default_factory=list)
    answers: str = ""
    """The id of the call whose result it is."""

    @property
    def number(self) -> int:
        return self.position + 1


@dataclass(frozen=True)
class Noted:
    turn: Turn
    point: Point


def turns_of(conversation: Conversation, *, only_agent: str | None = None, within: range | None = None) -> list[Turn]:
    """The latest `MOST_TURNS`, or those at the positions `within`; oldest first, without prompts or expired ones."""
    visible = Q() if only_agent is None else Q(agent_id__in=["", only_agent])
    places = Q(position__in=within) if within else Q(position__gte=conversation.length - MOST_TURNS)
    messages = conversation.messages.filter(visible, places).exclude(outcome=Message.Outcome.EXPIRED)
    messages = messages.exclude(role__in=PROMPT_ROLES).order_by("position")
    _digest(conversation, list(messages.filter(gist__isnull=True).values_list("position", flat=True)))
    rows = messages.values_list("pk", "position", "role", "name", "gist", "tool_call_id")
    return [
        Turn(pk, position, role, name or role, Digest.from_json(gist["digest"]), gist["call_ids"], answers)
        for pk, position, role, name, gist, answers in rows
        if gist  # or else it was posted this moment
    ]


def keep_digest(turn: Turn, digest: Digest) -> None:
    Message.objects.filter(pk=turn.pk).update(gist={"digest": digest.as_json(), "call_ids": turn.call_ids})


def drop_digests(places: Iterable[tuple[int, int]]) -> None:
    """Forget what may quote the messages at these conversations and positions: the next turn's, and their stage's."""
    for conversation, stage in {(conversation, position // STAGE_TURNS) for conversation, position in places}:
        positions = (stage * STAGE_TURNS, (stage + 1) * STAGE_TURNS)
        Message.objects.filter(conversation=conversation, position__range=positions).update(gist=None)


def calls_of(message: Message) -> list[dict[str, Any]]:
    """As they are sent: one that came without an id is given one."""
    return [
        call | {"id": str(call["id"] or f"c{message.position + 1}-{place}")}
        for place, call in enumerate(message.tool_calls)
    ]


def _digest(conversation: Conversation, positions: list[int]) -> None:
    left = iter(positions)
    while batch := list(islice(left, BATCH)):
        near = conversation.messages.filter(position__in={*batch, *(position - 1 for position in batch)})
        messages = {one.position: one.as_served() for one in near.only(*_DIGESTED)}
        parts = dict(near.values_list("position", _PART_TYPES))
        if sealed := [one.pk for one in messages.values() if one.is_sealed]:
            for position, attachments in near.filter(pk__in=sealed).values_list("position", "attachments"):
                parts[position] = [part["type"] for part in attachments if "type" in part]
        for message in map(messages.__getitem__, batch):
            before = messages.get(message.position - 1)
            before = before if before and message.may_quote(before) else None
            asked = before.text[-QUESTION_CHARACTERS:] if before and before.role != message.role else ""
            calls, left_out = calls_of(message), mark_for(parts[message.position])
            digest = digest_of(
                message.role, message.text, calls, inference.count_tokens, asked=asked, left_out=left_out
            )
            message.gist = {
                "digest": digest.as_json(),
                "call_ids": [str(call["id"] or "") for call in message.tool_calls],
            }
            if message.is_sealed:  # `bulk_update` seals nothing
                message.save(update_fields=["gist"])
        Message.objects.bulk_update([messages[place] for place in batch if not messages[place].is_sealed], ["gist"])
