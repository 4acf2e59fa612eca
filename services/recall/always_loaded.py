"""What loads whatever the query: pinned memories, standing instructions, the rules that its facts match, a brief."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from uuid import UUID

from layers.core.sql import array_of, fetch, vector_literal
from layers.language.model_io import Vector
from layers.language.terms import canonical
from layers.semantic.models import CardKind
from services.recall.scope import Scope

Facts = Mapping[str, Sequence[str]]

MOST_PLANS = 3


class Ground(StrEnum):
    """Why a candidate need not clear the threshold."""

    PINNED = "pinned"
    INSTRUCTION = "instruction"
    RULE = "rule"
    HOP = "hop"
    OVERVIEW = "overview"
    RESUMED = "resumed"
    INTRODUCTION = "introduction"
    SKILL = "skill"
    PORTRAIT = "portrait"
    STORE = "store"
    DOMAIN = "domain"


ALWAYS = (Ground.PINNED, Ground.INSTRUCTION, Ground.RULE)
IN_BRIEF = (Ground.PINNED, Ground.INSTRUCTION, Ground.INTRODUCTION)


@dataclass(frozen=True)
class Standing:
    """The memories that load whatever the query, and the rules that must not."""

    grounds: dict[UUID, Ground]
    """In the order in which they get the budget: by priority, then pinned, then the most relevant or latest."""
    ruled_out: set[UUID]
    """Rules whose condition the facts contradict."""
    precedence: dict[UUID, tuple[float, bool]] = field(default_factory=dict)
    """Each one's priority, and whether it is pinned."""
    portrait: UUID | None = None
    """The user's short profile, for a recall whose cards do not all fit."""

    @property
    def steady_order(self) -> list[UUID]:
        """The ids of `grounds` in the order that they had before any query reordered them."""
        return list(self.precedence)


def standing(scope: Scope, facts: Facts) -> Standing:
    """Look up the pinned memories, instructions and rules in scope, and match the rules against the facts."""

    def of_owner(condition: str) -> str:
        return f"""
            SELECT id, kind, pinned, at FROM core_memory
            WHERE workspace_id = %(workspace)s AND {condition} AND (pinned OR kind IN ('instruction', 'rule'))
                AND NOT outdated"""

    statement = f"""
        SELECT own.id, own.kind, own.pinned, coalesce(c.details -> 'condition', '{{}}'),
            coalesce((c.details -> 'priority')::float8, 0) AS priority
        FROM (
            {of_owner("subject_id = %(end_user)s")} UNION ALL {of_owner("subject_id IS NULL")}
            UNION ALL SELECT id, kind, false, at FROM core_memory
            WHERE subject_id = %(end_user)s AND kind = '{CardKind.PORTRAIT}' AND state = 'active' AND NOT pinned
        ) own
        LEFT JOIN LATERAL (SELECT details FROM semantic_card WHERE memory_id = own.id OFFSET 0) c ON true
        WHERE EXISTS (SELECT FROM core_passage p WHERE p.memory_id = own.id AND {scope.current().sql} OFFSET 0)
        ORDER BY priority DESC, own.pinned DESC, own.at DESC, own.id DESC
    """
    found = Standing({}, set())
    for pk, kind, pinned, condition, priority in fetch(statement, scope.current().parameters):
        verdict = applies(condition, facts)
        ground = Ground.RULE if verdict else Ground.PINNED if pinned else None
        ground = ground or (Ground.INSTRUCTION if kind == CardKind.INSTRUCTION else None)
        if verdict is False:
            found.ruled_out.add(pk)
        elif ground:
            found.grounds[pk], found.precedence[pk] = ground, (priority, pinned)
        elif kind == CardKind.PORTRAIT:
            found = replace(found, portrait=pk)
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


def with_introduction(always: Standing, scope: Scope, *, today: date) -> Standing:
    """Add the user's name, and the latest of their plans that are not yet past."""
    in_scope = f"EXISTS (SELECT FROM core_passage p WHERE p.memory_id = own.id AND {scope.current().sql} OFFSET 0)"
    current = f"own.subject_id = %(end_user)s AND NOT own.outdated AND {in_scope} ORDER BY own.at DESC, own.id DESC"
    statement = f"""
        (
            SELECT own.id FROM semantic_entity e
            JOIN semantic_card c ON c.entity_id = e.id AND c.attribute = 'name' AND c.stance > 0
            JOIN core_memory own ON own.id = c.memory_id
            WHERE e.subject_id = %(end_user)s AND e.is_user AND {current} LIMIT 1
        ) UNION ALL (
            SELECT own.id FROM core_memory own
            WHERE own.kind = '{CardKind.PLAN}' AND coalesce(own.happened_until >= %(today)s, true) AND {current}
            LIMIT {MOST_PLANS}
        )
    """
    found = [
        pk for (pk,) in fetch(statement, scope.current().parameters | {"today": today}) if pk not in always.grounds
    ]
    grounds = always.grounds | dict.fromkeys(found, Ground.INTRODUCTION)
    return replace(always, grounds=grounds, precedence=always.precedence | dict.fromkeys(found, (-math.inf, False)))


def applies(condition: Facts, facts: Facts) -> bool | None:
    """Whether the facts meet a rule's condition.

    None if there is no condition, or the facts leave it open. Such a rule loads when it is relevant.
    """
    known = {canonical(name): set(map(canonical, values)) for name, values in facts.items()}
    verdicts = [
        bool(known[canonical(name)] & set(map(canonical, allowed))) if canonical(name) in known else None
        for name, allowed in condition.items()
    ]
    if False in verdicts:
        return False
    return True if verdicts and all(verdicts) else None
