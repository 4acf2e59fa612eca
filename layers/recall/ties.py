"""Cards that must not be left behind: what has replaced an outdated memory, and the other side of a dispute."""

from collections.abc import Sequence
from uuid import UUID

from layers.core.sql import fetch
from layers.recall.scope import Scope

_IN_SCOPE = "EXISTS (SELECT FROM core_passage p WHERE p.memory_id = {card} AND p.whole AND {scope} OFFSET 0)"


def successors(scope: Scope, outdated: Sequence[UUID]) -> list[tuple[UUID, UUID]]:
    """Each outdated episode or card, with the current card at the end of its chain."""
    statement = f"""
        WITH RECURSIVE chain (old, card) AS (
            SELECT episode_id, c.replaced_by_id FROM semantic_evidence e JOIN semantic_card c ON c.memory_id = e.card_id
            WHERE e.episode_id = ANY(%(ids)s::uuid[])
            UNION SELECT episode_id, card_id FROM semantic_echo WHERE episode_id = ANY(%(ids)s::uuid[])
            UNION SELECT memory_id, replaced_by_id FROM semantic_card WHERE memory_id = ANY(%(ids)s::uuid[])
            UNION SELECT old, (SELECT replaced_by_id FROM semantic_card WHERE memory_id = card) FROM chain
        )
        SELECT old, card FROM chain
        WHERE (SELECT ending FROM semantic_card WHERE memory_id = card) = ''
            AND {_IN_SCOPE.format(card="card", scope=scope.sql)}
    """
    return fetch(statement, scope.parameters | {"ids": list(outdated)}) if outdated else []


def rivals(scope: Scope, disputed: Sequence[UUID]) -> list[tuple[UUID, UUID]]:
    statement = f"""
        SELECT own, rival FROM core_reviewitem r,
            LATERAL (VALUES (r.memory_id, r.other_id), (r.other_id, r.memory_id)) AS pair (own, rival)
        WHERE (r.memory_id = ANY(%(ids)s::uuid[]) OR r.other_id = ANY(%(ids)s::uuid[]))
            AND r.kind = 'conflict' AND r.state IN ('open', 'asking') AND own = ANY(%(ids)s::uuid[])
            AND {_IN_SCOPE.format(card="rival", scope=scope.sql)}
    """
    return fetch(statement, scope.parameters | {"ids": list(disputed)}) if disputed else []
