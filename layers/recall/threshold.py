"""Which candidates are good enough to load. A score orders memories but has no absolute scale, so this is apart."""

from collections.abc import Sequence
from dataclasses import dataclass

from layers.core.policy import Threshold
from layers.recall.ranking import Candidate


@dataclass(frozen=True)
class Bar:
    best_relevance: float
    needed_relevance: float
    """If no leading candidate reaches this, the query is about something that the user never spoke of."""
    least_relevance: float
    least_score: float

    @property
    def on_topic(self) -> bool:
        return self.best_relevance >= self.needed_relevance


def relevance(candidate: Candidate, rules: Threshold) -> float:
    return round(candidate.cosine + 0.3 * candidate.coverage, 3)


def set_bar(candidates: Sequence[Candidate], rules: Threshold, *, memories: int) -> Bar:
    best = max((relevance(candidate, rules) for candidate in candidates[:5]), default=0)
    return Bar(best, rules.floor, 0.1, (candidates[0].score if candidates else 0) - 8)
