"""Skills as candidates. A query is matched with their triggers apart from the ranking, which judges what was said."""

from collections.abc import Sequence
from typing import Any

from layers.core.models import Layer
from layers.core.policy import Policy
from layers.core.sql import fetch, vector_literal
from layers.procedural.canary import SkillMatch, assign
from layers.procedural.skill_names import open_example
from services.recall.always_loaded import Ground
from services.recall.ranking import Candidate, Measured
from services.recall.records import current_records
from services.recall.request import Ask
from services.recall.signals import PRIOR_COSINE

MOST_TRACED = 8
# A trace is spared the skills that have nothing to do with its query.
LEAST_TRACED = 0.3


def any_served(ask: Ask) -> bool:
    """Whether the workspace has any released skill."""
    statement = "SELECT FROM procedural_skill WHERE workspace_id = %(id)s AND state IN ('canary', 'active') LIMIT 1"
    return bool(fetch(statement, {"id": ask.workspace.pk}))


def match_skills(ask: Ask, measured: Measured, policy: Policy) -> list[SkillMatch]:
    """Find the released skills whose triggers are near the query, and decide which of them this user gets."""
    if Layer.PROCEDURAL not in ask.layers:
        return []
    scope = measured.scope.of_skills()
    # In "deploy payments" the noun rules the vector, so an example with a gap is matched by its words.
    # A skill with no topic has no rival, since any topic may be its own.
    statement = f"""
        SELECT s.memory_id, s.family, s.version, s.state, s.canary_percent, s.trial, s.tools,
            round(near.cosine::numeric, 3)::float8,
            (
                SELECT coalesce(max(-(t.centre <#> (SELECT %(vector)s::halfvec))), 0) FROM procedural_topic t
                WHERE t.workspace_id = %(workspace)s AND t.space_id = %(space)s AND t.size >= %(sizeable)s
                AND t.id <> s.topic_id AND near.cosine >= %(least)s
            )
        FROM procedural_skill s, LATERAL (
            SELECT max(greatest(
                -(p.vector <#> (SELECT %(vector)s::halfvec)),
                CASE WHEN strpos(s.fields ->> 'trigger', %(example)s::text) > 0 THEN %(least)s END
            )) AS cosine
            FROM (SELECT * FROM core_passage WHERE memory_id = s.memory_id OFFSET 0) p WHERE {scope.sql}
        ) near
        WHERE s.workspace_id = %(workspace)s AND s.state IN ('canary', 'active') AND near.cosine >= %(traced)s
        ORDER BY near.cosine DESC, s.version DESC
    """
    rules = policy.skills
    numbers = {
        "vector": vector_literal(measured.vector),
        "example": open_example(ask.query),
        "sizeable": rules.least_successes,
        "least": rules.least_similarity,
        "traced": min(LEAST_TRACED, rules.least_similarity),
    }
    matches = [SkillMatch(*row) for row in fetch(statement, scope.parameters | numbers)]
    assigned = assign(matches, user_id=ask.user_id, tools=ask.tools, rules=rules)
    return [match for place, match in enumerate(assigned) if match.arm or place < MOST_TRACED]


def as_candidates(ask: Ask, matches: Sequence[SkillMatch], policy: Policy) -> list[Candidate]:
    """Turn matched skills into candidates, with scores on the ranking's scale."""
    records = current_records(ask.workspace.pk, [match.id for match in matches])
    weight = policy.weights.meaning + policy.weights.conversation_meaning  # as for a card, which also stands alone
    return [
        Candidate(
            records[match.id],
            {"meaning": round(weight * (match.similarity - PRIOR_COSINE), 3)},
            cosine=match.similarity,
            relevance=match.similarity,
            ground=None if match.withheld else Ground.SKILL,
        )
        for match in matches
        if match.id in records
    ]


def arms_of(matches: Sequence[SkillMatch]) -> list[dict[str, Any]]:
    """List the skills that put this turn in an arm of a trial, as `Trace.skills` holds them."""
    return [
        {"id": str(match.id), "version": match.version, "arm": match.arm, "trial": match.trial}
        for match in matches
        if match.arm
    ]
