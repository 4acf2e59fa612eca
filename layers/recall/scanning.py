"""Every passage in scope with its cosines. The scan is exact, so it cannot miss as an approximate index can."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layers.core.passages import BY_ASSISTANT
from layers.core.sql import array_of, fetch
from layers.language.traits import Trait
from layers.recall.keywords import TURNS_A_THREAD, Floats, Ints, Scores, among
from layers.recall.scope import Scope

_ARRAY_HEADER_BYTES = 20
# The turns that are scored with one that was found.
_AROUND = np.arange(-1, 3)
_NEAR = """(
    SELECT DISTINCT coalesce(turn.memory_id, found.memory_id) AS id FROM core_passage found
    LEFT JOIN LATERAL (
        SELECT memory_id FROM core_passage
        WHERE whole AND thread = found.thread AND position BETWEEN found.position - 2 AND found.position + 3 OFFSET 0
    ) turn ON true
    WHERE found.id = ANY(%(near)s::int8[])
) near, LATERAL (SELECT * FROM core_passage WHERE memory_id = near.id OFFSET 0) p"""


class Vectors(NamedTuple):
    """A query's, as SQL takes them."""

    meaning: str
    need: str


class Nearness(NamedTuple):
    cosine: float
    best_sentence: float | None
    need: float
    """Of the whole or of its best sentence."""


@dataclass(frozen=True)
class Scan:
    passages: Ints
    keys: Ints
    """One for each memory, shared by its sentences. A turn's is its `turn_key`, and any other's is negative."""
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
        """By meaning and need together."""
        places = np.arange(len(self.keys)) if only is None else np.flatnonzero(among(self.passages, only))
        if len(places) > limit:
            nearness = (self.cosines + self.needs) / 2 - assistant_handicap * (self.traits & BY_ASSISTANT > 0)
            places = places[np.argpartition(-nearness[places], limit)[:limit]]
        return list(self.passages[places].tolist())

    def around(self, seeds: Iterable[int]) -> dict[int, Nearness]:
        """By whole passage: the memories of these passages, the turns around them, and any turn that those lean on."""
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
    """With `near`, of no more than `Scan.around` needs for these passages."""
    statement = f"""
        SELECT array_send(array_agg(p.id)),
            array_send(array_agg(coalesce(
                p.thread * {TURNS_A_THREAD} + p.position, ~(uuid_hash_extended(p.memory_id, 0) & {2**62 - 1})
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
    statement = f"SELECT array_send(array_agg(p.id)) FROM core_passage p WHERE {scope.sql}"
    return _unpacked(fetch(statement, scope.parameters)[0][0], ">i8").astype(np.int64)


def _unpacked(array: bytes | None, kind: str) -> NDArray[np.generic]:
    """In Postgres's binary form of an array, each element follows its length."""
    elements = np.dtype([("length", ">i4"), ("value", kind)])
    return np.frombuffer(memoryview(array or b"")[_ARRAY_HEADER_BYTES:], dtype=elements)["value"]
