"""Gathering the memories worth scoring: by meaning, need, words, names, dates and their ties to each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from uuid import UUID

from layers.core import inference
from layers.core.models import Layer, Passage
from layers.core.models.memories import DORMANT
from layers.core.passages import domain_term, entity_term, term_keys
from layers.core.sql import fetch, vector_literal
from layers.language.domains import TECHNICAL, query_domains
from layers.language.model_io import Vector
from layers.language.queries import Intent
from layers.language.statements.attributes import is_tool
from layers.language.statements.subjects import chain_in
from layers.language.terms import canonical, terms
from layers.semantic.models import CardKind
from services.recall import keyword_search, vector_search
from services.recall.keyword_search import Ints, Matches, match
from services.recall.query import Query
from services.recall.scope import Scope

# --- Cards that bear on a query without its words

OVERVIEW = 16
# The query encoder may rank an allergy below ten favourite dishes, and may miss which tool a task concerns.
VITAL_ATTRIBUTES, MOST_VITAL, MOST_TOOLS = ("allergy", "medication", "health", "diet"), 4, 3
MOST_WIDENING_TERMS = 12
MOST_HOPS = 4
ASKS_FOR_ALL = Intent.TASTES | Intent.PROFILE
_STILL_HOLDS = f"p.state NOT IN ('superseded', '{DORMANT}')"


@dataclass
class Binding:
    """The cards that a query calls for whatever their score: an overview, or the steps along a chain of relations."""

    overview: list[int] = field(default_factory=list)
    """The passages of the cards that answer "What do I like?" or "What do you know about me?"."""
    hops: set[int] = field(default_factory=set)
    """The passages of the cards that say who "my manager's manager" is."""
    widening: list[str] = field(default_factory=list)
    """Terms that the query implies: the name at the end of its hops."""


class _Edge(NamedTuple):
    """A relation between two entities, with the passage of the card that states it."""

    source: UUID
    from_user: bool
    source_name: str
    type: str
    target: UUID
    target_name: str | None
    implied: bool
    passage: int | None


def bind(query: Query, scope: Scope) -> Binding:
    """Find the cards that the query calls for by its form, and the terms that those add to it."""
    binding = Binding()
    if scope.end_user_id is None:
        return binding
    _follow_chain(binding, query, scope)
    if query.intent & ASKS_FOR_ALL:
        binding.overview = _overview(scope, only_tastes=Intent.PROFILE not in query.intent)
    binding.widening = [term for term in dict.fromkeys(binding.widening) if term not in query.terms]
    del binding.widening[MOST_WIDENING_TERMS:]
    return binding


def by_domain(query: Query, vector: Vector, literal: str, scope: Scope) -> list[int]:
    """Find the passages of the user's health, tools and team rules that share a life domain with a request."""
    is_a_question = query.asks and Intent.ADVICE not in query.intent
    if scope.end_user_id is None or is_a_question:
        return []
    domains = query_domains(query.text, vector, inference.domain_head())
    if not domains:
        return []
    keys = term_keys(map(domain_term, domains), workspace_id=scope.workspace_id, end_user_id=scope.end_user_id)
    statement = f"""
        SELECT p.id, c.attribute, own.kind = '{CardKind.CONSTRAINT}' AND c.domains && %(technical)s::text[]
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
    """Find the passages of the cards that describe the user: profile and constraints first, then the latest."""
    statement = f"""
        SELECT p.id FROM core_passage p,
            LATERAL (SELECT kind, said_on FROM core_memory WHERE id = p.memory_id OFFSET 0) own
        WHERE {scope.sql} AND p.subject_id = %(end_user)s AND p.whole AND p.layer = '{Layer.SEMANTIC}'
            AND {_STILL_HOLDS} AND (own.kind = '{CardKind.PREFERENCE}' OR NOT %(only_tastes)s)
        ORDER BY own.kind IN ('{CardKind.PROFILE}', '{CardKind.CONSTRAINT}') DESC, own.said_on DESC, p.id DESC
        LIMIT {OVERVIEW}
    """
    return [passage for (passage,) in fetch(statement, scope.parameters | {"only_tastes": only_tastes})]


def _follow_chain(binding: Binding, query: Query, scope: Scope) -> None:
    """Follow a chain such as "my manager's manager", and add its cards and its last name to the binding."""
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
    """Fetch the relations of these types that hold, oldest first.

    An implied one may outlive its card and its passage.
    """
    statement = f"""
        SELECT s.id, s.is_user, s.name, r.type, t.id, CASE WHEN t.named THEN t.name END, r.implied, seen.id
        FROM semantic_entity s
        JOIN semantic_relation r ON r.source_id = s.id AND r.type = ANY(%(types)s)
        JOIN semantic_entity t ON t.id = r.target_id
        LEFT JOIN LATERAL (
            SELECT p.id FROM core_passage p WHERE p.memory_id = r.card_id AND p.whole AND {scope.sql} OFFSET 0
        ) seen ON true
        WHERE s.subject_id = %(end_user)s AND (r.implied OR seen.id IS NOT NULL)
        ORDER BY r.id
    """
    return [_Edge(*row) for row in fetch(statement, scope.parameters | {"types": types})]


# --- Gathering the pool

BY_MEANING, BY_KEYWORDS, BY_NAME, BY_DATE, TO_RESUME = 50, 30, 10, 20, 12
# An assistant says ten times as much as its user, and would take every place unless it is what the query asks about.
ASSISTANT_HANDICAP = 0.3
ASSISTANT_SHARE = 0.3


@dataclass(frozen=True)
class Pool:
    """The candidates of one query, with all that the signals need to score them."""

    rows: list[keyword_search.PassageRow]
    words: Matches
    names: Matches
    implied: Matches
    """Of the terms that the binding widens the query by."""
    binding: Binding
    memories: int
    """How many were in scope."""
    mean_cosine: float
    resumed: list[int]
    """The last passages of the conversation that the query wants to resume, the latest first."""
    bound: list[int]
    """By life domain."""


@dataclass(frozen=True)
class Leads:
    """What can be looked up without the query's vector, and so while that is being made."""

    words: keyword_search.Postings
    names: keyword_search.Postings
    is_large: bool
    dated: Ints | None
    resumed: list[int]
    binding: Binding


def look_up(query: Query, scope: Scope, *, resume_thread: int | None) -> Leads:
    """Look up the query's words, names, dates and chains, none of which needs its vector."""
    postings = keyword_search.postings(scope, [*query.terms, *map(entity_term, query.entities)])
    is_word = postings["term"] < len(query.terms)
    names = postings[~is_word]
    names["term"] -= len(query.terms)
    is_large = vector_search.is_large(scope)
    dated = vector_search.passages_in(scope.during(query.periods)) if query.periods and not is_large else None
    resumed = keyword_search.latest_messages(scope, resume_thread, TO_RESUME) if resume_thread else []
    return Leads(postings[is_word], names, is_large, dated, resumed, bind(query, scope))


def gather(query: Query, vector: Vector, need: Vector, scope: Scope, leads: Leads, *, at_least: int) -> Pool:
    """Collect the best memories by meaning, need, words, names and dates, with the messages around them."""
    vectors, binding = vector_search.Vectors(vector_literal(vector), vector_literal(need)), leads.binding
    handicap, share = (0.0, 1.0) if Intent.ASSISTANT_SAID in query.intent else (ASSISTANT_HANDICAP, ASSISTANT_SHARE)
    scan, limit = None if leads.is_large else vector_search.scan(scope, vectors), max(BY_MEANING, at_least)
    if scan is None:
        both = vector_literal((vector + need) / 2)
        survey = vector_search.survey(scope, both, meaning=vectors.meaning, assistant_handicap=handicap)
        shortlist, memories, mean_cosine, mean_length = survey
        seeds = shortlist[:limit]
        if query.periods:
            dated = scope.during(query.periods)
            seeds += vector_search.nearest_during(dated, both, shortlist, limit=BY_DATE, assistant_handicap=handicap)
    else:
        memories, mean_cosine, mean_length = scan.memories, scan.mean_cosine, scan.mean_length
        seeds = scan.nearest(limit, assistant_handicap=handicap)
        if query.periods:
            seeds += scan.nearest(BY_DATE, assistant_handicap=handicap, only=leads.dated)
    matched = partial(match, memories=memories, mean_length=mean_length, assistant_share=share)
    words, names = matched(leads.words, terms=len(query.terms)), matched(leads.names, terms=len(query.entities))
    implied = matched(keyword_search.postings(scope, binding.widening), terms=len(binding.widening))
    seeds += [*words.passages.best(BY_KEYWORDS), *names.passages.best(BY_NAME), *implied.passages.best(BY_NAME)]
    bound = by_domain(query, vector, vectors.meaning, scope)
    seeds += [*bound, *leads.resumed, *binding.overview, *binding.hops]
    if "also" in scope.parameters:
        seeds += Passage.objects.filter(memory=scope.parameters["also"]).values_list("pk", flat=True)
    rows = keyword_search.describe((scan or vector_search.scan(scope, vectors, near=seeds)).around(seeds))
    return Pool(rows, words, names, implied, binding, memories, mean_cosine, leads.resumed, bound)


# --- Cards that must come along with a candidate

_IN_SCOPE = "EXISTS (SELECT FROM core_passage p WHERE p.memory_id = {card} AND p.whole AND {scope} OFFSET 0)"


def find_successors(scope: Scope, outdated: Sequence[UUID]) -> list[tuple[UUID, UUID]]:
    """Pair each outdated episode or card with the current card at the end of its chain of replacements."""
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
    """Pair each disputed card with the cards on the other side of its open conflicts."""
    statement = f"""
        SELECT own, rival FROM core_reviewitem r,
            LATERAL (VALUES (r.memory_id, r.other_id), (r.other_id, r.memory_id)) AS pair (own, rival)
        WHERE (r.memory_id = ANY(%(ids)s::uuid[]) OR r.other_id = ANY(%(ids)s::uuid[]))
            AND r.kind = 'conflict' AND r.state IN ('open', 'asking') AND own = ANY(%(ids)s::uuid[])
            AND {_IN_SCOPE.format(card="rival", scope=scope.sql)}
    """
    return fetch(statement, scope.parameters | {"ids": list(disputed)}) if disputed else []
