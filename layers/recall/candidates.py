"""Gathering the memories worth scoring: by meaning, need, words, names and dates, with the turns around them."""

from dataclasses import dataclass
from functools import partial

from layers.core.fields import vector_literal
from layers.core.models import Passage
from layers.core.passages import entity_term
from layers.language.queries import Intent
from layers.language.runtime import Vector
from layers.recall import index, scanning, surveying
from layers.recall.binding import Binding, bind, by_domain
from layers.recall.keywords import Ints, Matches, match
from layers.recall.query import Query
from layers.recall.scope import Scope

BY_MEANING, BY_KEYWORDS, BY_NAME, BY_DATE, TO_RESUME = 50, 30, 10, 20, 12
# An assistant says ten times as much as its user, and would take every place unless it is what the query asks about.
ASSISTANT_HANDICAP = 0.3
ASSISTANT_SHARE = 0.3


@dataclass(frozen=True)
class Pool:
    rows: list[index.Row]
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

    words: index.Postings
    names: index.Postings
    is_large: bool
    dated: Ints | None
    resumed: list[int]
    binding: Binding


def look_up(query: Query, scope: Scope, *, resume_thread: int | None) -> Leads:
    postings = index.postings(scope, [*query.terms, *map(entity_term, query.entities)])
    is_word = postings["term"] < len(query.terms)
    names = postings[~is_word]
    names["term"] -= len(query.terms)
    is_large = surveying.is_large(scope)
    dated = scanning.passages_in(scope.during(query.periods)) if query.periods and not is_large else None
    resumed = index.latest_turns(scope, resume_thread, TO_RESUME) if resume_thread else []
    return Leads(postings[is_word], names, is_large, dated, resumed, bind(query, scope))


def gather(query: Query, vector: Vector, need: Vector, scope: Scope, leads: Leads, *, at_least: int) -> Pool:
    vectors, binding = scanning.Vectors(vector_literal(vector), vector_literal(need)), leads.binding
    handicap, share = (0.0, 1.0) if Intent.ASSISTANT_SAID in query.intent else (ASSISTANT_HANDICAP, ASSISTANT_SHARE)
    scan, limit = None if leads.is_large else scanning.scan(scope, vectors), max(BY_MEANING, at_least)
    if scan is None:
        both = vector_literal((vector + need) / 2)
        survey = surveying.survey(scope, both, meaning=vectors.meaning, assistant_handicap=handicap)
        shortlist, memories, mean_cosine, mean_length = survey
        seeds = shortlist[:limit]
        if query.periods:
            dated = scope.during(query.periods)
            seeds += surveying.nearest_during(dated, both, shortlist, limit=BY_DATE, assistant_handicap=handicap)
    else:
        memories, mean_cosine, mean_length = scan.memories, scan.mean_cosine, scan.mean_length
        seeds = scan.nearest(limit, assistant_handicap=handicap)
        if query.periods:
            seeds += scan.nearest(BY_DATE, assistant_handicap=handicap, only=leads.dated)
    matched = partial(match, memories=memories, mean_length=mean_length, assistant_share=share)
    words, names = matched(leads.words, terms=len(query.terms)), matched(leads.names, terms=len(query.entities))
    implied = matched(index.postings(scope, binding.widening), terms=len(binding.widening))
    seeds += [*words.passages.best(BY_KEYWORDS), *names.passages.best(BY_NAME), *implied.passages.best(BY_NAME)]
    bound = by_domain(query, vector, vectors.meaning, scope)
    seeds += [*bound, *leads.resumed, *binding.overview, *binding.hops]
    if "also" in scope.parameters:
        seeds += Passage.objects.filter(memory=scope.parameters["also"]).values_list("pk", flat=True)
    rows = index.describe((scan or scanning.scan(scope, vectors, near=seeds)).around(seeds))
    return Pool(rows, words, names, implied, binding, memories, mean_cosine, leads.resumed, bound)
