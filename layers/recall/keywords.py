"""BM25 over one owner's postings, for single turns and for whole conversations."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from layers.core.passages import BY_ASSISTANT
from layers.recall.index import Postings

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

SATURATION = 1.2
LENGTH_PENALTY = 0.5
# Scores are divided by the best one plus this, so that the best of several weak matches stays weak.
SOFTENING = 2.0
# A store of three memories cannot tell rare words from common ones; it is taken to be at least this large.
SMALLEST_STORE = 30
TURNS_A_THREAD = 2**24
NEIGHBOURHOOD = np.arange(-2, 2)


@dataclass(frozen=True)
class Scores:
    """Numbers by key, with zero for every other key."""

    keys: Ints
    values: Floats

    @classmethod
    def summed(cls, keys: Ints, values: Floats) -> "Scores":
        distinct, groups = np.unique(keys, return_inverse=True)
        return cls(distinct, np.bincount(groups, values, len(distinct)).astype(np.float64))

    @classmethod
    def highest(cls, keys: Ints, values: Floats) -> "Scores":
        falling = np.argsort(-values)
        distinct, firsts = np.unique(keys[falling], return_index=True)
        return cls(distinct, values[falling][firsts])

    def at(self, keys: Ints) -> Floats:
        if not len(self.keys):
            return np.zeros(len(keys))
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.values[places], 0.0)

    def scaled(self) -> "Scores":
        return Scores(self.keys, self.values / (self.values.max(initial=0) + SOFTENING))

    def best(self, limit: int) -> list[int]:
        return [int(key) for key in self.keys[np.argsort(-self.values, kind="stable")[:limit]]]


@dataclass(frozen=True)
class Matches:
    turns: Scores
    """BM25 by `turn_key`, from 0 to just under 1."""
    conversations: Scores
    coverage: Scores
    """By `turn_key`, the share of the query's weight that a turn holds. Unlike BM25 it has an absolute scale."""
    passages: Scores
    """BM25 by passage id, for choosing candidates."""
    shares: Floats
    """Each term's share of the query's weight."""
    held: Ints
    """For each posting, its `turn_key` times the number of terms, plus its term's number."""

    def is_held(self, term: int) -> bool:
        return bool(len(self.held)) and bool((self.held % len(self.shares) == term).any())

    def coverage_around(self, turns: Ints) -> Floats:
        """Like `coverage`, for each turn with its neighbours: a talk names its subject once, and then says "it"."""
        terms = len(self.shares)
        pairs = (turns[:, None, None] + NEIGHBOURHOOD[:, None]) * terms + np.arange(terms)
        return np.asarray(among(pairs, self.held).any(axis=1) @ self.shares)


_NO_SCORES = Scores(np.empty(0, np.int64), np.empty(0))
_NO_MATCHES = Matches(_NO_SCORES, _NO_SCORES, _NO_SCORES, _NO_SCORES, _NO_SCORES.values, _NO_SCORES.keys)


def among(values: Ints, wanted: Ints) -> NDArray[np.bool_]:
    """`np.isin`, which would sort the values as well."""
    if not len(wanted):
        return np.zeros(values.shape, np.bool_)
    ordered = np.sort(wanted)
    return np.asarray(ordered[np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)] == values)


def turn_key(thread: Ints, position: Ints) -> Ints:
    """One number for a turn, such that its neighbours' numbers are its own plus or minus one."""
    return thread.astype(np.int64) * TURNS_A_THREAD + position


def match(postings: Postings, *, terms: int, memories: int, mean_length: float, assistant_share: float) -> Matches:
    if not len(postings):
        return _NO_MATCHES
    term, count = postings["term"].astype(np.int64), postings["count"].astype(np.float64)
    thread = postings["thread"].astype(np.int64)
    holding = np.bincount(term, minlength=terms)
    rarity = np.log1p((max(memories, SMALLEST_STORE) - holding + 0.5) / (holding + 0.5))
    length = 1 - LENGTH_PENALTY + LENGTH_PENALTY * postings["length"] / max(mean_length, 1)
    gain = rarity[term] * count * (SATURATION + 1) / (count + SATURATION * length)
    share = np.where(postings["traits"] & BY_ASSISTANT, assistant_share, 1.0)
    turn = turn_key(thread, postings["position"])

    width = max(terms, 1)
    in_thread = Scores.summed(thread * width + term, count * share)
    thread_gain = rarity[in_thread.keys % width] * in_thread.values * (SATURATION + 1) / (in_thread.values + SATURATION)
    shares = rarity / max(rarity.sum(), 1e-9)
    return Matches(
        turns=Scores.summed(turn, gain).scaled(),
        conversations=Scores.summed(in_thread.keys // width, thread_gain).scaled(),
        coverage=Scores.summed(turn, shares[term]),
        passages=Scores.summed(postings["passage"].astype(np.int64), gain * share),
        shares=shares,
        held=turn * width + term,
    )
