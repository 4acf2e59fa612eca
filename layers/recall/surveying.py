"""In place of the exact scan, for a user with very many memories: shortlist by the vectors' signs, then look closer."""

from collections.abc import Sequence
from typing import NamedTuple

from layers.core.passages import BY_ASSISTANT
from layers.core.sql import array_of, fetch
from layers.recall.scope import IN_PERIOD, PERIODS, Scope

LARGE_FROM = 15_000
SHORTLIST = 1500
SAMPLE = 400
_OWNERS = ("subject_id = %(subject)s", "subject_id IS NULL")
_COSINE = "-(p.vector <#> (SELECT %(vector)s::halfvec))"
_HANDICAP = f"CASE WHEN p.traits & {BY_ASSISTANT} > 0 THEN %(handicap)s::float8 ELSE 0 END"


class Survey(NamedTuple):
    nearest: list[int]
    """The nearest first."""
    memories: int
    mean_cosine: float
    mean_length: float


def is_large(scope: Scope) -> bool:
    statement = f"SELECT FROM ({_of_each_owner('', 'p.workspace_id = %(workspace)s')}) p OFFSET %(many)s LIMIT 1"
    return bool(fetch(statement, scope.parameters | {"many": LARGE_FROM}))


def survey(scope: Scope, vector: str, *, meaning: str, assistant_handicap: float) -> Survey:
    """The nearest to `vector`, and the mean cosine to `meaning`."""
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
    """For a scope of some periods. A long one has its nearest in the shortlist, and any other is read whole."""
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
    """An OR would send Postgres to the table, where the index alone will do."""
    return " UNION ALL ".join(
        f"(SELECT {columns} FROM core_passage p WHERE p.whole AND p.{owner} AND {condition})" for owner in _OWNERS
    )
