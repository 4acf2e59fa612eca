"""What each event adds to the counts, and what any sum of counts means. No database is involved."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from layers.core.models import Feedback, Layer, State
from layers.core.models.memories import CURRENT_STATES

# --- Durations

# So bins grow by 9%. Two histograms merge by adding, and a percentile is within 5% of the truth.
BINS_A_DOUBLING = 8


def bin_of(milliseconds: float) -> int:
    """Return the histogram's bin for a duration. Bin 0 holds everything up to a millisecond."""
    return math.ceil(BINS_A_DOUBLING * math.log2(max(milliseconds, 1)))


def upper_edge(index: float) -> float:
    return math.pow(2, index / BINS_A_DOUBLING)


def percentile(bins: Mapping[int, int], share: float) -> float | None:
    """Estimate a percentile in milliseconds, as the middle of the bin that holds the duration of this rank."""
    to_go = share * sum(bins.values())
    for index in sorted(bins):
        to_go -= bins[index]
        if to_go <= 0:
            return upper_edge(index - 0.5)
    return None


# --- Counts

Counts = Counter[str]
# Sums are kept in whole thousandths, so that the order of adding makes no difference.
MILLI = 1000
SIMILARITY_BINS = 10


@dataclass(frozen=True)
class Figures:
    """The counts of any stretch of time, and the rates that follow from them. A share or mean of nothing is None."""

    counts: Counts = field(default_factory=Counter)

    @classmethod
    def of(cls, parts: Iterable[Mapping[str, int]]) -> "Figures":
        """Add up several sets of counts."""
        counts: Counts = Counter()
        for part in parts:
            counts.update(part)
        return cls(counts)

    def family(self, name: str) -> dict[str, int]:
        """The counts named `name:...`, by the rest of their names."""
        prefix = f"{name}:"
        return {key.removeprefix(prefix): count for key, count in self.counts.items() if key.startswith(prefix)}

    def bins(self, name: str) -> dict[int, int]:
        return {int(index): count for index, count in self.family(name).items()}

    @property
    def recalls(self) -> int:
        return self.counts["recalls"]

    @property
    def searched(self) -> int:
        """The recalls that passed the gate."""
        return self.counts["searched"]

    def hits(self, layer: str = "") -> int:
        """How many searched recalls loaded anything, or anything of this layer."""
        return self.counts[f"hits:{layer}" if layer else "hits"]

    def hit_rate(self, layer: str = "") -> float | None:
        return _ratio(self.hits(layer), self.searched)

    @property
    def similarity_sum(self) -> float:
        return self.counts["similarity"] / MILLI

    @property
    def similarity(self) -> float | None:
        """The mean cosine between a query and what it loaded."""
        return _ratio(self.similarity_sum, sum(self.family("similarity").values()))

    @property
    def tokens(self) -> int:
        return self.counts["tokens"]

    @property
    def tokens_a_recall(self) -> float | None:
        return _ratio(self.tokens, self.recalls)

    @property
    def milliseconds(self) -> float:
        return self.counts["latency"] / MILLI

    def latency(self, share: float) -> float | None:
        """The milliseconds within which this share of recalls finished."""
        return percentile(self.bins("latency"), share)

    @property
    def writes(self) -> int:
        return sum(self.family("writes").values())

    def added(self, layer: str) -> int:
        return sum(self.family(f"writes:{layer}").values())

    def growth(self, layer: str) -> int:
        """The change in the number of current memories. Over all time, it is their number."""
        return self.counts[f"current:{layer}"]

    @property
    def archivings(self) -> int:
        return self.counts["archivings"]

    @property
    def verdicts(self) -> int:
        """How many verdicts were given, without "understood", which judges nothing."""
        return sum(self.family("feedback").values()) - self.counts[f"feedback:{Feedback.Verdict.UNDERSTOOD}"]

    @property
    def helpful(self) -> int:
        return self.counts[f"feedback:{Feedback.Verdict.HELPFUL}"]

    @property
    def helpful_share(self) -> float | None:
        return _ratio(self.helpful, self.verdicts)

    @property
    def embeddings(self) -> int:
        return sum(self.family("embeddings").values())

    @property
    def cache_hits(self) -> int:
        return self.counts["embeddings:cached"]

    @property
    def cache_hit_rate(self) -> float | None:
        return _ratio(self.cache_hits, self.embeddings)


def counts_of(kind: str, facts: dict[str, Any]) -> dict[str, int]:
    """Return what one event adds to the counts."""
    return {name: count for name, count in _READERS[kind](**facts).items() if count}


def _of_recall(*, searched: bool, tokens: int, timings: dict[str, float], loaded: list[list[Any]]) -> Counts:
    took = sum(timings.values())
    counts = Counter(recalls=1, searched=int(searched), tokens=tokens, latency=round(took * MILLI))
    counts.update([f"latency:{bin_of(took)}", f"size:{len(loaded)}"])
    if searched and loaded:
        counts.update({"hits", *(f"hits:{layer}" for _, layer, _ in loaded)})
    for _, layer, cosine in loaded:
        counts[f"loads:{layer}"] += 1
        # What always loads, such as a pinned memory, may never have been compared with the query.
        if cosine:
            counts["similarity"] += round(cosine * MILLI)
            counts[f"similarity:{min(max(math.ceil(cosine * SIMILARITY_BINS), 1), SIMILARITY_BINS)}"] += 1
    return counts


def _of_memory(*, id: str, layer: str, kind: str, before: str | None, after: str | None) -> dict[str, int]:
    """Count a memory's change of state. A state is None before the memory is written, and after it is deleted."""
    return {
        f"writes:{layer}:{kind}": int(before is None),
        f"current:{layer}": (after in CURRENT_STATES) - (before in CURRENT_STATES),
        "archivings": int(before is not None and after == State.ARCHIVED),
    }


def _of_feedback(*, verdict: str, change: int) -> dict[str, int]:
    return {f"feedback:{verdict}": change}


def _of_embedding(*, cached: int, computed: int) -> dict[str, int]:
    return {"embeddings:cached": cached, "embeddings:computed": computed}


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None


_READERS: dict[str, Callable[..., Mapping[str, int]]] = {
    "recall": _of_recall,
    "memory": _of_memory,
    "feedback": _of_feedback,
    "embedding": _of_embedding,
}


# --- Telling a fall in the hit rate from chance

LOOK_BACK_DAYS = 7
FEWEST_RECALLS = 30
LEAST_FALL = 0.1
STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Fall:
    """A fall in the hit rate, of one layer or, with None, of all together."""

    since: date
    layer: Layer | None
    before: float
    after: float


def find_fall(days: Mapping[date, Figures], today: date) -> Fall | None:
    """Find a fall in the hit rate that chance does not explain, comparing today with the week before yesterday.

    While today has too few recalls to tell, yesterday's join them.
    """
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
