"""Finding passages by their terms, and scoring them with BM25."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from layers.core.passages import BY_ASSISTANT, term_keys
from layers.core.sql import array_of, fetch
from services.recall.scope import Scope

# --- Looking passages up

POSTING = np.dtype(
    [
        ("term", ">i4"),
        ("passage", ">i8"),
        ("thread", ">i8"),
        ("position", ">i4"),
        ("count", ">i4"),
        ("length", ">i4"),
        ("traits", ">i4"),
    ]
)
Postings = NDArray[np.void]


class PassageRow(NamedTuple):
    """A memory as the signals see it."""

    memory_id: UUID
    passage: int
    thread: int
    position: int
    traits: int
    speaker: str
    importance: float
    at: datetime
    said_on: date
    happened_on: date | None
    happened_until: date | None
    loads: int
    layer: str
    kind: str
    state: str
    outdated: bool
    is_encrypted: bool
    is_knowledge: bool
    cosine: float
    best_sentence: float | None
    need: float

    @property
    def best_cosine(self) -> float:
        return self.cosine if self.best_sentence is None else max(self.cosine, self.best_sentence)


def postings(scope: Scope, terms: Sequence[str]) -> Postings:
    """Fetch every occurrence of these terms, packed: a common word has thousands, too many to read as rows."""
    if not terms:
        return np.empty(0, dtype=POSTING)
    owners = {scope.end_user_id, None}
    keys = [key for owner in owners for key in term_keys(terms, workspace_id=scope.workspace_id, end_user_id=owner)]
    statement = f"""
        SELECT coalesce(string_agg(
            int4send(term.number) || int8send(p.id) || int8send(coalesce(p.thread, -p.id))
            || int4send(coalesce(p.position, 0)) || int4send(cardinality(array_positions(p.terms, term.key)))
            || int4send(p.length) || int4send(p.traits), ''), '')
        FROM unnest(%(keys)s::int4[], %(numbers)s::int4[]) AS term (key, number),
            -- OFFSET 0 keeps the planner to the index of terms, whatever it believes about the owner's size.
            LATERAL (SELECT * FROM core_passage WHERE whole AND terms @> ARRAY[term.key] OFFSET 0) p
        WHERE {scope.sql}
    """
    extra = {"keys": array_of(keys), "numbers": array_of([*range(len(terms))] * len(owners))}
    return np.frombuffer(fetch(statement, scope.parameters | extra)[0][0], dtype=POSTING)


def latest_messages(scope: Scope, thread: int, limit: int) -> list[int]:
    """Return the passages of a conversation's last messages, the latest first."""
    statement = f"""
        SELECT p.id FROM core_passage p WHERE p.whole AND p.thread = %(thread)s AND {scope.sql}
        ORDER BY p.position DESC LIMIT %(limit)s
    """
    return [passage for (passage,) in fetch(statement, scope.parameters | {"thread": thread, "limit": limit})]


def describe(cosines: Mapping[int, tuple[float, float | None, float]]) -> list[PassageRow]:
    """Fetch what the signals need of each passage. `cosines` are those of `Scan.around`."""
    statement = """
        SELECT m.id, p.id, coalesce(p.thread, -p.id), coalesce(p.position, 0),
            p.traits, m.speaker, m.importance, m.at, m.said_on, m.happened_on, m.happened_until,
            coalesce((SELECT loads FROM core_usage WHERE memory_id = m.id), 0),
            m.layer, m.kind, m.state, m.outdated, m.sensitivity = 'high', m.subject_id IS NULL
        FROM core_passage p, LATERAL (SELECT * FROM core_memory WHERE id = p.memory_id OFFSET 0) m
        WHERE p.id = ANY(%(ids)s::int8[]) ORDER BY p.id
    """
    return [PassageRow._make(row + cosines[row[1]]) for row in fetch(statement, {"ids": array_of(cosines)})]


# --- BM25, for single messages and for whole conversations

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

SATURATION = 1.2
LENGTH_PENALTY = 0.5
# Scores are divided by the best one plus this, so that the best of several weak matches stays weak.
SOFTENING = 2.0
# A store of three memories cannot tell rare words from common ones; it is taken to be at least this large.
SMALLEST_STORE = 30
MESSAGES_A_THREAD = 2**24
NEIGHBOURHOOD = np.arange(-2, 2)


@dataclass(frozen=True)
class Scores:
    """Numbers by key, with zero for every other key."""

    keys: Ints
    values: Floats

    @classmethod
    def summed(cls, keys: Ints, values: Floats) -> "Scores":
        """Add up the values of each key."""
        distinct, groups = np.unique(keys, return_inverse=True)
        return cls(distinct, np.bincount(groups, values, len(distinct)).astype(np.float64))

    @classmethod
    def highest(cls, keys: Ints, values: Floats) -> "Scores":
        """Keep the highest value of each key."""
        falling = np.argsort(-values)
        distinct, firsts = np.unique(keys[falling], return_index=True)
        return cls(distinct, values[falling][firsts])

    def at(self, keys: Ints) -> Floats:
        """Return the value of each of these keys."""
        if not len(self.keys):
            return np.zeros(len(keys))
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.values[places], 0.0)

    def scaled(self) -> "Scores":
        """Scale the values to below 1."""
        return Scores(self.keys, self.values / (self.values.max(initial=0) + SOFTENING))

    def best(self, limit: int) -> list[int]:
        """Return the keys with the highest values, the best first."""
        return [int(key) for key in self.keys[np.argsort(-self.values, kind="stable")[:limit]]]


@dataclass(frozen=True)
class Matches:
    """How well a query's terms match each message, conversation and passage."""

    messages: Scores
    """BM25 by `message_key`, from 0 to just under 1."""
    conversations: Scores
    coverage: Scores
    """By `message_key`, the share of the query's weight that a message holds. Unlike BM25 it has an absolute scale."""
    passages: Scores
    """BM25 by passage id, for choosing candidates."""
    shares: Floats
    """Each term's share of the query's weight."""
    held: Ints
    """For each posting, its `message_key` times the number of terms, plus its term's number."""

    def is_held(self, term: int) -> bool:
        """Whether any memory has the term with this number."""
        return bool(len(self.held)) and bool((self.held % len(self.shares) == term).any())

    def coverage_around(self, messages: Ints) -> Floats:
        """Like `coverage`, for each message with its neighbours: a talk names its topic once, and then says "it"."""
        terms = len(self.shares)
        pairs = (messages[:, None, None] + NEIGHBOURHOOD[:, None]) * terms + np.arange(terms)
        return np.asarray(among(pairs, self.held).any(axis=1) @ self.shares)


_NO_SCORES = Scores(np.empty(0, np.int64), np.empty(0))
_NO_MATCHES = Matches(_NO_SCORES, _NO_SCORES, _NO_SCORES, _NO_SCORES, _NO_SCORES.values, _NO_SCORES.keys)


def among(values: Ints, wanted: Ints) -> NDArray[np.bool_]:
    """Do what `np.isin` does, without sorting the values as well."""
    if not len(wanted):
        return np.zeros(values.shape, np.bool_)
    ordered = np.sort(wanted)
    return np.asarray(ordered[np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)] == values)


def message_key(thread: Ints, position: Ints) -> Ints:
    """Number each message so that its neighbours' numbers are its own plus or minus one."""
    return thread.astype(np.int64) * MESSAGES_A_THREAD + position


def match(postings: Postings, *, terms: int, memories: int, mean_length: float, assistant_share: float) -> Matches:
    """Score one owner's postings with BM25.

    `assistant_share` discounts the assistant's words in choosing candidates.
    """
    if not len(postings):
        return _NO_MATCHES
    term, count = postings["term"].astype(np.int64), postings["count"].astype(np.float64)
    thread = postings["thread"].astype(np.int64)
    holding = np.bincount(term, minlength=terms)
    rarity = np.log1p((max(memories, SMALLEST_STORE) - holding + 0.5) / (holding + 0.5))
    length = 1 - LENGTH_PENALTY + LENGTH_PENALTY * postings["length"] / max(mean_length, 1)
    gain = rarity[term] * count * (SATURATION + 1) / (count + SATURATION * length)
    share = np.where(postings["traits"] & BY_ASSISTANT, assistant_share, 1.0)
    message = message_key(thread, postings["position"])

    width = max(terms, 1)
    in_thread = Scores.summed(thread * width + term, count * share)
    thread_gain = rarity[in_thread.keys % width] * in_thread.values * (SATURATION + 1) / (in_thread.values + SATURATION)
    shares = rarity / max(rarity.sum(), 1e-9)
    return Matches(
        messages=Scores.summed(message, gain).scaled(),
        conversations=Scores.summed(in_thread.keys // width, thread_gain).scaled(),
        coverage=Scores.summed(message, shares[term]),
        passages=Scores.summed(postings["passage"].astype(np.int64), gain * share),
        shares=shares,
        held=message * width + term,
    )
