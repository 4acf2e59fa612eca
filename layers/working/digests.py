"""Digests: what each message does to its conversation's task, and which of those points still stand."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from itertools import islice
from typing import Any

from django.db.models import F, Func, JSONField, Q, Value

from layers.core import inference
from layers.language import traits
from layers.language.entities import find_entities
from layers.language.lexicon import cue, has_chinese, plain
from layers.language.noise import strip_markup, strip_noise
from layers.language.sentences import Count, is_question, only_asks, sentences
from layers.language.smalltalk import sift
from layers.language.terms import terms
from layers.language.text import one_line
from layers.language.traits import read_emotion
from layers.working.models import PROMPT_ROLES, TOOL_ROLES, Conversation, Message, Role

# --- Digesting one message, with no database

MOST_POINTS, LONGEST_POINT = 8, 400
# A user's decision often comes with the code or the list that it is about.
LONGEST_WHOLE, LONGEST_WHOLE_WITH_POINTS = 600, 4000
LINE_CHARACTERS, LINE_CHARACTERS_IN_CHINESE = 90, 36
VAGUE_BELOW = 0.6
MEDIA = ("image", "audio", "video", "file", "document")
_THOUGHT = re.compile("thinking|reasoning")
_FIGURE = re.compile(r"\d|[百千万]")


class PointKind(StrEnum):
    """What a sentence does to the task. The weightiest kind comes first."""

    CONSTRAINT = "constraint"
    DECISION = "decision"
    OPEN = "open"
    PROMISE = "promise"
    GOAL = "goal"
    STATE = "state"
    FACT = "fact"


@dataclass(frozen=True)
class Point:
    """A sentence that bears on the conversation's task."""

    kind: PointKind
    text: str
    confidence: float = 0.8

    @property
    def is_vague(self) -> bool:
        return self.confidence < VAGUE_BELOW


@dataclass(frozen=True)
class Digest:
    """What working memory keeps of one message: its size, its points and shorter forms of its text."""

    tokens: int
    """Of its text, as a prompt would have it."""
    call_tokens: int = 0
    line: str = ""
    """Empty for small talk."""
    whole: str = ""
    """All of a short message that makes a point, or is the user's, with its line breaks."""
    left_out: str = ""
    """The mark that stands for its images, sounds and files."""
    points: list[Point] = field(default_factory=list)
    entities: list[str] = field(default_factory=list)
    emotion: str = "neutral"
    confidence: float = 0.8
    stage: str = ""
    """On the last message of a stage, an LLM's summary of all of it."""

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Digest":
        points = [Point(PointKind(one["kind"]), one["text"], one["confidence"]) for one in stored["points"]]
        return replace(cls(**stored), points=points)


def spoken(text: str) -> str:
    """Return a text without our recalled block or a gateway's wrapping, and with a mark for any encoded data."""
    said = strip_noise(text)
    return said if said == strip_markup(text).strip() else f"{said} [encoded data left out]".strip()


def mark_for(part_types: Sequence[str]) -> str:
    """Return a mark for attachments, such as "[image, audio left out]". A model's own reasoning needs none."""
    shown = (one for one in part_types if not _THOUGHT.search(one))
    names = Counter(next((name for name in MEDIA if name in one), "attachment") for one in shown)
    listed = ", ".join(name if count == 1 else f"{count} {name}s" for name, count in names.items())
    return f"[{listed} left out]" if names else ""


def marked(text: str, left_out: str) -> str:
    return " ".join(filter(None, [text, left_out]))


def digest_of(
    role: str, text: str, calls: Sequence[dict[str, Any]], count: Count, *, asked: str = "", left_out: str = ""
) -> Digest:
    """Digest one message.

    `asked` is the end of the message before it, which a bare yes or "the second one" makes no sense without.
    """
    text = spoken(text)
    call_tokens = count(json.dumps(list(calls), ensure_ascii=False)) if calls else 0
    sized = Digest(count(marked(text, left_out)), call_tokens, left_out=left_out)
    called = ", ".join(f"{call['function']['name']}({call['function']['arguments'][:60]})" for call in calls[:3])
    if role in TOOL_ROLES:
        return replace(sized, line=_shortened(text))
    said = sift(text).said
    points = [
        Point(kind, one_line(one, LONGEST_POINT), traits.confidence(one)) for one in said if (kind := _kind(one, role))
    ]
    points = (
        sorted(points, key=lambda point: list(PointKind).index(point.kind))[:MOST_POINTS]
        if len(points) > MOST_POINTS
        else points
    )
    if agreed := _agreement(text, asked, role):
        return replace(sized, line=_shortened(agreed.text), points=[agreed])
    is_users = role == Role.USER
    longest = LONGEST_WHOLE_WITH_POINTS if points and is_users else LONGEST_WHOLE
    is_quotable = (points or (is_users and (said or left_out))) and len(text) <= longest
    return replace(
        sized,
        line=_shortened(called or max(said[:3], key=lambda one: len(set(terms(one))), default="")),
        whole=marked(text, left_out) if is_quotable else "",
        points=points,
        entities=find_entities(text),
        emotion=read_emotion(text),
        confidence=traits.confidence(text),
    )


def _kind(sentence: str, role: str) -> PointKind | None:
    """Return the kind of point that a sentence makes, if any.

    The assistant's advice is full of "must" and "never", so only what it promises or has done counts.
    """
    folded = cue("salience", "figure_of_speech").blank(plain(sentence))

    def has(*cues: str) -> bool:
        return any(cue(*name.split(".")).is_in(folded) for name in cues)

    if only_asks(sentence):
        return PointKind.GOAL if role == Role.USER and has("digests.goal") else None
    if role != Role.USER:
        return PointKind.PROMISE if has("digests.promise") else PointKind.STATE if has("digests.state") else None
    cues = {
        PointKind.OPEN: ["digests.open"],
        PointKind.DECISION: ["salience.decision", "digests.decision"],
        PointKind.CONSTRAINT: [
            "salience.constraint",
            "salience.deadline",
            "salience.remember",
            "salience.safety",
            "digests.constraint",
        ],
        PointKind.STATE: ["digests.state"],
        PointKind.GOAL: ["digests.goal"],
        PointKind.PROMISE: ["salience.commitment"],
    }
    kind = next((kind for kind, names in cues.items() if has(*names)), None)
    return kind or (PointKind.DECISION if has("digests.change") and _FIGURE.search(folded) else None)


def _agreement(text: str, asked: str, role: str) -> Point | None:
    """Return the decision that a user makes by answering a proposal or picking an option, if this is one."""
    if role == Role.USER and asked and len(text) <= LINE_CHARACTERS and cue("digests", "picks").is_in(plain(text)):
        return Point(PointKind.DECISION, f"{one_line(asked, LONGEST_WHOLE)} — {one_line(text, LINE_CHARACTERS)}")
    question = next((one for one in reversed(sentences(asked)[-2:]) if is_question(one)), "")
    if role != Role.USER or len(text) > LINE_CHARACTERS or not cue("digests", "proposal").is_in(plain(question)):
        return None
    if cue("digests", "answer").at(plain(text)):
        return Point(PointKind.DECISION, one_line(f"{question} — {text}", LONGEST_POINT), traits.confidence(text))
    return None


def _shortened(text: str) -> str:
    return one_line(text, LINE_CHARACTERS_IN_CHINESE if has_chinese(text[:LINE_CHARACTERS]) else LINE_CHARACTERS)


# --- Stored digests, which are made at first need and kept on the message

MOST_MESSAGES = 5000
STAGE_MESSAGES = 10
BATCH = 100
QUESTION_CHARACTERS = 600
_DIGESTED = ("conversation", "position", "role", "text", "tool_calls", "served", "sensitivity")
# The parts themselves may be megabytes.
_PART_TYPES = Func(F("attachments"), Value("$[*].type"), function="jsonb_path_query_array", output_field=JSONField())


@dataclass(frozen=True)
class DigestedMessage:
    """A stored message as working memory sees it: its place, its speaker and its digest."""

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
    """A point, with the message that made it."""

    message: DigestedMessage
    point: Point


def digested_messages(
    conversation: Conversation, *, only_agent: str | None = None, within: range | None = None
) -> list[DigestedMessage]:
    """Return a conversation's messages with their digests, oldest first, without prompts or expired ones.

    They are the latest `MOST_MESSAGES`, or those at the positions `within`. Missing digests are made and stored.
    """
    visible = Q() if only_agent is None else Q(agent_id__in=["", only_agent])
    places = Q(position__in=within) if within else Q(position__gte=conversation.length - MOST_MESSAGES)
    messages = conversation.messages.filter(visible, places).exclude(outcome=Message.Outcome.EXPIRED)
    messages = messages.exclude(role__in=PROMPT_ROLES).order_by("position")
    _store_digests(conversation, list(messages.filter(gist__isnull=True).values_list("position", flat=True)))
    rows = messages.values_list("pk", "position", "role", "name", "gist", "tool_call_id")
    return [
        DigestedMessage(pk, position, role, name or role, Digest.from_json(gist["digest"]), gist["call_ids"], answers)
        for pk, position, role, name, gist, answers in rows
        if gist  # or else it was posted this moment
    ]


def keep_digest(message: DigestedMessage, digest: Digest) -> None:
    Message.objects.filter(pk=message.pk).update(gist={"digest": digest.as_json(), "call_ids": message.call_ids})


def drop_digests(places: Iterable[tuple[int, int]]) -> None:
    """Drop the digests that may quote these (conversation, position) pairs: the next message's, and the stage's."""
    for conversation, stage in {(conversation, position // STAGE_MESSAGES) for conversation, position in places}:
        positions = (stage * STAGE_MESSAGES, (stage + 1) * STAGE_MESSAGES)
        Message.objects.filter(conversation=conversation, position__range=positions).update(gist=None)


def calls_of(message: Message) -> list[dict[str, Any]]:
    """Return a message's tool calls as they are sent to a model: one that came without an id is given one."""
    return [
        call | {"id": str(call["id"] or f"c{message.position + 1}-{place}")}
        for place, call in enumerate(message.tool_calls)
    ]


def _store_digests(conversation: Conversation, positions: list[int]) -> None:
    """Make and store the digests of the messages at these positions."""
    left = iter(positions)
    while batch := list(islice(left, BATCH)):
        near = conversation.messages.filter(position__in={*batch, *(position - 1 for position in batch)})
        messages = {one.position: one.as_served() for one in near.only(*_DIGESTED)}
        parts = dict(near.values_list("position", _PART_TYPES))
        if encrypted := [one.pk for one in messages.values() if one.is_encrypted]:
            for position, attachments in near.filter(pk__in=encrypted).values_list("position", "attachments"):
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
            if message.is_encrypted:  # `bulk_update` encrypts nothing
                message.save(update_fields=["gist"])
        Message.objects.bulk_update([messages[place] for place in batch if not messages[place].is_encrypted], ["gist"])


# --- Which points still stand, and which matter most, with no database

SETTLED = (PointKind.DECISION, PointKind.CONSTRAINT)
PENDING = (PointKind.OPEN, PointKind.PROMISE)
MOST_COMPARED = 300
# A point with two halves is never dropped for a change to one of them.
_COMPOUND = re.compile(r" and |;|并且|而且|同时|另外")


def standing(noted: Sequence[Noted]) -> list[Noted]:
    """Return the points in order, less those said again, replaced or done. When unsure, both stay."""
    rarity = Counter(term for one in noted for term in _subject(one.point.text))
    kept: dict[str, Noted] = {}
    for later in noted:
        if earlier := _overtaken(list(kept.values())[-MOST_COMPARED:], later, rarity):
            del kept[plain(earlier.point.text)]
        kept.pop(plain(later.point.text), None)
        kept[plain(later.point.text)] = later
    return list(kept.values())


def binding(noted: Sequence[Noted]) -> list[Noted]:
    """Return the points that the task cannot do without: its first and latest goal, the settled and the open."""
    goals = [one for one in noted if one.point.kind is PointKind.GOAL]
    return [one for one in noted if one.point.kind in (*SETTLED, *PENDING) or one in (*goals[:1], *goals[-1:])]


def by_weight(noted: Sequence[Noted]) -> list[Noted]:
    """Sort points: the first goal, then the firm before the vague, then by kind, then the later before the earlier."""
    first_goal = next((one for one in noted if one.point.kind is PointKind.GOAL), None)

    def weight(one: Noted) -> tuple[bool, bool, int, int]:
        rank = 0 if one.point.kind in SETTLED else list(PointKind).index(one.point.kind)
        return one is not first_goal, one.point.is_vague, rank, -one.message.position

    return sorted(noted, key=weight)


def _overtaken(earlier: Sequence[Noted], later: Noted, rarity: Counter[str]) -> Noted | None:
    """Return the one earlier point that the later one clearly replaces or completes, if there is one."""
    if later.point.is_vague or later.point.kind not in (*SETTLED, PointKind.STATE):
        return None
    own = _subject(later.point.text)
    changes = later.point.kind in SETTLED and cue("digests", "change").is_in(plain(later.point.text))

    def shared(one: Noted) -> float:
        """How much of its subject the later point has, a rare word counting for more."""
        theirs = _subject(one.point.text)
        return sum(1 / rarity[term] ** 0.5 for term in theirs & own) / (
            sum(1 / rarity[term] ** 0.5 for term in theirs) or 1
        )

    def fits(one: Noted) -> bool:
        needed = _share_needed(one, later, changes=changes)
        return needed is not None and shared(one) >= needed

    fitting = sorted(filter(fits, earlier), key=shared, reverse=True)
    is_clear = len(fitting) == 1 or (len(fitting) > 1 and shared(fitting[0]) > 1.3 * shared(fitting[1]))
    return fitting[0] if is_clear else None


def _share_needed(earlier: Noted, later: Noted, *, changes: bool) -> float | None:
    """How much of its subject the later point must have to take its place. None if it never can."""
    if earlier.message == later.message or _COMPOUND.search(earlier.point.text):
        return None
    if earlier.point.kind in PENDING:
        return 0.55 if later.point.kind in (PointKind.STATE, PointKind.DECISION) else None
    if earlier.point.kind not in SETTLED or later.point.kind not in SETTLED:
        return None
    if changes:
        return 0.3 if earlier.point.kind is later.point.kind else 0.7
    return 0.5 if earlier.point.is_vague else None


@lru_cache(maxsize=8192)
def _subject(text: str) -> frozenset[str]:
    """Return the terms that say what a point is about."""
    words = cue("digests", "frame").blank(cue("digests", "change_words").blank(plain(text)))
    return frozenset(term for term in terms(words) if term.isascii() or len(term) > 1)
