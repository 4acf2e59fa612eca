"""Telling a fall in the hit rate from chance. No database is involved."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from layers.core.models import Layer
from layers.observability.figures import Figures

LOOK_BACK_DAYS = 7
FEWEST_RECALLS = 30
LEAST_FALL = 0.1
STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Fall:
    since: date
    layer: Layer | None
    before: float
    after: float


def find_fall(days: Mapping[date, Figures], today: date) -> Fall | None:
    """Today against the week before yesterday. While today has too few recalls to tell, yesterday's join them."""
    yesterday = today - timedelta(1)
    since = today if days.get(today, Figures()).searched >= FEWEST_RECALLS else yesterday
    week = yesterday - timedelta(LOOK_BACK_DAYS)
    earlier = Figures.of(figures.counts for day, figures in days.items() if week <= day < yesterday)
    recent = Figures.of(figures.counts for day, figures in days.items() if since <= day <= today)
    if min(earlier.searched, recent.searched) < FEWEST_RECALLS:
        return None
    for layer in (None, *Layer):
        hits = earlier.hits(layer or ""), recent.hits(layer or "")
        before, after = hits[0] / earlier.searched, hits[1] / recent.searched
        pooled = sum(hits) / (earlier.searched + recent.searched)
        error = math.sqrt(pooled * (1 - pooled) * (1 / earlier.searched + 1 / recent.searched))
        if before - after >= max(LEAST_FALL, STANDARD_ERRORS * error):
            return Fall(since, layer, before, after)
    return None
