"""Deciding each ranked candidate's fate. No database is involved."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from uuid import UUID

from layers.core.policy import Policy
from layers.language.splitting import Count
from layers.language.terms import canonical
from layers.recall import block, threshold
from layers.recall.asks import Ask
from layers.recall.budget import Bundle, pack, shares
from layers.recall.ranking import Candidate
from layers.recall.records import Record


class Outcome(StrEnum):
    LOADED = "loaded"
    BELOW_THRESHOLD = "below_threshold"
    OVER_BUDGET = "over_budget"
    DUPLICATE = "duplicate"
    ECHO = "echo"


@dataclass
class Decision:
    candidate: Candidate
    outcome: Outcome
    tokens: int = 0
    because_of: UUID | None = None
    """The memory that it repeats, or the one that it was loaded to make sense of."""


@dataclass(frozen=True)
class Selection:
    decisions: list[Decision]
    bar: threshold.Bar
    budget: dict[str, object]
    loaded: list[Record]
    """Best first."""


def select(
    ask: Ask, candidates: Sequence[Candidate], *, policy: Policy, memories: int, total: int, count: Count
) -> Selection:
    echoes = {candidate.record.id for candidate in candidates if _is_echo(candidate.record, ask)}
    bar = threshold.set_bar([c for c in candidates if c.record.id not in echoes], policy.threshold, memories=memories)
    decisions = {c.record.id: _screen(c, bar, is_echo=c.record.id in echoes) for c in candidates}
    _mark_duplicates(list(decisions.values()))
    wanted = [decision for decision in decisions.values() if decision.outcome is Outcome.OVER_BUDGET]
    groups = [[decision, *_companion(decision, decisions)] for decision in wanted]
    for decision in (decision for group in groups for decision in group):
        decision.tokens = decision.tokens or count(block.item(decision.candidate.record) + "\n")

    frame, proportions = count(f"{block.OPENING}\n{block.CLOSING}"), policy.budget.model_dump()
    bundles = [Bundle(g[0].candidate.record.layer, {d.candidate.record.id: d.tokens for d in g}) for g in groups]
    packing = pack(bundles, total=total - frame, proportions=proportions)
    for first, *companions in groups:
        for decision in (first, *companions):
            if decision.candidate.record.id in packing.loaded and decision.outcome is not Outcome.LOADED:
                brought = decision.outcome is not Outcome.OVER_BUDGET
                decision.outcome, decision.because_of = Outcome.LOADED, first.candidate.record.id if brought else None
    loaded = [decision.candidate.record for decision in decisions.values() if decision.outcome is Outcome.LOADED]
    budget = {
        "total": total,
        "frame": frame if loaded else 0,
        "shares": shares(total - frame, proportions),
        "used": {layer: packing.used[layer] for layer in proportions},
    }
    return Selection(list(decisions.values()), bar, budget, loaded)


def _is_echo(record: Record, ask: Ask) -> bool:
    """An agent that posts before it recalls would otherwise be handed the very message that it is answering."""
    in_conversation = any(source["conversation_id"] == ask.conversation_id for source in record.sources)
    return in_conversation and record.text in ask.query


def _screen(candidate: Candidate, bar: threshold.Bar, *, is_echo: bool) -> Decision:
    """A candidate that passes counts as over budget until it has been packed."""
    if is_echo:
        return Decision(candidate, Outcome.ECHO)
    return Decision(candidate, Outcome.OVER_BUDGET if bar.admits(candidate) else Outcome.BELOW_THRESHOLD)


def _mark_duplicates(decisions: list[Decision]) -> None:
    """The same words by the same speaker about the same day. "I ran today", said on two days, is two events.

    The latest stays: it may follow, and so overrule, something else that was said in between.
    """
    first: dict[tuple[object, ...], UUID] = {}
    for decision in sorted(decisions, key=lambda decision: decision.candidate.record.at, reverse=True):
        if decision.outcome is Outcome.OVER_BUDGET:
            record, companion = decision.candidate.record, decision.candidate.companion
            key = (canonical(record.text), record.speaker, record.happened_on, companion and companion.text)
            if first.setdefault(key, record.id) != record.id:
                decision.outcome, decision.because_of = Outcome.DUPLICATE, first[key]


def _companion(decision: Decision, decisions: dict[UUID, Decision]) -> list[Decision]:
    companion = decision.candidate.companion and decisions[decision.candidate.companion.id]
    return [companion] if companion and companion.outcome is not Outcome.ECHO else []
