"""Extractive summaries: of every ten turns, and of a whole conversation. No database is involved."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from layers.language import lexicon
from layers.language.lexicon import has_chinese
from layers.language.terms import canonical, terms
from layers.working.digests import PENDING, STAGE_TURNS, DigestedMessage, Noted, PointKind, by_weight
from layers.working.models import TOOL_ROLES, Role

CHARACTERS, CHARACTERS_IN_CHINESE = 700, 280
NOTE_TOKENS = 8
MOST_ENTITIES, ENTITY_HALF_LIFE_TURNS = 12, 20


@dataclass(frozen=True)
class Summary:
    turns: Sequence[DigestedMessage]
    points: list[Noted]
    others: list[DigestedMessage]
    """Turns that make no point and tell most of what the rest were about."""
    written: str = ""
    """An LLM's words, which stand in for both."""

    @property
    def sections(self) -> list[tuple[str, list[str]]]:
        """By the keys of the phrasebook."""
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
        return dict(lexicon.table("digests")["phrasebook"]["zh" if _is_chinese(self.turns) else "en"])

    def _attributed(self, one: Noted) -> str:
        if one.turn.role == Role.USER:
            return one.point.text
        speaker = self._book["assistant"] if one.turn.speaker == Role.ASSISTANT else one.turn.speaker
        return self._book["said_by"].format(speaker=speaker, text=one.point.text)


def stages(turns: Sequence[DigestedMessage]) -> list[list[DigestedMessage]]:
    return [list(stage) for _, stage in groupby(turns, key=lambda turn: turn.position // STAGE_TURNS)]


def summarise(turns: Sequence[DigestedMessage], standing: Sequence[Noted], *, scale: int = 1) -> Summary:
    own = [one for one in standing if turns[0].position <= one.turn.position <= turns[-1].position]
    room = scale * (CHARACTERS_IN_CHINESE if _is_chinese(turns) else CHARACTERS)
    points, others = [], list[DigestedMessage]()
    for one in by_weight(own):
        if len(one.point.text) <= room:
            points.append(one)
            room -= len(one.point.text)
    quoted = {one.turn.pk for one in own}
    for turn in telling([turn for turn in turns if turn.pk not in quoted]):
        if len(turn.digest.line) <= room:
            others.append(turn)
            room -= len(turn.digest.line)
    others.sort(key=lambda turn: turn.position)
    return Summary(turns, sorted(points, key=own.index), others, written_summary(turns, own))


def _is_chinese(turns: Sequence[DigestedMessage]) -> bool:
    """By most of what was said. Tool calls and results are in no one's language."""
    lines = [turn.digest.line for turn in turns if turn.role not in TOOL_ROLES and not turn.call_ids]
    return 2 * sum(map(has_chinese, lines)) > sum(map(bool, lines))


def written_summary(turns: Sequence[DigestedMessage], standing: Sequence[Noted]) -> str:
    """An LLM's summary of exactly this stage, unless one of its points has been replaced since."""
    is_whole = turns[0].position // STAGE_TURNS == turns[-1].position // STAGE_TURNS and turns[-1].digest.stage
    if not is_whole:
        return ""
    held = {(one.turn.pk, one.point) for one in standing}
    return turns[-1].digest.stage if all((t.pk, point) in held for t in turns for point in t.digest.points) else ""


def telling(turns: Sequence[DigestedMessage]) -> list[DigestedMessage]:
    """Up to three turns without points, each with the most of the stage's words that those before it lack."""
    words = {turn.pk: set(terms(turn.digest.line)) for turn in turns}
    common = Counter(term for said in words.values() for term in said)
    left = [turn for turn in turns if words[turn.pk] and not turn.digest.points and turn.role not in TOOL_ROLES]
    chosen: list[DigestedMessage] = []
    while left and len(chosen) < 3:
        best = max(left, key=lambda turn: sum(common[term] for term in words[turn.pk]) * (1 + (turn.role == Role.USER)))
        if 2 * sum(bool(common[term]) for term in words[best.pk]) < len(words[best.pk]):
            break
        chosen.append(best)
        left.remove(best)
        common -= Counter({term: common[term] for term in words[best.pk]})
    return chosen


def by_news(turns: Sequence[DigestedMessage]) -> list[DigestedMessage]:
    """The turns that can be quoted whole. First those with the most words, for their length, that no other has."""
    words = {turn.pk: set(terms(turn.digest.whole or turn.digest.line)) for turn in turns}
    common = Counter(term for said in words.values() for term in said)

    def news(turn: DigestedMessage) -> float:
        return sum(1 / common[term] for term in words[turn.pk]) / (turn.digest.tokens + NOTE_TOKENS)

    return sorted((turn for turn in turns if turn.digest.whole), key=news, reverse=True)


def entities_in_play(turns: Sequence[DigestedMessage]) -> list[str]:
    """The most mentioned first, a recent mention counting for more."""
    weights, spelling = Counter[str](), {}
    for turn in turns:
        for name in turn.digest.entities:
            weights[canonical(name)] += round(
                1000 * 0.5 ** ((turns[-1].position - turn.position) / ENTITY_HALF_LIFE_TURNS)
            )
            spelling[canonical(name)] = name
    return [spelling[name] for name, weight in weights.most_common(MOST_ENTITIES) if weight]
