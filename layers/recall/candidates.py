"""Gathering the memories worth scoring: by meaning, words, names, dates and binding, with the turns around them."""

from collections.abc import Iterator
from dataclasses import dataclass

from layers.core.fields import vector_literal
from layers.core.models import Passage
from layers.core.passages import entity_term
from layers.language.queries import Intent
from layers.language.runtime import Vector
from layers.recall import index
from layers.recall.binding import Binding, bind
from layers.recall.keywords import Matches, match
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


def gather(query: Query, vector: Vector, scope: Scope, *, at_least: int, resume_thread: int | None) -> Pool:
    literal = vector_literal(vector)
    handicap, share = (0.0, 1.0) if Intent.ASSISTANT_SAID in query.intent else (ASSISTANT_HANDICAP, ASSISTANT_SHARE)
    scan = index.scan(scope, literal, limit=max(BY_MEANING, at_least), assistant_handicap=handicap)
    binding = bind(query, vector, literal, scope)
    groups = [query.terms, [entity_term(name) for name in query.entities], binding.widening]
    words, names, implied = _match(groups, scope, scan, share)
    resumed = index.latest_turns(scope, resume_thread, TO_RESUME) if resume_thread else []
    seeds = [*scan.nearest, *words.passages.best(BY_KEYWORDS), *resumed, *binding.by_domain, *binding.hops]
    seeds += [*names.passages.best(BY_NAME), *implied.passages.best(BY_NAME)]
    if query.periods:
        seeds += index.scan(scope.during(query.periods), literal, limit=BY_DATE, assistant_handicap=handicap).nearest
    if "also" in scope.parameters:
        seeds += Passage.objects.filter(memory=scope.parameters["also"]).values_list("pk", flat=True)
    rows = index.describe(scope, literal, seeds)
    return Pool(rows, words, names, implied, binding, scan.memories, scan.mean_cosine, resumed)


def _match(groups: list[list[str]], scope: Scope, scan: index.Scan, assistant_share: float) -> Iterator[Matches]:
    """The groups of terms are looked up together and scored apart."""
    postings, first = index.postings(scope, [term for group in groups for term in group]), 0
    for group in groups:
        own = postings[(postings["term"] >= first) & (postings["term"] < first + len(group))]
        own["term"] -= first
        first += len(group)
        yield match(
            own, terms=len(group), memories=scan.memories, mean_length=scan.mean_length, assistant_share=assistant_share
        )
