"""Searching as a vector store does: the best few, with no gate or budget, but with a trace."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from typing import Any

from django.db.models import FloatField, QuerySet
from django.db.models.expressions import RawSQL

from layers.core import inference
from layers.core.embeddings import current_space
from layers.core.models import EndUser, Layer, Memory, Passage, Trace
from layers.core.policy import policy_of
from layers.core.sensitive_data import in_the_clear
from layers.core.sql import lookups, vector_literal
from layers.core.workspaces import ensure_end_user
from services.recall import block, traces
from services.recall.pipeline import SHORTLIST, reading_of
from services.recall.ranking import Candidate, CandidateDecision, CandidateOutcome, Measured, measure, rank
from services.recall.records import Record
from services.recall.request import Ask, Stopwatch
from services.recall.waking import shown_awake

PASSAGES_A_USER = 20


@dataclass(frozen=True)
class Hit:
    """One result, with the trace of the search that found it."""

    candidate: Candidate
    closeness: float
    """Its relevance, from 0 to 1, but no more than that of any hit before it."""
    trace: Trace


@dataclass(frozen=True)
class _Ranking:
    """One user's candidates, with a trace that is not yet stored."""

    trace: Trace
    candidates: list[Candidate]

    def hits(self, least: float) -> Iterator[Hit]:
        passing = [candidate for candidate in self.candidates if _closeness(candidate) >= least]
        for candidate, closeness in zip(passing, accumulate(map(_closeness, passing), min), strict=True):
            yield Hit(candidate, closeness, self.trace)


@lookups()
def nearest(asks: Sequence[Ask], *, limit: int, least: float, noted: dict[str, Any]) -> list[Hit]:
    """Return the best hits of one query that is asked of one or more users.

    The first user, and each who has a hit, gets a trace with the `noted` filters.
    """
    rankings = [_rank(ask.guarded(), limit, noted) for ask in asks]
    merged = heapq.merge(*(one.hits(least) for one in rankings), key=lambda hit: -hit.closeness)
    hits = list(islice(merged, limit))
    for ranking in rankings:
        given = [hit.candidate for hit in hits if hit.trace is ranking.trace]
        if given or ranking is rankings[0]:
            _save_ranking(ranking, given, least)
    return hits


def nearest_users(memories: QuerySet[Memory], query: str, *, most: int) -> list[int]:
    """Find the users whose passages are nearest to the query, for when there are too many to rank for each."""
    vector = vector_literal(inference.embedder().embed_query(query))
    passages = Passage.objects.filter(memory__in=memories.values("pk"), end_user__isnull=False, space=current_space())
    by_distance = passages.order_by(RawSQL("vector <#> %s::halfvec", [vector], FloatField()).asc())
    return list(dict.fromkeys(by_distance.values_list("end_user", flat=True)[: most * PASSAGES_A_USER]))[:most]


def _closeness(candidate: Candidate) -> float:
    return min(max(candidate.relevance, 0.0), 1.0)


def _rank(ask: Ask, limit: int, noted: dict[str, Any]) -> _Ranking:
    policy, watch, size = policy_of(ask.workspace), Stopwatch(), max(2 * limit, SHORTLIST)
    end_user = ensure_end_user(workspace=ask.workspace, user_id=ask.user_id)
    measured = measure(ask, end_user, policy, watch, at_least=size)
    ranked = shown_awake(rank(ask, measured, policy, watch, limit=size))
    trace = _blank_trace(ask, end_user, measured)
    trace.timings, trace.filters = watch.laps, in_the_clear(noted, ask.workspace, ask.sensitivity)
    among = set(ask.among or ())
    return _Ranking(trace, [one for one in ranked if ask.among is None or one.record.id in among])


def _blank_trace(ask: Ask, end_user: EndUser, measured: Measured) -> Trace:
    return Trace(
        workspace=ask.workspace,
        end_user=end_user,
        conversation_id=ask.conversation_id,
        agent_id=ask.agent_id,
        sensitivity=measured.sensitivity,
        query=ask.query,
        rewritten_query=measured.query.text,
        reading=reading_of(measured, ask),
        depth=ask.depth,
        policy_version=ask.workspace.policy_version,
        at=measured.query.at,
    )


def _save_ranking(ranking: _Ranking, given: list[Candidate], least: float) -> None:
    """Store a ranking's trace, with the candidates that were `given` as loaded."""
    trace, candidates = ranking.trace, ranking.candidates
    if candidates:
        trace.threshold = {"least_relevance": least}
    outcomes = {one.record.id: CandidateOutcome.PAST_LIMIT for one in candidates if _closeness(one) >= least}
    outcomes |= {one.record.id: CandidateOutcome.LOADED for one in given}
    save_listing(
        trace,
        [CandidateDecision(one, outcomes.get(one.record.id, CandidateOutcome.BELOW_THRESHOLD)) for one in candidates],
    )


# --- The trace of any search that gives a plain list


def save_listing(trace: Trace, decisions: Sequence[CandidateDecision]) -> None:
    """Complete a search's trace as that of a recall whose budget was just what it took, and store it."""
    records = block.in_reading_order(
        [one.candidate.record for one in decisions if one.outcome == CandidateOutcome.LOADED]
    )
    costs = {record.id: _cost(record) for record in records}
    used = {layer: sum(costs[one.id] for one in records if one.layer == layer) for layer in Layer.values}
    context = block.render(records)
    trace.gate, trace.loaded, trace.block_checksum = Trace.Gate.PASSED, list(costs), traces.checksum(context)
    trace.tokens = inference.count_tokens(context)
    frame = max(trace.tokens - sum(used.values()), 0)
    trace.budget = {
        "total": frame + sum(used.values()),
        "frame": frame,
        "shares": used,
        "used": used,
        "brief": 0,
        "told": 0,
    }
    trace.candidates = traces.pack_candidates(
        [replace(one, tokens=costs.get(one.candidate.record.id, 0)) for one in decisions]
    )
    traces.save_trace(trace)


def _cost(record: Record) -> int:
    return inference.count_tokens(block.item(record) + "\n")
