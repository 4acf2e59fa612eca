"""Looking passages up by their terms, their thread or their ids."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from layers.core.passages import term_keys
from layers.core.sql import array_of, fetch
from layers.recall.scope import Scope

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


class Row(NamedTuple):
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
    is_sealed: bool
    is_knowledge: bool
    cosine: float
    best_sentence: float | None
    need: float

    @property
    def best_cosine(self) -> float:
        return self.cosine if self.best_sentence is None else max(self.cosine, self.best_sentence)


def postings(scope: Scope, terms: Sequence[str]) -> Postings:
    """Every occurrence of these terms, packed: a common word has thousands, too many to read as rows."""
    if not terms:
        return np.empty(0, dtype=POSTING)
    owners = {scope.subject_id, None}
    keys = [key for owner in owners for key in term_keys(terms, workspace_id=scope.workspace_id, subject_id=owner)]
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


def latest_turns(scope: Scope, thread: int, limit: int) -> list[int]:
    statement = f"""
        SELECT p.id FROM core_passage p WHERE p.whole AND p.thread = %(thread)s AND {scope.sql}
        ORDER BY p.position DESC LIMIT %(limit)s
    """
    return [passage for (passage,) in fetch(statement, scope.parameters | {"thread": thread, "limit": limit})]


def describe(cosines: Mapping[int, tuple[float, float | None, float]]) -> list[Row]:
    """`cosines` are those of `Scan.around`."""
    statement = """
        SELECT m.id, p.id, coalesce(p.thread, -p.id), coalesce(p.position, 0),
            p.traits, m.speaker, m.importance, m.at, m.said_on, m.happened_on, m.happened_until,
            coalesce((SELECT loads FROM core_usage WHERE memory_id = m.id), 0),
            m.layer, m.kind, m.state, m.outdated, m.sensitivity = 'high', m.subject_id IS NULL
        FROM core_passage p, LATERAL (SELECT * FROM core_memory WHERE id = p.memory_id OFFSET 0) m
        WHERE p.id = ANY(%(ids)s::int8[]) ORDER BY p.id
    """
    return [Row._make(row + cosines[row[1]]) for row in fetch(statement, {"ids": array_of(cosines)})]
