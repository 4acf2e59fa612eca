"""The queries that find candidates. Each reads one owner's passages exactly, so none can miss as an ANN index can."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from layers.core.passages import BY_ASSISTANT, term_keys
from layers.core.sql import fetch
from layers.language.traits import Trait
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


class Scan(NamedTuple):
    nearest: list[int]
    memories: int
    mean_cosine: float
    mean_length: float


class Row(NamedTuple):
    """A memory as the signals see it."""

    memory_id: UUID
    passage: int
    thread: int
    position: int
    cosine: float
    best_sentence: float | None
    traits: int
    speaker: str
    importance: float
    at: datetime
    said_on: date
    happened_on: date | None
    happened_until: date | None
    loads: int
    layer: str
    state: str
    outdated: bool

    @property
    def best_cosine(self) -> float:
        return self.cosine if self.best_sentence is None else max(self.cosine, self.best_sentence)


def scan(scope: Scope, vector: str, *, limit: int, assistant_handicap: float) -> Scan:
    """The passages nearest to the query, and the averages that put a cosine or a length in proportion."""
    statement = f"""
        WITH scanned AS MATERIALIZED (
            SELECT p.id, p.whole, p.length, p.traits, -(p.vector <#> (SELECT %(vector)s::halfvec)) AS cosine
            FROM core_passage p WHERE {scope.sql}
        )
        SELECT
            ARRAY(
                SELECT id FROM scanned
                ORDER BY cosine - CASE WHEN traits & {BY_ASSISTANT} > 0 THEN %(handicap)s::float8 ELSE 0 END DESC
                LIMIT %(limit)s
            ),
            count(*), coalesce(avg(cosine), 0), coalesce(avg(length), 0)::float8
        FROM scanned WHERE whole
    """
    extra = {"vector": vector, "limit": limit, "handicap": assistant_handicap}
    return Scan(*fetch(statement, scope.parameters | extra)[0])


def postings(scope: Scope, terms: Sequence[str]) -> Postings:
    """Every occurrence of these terms, packed: a common word has thousands, too many to read as rows."""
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
    extra = {"keys": keys, "numbers": list(range(len(terms))) * len(owners)}
    return np.frombuffer(fetch(statement, scope.parameters | extra)[0][0], dtype=POSTING)


def latest_turns(scope: Scope, thread: int, limit: int) -> list[int]:
    statement = f"""
        SELECT p.id FROM core_passage p WHERE p.whole AND p.thread = %(thread)s AND {scope.sql}
        ORDER BY p.position DESC LIMIT %(limit)s
    """
    return [passage for (passage,) in fetch(statement, scope.parameters | {"thread": thread, "limit": limit})]


def describe(scope: Scope, vector: str, seeds: Sequence[int]) -> list[Row]:
    """The memories of these passages, the turns around them, and any turn that one of those makes no sense without."""
    turn = "LATERAL (SELECT * FROM core_passage WHERE whole AND thread = t.thread AND position {} OFFSET 0) p"
    companion = f"""= t.position + CASE
        WHEN t.traits & {Trait.LEANS_BACK.value} > 0 THEN -1 WHEN t.traits & {Trait.ONLY_ASKS.value} > 0 THEN 1 END"""
    statement = f"""
        WITH seeds AS (
            SELECT DISTINCT memory_id, thread, position FROM core_passage WHERE id = ANY(%(seeds)s::int8[])
        ), near AS (
            SELECT p.memory_id, p.thread, p.position, p.traits
            FROM seeds t, {turn.format("BETWEEN t.position - 1 AND t.position + 2")}
        ), chosen AS (
            SELECT memory_id FROM seeds UNION SELECT memory_id FROM near
            UNION SELECT p.memory_id FROM near t, {turn.format(companion)}
        )
        SELECT m.id, p.id, coalesce(p.thread, -p.id), coalesce(p.position, 0), c.whole, c.sentence,
            p.traits, m.speaker, m.importance, m.at, m.said_on, m.happened_on, m.happened_until,
            coalesce((SELECT loads FROM core_usage WHERE memory_id = m.id), 0), m.layer, m.state, m.outdated
        FROM chosen,
            LATERAL (
                SELECT max(id) FILTER (WHERE whole) AS id,
                    max(cosine) FILTER (WHERE whole) AS whole, max(cosine) FILTER (WHERE NOT whole) AS sentence
                FROM (
                    SELECT id, whole, -(vector <#> (SELECT %(vector)s::halfvec)) AS cosine FROM core_passage
                    WHERE memory_id = chosen.memory_id AND space_id = %(space)s
                ) parts
            ) c,
            LATERAL (SELECT * FROM core_passage WHERE id = c.id OFFSET 0) p,
            LATERAL (SELECT * FROM core_memory WHERE id = chosen.memory_id OFFSET 0) m
        WHERE {scope.sql}
        ORDER BY p.id
    """
    return [Row(*row) for row in fetch(statement, scope.parameters | {"vector": vector, "seeds": list(seeds)})]
