"""Fitting the candidates that are left after screening into the brief and the block. No database is involved."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any
from uuid import UUID

from layers.core.models import Layer, State
from layers.core.policy import Policy
from layers.language.splitting import Count
from layers.recall import block
from layers.recall.asks import Ask
from layers.recall.budget import Bundle, Packing, pack
from layers.recall.outcomes import Decision, Outcome
from layers.recall.ranking import Candidate
from layers.recall.standing import ALWAYS, IN_BRIEF, Ground, Standing

Key = UUID | str
"""A memory, or markup that several share."""

# One that always loads and is among this many best answers has a second claim on the budget, as an answer.
LEADERS = 5
MOST_UNTOLD = 999
# No memory brings one of these along. One that has faded or is forgotten is still needed.
NEVER_BROUGHT = (Outcome.ECHO, Outcome.IN_WINDOW, Outcome.OUTDATED, Outcome.LOOK_ALIKE, Outcome.SAYS_NOTHING)


@dataclass(frozen=True)
class Loading:
    decisions: list[Decision]
    """Best first."""
    budget: dict[str, Any]
    """As `Trace.budget` holds it."""
    left_out: dict[UUID, Ground]
    """What should always load and had no room, the first in line first."""
    brief: list[UUID] = field(default_factory=list)

    def having(self, outcome: Outcome) -> list[Candidate]:
        return [decision.candidate for decision in self.decisions if decision.outcome is outcome]

    @property
    def more(self) -> int:
        """How many answers to the query had no room."""
        return sum(one.record.id not in self.left_out for one in self.having(Outcome.OVER_BUDGET))


def load(
    ask: Ask,
    candidates: Sequence[Candidate],
    dropped: Mapping[UUID, Decision],
    standing: Standing,
    *,
    policy: Policy,
    total: int,
    tells_of_more: bool,
    count: Count,
) -> Loading:
    claims = _Claims(candidates, dropped, count)
    frame = count(block.FRAME) + tells_of_more * count(block.more_line(MOST_UNTOLD))
    share = int(max(total - frame, 0) * policy.budget.standing_share)
    steady = total if ask.steady_budget is None else ask.steady_budget
    for_brief = min(int(steady * policy.budget.standing_share), total - frame)
    brief = claims.brief(standing, room=for_brief) if ask.brief else Packing[Key]()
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
    waiting = (pk for pk in standing.grounds if pk not in decisions or decisions[pk].outcome is Outcome.OVER_BUDGET)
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

    def __init__(self, candidates: Sequence[Candidate], dropped: Mapping[UUID, Decision], count: Count) -> None:
        self._candidates, self._dropped, self._count = {one.record.id: one for one in candidates}, dropped, count
        self.wanted = {pk: one for pk, one in self._candidates.items() if pk not in dropped}
        self._costs = cache(self._counted)

    def brief(self, standing: Standing, *, room: int) -> Packing[Key]:
        """In an order that no query changes."""
        packing: Packing[Key] = Packing()
        for pk in standing.steady_order:
            if pk in self.wanted and standing.grounds[pk] in IN_BRIEF:
                # Only a query finds the turns around a memory, so the brief takes none.
                around = [one for one in self._companions(pk) if self._candidates[one].record.state != State.DISPUTED]
                bundle = self.bundle(pk, around)
                framed = replace(bundle, items={**bundle.items, block.FRAME: self._count(block.FRAME)})
                packing.add(framed, room - packing.used.total())
        return packing

    def bundles(self, standing: Standing, *, without: set[Key], least_odds: float) -> list[Bundle[Key]]:
        always = [pk for pk in standing.grounds if pk in self.wanted]
        answers = [
            pk
            for place, (pk, one) in enumerate(self.wanted.items())
            if pk != standing.portrait and (pk not in standing.grounds or (place < LEADERS and one.odds >= least_odds))
        ]
        claims = [*((pk, True) for pk in always), *((pk, False) for pk in answers)]
        return [self.bundle(pk, without, standing=is_standing) for pk, is_standing in claims if pk not in without]

    def bundle(self, pk: UUID, without: Collection[Key], *, standing: bool = False) -> Bundle[Key]:
        items: dict[Key, int] = {}
        for member in (pk, *self._companions(pk)):
            if member not in without:
                items |= self._costs(member)
        return Bundle(self._candidates[pk].record.layer, items, standing)

    def decisions(self, loaded: set[Key]) -> dict[UUID, Decision]:
        bringers = {other: pk for pk in reversed(self.wanted) if pk in loaded for other in self._companions(pk)}
        found = {}
        for pk, one in self._candidates.items():
            if pk in loaded:
                because_of = bringers.get(pk) if pk in self._dropped else None
                found[pk] = Decision(one, Outcome.LOADED, self._costs(pk)[pk], because_of)
            elif pk in self._dropped:
                found[pk] = self._dropped[pk]
            else:
                unpaid = Counter({key: cost for key, cost in self._costs(pk).items() if key not in loaded})
                found[pk] = Decision(one, Outcome.OVER_BUDGET, unpaid.total())
        return found

    def _counted(self, pk: UUID) -> dict[Key, int]:
        """No token spans two lines or two words, so the parts add up."""
        record = self._candidates[pk].record
        return {
            pk: self._count(block.item(record) + "\n"),
            **{key: self._count(one + "\n") for key, one in block.headings(record).items()},
        }

    def _companions(self, pk: UUID) -> list[UUID]:
        """Whatever says the same stands in for a neighbouring turn that has given way to it."""
        found = []
        for other in (record.id for record in self._candidates[pk].companions):
            if (decision := self._dropped.get(other)) and decision.because_of:
                other, decision = decision.because_of, self._dropped.get(decision.because_of)
            if other != pk and not (decision and decision.outcome in NEVER_BROUGHT):
                found.append(other)
        return found
