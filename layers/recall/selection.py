"""Deciding each ranked candidate's fate. No database is involved."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from uuid import UUID

from layers.core.models import State
from layers.core.policy import Policy
from layers.language.cues import fold
from layers.language.splitting import Count
from layers.recall import block, fading, repeats, threshold
from layers.recall.asks import Ask
from layers.recall.binding import ASKS_FOR_ALL, BY_DOMAIN
from layers.recall.budget import Bundle, Packing, pack
from layers.recall.query import Query
from layers.recall.ranking import Candidate
from layers.recall.records import Record
from layers.recall.standing import Ground, Standing
from layers.semantic.models import Kind


class Outcome(StrEnum):
    LOADED = "loaded"
    BELOW_THRESHOLD = "below_threshold"
    OVER_BUDGET = "over_budget"
    DUPLICATE = "duplicate"
    COVERED = "covered"
    ECHO = "echo"
    IN_WINDOW = "in_window"
    RULED_OUT = "ruled_out"
    OTHER_TASK = "other_task"
    LACKS_TOOLS = "lacks_tools"
    OTHER_ARM = "other_arm"
    FORGOTTEN = "forgotten"
    MASKED = "masked"
    PAST_LIMIT = "past_limit"


@dataclass
class Decision:
    candidate: Candidate
    outcome: Outcome
    tokens: int = 0
    because_of: UUID | None = None
    """The memory that it repeats, or the one that brought it along."""


@dataclass(frozen=True)
class Selection:
    decisions: list[Decision]
    bar: threshold.Bar
    budget: dict[str, object]
    loaded: list[Record]
    """Best first."""
    tokens: int
    """Of their block. No token spans two lines, so the parts add up."""
    left_out: dict[UUID, Ground]
    """What should always load and had no room, the first in line first."""

    def overflows(self, layer: str) -> bool:
        """Whether something of this layer that the query called for did not fit."""
        over = (one.candidate.record for one in self.decisions if one.outcome is Outcome.OVER_BUDGET)
        return any(record.layer == layer and record.id not in self.left_out for record in over)


def select(
    ask: Ask,
    candidates: Sequence[Candidate],
    standing: Standing,
    *,
    withheld: Mapping[UUID, Outcome],
    policy: Policy,
    memories: int,
    total: int,
    count: Count,
    query: Query | None,
) -> Selection:
    barred = {c.record.id: Outcome.ECHO for c in candidates if _is_echo(c.record, ask)}
    if query and not ask.include_archived:
        asleep, least = (c for c in candidates if c.record.state == State.ARCHIVED), policy.forgetting.wake_relevance
        barred |= {c.record.id: Outcome.FORGOTTEN for c in asleep if not c.is_asked_for(query, least)}
    barred |= dict.fromkeys(ask.in_window, Outcome.IN_WINDOW)
    barred |= dict.fromkeys(standing.ruled_out, Outcome.RULED_OUT) | dict(withheld)
    most_by_domain = BY_DOMAIN if query and query.intent & ASKS_FOR_ALL else policy.cards.most_by_domain
    candidates = _with_grounds(candidates, standing, barred, most_by_domain)
    judged = [c for c in candidates if c.record.id not in barred and c.ground is not Ground.SKILL]
    bar = threshold.set_bar(judged, policy.threshold, memories=memories)
    decisions = {c.record.id: Decision(c, barred.get(c.record.id) or _screen(c, bar)) for c in candidates}
    if query and policy.fading.enabled:
        for pk in fading.masked([one.candidate for one in _wanted(decisions)], ask.heard, policy.fading, query, bar):
            decisions[pk].outcome = Outcome.MASKED
    for outcome, find in ((Outcome.COVERED, repeats.covered), (Outcome.DUPLICATE, repeats.duplicates)):
        for pk, other in find([decision.candidate for decision in _wanted(decisions)]).items():
            decisions[pk].outcome, decisions[pk].because_of = outcome, other

    frame = count(f"{block.OPENING}\n{block.CLOSING}")
    standing_room = int(max(total - frame, 0) * policy.budget.standing_share)
    queue = _queue(_wanted(decisions), standing, bar)
    packing = _load(queue, decisions, total - frame, standing_room, policy, count)
    used = {layer: packing.used[layer] for layer in policy.budget.proportions}
    left_out = _left_out(standing, decisions, barred)
    loaded = [decision.candidate.record for decision in decisions.values() if decision.outcome is Outcome.LOADED]
    budget = {
        "total": total,
        "frame": frame if loaded else 0,
        "shares": packing.shares,
        "used": used,
        **({"standing": {"share": standing_room, "left_out": len(left_out)}} if standing.grounds else {}),
    }
    tokens = frame + sum(used.values()) if loaded else 0
    return Selection(list(decisions.values()), bar, budget, loaded, tokens, left_out)


def _is_echo(record: Record, ask: Ask) -> bool:
    """An agent that posts before it recalls would otherwise be handed the very message that it is answering."""
    here = [source["conversation_id"] == ask.conversation_id for source in record.sources]
    return bool(here) and all(here) and record.state != State.DISPUTED and fold(record.text) in fold(ask.query)


def _with_grounds(
    candidates: Sequence[Candidate], standing: Standing, barred: Container[UUID], most_by_domain: int
) -> list[Candidate]:
    """Of the cards that are bound by domain, the constraints and then the best keep that ground."""
    bound = [c.record for c in candidates if c.ground is Ground.DOMAIN and c.record.id not in barred]
    surplus = {record.id for record in sorted(bound, key=lambda one: one.kind != Kind.CONSTRAINT)[most_by_domain:]}
    changed: dict[UUID, Ground | None] = {**dict.fromkeys(surplus), **standing.grounds}
    return [replace(c, ground=changed[c.record.id]) if c.record.id in changed else c for c in candidates]


def _screen(candidate: Candidate, bar: threshold.Bar) -> Outcome:
    """A candidate that passes counts as over budget until it has been packed."""
    return Outcome.OVER_BUDGET if candidate.ground or bar.admits(candidate) else Outcome.BELOW_THRESHOLD


def _wanted(decisions: dict[UUID, Decision]) -> list[Decision]:
    return [decision for decision in decisions.values() if decision.outcome is Outcome.OVER_BUDGET]


def _queue(wanted: list[Decision], standing: Standing, bar: threshold.Bar) -> list[tuple[Decision, bool]]:
    """Each claim on the budget, and whether it is made as something that always loads.

    One of those that is among the best answers to the query has a second claim, as an answer.
    """
    by_id = {decision.candidate.record.id: decision for decision in wanted}
    always = [by_id[pk] for pk in standing.grounds if pk in by_id]
    portraits = [one for one in always if one.candidate.ground is Ground.PORTRAIT]
    answers = [
        decision
        for place, (pk, decision) in enumerate(by_id.items())
        if pk not in standing.grounds or (place < threshold.LEADERS and bar.admits(decision.candidate))
    ]
    return [(one, True) for one in always] + [(one, False) for one in [*portraits, *answers]]


def _left_out(standing: Standing, decisions: dict[UUID, Decision], barred: Container[UUID]) -> dict[UUID, Ground]:
    """One without a decision was so far down the line that it was not even read."""
    due = {pk: ground for pk, ground in standing.grounds.items() if ground is not Ground.PORTRAIT and pk not in barred}
    return {pk: due[pk] for pk in due if pk not in decisions or decisions[pk].outcome is Outcome.OVER_BUDGET}


def _load(
    queue: list[tuple[Decision, bool]],
    decisions: dict[UUID, Decision],
    room: int,
    standing_room: int,
    policy: Policy,
    count: Count,
) -> Packing[UUID]:
    """Mark those that fit."""
    groups = [[decision, *_companions(decision, decisions)] for decision, _ in queue]
    for decision in (decision for group in groups for decision in group):
        decision.tokens = decision.tokens or count(block.item(decision.candidate.record) + "\n")
    bundles = [
        Bundle(decision.candidate.record.layer, {d.candidate.record.id: d.tokens for d in group}, is_standing)
        for group, (decision, is_standing) in zip(groups, queue, strict=True)
    ]
    packing = pack(bundles, total=room, proportions=policy.budget.proportions, standing_room=standing_room)
    for first, *companions in groups:
        for decision in (first, *companions):
            if decision.candidate.record.id in packing.loaded and decision.outcome is not Outcome.LOADED:
                brought = decision.outcome is not Outcome.OVER_BUDGET
                decision.outcome, decision.because_of = Outcome.LOADED, first.candidate.record.id if brought else None
    return packing


def _companions(decision: Decision, decisions: dict[UUID, Decision]) -> list[Decision]:
    """A card stands in for a neighbouring turn that it covers. One that has faded or is forgotten is still needed."""
    found = [decisions[record.id] for record in decision.candidate.companions]
    found = [decisions[d.because_of] if d.outcome is Outcome.COVERED and d.because_of else d for d in found]
    return [one for one in found if one.outcome not in (Outcome.ECHO, Outcome.IN_WINDOW)]
