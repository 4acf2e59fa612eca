"""Cards that bear on a query without its words: all of a kind, along the graph, or by life domain."""

from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID

from layers.core import inference
from layers.core.models import Layer
from layers.core.models.passages import DORMANT
from layers.core.passages import domain_term, term_keys
from layers.core.sql import fetch
from layers.language.domains import TECHNICAL, query_domains
from layers.language.queries import Intent
from layers.language.runtime import Vector
from layers.language.statements.attributes import is_tool
from layers.language.statements.subjects import chain_in
from layers.language.terms import canonical, terms
from layers.recall.query import Query
from layers.recall.scope import Scope
from layers.semantic.models import Kind

OVERVIEW = 16
# The query encoder may rank an allergy below ten favourite dishes, and may miss which tool a task concerns.
VITAL_ATTRIBUTES, MOST_VITAL, MOST_TOOLS = ("allergy", "medication", "health", "diet"), 4, 3
MOST_WIDENING_TERMS = 12
MOST_HOPS = 4
ASKS_FOR_ALL = Intent.TASTES | Intent.PROFILE
_STILL_HOLDS = f"p.state NOT IN ('superseded', '{DORMANT}')"


@dataclass
class Binding:
    overview: list[int] = field(default_factory=list)
    """The passages of the cards that answer "What do I like?" or "What do you know about me?"."""
    hops: set[int] = field(default_factory=set)
    """The passages of the cards that say who "my manager's manager" is."""
    widening: list[str] = field(default_factory=list)
    """Terms that the query implies: the name at the end of its hops."""


class _Edge(NamedTuple):
    source: UUID
    from_user: bool
    source_name: str
    type: str
    target: UUID
    target_name: str | None
    implied: bool
    passage: int | None


def bind(query: Query, scope: Scope) -> Binding:
    binding = Binding()
    if scope.subject_id is None:
        return binding
    _follow_chain(binding, query, scope)
    if query.intent & ASKS_FOR_ALL:
        binding.overview = _overview(scope, only_tastes=Intent.PROFILE not in query.intent)
    binding.widening = [term for term in dict.fromkeys(binding.widening) if term not in query.terms]
    del binding.widening[MOST_WIDENING_TERMS:]
    return binding


def by_domain(query: Query, vector: Vector, literal: str, scope: Scope) -> list[int]:
    """The passages of the user's matters of health, tools and team rules that share a life domain with a request."""
    is_a_question = query.asks and Intent.ADVICE not in query.intent
    if (
        scope.subject_id is None
        or is_a_question
        or not (domains := query_domains(query.text, vector, inference.domain_head()))
    ):
        return []
    keys = term_keys(map(domain_term, domains), workspace_id=scope.workspace_id, subject_id=scope.subject_id)
    statement = f"""
        SELECT p.id, c.attribute, own.kind = '{Kind.CONSTRAINT}' AND c.domains && %(technical)s::text[]
        FROM (SELECT * FROM core_passage WHERE whole AND terms && %(keys)s::int4[] OFFSET 0) p,
            LATERAL (SELECT attribute, domains FROM semantic_card WHERE memory_id = p.memory_id OFFSET 0) c,
            LATERAL (SELECT kind FROM core_memory WHERE id = p.memory_id OFFSET 0) own
        WHERE {scope.sql} AND p.subject_id IS NOT NULL AND {_STILL_HOLDS}
        ORDER BY c.attribute <> 'allergy', p.vector <#> (SELECT %(vector)s::halfvec)
    """
    given = {"keys": keys, "vector": literal, "technical": [one for one in domains if one in TECHNICAL]}
    found = fetch(statement, scope.parameters | given)
    vital = [passage for passage, attribute, _ in found if attribute in VITAL_ATTRIBUTES]
    tools = [passage for passage, attribute, is_a_team_rule in found if is_a_team_rule or is_tool(attribute)]
    return vital[:MOST_VITAL] + tools[:MOST_TOOLS]


def _overview(scope: Scope, *, only_tastes: bool) -> list[int]:
    """What the user is, and then the last said."""
    statement = f"""
        SELECT p.id FROM core_passage p,
            LATERAL (SELECT kind, said_on FROM core_memory WHERE id = p.memory_id OFFSET 0) own
        WHERE {scope.sql} AND p.subject_id = %(subject)s AND p.whole AND p.layer = '{Layer.SEMANTIC}'
            AND {_STILL_HOLDS} AND (own.kind = '{Kind.PREFERENCE}' OR NOT %(only_tastes)s)
        ORDER BY own.kind IN ('{Kind.PROFILE}', '{Kind.CONSTRAINT}') DESC, own.said_on DESC, p.id DESC
        LIMIT {OVERVIEW}
    """
    return [passage for (passage,) in fetch(statement, scope.parameters | {"only_tastes": only_tastes})]


def _follow_chain(binding: Binding, query: Query, scope: Scope) -> None:
    if not (chain := chain_in(query.text)):
        return
    root, steps = canonical(chain[0].name) if not chain[0].role else "", [step for step in chain if step.role]
    edges = _edges(scope, [step.role for step in steps])
    reached = {edge.source for edge in edges if (canonical(edge.source_name) == root if root else edge.from_user)}
    taken: list[_Edge] = []
    for step in steps[:MOST_HOPS]:
        taken = [edge for edge in edges if edge.source in reached and edge.type == step.role]
        reached = {edge.target for edge in taken}
        # A relation that is only taken for granted needs no card, unless that card is where the name comes from.
        stated = [edge for edge in taken if not edge.implied] or [edge for edge in taken if edge.target_name][:1]
        binding.hops.update(edge.passage for edge in stated[:MOST_HOPS] if edge.passage)
    binding.widening += [term for edge in taken for term in terms(edge.target_name or "")]


def _edges(scope: Scope, types: list[str]) -> list[_Edge]:
    """Those that hold, oldest first. An implied one may outlive its card, and then has no passage."""
    statement = f"""
        SELECT s.id, s.is_user, s.name, r.type, t.id, CASE WHEN t.named THEN t.name END, r.implied, seen.id
        FROM semantic_entity s
        JOIN semantic_relation r ON r.source_id = s.id AND r.type = ANY(%(types)s)
        JOIN semantic_entity t ON t.id = r.target_id
        LEFT JOIN LATERAL (
            SELECT p.id FROM core_passage p WHERE p.memory_id = r.card_id AND p.whole AND {scope.sql} OFFSET 0
        ) seen ON true
        WHERE s.subject_id = %(subject)s AND (r.implied OR seen.id IS NOT NULL)
        ORDER BY r.id
    """
    return [_Edge(*row) for row in fetch(statement, scope.parameters | {"types": types})]
