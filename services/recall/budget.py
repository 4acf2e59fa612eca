"""Fitting the candidates that are left after screening into the token budget. No database is involved."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Generic, TypeVar
from uuid import UUID

from layers.core.models import Layer, State
from layers.core.policy import Policy
from layers.language.sentences import Count
from services.recall import block
from services.recall.always_loaded import ALWAYS, IN_BRIEF, Ground, Standing
from services.recall.ranking import Candidate, CandidateDecision, CandidateOutcome
from services.recall.request import Ask

# --- Packing: each layer is sure of its share, and may use what the others leave

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Bundle(Generic[Key]):
    """Items that load together or not at all, with the tokens of each."""

    layer: str
    items: Mapping[Key, int]
    standing: bool = False
    """It is taken first while the room for such bundles lasts, and otherwise last."""


@dataclass
class Packing(Generic[Key]):
    """The items taken so far, and the tokens that they cost each layer."""

    loaded: set[Key] = field(default_factory=set)
    used: Counter[str] = field(default_factory=Counter)
    shares: dict[str, int] = field(default_factory=dict)
    """What each layer was sure of, with the standing bundles that were taken first."""

    def add(self, bundle: Bundle[Key], room: int) -> None:
        """Take the bundle if those of its items that are not yet taken fit in `room`."""
        cost = sum(tokens for key, tokens in bundle.items.items() if key not in self.loaded)
        if cost <= room:
            self.loaded.update(bundle.items)
            self.used[bundle.layer] += cost


def shares(total: int, proportions: Mapping[str, int]) -> dict[str, int]:
    """Divide the tokens among the layers in these proportions."""
    whole = sum(proportions.values()) or 1
    return {layer: max(total, 0) * part // whole for layer, part in proportions.items()}


def pack(
    bundles: Sequence[Bundle[Key]], *, total: int, proportions: Mapping[str, int], standing_room: int = 0
) -> Packing[Key]:
    """Take bundles in their order: standing ones within `standing_room`, then the others, then whatever still fits.

    The layers share what the first step leaves. Each may spend whatever no other would fill within its own share.
    """
    standing, others = [one for one in bundles if one.standing], [one for one in bundles if not one.standing]
    first: Packing[Key] = Packing()
    for bundle in standing:
        first.add(bundle, min(standing_room, total) - first.used.total())
    rest = total - first.used.total()
    share = shares(rest, proportions)
    within_shares, packing = Packing(set(first.loaded)), Packing(set(first.loaded))
    for bundle in others:
        within_shares.add(bundle, share[bundle.layer] - within_shares.used[bundle.layer])
    for bundle in others:
        held = within_shares.used - packing.used
        packing.add(bundle, rest - packing.used.total() - (held.total() - held[bundle.layer]))
    for bundle in [*others, *standing]:
        packing.add(bundle, rest - packing.used.total())
    sure_of = {layer: tokens + first.used[layer] for layer, tokens in share.items()}
    return Packing(packing.loaded, packing.used + first.used, sure_of)


# --- Loading the brief and the block

BlockPart = UUID | str
"""A memory, or markup that several share."""

# One that always loads and is among this many best answers has a second claim on the budget, as an answer.
LEADERS = 5
MOST_UNTOLD = 999
# No memory brings one of these along. One that has faded or is forgotten is still needed.
NEVER_BROUGHT = (
    CandidateOutcome.ECHO,
    CandidateOutcome.IN_WINDOW,
    CandidateOutcome.OUTDATED,
    CandidateOutcome.LOOK_ALIKE,
    CandidateOutcome.SAYS_NOTHING,
)


@dataclass(frozen=True)
class Loading:
    """What became of each candidate, and how the budget was spent."""

    decisions: list[CandidateDecision]
    """Best first."""
    budget: dict[str, Any]
    """As `Trace.budget` holds it."""
    left_out: dict[UUID, Ground]
    """What should always load and had no room, the first in line first."""
    brief: list[UUID] = field(default_factory=list)

    def having(self, outcome: CandidateOutcome) -> list[Candidate]:
        return [decision.candidate for decision in self.decisions if decision.outcome is outcome]

    @property
    def more(self) -> int:
        """How many answers to the query had no room."""
        return sum(one.record.id not in self.left_out for one in self.having(CandidateOutcome.OVER_BUDGET))


def load(
    ask: Ask,
    candidates: Sequence[Candidate],
    dropped: Mapping[UUID, CandidateDecision],
    standing: Standing,
    *,
    policy: Policy,
    total: int,
    tells_of_more: bool,
    count: Count,
) -> Loading:
    """Fit the candidates that screening has left into `total` tokens: first the brief, if asked for, then the block."""
    claims = _Claims(candidates, dropped, count)
    frame = count(block.FRAME) + tells_of_more * count(block.more_line(MOST_UNTOLD))
    share = int(max(total - frame, 0) * policy.budget.standing_share)
    steady = total if ask.steady_budget is None else ask.steady_budget
    for_brief = min(int(steady * policy.budget.standing_share), total - frame)
    brief = claims.brief(standing, room=for_brief) if ask.brief else Packing[BlockPart]()
    taken = brief.used.total()
    bundles = claims.bundles(standing, without=brief.loaded, least_odds=policy.threshold.least_odds)
    proportions, room = policy.budget.proportions, total - frame - taken
    packing = pack(bundles, total=room, proportions=proportions, standing_room=share - taken)
    cards_overflow = any(
        one.layer == Layer.SEMANTIC and not one.standing and one.items.keys() - packing.loaded for one in bundles
    )
    if cards_overflow and standing.portrait in claims.wanted:
        bundles = [claims.bundle(standing.portrait, brief.loaded), *bundles]
        packing = pack(bundles, total=room, proportions=proportions, standing_room=share - taken)
    decisions = claims.decisions(packing.loaded | brief.loaded)
    if standing.portrait and not cards_overflow:
        decisions.pop(standing.portrait, None)
    # One without a decision was so far down the line that it was not even read.
    waiting = (
        pk for pk in standing.grounds if pk not in decisions or decisions[pk].outcome is CandidateOutcome.OVER_BUDGET
    )
    left_out = {pk: standing.grounds[pk] for pk in waiting if standing.grounds[pk] in ALWAYS}
    budget = {
        "total": total,
        "frame": frame if packing.loaded else 0,
        "shares": {layer: tokens + brief.used[layer] for layer, tokens in packing.shares.items()},
        "used": {layer: packing.used[layer] + brief.used[layer] for layer in proportions},
        **({"standing": {"share": share, "left_out": len(left_out)}} if standing.grounds else {}),
    }
    return Loading(list(decisions.values()), budget, left_out, [pk for pk in decisions if pk in brief.loaded])


class _Claims:
    """What each candidate that is still wanted asks of the budget."""

    def __init__(
        self, candidates: Sequence[Candidate], dropped: Mapping[UUID, CandidateDecision], count: Count
    ) -> None:
        self._candidates, self._dropped, self._count = {one.record.id: one for one in candidates}, dropped, count
        self.wanted = {pk: one for pk, one in self._candidates.items() if pk not in dropped}
        self._costs = cache(self._counted)

    def brief(self, standing: Standing, *, room: int) -> Packing[BlockPart]:
        """Pack the brief, in an order that no query changes."""
        packing: Packing[BlockPart] = Packing()
        for pk in standing.steady_order:
            if pk in self.wanted and standing.grounds[pk] in IN_BRIEF:
                # Only a query finds the messages around a memory, so the brief takes none.
                around = [one for one in self._companions(pk) if self._candidates[one].record.state != State.DISPUTED]
                bundle = self.bundle(pk, around)
                framed = replace(bundle, items={**bundle.items, block.FRAME: self._count(block.FRAME)})
                packing.add(framed, room - packing.used.total())
        return packing

    def bundles(self, standing: Standing, *, without: set[BlockPart], least_odds: float) -> list[Bundle[BlockPart]]:
        """List the claims on the block: what always loads, and then the answers to the query, best first."""
        always = [pk for pk in standing.grounds if pk in self.wanted]
        answers = [
            pk
            for place, (pk, one) in enumerate(self.wanted.items())
            if pk != standing.portrait and (pk not in standing.grounds or (place < LEADERS and one.odds >= least_odds))
        ]
        claims = [*((pk, True) for pk in always), *((pk, False) for pk in answers)]
        return [self.bundle(pk, without, standing=is_standing) for pk, is_standing in claims if pk not in without]

    def bundle(self, pk: UUID, without: Collection[BlockPart], *, standing: bool = False) -> Bundle[BlockPart]:
        """Bundle a memory with its companions, apart from those in `without`."""
        items: dict[BlockPart, int] = {}
        for member in (pk, *self._companions(pk)):
            if member not in without:
                items |= self._costs(member)
        return Bundle(self._candidates[pk].record.layer, items, standing)

    def decisions(self, loaded: set[BlockPart]) -> dict[UUID, CandidateDecision]:
        """Give each candidate its outcome and its cost, once it is known what has loaded."""
        bringers = {other: pk for pk in reversed(self.wanted) if pk in loaded for other in self._companions(pk)}
        found = {}
        for pk, one in self._candidates.items():
            if pk in loaded:
                because_of = bringers.get(pk) if pk in self._dropped else None
                found[pk] = CandidateDecision(one, CandidateOutcome.LOADED, self._costs(pk)[pk], because_of)
            elif pk in self._dropped:
                found[pk] = self._dropped[pk]
            else:
                unpaid = Counter({key: cost for key, cost in self._costs(pk).items() if key not in loaded})
                found[pk] = CandidateDecision(one, CandidateOutcome.OVER_BUDGET, unpaid.total())
        return found

    def _counted(self, pk: UUID) -> dict[BlockPart, int]:
        """Count the tokens of a memory and of its headings. No token spans two lines or two words, so they add up."""
        record = self._candidates[pk].record
        return {
            pk: self._count(block.item(record) + "\n"),
            **{key: self._count(one + "\n") for key, one in block.headings(record).items()},
        }

    def _companions(self, pk: UUID) -> list[UUID]:
        """List what must load with a memory. If one gave way to another that says the same, that one stands in."""
        found = []
        for other in (record.id for record in self._candidates[pk].companions):
            decision = self._dropped.get(other)
            if decision and decision.because_of:
                other, decision = decision.because_of, self._dropped.get(decision.because_of)
            if other != pk and not (decision and decision.outcome in NEVER_BROUGHT):
                found.append(other)
        return found
