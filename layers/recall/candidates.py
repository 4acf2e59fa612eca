"""Gathering the memories worth scoring: by meaning, keywords, names and dates, each with the turns around it."""

from dataclasses import dataclass

from layers.core.fields import vector_literal
from layers.core.passages import entity_term
from layers.language.queries import Intent
from layers.language.runtime import Vector
from layers.recall import index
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
    memories: int
    """How many were in scope."""
    mean_cosine: float
    resumed: list[int]
    """The last passages of the conversation that the query wants to resume, the latest first."""


def gather(query: Query, vector: Vector, scope: Scope, *, at_least: int, resume_thread: int | None) -> Pool:
    literal = vector_literal(vector)
    handicap, share = (0.0, 1.0) if Intent.ASSISTANT_SAID in query.intent else (ASSISTANT_HANDICAP, ASSISTANT_SHARE)
    scan = index.scan(scope, literal, limit=max(BY_MEANING, at_least), assistant_handicap=handicap)
    words, names = _match(query, scope, scan, share)
    resumed = index.latest_turns(scope, resume_thread, TO_RESUME) if resume_thread else []
    seeds = [*scan.nearest, *words.passages.best(BY_KEYWORDS), *names.passages.best(BY_NAME), *resumed]
    if query.periods:
        seeds += index.scan(scope.during(query.periods), literal, limit=BY_DATE, assistant_handicap=handicap).nearest
    return Pool(index.describe(scope, literal, seeds), words, names, scan.memories, scan.mean_cosine, resumed)


def _match(query: Query, scope: Scope, scan: index.Scan, assistant_share: float) -> tuple[Matches, Matches]:
    """Words and names are looked up together and scored apart."""
    postings = index.postings(scope, [*query.terms, *map(entity_term, query.entities)])
    is_word = postings["term"] < len(query.terms)
    of_names = postings[~is_word]
    of_names["term"] -= len(query.terms)

    def scored(found: index.Postings, terms: int) -> Matches:
        return match(
            found, terms=terms, memories=scan.memories, mean_length=scan.mean_length, assistant_share=assistant_share
        )

    return scored(postings[is_word], len(query.terms)), scored(of_names, len(query.entities))
