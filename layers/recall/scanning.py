"""Every passage in scope with its cosine. The scan is exact, so it cannot miss as an approximate index can."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from layers.core.passages import BY_ASSISTANT
from layers.core.sql import array_of, fetch
from layers.language.traits import Trait
from layers.recall.keywords import TURNS_A_THREAD, Floats, Ints, among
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


@dataclass(frozen=True)
class Scan:
    passages: Ints
    keys: Ints
    """One for each memory, shared by its sentences. A turn's is its `turn_key`, and any other's is negative."""
    whole: NDArray[np.bool_]
    traits: Ints
    cosines: Floats
    mean_length: float

    @property
    def memories(self) -> int:
        return int(self.whole.sum())

    @property
    def mean_cosine(self) -> float:
        return float(self.cosines[self.whole].sum()) / max(self.memories, 1)

    def nearest(self, limit: int, *, assistant_handicap: float, only: Ints | None = None) -> list[int]:
        places = np.arange(len(self.keys)) if only is None else np.flatnonzero(among(self.passages, only))
        if len(places) > limit:
            nearness = self.cosines[places] - assistant_handicap * (self.traits[places] & BY_ASSISTANT > 0)
            places = places[np.argpartition(-nearness, limit)[:limit]]
        return list(self.passages[places].tolist())

    def around(self, seeds: Iterable[int]) -> dict[int, tuple[float, float | None]]:
        """The memories of these passages, the turns around them, and any turn that one of those leans on.

        By whole passage, its cosine and that of its best sentence.
        """
        found = self.keys[among(self.passages, np.fromiter(seeds, np.int64))]
        near = among(self.keys, (found[:, None] + _AROUND).ravel())
        keys, traits = self.keys[near], self.traits[near]
        steps = np.where(traits & Trait.LEANS_BACK.value, -1, traits & Trait.ONLY_ASKS.value > 0)
        chosen = near | among(self.keys, keys + steps)
        parts, wholes = chosen & ~self.whole, chosen & self.whole
        rising = np.argsort(self.cosines[parts])
        best = dict(zip(self.keys[parts][rising].tolist(), self.cosines[parts][rising].tolist(), strict=True))
        columns = (column[wholes].tolist() for column in (self.passages, self.keys, self.cosines))
        return {passage: (cosine, best.get(key)) for passage, key, cosine in zip(*columns, strict=True)}


def scan(scope: Scope, vector: str, *, near: Iterable[int] | None = None) -> Scan:
    """With `near`, of no more than `Scan.around` needs for these passages."""
    statement = f"""
        SELECT array_send(array_agg(p.id)),
            array_send(array_agg(coalesce(
                p.thread * {TURNS_A_THREAD} + p.position, ~(uuid_hash_extended(p.memory_id, 0) & {2**62 - 1})
            ))),
            array_send(array_agg(CASE WHEN p.whole THEN p.traits ELSE -1 END)),
            array_send(array_agg(p.vector <#> (SELECT %(vector)s::halfvec))),
            coalesce(avg(p.length) FILTER (WHERE p.whole), 0)::float8
        FROM {"core_passage p" if near is None else _NEAR} WHERE {scope.sql}
    """
    extra = {"vector": vector, "near": array_of(near or ())}
    passages, keys, traits, distances, mean_length = fetch(statement, scope.parameters | extra)[0]
    marks = _unpacked(traits, ">i4").astype(np.int64)
    return Scan(
        passages=_unpacked(passages, ">i8").astype(np.int64),
        keys=_unpacked(keys, ">i8").astype(np.int64),
        whole=marks >= 0,
        traits=np.maximum(marks, 0),
        cosines=-_unpacked(distances, ">f8").astype(np.float64),
        mean_length=mean_length,
    )


def passages_in(scope: Scope) -> Ints:
    statement = f"SELECT array_send(array_agg(p.id)) FROM core_passage p WHERE {scope.sql}"
    return _unpacked(fetch(statement, scope.parameters)[0][0], ">i8").astype(np.int64)


def _unpacked(array: bytes | None, kind: str) -> NDArray[np.generic]:
    """In Postgres's binary form of an array, each element follows its length."""
    elements = np.dtype([("length", ">i4"), ("value", kind)])
    return np.frombuffer(memoryview(array or b"")[_ARRAY_HEADER_BYTES:], dtype=elements)["value"]
