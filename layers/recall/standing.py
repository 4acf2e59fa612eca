"""What loads whatever the query: pinned memories, standing instructions, and the rules that its facts match."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from uuid import UUID

from layers.core.fields import vector_literal
from layers.core.sql import array_of, fetch
from layers.language.runtime import Vector
from layers.language.terms import canonical
from layers.recall.scope import Scope
from layers.semantic.models import Kind

Facts = Mapping[str, Sequence[str]]


class Ground(StrEnum):
    """Why a candidate need not clear the threshold."""

    PINNED = "pinned"
    INSTRUCTION = "instruction"
    RULE = "rule"
    HOP = "hop"
    DOMAIN = "domain"
    SKILL = "skill"
    PORTRAIT = "portrait"
    STORE = "store"


@dataclass(frozen=True)
class Standing:
    grounds: dict[UUID, Ground]
    """In the order in which they get the budget: by priority, then pinned, then the most relevant or latest."""
    ruled_out: set[UUID]
    """Rules whose condition the facts contradict."""
    precedence: dict[UUID, tuple[float, bool]] = field(default_factory=dict)
    """Each one's priority, and whether it is pinned."""


def standing(scope: Scope, facts: Facts) -> Standing:
    def of_owner(condition: str) -> str:
        return f"""
            SELECT id, kind, pinned, at FROM core_memory
            WHERE workspace_id = %(workspace)s AND {condition} AND (pinned OR kind IN ('instruction', 'rule'))
                AND NOT outdated"""

    statement = f"""
        SELECT own.id, own.kind, own.pinned, coalesce(c.details -> 'condition', '{{}}'),
            coalesce((c.details -> 'priority')::float8, 0) AS priority
        FROM ({of_owner("subject_id = %(subject)s")} UNION ALL {of_owner("subject_id IS NULL")}) own
        LEFT JOIN LATERAL (SELECT details FROM semantic_card WHERE memory_id = own.id OFFSET 0) c ON true
        WHERE EXISTS (SELECT FROM core_passage p WHERE p.memory_id = own.id AND {scope.current().sql} OFFSET 0)
        ORDER BY priority DESC, own.pinned DESC, own.at DESC
    """
    found = Standing({}, set())
    for pk, kind, pinned, condition, priority in fetch(statement, scope.current().parameters):
        verdict = applies(condition, facts)
        ground = Ground.RULE if verdict else Ground.PINNED if pinned else None
        ground = ground or (Ground.INSTRUCTION if kind == Kind.INSTRUCTION else None)
        if verdict is False:
            found.ruled_out.add(pk)
        elif ground:
            found.grounds[pk], found.precedence[pk] = ground, (priority, pinned)
    return found


def by_relevance(always: Standing, scope: Scope, vector: Vector, ranked: Mapping[UUID, float]) -> Standing:
    """Put the most relevant first among those of equal precedence. One that was not `ranked` goes by its cosine."""
    if len(always.grounds) < 2:
        return always
    statement = """
        SELECT memory_id, -min(vector <#> (SELECT %(vector)s::halfvec)) FROM core_passage
        WHERE memory_id = ANY(%(ids)s::uuid[]) AND space_id = %(space)s GROUP BY memory_id
    """
    relevance = dict(ranked)
    if unranked := [pk for pk in always.grounds if pk not in ranked]:
        given = {"ids": array_of(unranked), "vector": vector_literal(vector), "space": scope.parameters["space"]}
        relevance |= dict(fetch(statement, given))
    order = sorted(always.grounds, key=lambda pk: (always.precedence[pk], relevance.get(pk, 0)), reverse=True)
    return replace(always, grounds={pk: always.grounds[pk] for pk in order})


def with_portrait(scope: Scope, always: Standing) -> Standing | None:
    """For a recall whose cards do not all fit. None if the user has no short profile."""
    statement = f"""
        SELECT id FROM core_memory own WHERE subject_id = %(subject)s AND kind = 'portrait' AND state = 'active'
        AND EXISTS (SELECT FROM core_passage p WHERE p.memory_id = own.id AND {scope.current().sql} OFFSET 0)
    """
    found = {pk: Ground.PORTRAIT for (pk,) in fetch(statement, scope.current().parameters)}
    return replace(always, grounds=always.grounds | found) if found else None


def applies(condition: Facts, facts: Facts) -> bool | None:
    """None if there is no condition, or the facts leave it open. Such a rule loads when it is relevant."""
    known = {canonical(name): set(map(canonical, values)) for name, values in facts.items()}
    verdicts = [
        bool(known[canonical(name)] & set(map(canonical, allowed))) if canonical(name) in known else None
        for name, allowed in condition.items()
    ]
    if False in verdicts:
        return False
    return True if verdicts and all(verdicts) else None
