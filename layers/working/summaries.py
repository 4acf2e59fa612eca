"""Extractive summaries: of a stage, which is ten messages, and of a whole conversation. No database is involved."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from layers.language import lexicon
from layers.language.lexicon import has_chinese
from layers.language.terms import canonical, terms
from layers.working.digests import PENDING, STAGE_MESSAGES, DigestedMessage, Noted, PointKind, by_weight
from layers.working.models import TOOL_ROLES, Role

CHARACTERS, CHARACTERS_IN_CHINESE = 700, 280
NOTE_TOKENS = 8
MOST_ENTITIES, ENTITY_HALF_LIFE_MESSAGES = 12, 20


@dataclass(frozen=True)
class Summary:
    """The points and lines that stand for a run of messages."""

    messages: Sequence[DigestedMessage]
    points: list[Noted]
    others: list[DigestedMessage]
    """Messages that make no point and tell most of what the rest were about."""
    written: str = ""
    """An LLM's words, which stand in for both."""

    @property
    def sections(self) -> list[tuple[str, list[str]]]:
        """Its texts under their headings, which are keys of the phrasebook."""
        if self.written:
            return [("summary", [self.written])]
        texts: dict[str, list[str]] = {"goals": [], "settled": [], "open": []}
        for one in self.points:
            key = "goals" if one.point.kind is PointKind.GOAL else "open" if one.point.kind in PENDING else "settled"
            texts[key].append(self._attributed(one))
        return [
            (key, said) for key, said in {**texts, "also": [one.digest.line for one in self.others]}.items() if said
        ]

    @property
    def text(self) -> str:
        if self.written:
            return self.written
        return "\n".join(f"{self._book[key]}: {' '.join(texts)}" for key, texts in self.sections)

    @cached_property
    def _book(self) -> dict[str, str]:
        return dict(lexicon.table("digests")["phrasebook"]["zh" if _is_chinese(self.messages) else "en"])

    def _attributed(self, one: Noted) -> str:
        if one.message.role == Role.USER:
            return one.point.text
        speaker = self._book["assistant"] if one.message.speaker == Role.ASSISTANT else one.message.speaker
        return self._book["said_by"].format(speaker=speaker, text=one.point.text)


def stages(messages: Sequence[DigestedMessage]) -> list[list[DigestedMessage]]:
    """Split messages into their stages, by position."""
    return [list(stage) for _, stage in groupby(messages, key=lambda message: message.position // STAGE_MESSAGES)]


def summarise(messages: Sequence[DigestedMessage], standing: Sequence[Noted], *, scale: int = 1) -> Summary:
    """Summarise messages by their weightiest standing points, and then their most telling lines, as room allows."""
    own = [one for one in standing if messages[0].position <= one.message.position <= messages[-1].position]
    room = scale * (CHARACTERS_IN_CHINESE if _is_chinese(messages) else CHARACTERS)
    points, others = [], list[DigestedMessage]()
    for one in by_weight(own):
        if len(one.point.text) <= room:
            points.append(one)
            room -= len(one.point.text)
    quoted = {one.message.pk for one in own}
    for message in telling([message for message in messages if message.pk not in quoted]):
        if len(message.digest.line) <= room:
            others.append(message)
            room -= len(message.digest.line)
    others.sort(key=lambda message: message.position)
    return Summary(messages, sorted(points, key=own.index), others, written_summary(messages, own))


def _is_chinese(messages: Sequence[DigestedMessage]) -> bool:
    """Whether most of what was said is Chinese. Tool calls and results are in no one's language."""
    lines = [message.digest.line for message in messages if message.role not in TOOL_ROLES and not message.call_ids]
    return 2 * sum(map(has_chinese, lines)) > sum(map(bool, lines))


def written_summary(messages: Sequence[DigestedMessage], standing: Sequence[Noted]) -> str:
    """Return an LLM's summary of exactly this stage, or "" if there is none or one of its points has been replaced."""
    is_whole = (
        messages[0].position // STAGE_MESSAGES == messages[-1].position // STAGE_MESSAGES and messages[-1].digest.stage
    )
    if not is_whole:
        return ""
    held = {(one.message.pk, one.point) for one in standing}
    return (
        messages[-1].digest.stage
        if all((message.pk, point) in held for message in messages for point in message.digest.points)
        else ""
    )


def telling(messages: Sequence[DigestedMessage]) -> list[DigestedMessage]:
    """Choose up to three messages without points, each with most of the stage's words that those before it lack."""
    words = {message.pk: set(terms(message.digest.line)) for message in messages}
    common = Counter(term for said in words.values() for term in said)
    left = [
        message
        for message in messages
        if words[message.pk] and not message.digest.points and message.role not in TOOL_ROLES
    ]
    chosen: list[DigestedMessage] = []
    while left and len(chosen) < 3:
        best = max(
            left,
            key=lambda message: sum(common[term] for term in words[message.pk]) * (1 + (message.role == Role.USER)),
        )
        if 2 * sum(bool(common[term]) for term in words[best.pk]) < len(words[best.pk]):
            break
        chosen.append(best)
        left.remove(best)
        common -= Counter({term: common[term] for term in words[best.pk]})
    return chosen


def by_novelty(messages: Sequence[DigestedMessage]) -> list[DigestedMessage]:
    """Sort the messages that can be quoted whole: first those with most words of their own, for their length."""
    words = {message.pk: set(terms(message.digest.whole or message.digest.line)) for message in messages}
    common = Counter(term for said in words.values() for term in said)

    def news(message: DigestedMessage) -> float:
        return sum(1 / common[term] for term in words[message.pk]) / (message.digest.tokens + NOTE_TOKENS)

    return sorted((message for message in messages if message.digest.whole), key=news, reverse=True)


def entities_in_play(messages: Sequence[DigestedMessage]) -> list[str]:
    """Return the most mentioned entities first, a recent mention counting for more."""
    weights, spelling = Counter[str](), {}
    for message in messages:
        for name in message.digest.entities:
            weights[canonical(name)] += round(
                1000 * 0.5 ** ((messages[-1].position - message.position) / ENTITY_HALF_LIFE_MESSAGES)
            )
            spelling[canonical(name)] = name
    return [spelling[name] for name, weight in weights.most_common(MOST_ENTITIES) if weight]
