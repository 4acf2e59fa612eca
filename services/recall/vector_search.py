"""Finding passages by their vectors: an exact scan, or a shortlist first for a user with very many."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layers.core.passages import BY_ASSISTANT
from layers.core.sql import array_of, fetch
from layers.language.traits import Trait
from services.recall.keyword_search import MESSAGES_A_THREAD, Floats, Ints, Scores, among
from services.recall.scope import IN_PERIOD, PERIODS, Scope

# --- The exact scan

_ARRAY_HEADER_BYTES = 20
# The messages that are scored with one that was found.
_AROUND = np.arange(-1, 3)
_NEAR = """(
    SELECT DISTINCT coalesce(message.memory_id, found.memory_id) AS id FROM core_passage found
    LEFT JOIN LATERAL (
        SELECT memory_id FROM core_passage
        WHERE whole AND thread = found.thread AND position BETWEEN found.position - 2 AND found.position + 3 OFFSET 0
    ) message ON true
    WHERE found.id = ANY(%(near)s::int8[])
) near, LATERAL (SELECT * FROM core_passage WHERE memory_id = near.id OFFSET 0) p"""


class Vectors(NamedTuple):
    """A query's two vectors, as SQL takes them."""

    meaning: str
    need: str


class Nearness(NamedTuple):
    """A memory's cosines to the query."""

    cosine: float
    best_sentence: float | None
    need: float
    """Of the whole or of its best sentence."""


@dataclass(frozen=True)
class Scan:
    """Every passage in scope with its cosines. It is exact, so it cannot miss as an approximate index can."""

    passages: Ints
    keys: Ints
    """One for each memory, shared by its sentences. A message's is its `message_key`, and any other's is negative."""
    whole: NDArray[np.bool_]
    traits: Ints
    cosines: Floats
    needs: Floats
    """The cosines to the query encoder's vector."""
    mean_length: float

    @property
    def memories(self) -> int:
        return int(self.whole.sum())

    @property
    def mean_cosine(self) -> float:
        return float(self.cosines[self.whole].sum()) / max(self.memories, 1)

    def nearest(self, limit: int, *, assistant_handicap: float, only: Ints | None = None) -> list[int]:
        """Return the passages that are nearest by meaning and need together, in no order."""
        places = np.arange(len(self.keys)) if only is None else np.flatnonzero(among(self.passages, only))
        if len(places) > limit:
            nearness = (self.cosines + self.needs) / 2 - assistant_handicap * (self.traits & BY_ASSISTANT > 0)
            places = places[np.argpartition(-nearness[places], limit)[:limit]]
        return list(self.passages[places].tolist())

    def around(self, seeds: Iterable[int]) -> dict[int, Nearness]:
        """Return the nearness of the seeds' memories, the messages around them, and any that those lean on.

        It is keyed by each memory's whole passage.
        """
        found = self.keys[among(self.passages, np.fromiter(seeds, np.int64))]
        near = among(self.keys, (found[:, None] + _AROUND).ravel())
        keys, traits = self.keys[near], self.traits[near]
        steps = np.where(traits & Trait.LEANS_BACK.value, -1, traits & Trait.ONLY_ASKS.value > 0)
        chosen = near | among(self.keys, keys + steps)
        parts, wholes = chosen & ~self.whole, chosen & self.whole
        best = Scores.highest(self.keys[parts], self.cosines[parts])
        of_sentences = dict(zip(best.keys.tolist(), best.values.tolist(), strict=True))
        needs = Scores.highest(self.keys[chosen], self.needs[chosen]).at(self.keys[wholes])
        columns = (one.tolist() for one in (self.passages[wholes], self.keys[wholes], self.cosines[wholes], needs))
        return {
            pk: Nearness(cosine, of_sentences.get(key), need) for pk, key, cosine, need in zip(*columns, strict=True)
        }


def scan(scope: Scope, vectors: Vectors, *, near: Iterable[int] | None = None) -> Scan:
    """Compare the query with every passage in scope or, with `near`, with those that `Scan.around` needs for these."""
    statement = f"""
        SELECT array_send(array_agg(p.id)),
            array_send(array_agg(coalesce(
                p.thread * {MESSAGES_A_THREAD} + p.position, ~(uuid_hash_extended(p.memory_id, 0) & {2**62 - 1})
            ))),
            array_send(array_agg(CASE WHEN p.whole THEN p.traits ELSE -1 END)),
            array_send(array_agg(p.vector <#> (SELECT %(meaning)s::halfvec))),
            array_send(array_agg(p.vector <#> (SELECT %(need)s::halfvec))),
            coalesce(avg(p.length) FILTER (WHERE p.whole), 0)::float8
        FROM {"core_passage p" if near is None else _NEAR} WHERE {scope.sql}
    """
    extra = {**vectors._asdict(), "near": array_of(near or ())}
    passages, keys, traits, distances, need_distances, mean_length = fetch(statement, scope.parameters | extra)[0]
    marks = _unpacked(traits, ">i4").astype(np.int64)
    return Scan(
        passages=_unpacked(passages, ">i8").astype(np.int64),
        keys=_unpacked(keys, ">i8").astype(np.int64),
        whole=marks >= 0,
        traits=np.maximum(marks, 0),
        cosines=-_unpacked(distances, ">f8").astype(np.float64),
        needs=-_unpacked(need_distances, ">f8").astype(np.float64),
        mean_length=mean_length,
    )


def passages_in(scope: Scope) -> Ints:
    """Return the ids of all passages in scope."""
    statement = f"SELECT array_send(array_agg(p.id)) FROM core_passage p WHERE {scope.sql}"
    return _unpacked(fetch(statement, scope.parameters)[0][0], ">i8").astype(np.int64)


def _unpacked(array: bytes | None, kind: str) -> NDArray[np.generic]:
    """Read an array in Postgres's binary form, in which each element follows its length."""
    elements = np.dtype([("length", ">i4"), ("value", kind)])
    return np.frombuffer(memoryview(array or b"")[_ARRAY_HEADER_BYTES:], dtype=elements)["value"]


# --- For a user with very many memories: shortlist by the vectors' signs, then look closer

LARGE_FROM = 15_000
SHORTLIST = 1500
SAMPLE = 400
_OWNERS = ("subject_id = %(end_user)s", "subject_id IS NULL")
_COSINE = "-(p.vector <#> (SELECT %(vector)s::halfvec))"
_HANDICAP = f"CASE WHEN p.traits & {BY_ASSISTANT} > 0 THEN %(handicap)s::float8 ELSE 0 END"


class Survey(NamedTuple):
    """What stands in for a `Scan` of very many passages: the nearest, and means from a sample."""

    nearest: list[int]
    """The nearest first."""
    memories: int
    mean_cosine: float
    mean_length: float


def is_large(scope: Scope) -> bool:
    """Whether the user and the workspace have too many memories for the exact scan."""
    statement = f"SELECT FROM ({_of_each_owner('', 'p.workspace_id = %(workspace)s')}) p OFFSET %(many)s LIMIT 1"
    return bool(fetch(statement, scope.parameters | {"many": LARGE_FROM}))


def survey(scope: Scope, vector: str, *, meaning: str, assistant_handicap: float) -> Survey:
    """Find the passages nearest to `vector`, and estimate the mean cosine to `meaning`."""
    # Near a right angle, a cosine that is lower by one means that 1/π more of the signs differ.
    differing = f"""(p.signs <~> (SELECT binary_quantize(%(vector)s::halfvec)))
        + {_HANDICAP} * (SELECT vector_dims(%(vector)s::halfvec) / pi())"""
    distances = _of_each_owner(f"p.id, {differing} AS far", scope.sql)
    lowest = _of_each_owner("p.*", f"{scope.sql} ORDER BY p.digest LIMIT {SAMPLE}")
    statement = f"""
        SELECT ARRAY(
            SELECT p.id FROM (SELECT id FROM ({distances}) p ORDER BY far LIMIT {SHORTLIST}) close,
                LATERAL (SELECT * FROM core_passage WHERE id = close.id OFFSET 0) p
            ORDER BY {_COSINE} - {_HANDICAP} DESC
        ), (SELECT count(*) FROM ({_of_each_owner("", scope.sql)}) p), sample.*
        FROM (
            -- Digests are hashes, so the lowest are a fair sample.
            SELECT coalesce(avg(-(p.vector <#> (SELECT %(meaning)s::halfvec))), 0), coalesce(avg(p.length), 0)::float8
            FROM ({lowest} ORDER BY digest LIMIT {SAMPLE}) p
        ) sample
    """
    extra = {"vector": vector, "meaning": meaning, "handicap": assistant_handicap}
    return Survey(*fetch(statement, scope.parameters | extra)[0])


def nearest_during(
    scope: Scope, vector: str, shortlist: Sequence[int], *, limit: int, assistant_handicap: float
) -> list[int]:
    """Find the nearest passages in a scope of some periods.

    A long period has its nearest in the shortlist, and any other is read whole.
    """
    extra = {"vector": vector, "shortlist": array_of(shortlist), "limit": limit, "handicap": assistant_handicap}

    def nearest(ids: str) -> list[int]:
        statement = f"""
            SELECT p.id FROM ({ids}) close (id),
                LATERAL (SELECT * FROM core_passage p WHERE p.id = close.id AND {scope.sql} OFFSET 0) p
            ORDER BY {_COSINE} - {_HANDICAP} DESC LIMIT %(limit)s
        """
        return [passage for (passage,) in fetch(statement, scope.parameters | extra)]

    if len(found := nearest("SELECT unnest(%(shortlist)s::int8[])")) == limit:
        return found
    dated = " UNION ".join(
        f"""SELECT found.id FROM {PERIODS}, LATERAL (
            SELECT id FROM core_memory m WHERE m.workspace_id = %(workspace)s AND m.{owner} AND {within} OFFSET 0
        ) found"""
        for owner in _OWNERS
        for within in IN_PERIOD
    )
    return nearest(f"SELECT (SELECT id FROM core_passage WHERE memory_id = m.id AND whole LIMIT 1) FROM ({dated}) m")


def _of_each_owner(columns: str, condition: str) -> str:
    """Select the user's and the workspace's passages as a UNION. With an OR, the index alone would not do."""
    return " UNION ALL ".join(
        f"(SELECT {columns} FROM core_passage p WHERE p.whole AND p.{owner} AND {condition})" for owner in _OWNERS
    )
