"""Candidates' scores as stacked bars on one scale: gains to the right of zero, losses to its left."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from dashboard.turns.signals import Family, signal_named

Contributions = Mapping[str, float]


@dataclass(frozen=True)
class Segment:
    family: Family
    amount: float
    start: float
    width: float
    """Both in percent of the bar."""


@dataclass(frozen=True)
class Scale:
    most_lost: float
    most_gained: float

    @classmethod
    def fitting(cls, candidates: Iterable[Contributions]) -> "Scale":
        parts = [list(contributions.values()) for contributions in candidates]
        return cls(
            most_lost=max((-sum(part for part in each if part < 0) for each in parts), default=0),
            most_gained=max((sum(part for part in each if part > 0) for each in parts), default=0),
        )

    @property
    def zero(self) -> float:
        return self._percent(self.most_lost)

    def segments(self, contributions: Contributions) -> list[Segment]:
        segments = []
        for sign in (1, -1):
            edge = self.zero
            for family, amount in _by_family(contributions, sign).items():
                end = edge + self._percent(amount)
                segments.append(Segment(family, amount, min(edge, end), abs(end - edge)))
                edge = end
        return segments

    def _percent(self, amount: float) -> float:
        return 100 * amount / (self.most_lost + self.most_gained or 1)


def _by_family(contributions: Contributions, sign: int) -> dict[Family, float]:
    sums = dict.fromkeys(Family, 0.0)
    for name, part in contributions.items():
        if part * sign > 0:
            sums[signal_named(name).family] += part
    return {family: amount for family, amount in sums.items() if amount}
