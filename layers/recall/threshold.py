"""Which candidates are good enough to load. A score orders memories but has no absolute scale, so this is apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from layers.core.policy import Threshold
from layers.recall.ranking import Candidate

LEADERS = 5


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

    def admits(self, candidate: Candidate) -> bool:
        return self.on_topic and candidate.relevance >= self.least_relevance and candidate.score >= self.least_score


def set_bar(candidates: Sequence[Candidate], rules: Threshold, *, memories: int) -> Bar:
    """`candidates` come best first. The more memories there are, the better the best chance match, so the bar rises."""
    relevant = [candidate for candidate in candidates if candidate.relevance >= rules.least_relevance]
    leaders = (relevant or candidates)[:LEADERS]
    return Bar(
        best_relevance=max((candidate.relevance for candidate in leaders), default=0),
        needed_relevance=round(rules.floor + rules.rise * math.log10(max(memories, 1)), 3),
        least_relevance=rules.least_relevance,
        least_score=round(leaders[0].score - rules.margin, 3) if leaders else 0,
    )
