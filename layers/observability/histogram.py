"""Durations in bins that grow by 9%. Two histograms merge by adding, and a percentile is within 5% of the truth."""

import math
from collections.abc import Mapping

BINS_A_DOUBLING = 8


def bin_of(milliseconds: float) -> int:
    """Bin 0 holds everything up to a millisecond."""
    return math.ceil(BINS_A_DOUBLING * math.log2(max(milliseconds, 1)))


def upper_edge(index: float) -> float:
    return math.pow(2, index / BINS_A_DOUBLING)


def percentile(bins: Mapping[int, int], share: float) -> float | None:
    """The middle of the bin that holds the duration of this rank."""
    to_go = share * sum(bins.values())
    for index in sorted(bins):
        to_go -= bins[index]
        if to_go <= 0:
            return upper_edge(index - 0.5)
    return None
