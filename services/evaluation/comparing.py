"""Comparing two evaluations, and whether one is really worse than the other."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from statistics import fmean
from uuid import UUID

import scipy  # its slow submodules load at first use
from pydantic import BaseModel, ConfigDict

from services.evaluation.models import Evaluation, GoldenQuestion, Result
from services.evaluation.scores import ExpectationResult, Metric, findings_of, mean_with_interval
from services.recall.diagnosis.causes import Cause

# --- Two runs side by side

# What decides whether a question got better or worse, the weightiest first.
DECIDING = (Metric.KEPT_OUT, Metric.IN_PROMPT, Metric.RECALL_AT_10, Metric.NDCG)


@dataclass(frozen=True)
class MetricDifference:
    """How one metric moved. `change` is `after` less `before`, and `low` and `high` are its 95% interval."""

    metric: Metric
    before: float
    after: float
    change: float
    low: float
    high: float
    count: int

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.count > 1 and (self.low > 0 or self.high < 0)

    @property
    def is_gain(self) -> bool:
        return self.change < 0 if self.metric is Metric.TOKENS else self.change > 0


@dataclass(frozen=True)
class Pair:
    """One question's results in two runs."""

    before: Result
    after: Result

    @property
    def question(self) -> GoldenQuestion:
        return self.after.question

    def change(self, metric: str) -> float:
        both = metric in self.before.scores and metric in self.after.scores
        return float(self.after.scores[metric] - self.before.scores[metric]) if both else 0.0

    @cached_property
    def lost(self) -> list[ExpectationResult]:
        """What reached the prompt before, and no longer does."""
        had = {one.expectation for one in findings_of(self.before) if one.loaded}
        return [one for one in findings_of(self.after) if one.expectation in had and not one.loaded]

    @cached_property
    def movement(self) -> tuple[float, ...]:
        """A key to sort by, below zeros if it got worse. A lost answer is not made good by another that is gained."""
        return (-bool(self.lost), *(self.change(metric) for metric in DECIDING))

    @property
    def direction(self) -> float:
        """Below zero if the question got worse, and above if it got better."""
        return next((step for step in self.movement if step), 0)


@dataclass(frozen=True)
class RunComparison:
    """Two runs, on the questions that both asked with the same answers."""

    before: Evaluation
    after: Evaluation
    pairs: list[Pair]

    @cached_property
    def differences(self) -> dict[str, MetricDifference]:
        """How each metric moved. Empty if the runs share no question."""
        return {metric.value: found for metric in Metric if (found := self._difference(metric))}

    @cached_property
    def worse(self) -> list[Pair]:
        """The questions that got worse, the worst first."""
        return sorted((pair for pair in self.pairs if pair.direction < 0), key=lambda pair: pair.movement)

    @cached_property
    def better(self) -> list[Pair]:
        gained = (pair for pair in self.pairs if pair.direction > 0)
        return sorted(gained, key=lambda pair: pair.movement, reverse=True)

    def _difference(self, metric: Metric) -> MetricDifference | None:
        pairs = [pair for pair in self.pairs if metric in pair.before.scores and metric in pair.after.scores]
        if not pairs:
            return None
        before = fmean(pair.before.scores[metric] for pair in pairs)
        change = mean_with_interval([pair.change(metric) for pair in pairs])
        low, high = (change.low, change.high) if metric is Metric.TOKENS else (max(change.low, -1), min(change.high, 1))
        return MetricDifference(metric, before, before + change.value, change.value, low, high, len(pairs))


def compare(one: Evaluation, other: Evaluation) -> RunComparison:
    """Compare `other` with `one`, its baseline."""
    earlier = {(result.question_id, result.revision): result for result in one.results.all()}
    later = other.results.select_related("question__end_user", "question__golden_set").order_by("question")
    pairs = [Pair(before, after) for after in later if (before := earlier.get((after.question_id, after.revision)))]
    return RunComparison(one, other, pairs)


# --- Whether a run is really worse

WATCHED = (Metric.IN_PROMPT, Metric.RECALL_AT_10)
# No competitor can cause these. Expiry is left out, since it is meant to happen.
TAKEN_OUT = (Cause.FORGOTTEN, Cause.SUPERSEDED, Cause.FILTERED_OUT, Cause.GATED)
LEAST_FALL, MOST_CHANCE = 0.02, 0.025
# Five questions can never pass the sign test, however far they fall.
STEEP_FALL = 0.25


class Reason(StrEnum):
    """Why a change counts as a drop."""

    TAKEN_OUT = "taken_out"
    LEAKED = "leaked"
    FELL = "fell"


class Drop(BaseModel):
    model_config = ConfigDict(frozen=True)

    reasons: list[Reason]
    metric: Metric
    before: float
    after: float
    compared: int
    questions: list[UUID]
    """Those that lost an answer or loaded something forbidden."""
    causes: dict[Cause, int]
    """How many answers each stage lost."""
    leaks: int
    policies: tuple[int, int]


def find_drop(comparison: RunComparison) -> Drop | None:
    """Return the drop if the later run is really worse, and else None.

    Recall is deterministic, so no change is an error of measurement. The noise is churn, as new memories nudge answers
    over and under the line in both directions, and that needs statistics. An answer that was taken out of recall is no
    churn, and one is enough.
    """
    causes = Counter(one.miss.verdict for pair in comparison.pairs for one in pair.lost if one.miss)
    leaking = [pair for pair in comparison.pairs if pair.after.leaked and not pair.before.leaked]
    fallen = [metric for metric in WATCHED if _has_fallen(comparison, metric)]
    found = {Reason.TAKEN_OUT: causes.keys() & TAKEN_OUT, Reason.LEAKED: leaking, Reason.FELL: fallen}
    if not (reasons := [reason for reason, grounds in found.items() if grounds]):
        return None
    metric = fallen[0] if fallen else Metric.IN_PROMPT if Reason.TAKEN_OUT in reasons else Metric.KEPT_OUT
    hurt = [pair for pair in comparison.worse if pair.lost or pair.change(metric) < 0]
    difference = comparison.differences.get(metric)
    return Drop(
        reasons=reasons,
        metric=metric,
        before=difference.before if difference else 1,
        after=difference.after if difference else 0,
        compared=len(comparison.pairs),
        questions=list(dict.fromkeys(pair.question.pk for pair in [*hurt, *leaking])),
        causes=dict(causes.most_common()),
        leaks=len(leaking),
        policies=(comparison.before.policy_version, comparison.after.policy_version),
    )


def _has_fallen(comparison: RunComparison, metric: Metric) -> bool:
    """Whether a metric fell: by a one-sided sign test over the questions that moved, or steeply with none that rose."""
    difference = comparison.differences.get(metric)
    if difference is None or difference.change > -LEAST_FALL:
        return False
    moves = [change for pair in comparison.pairs if (change := pair.change(metric))]
    rises = sum(change > 0 for change in moves)
    return bool(scipy.special.bdtr(rises, len(moves), 0.5) <= MOST_CHANCE) or (
        not rises and difference.change <= -STEEP_FALL
    )
