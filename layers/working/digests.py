"""What one turn does to its conversation's task, in its own words. No database is involved."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any

from layers.language import salience
from layers.language.cues import cue, has_chinese, plain
from layers.language.emotion import read_emotion
from layers.language.entities import find_entities
from layers.language.noise import strip_markup, strip_noise
from layers.language.questions import is_question, only_asks
from layers.language.sentences import sentences
from layers.language.sifting import sift
from layers.language.splitting import Count
from layers.language.terms import terms
from layers.language.text import one_line
from layers.working.models import TOOL_ROLES, Role

MOST_POINTS, LONGEST_POINT = 8, 400
# A user's decision often comes with the code or the list that it is about.
LONGEST_WHOLE, LONGEST_WHOLE_WITH_POINTS = 600, 4000
LINE_CHARACTERS, LINE_CHARACTERS_IN_CHINESE = 90, 36
VAGUE_BELOW = 0.6
MEDIA = ("image", "audio", "video", "file", "document")
_THOUGHT = re.compile("thinking|reasoning")
_FIGURE = re.compile(r"\d|[百千万]")


class Kind(StrEnum):
    """The weightiest first."""

    CONSTRAINT = "constraint"
    DECISION = "decision"
    OPEN = "open"
    PROMISE = "promise"
    GOAL = "goal"
    STATE = "state"
    FACT = "fact"


@dataclass(frozen=True)
class Point:
    kind: Kind
    text: str
    confidence: float = 0.8

    @property
    def is_vague(self) -> bool:
        return self.confidence < VAGUE_BELOW


@dataclass(frozen=True)
class Digest:
    tokens: int
    """Of its text, as a prompt would have it."""
    call_tokens: int = 0
    line: str = ""
    """Empty for small talk."""
    whole: str = ""
    """All of a short turn that makes a point, or is the user's, with its line breaks."""
    left_out: str = ""
    """The mark that stands for its images, sounds and files."""
    points: list[Point] = field(default_factory=list)
    entities: list[str] = field(default_factory=list)
    emotion: str = "neutral"
    confidence: float = 0.8
    stage: str = ""
    """On the last turn of a stage, an LLM's summary of all of it."""

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Digest":
        points = [Point(Kind(one["kind"]), one["text"], one["confidence"]) for one in stored["points"]]
        return replace(cls(**stored), points=points)


def spoken(text: str) -> str:
    """Without our own recalled block, a gateway's wrapping, or encoded data."""
    said = strip_noise(text)
    return said if said == strip_markup(text).strip() else f"{said} [encoded data left out]".strip()


def mark_for(part_types: Sequence[str]) -> str:
    """Such as "[image, audio left out]". A model's own reasoning needs none."""
    shown = (one for one in part_types if not _THOUGHT.search(one))
    names = Counter(next((name for name in MEDIA if name in one), "attachment") for one in shown)
    listed = ", ".join(name if count == 1 else f"{count} {name}s" for name, count in names.items())
    return f"[{listed} left out]" if names else ""


def marked(text: str, left_out: str) -> str:
    return " ".join(filter(None, [text, left_out]))


def digest_of(
    role: str, text: str, calls: Sequence[dict[str, Any]], count: Count, *, asked: str = "", left_out: str = ""
) -> Digest:
    """`asked` is the end of the turn before it, which a bare yes or "the second one" makes no sense without."""
    text = spoken(text)
    call_tokens = count(json.dumps(list(calls), ensure_ascii=False)) if calls else 0
    sized = Digest(count(marked(text, left_out)), call_tokens, left_out=left_out)
    called = ", ".join(f"{call['function']['name']}({call['function']['arguments'][:60]})" for call in calls[:3])
    if role in TOOL_ROLES:
        return replace(sized, line=_shortened(text))
    said = sift(text).said
    points = [
        Point(kind, one_line(one, LONGEST_POINT), salience.confidence(one))
        for one in said
        if (kind := _kind(one, role))
    ]
    points = (
        sorted(points, key=lambda point: list(Kind).index(point.kind))[:MOST_POINTS]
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
        confidence=salience.confidence(text),
    )


def _kind(sentence: str, role: str) -> Kind | None:
    """The assistant's advice is full of "must" and "never". Only what it promises or has done counts."""
    folded = cue("salience", "figure_of_speech").blank(plain(sentence))

    def has(*cues: str) -> bool:
        return any(cue(*name.split(".")).is_in(folded) for name in cues)

    if only_asks(sentence):
        return Kind.GOAL if role == Role.USER and has("digests.goal") else None
    if role != Role.USER:
        return Kind.PROMISE if has("digests.promise") else Kind.STATE if has("digests.state") else None
    cues = {
        Kind.OPEN: ["digests.open"],
        Kind.DECISION: ["salience.decision", "digests.decision"],
        Kind.CONSTRAINT: [
            "salience.constraint",
            "salience.deadline",
            "salience.remember",
            "salience.safety",
            "digests.constraint",
        ],
        Kind.STATE: ["digests.state"],
        Kind.GOAL: ["digests.goal"],
        Kind.PROMISE: ["salience.commitment"],
    }
    kind = next((kind for kind, names in cues.items() if has(*names)), None)
    return kind or (Kind.DECISION if has("digests.change") and _FIGURE.search(folded) else None)


def _agreement(text: str, asked: str, role: str) -> Point | None:
    if role == Role.USER and asked and len(text) <= LINE_CHARACTERS and cue("digests", "picks").is_in(plain(text)):
        return Point(Kind.DECISION, f"{one_line(asked, LONGEST_WHOLE)} — {one_line(text, LINE_CHARACTERS)}")
    question = next((one for one in reversed(sentences(asked)[-2:]) if is_question(one)), "")
    if role != Role.USER or len(text) > LINE_CHARACTERS or not cue("digests", "proposal").is_in(plain(question)):
        return None
    if cue("digests", "answer").at(plain(text)):
        return Point(Kind.DECISION, one_line(f"{question} — {text}", LONGEST_POINT), salience.confidence(text))
    return None


def _shortened(text: str) -> str:
    return one_line(text, LINE_CHARACTERS_IN_CHINESE if has_chinese(text[:LINE_CHARACTERS]) else LINE_CHARACTERS)
