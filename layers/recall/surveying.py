"""In place of the exact scan, for a user with very many memories: shortlist by the vectors' signs, then look closer."""

from typing import NamedTuple

from layers.core.passages import BY_ASSISTANT
from layers.core.sql import fetch
from layers.recall.scope import Scope

LARGE_FROM = 15_000
SHORTLIST = 1500
SAMPLE = 400
_OWNERS = ("p.subject_id = %(subject)s", "p.subject_id IS NULL")


class Survey(NamedTuple):
    nearest: list[int]
    memories: int
    mean_cosine: float
    mean_length: float


def is_large(scope: Scope) -> bool:
    statement = f"SELECT FROM ({_of_each_owner('', 'p.workspace_id = %(workspace)s')}) p OFFSET %(many)s LIMIT 1"
    return bool(fetch(statement, scope.parameters | {"many": LARGE_FROM}))


def survey(scope: Scope, vector: str, *, limit: int, assistant_handicap: float) -> Survey:
    cosine = "-(p.vector <#> (SELECT %(vector)s::halfvec))"
    handicap = f"CASE WHEN p.traits & {BY_ASSISTANT} > 0 THEN %(handicap)s::float8 ELSE 0 END"
    # Near a right angle, a cosine that is lower by one means that 1/π more of the signs differ.
    differing = f"""(p.signs <~> (SELECT binary_quantize(%(vector)s::halfvec)))
        + {handicap} * (SELECT vector_dims(%(vector)s::halfvec) / pi())"""
    distances = _of_each_owner(f"p.id, {differing} AS far", scope.sql)
    lowest = _of_each_owner("p.*", f"{scope.sql} ORDER BY p.digest LIMIT {SAMPLE}")
    statement = f"""
        SELECT ARRAY(
            SELECT p.id FROM (SELECT id FROM ({distances}) p ORDER BY far LIMIT {SHORTLIST}) close,
                LATERAL (SELECT * FROM core_passage WHERE id = close.id OFFSET 0) p
            ORDER BY {cosine} - {handicap} DESC LIMIT %(limit)s
        ), (SELECT count(*) FROM ({_of_each_owner("", scope.sql)}) p), sample.*
        FROM (
            -- Digests are hashes, so the lowest are a fair sample.
            SELECT coalesce(avg({cosine}), 0), coalesce(avg(p.length), 0)::float8
            FROM ({lowest} ORDER BY digest LIMIT {SAMPLE}) p
        ) sample
    """
    extra = {"vector": vector, "limit": limit, "handicap": assistant_handicap}
    return Survey(*fetch(statement, scope.parameters | extra)[0])


def _of_each_owner(columns: str, condition: str) -> str:
    """An OR would send Postgres to the table, where the index alone will do."""
    return " UNION ALL ".join(
        f"(SELECT {columns} FROM core_passage p WHERE p.whole AND {owner} AND {condition})" for owner in _OWNERS
    )
