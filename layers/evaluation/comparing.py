"""Two runs side by side, on the questions that both asked with the same answers."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from layers.evaluation.findings import Finding, findings_of
from layers.evaluation.metrics import Metric, mean_with_interval
from layers.evaluation.models import Evaluation, GoldenQuestion, Result

# What decides whether a question got better or worse, the weightiest first.
DECIDING = (Metric.KEPT_OUT, Metric.IN_PROMPT, Metric.RECALL_AT_10, Metric.NDCG)


@dataclass(frozen=True)
class Difference:
    """`change` is `after` less `before`, and `low` and `high` are its 95% interval."""

    metric: Metric
    before: float
    after: float
    change: float
    low: float
    high: float
    count: int

    @property
    def is_clear(self) -> bool:
        return self.count > 1 and (self.low > 0 or self.high < 0)

    @property
    def is_gain(self) -> bool:
        return self.change < 0 if self.metric is Metric.TOKENS else self.change > 0


@dataclass(frozen=True)
class Pair:
    before: Result
    after: Result

    @property
    def question(self) -> GoldenQuestion:
        return self.after.question

    def change(self, metric: str) -> float:
        both = metric in self.before.scores and metric in self.after.scores
        return float(self.after.scores[metric] - self.before.scores[metric]) if both else 0.0

    @cached_property
    def lost(self) -> list[Finding]:
        """What reached the prompt before, and no longer does."""
        had = {one.expectation for one in findings_of(self.before) if one.loaded}
        return [one for one in findings_of(self.after) if one.expectation in had and not one.loaded]

    @cached_property
    def movement(self) -> tuple[float, ...]:
        """Below zeros if it got worse. An answer that is lost is not made good by another that is gained."""
        return (-bool(self.lost), *(self.change(metric) for metric in DECIDING))

    @property
    def direction(self) -> float:
        return next((step for step in self.movement if step), 0)


@dataclass(frozen=True)
class Comparison:
    before: Evaluation
    after: Evaluation
    pairs: list[Pair]

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """By metric. Empty if the runs share no question."""
        return {metric.value: found for metric in Metric if (found := self._difference(metric))}

    @cached_property
    def worse(self) -> list[Pair]:
        """The worst first."""
        return sorted((pair for pair in self.pairs if pair.direction < 0), key=lambda pair: pair.movement)

    @cached_property
    def better(self) -> list[Pair]:
        gained = (pair for pair in self.pairs if pair.direction > 0)
        return sorted(gained, key=lambda pair: pair.movement, reverse=True)

    def _difference(self, metric: Metric) -> Difference | None:
        pairs = [pair for pair in self.pairs if metric in pair.before.scores and metric in pair.after.scores]
        if not pairs:
            return None
        before = fmean(pair.before.scores[metric] for pair in pairs)
        change = mean_with_interval([pair.change(metric) for pair in pairs])
        low, high = (change.low, change.high) if metric is Metric.TOKENS else (max(change.low, -1), min(change.high, 1))
        return Difference(metric, before, before + change.value, change.value, low, high, len(pairs))


def compare(one: Evaluation, other: Evaluation) -> Comparison:
    """How `other` did against `one`, its baseline."""
    earlier = {(result.question_id, result.revision): result for result in one.results.all()}
    later = other.results.select_related("question__subject", "question__golden_set").order_by("question")
    pairs = [Pair(before, after) for after in later if (before := earlier.get((after.question_id, after.revision)))]
    return Comparison(one, other, pairs)
