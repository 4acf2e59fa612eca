"""One ranking over all layers. A score is a sum of weighted signals, so that it can be explained and refitted."""

from dataclasses import dataclass, field, replace

import numpy as np

from layers.core import inference
from layers.core.models import Depth, Subject
from layers.core.passages import SHORT_ANSWER
from layers.core.policy import Policy
from layers.language.queries import Intent
from layers.language.traits import Trait
from layers.recall import context, signals
from layers.recall.asks import Ask
from layers.recall.candidates import Pool, gather
from layers.recall.index import Row
from layers.recall.keywords import Floats
from layers.recall.query import Query, needs_context, read_query
from layers.recall.records import Record, current_records
from layers.recall.scope import Scope
from layers.recall.stopwatch import Stopwatch

RERANKED = 24
# A cross-encoder's logit is cut off here and shifted to start at zero, so that being reranked never costs a place.
LOWEST_LOGIT = -8.0


@dataclass(frozen=True)
class Measured:
    """Candidates with their signals, before any weight."""

    query: Query
    pool: Pool
    signals: dict[str, Floats]


@dataclass(frozen=True)
class Candidate:
    record: Record
    contributions: dict[str, float]
    cosine: float
    relevance: float
    companion: "Record | None" = None
    """The turn before or after it, if it makes no sense alone."""
    score: float = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "score", round(sum(self.contributions.values()), 3))


def measure(ask: Ask, subject: Subject | None, policy: Policy, watch: Stopwatch, *, at_least: int = 0) -> Measured:
    earlier = []
    if subject and needs_context(ask.query):
        earlier = context.earlier_turns(subject, ask, only_agent=None if policy.agents_share_memories else ask.agent_id)
    query = read_query(ask.query, at=ask.moment(), speakers=subject.speakers if subject else [], earlier=earlier)
    scope = Scope.of(ask, subject, policy)
    resumed = context.conversation_to_resume(ask, scope) if subject and Intent.RESUME in query.intent else None
    watch.lap("query")
    vector = inference.embedder().embed_query(query.gist)
    watch.lap("embed")
    pool = gather(query, vector, scope, at_least=at_least, resume_thread=resumed)
    watch.lap("candidates")
    return Measured(query, pool, signals.measure(query, pool))


def rank(ask: Ask, measured: Measured, policy: Policy, watch: Stopwatch, *, limit: int) -> list[Candidate]:
    """The best `limit` candidates, best first, and after them any companion of theirs that ranks lower."""
    rows, names = measured.pool.rows, list(measured.signals)
    weighted = np.column_stack([measured.signals[name] * getattr(policy.weights, name) for name in names]).round(3)
    best = np.argsort(-weighted.sum(axis=1), kind="stable")[:limit].tolist()
    companions, relevance = _companions(rows, best), signals.relevance(measured.pool, measured.signals)
    places = list(dict.fromkeys([*best, *companions.values()]))
    records = current_records(ask.workspace.pk, [rows[place].memory_id for place in places])
    candidates = [
        Candidate(
            record=records[rows[place].memory_id],
            contributions={name: part for name, part in zip(names, weighted[place].tolist(), strict=True) if part},
            cosine=round(rows[place].best_cosine, 3),
            relevance=round(float(relevance[place]), 3),
            companion=records.get(rows[companions[place]].memory_id) if place in companions else None,
        )
        for place in places
        if rows[place].memory_id in records
    ]
    watch.lap("score")
    if ask.depth == Depth.DEEP:
        candidates[:RERANKED] = _reranked(measured.query, candidates[:RERANKED], policy.weights.reranker)
        watch.lap("rerank")
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _companions(rows: list[Row], places: list[int]) -> dict[int, int]:
    place_of = {(row.thread, row.position): place for place, row in enumerate(rows)}
    companions = {}
    for place in places:
        row = rows[place]
        before, after = (place_of.get((row.thread, row.position + step)) for step in (-1, 1))
        if row.traits & Trait.LEANS_BACK and before is not None:
            companions[place] = before
        elif after is not None and (row.traits & Trait.ONLY_ASKS or rows[after].traits & SHORT_ANSWER):
            companions[place] = after
    return companions


def _reranked(query: Query, candidates: list[Candidate], weight: float) -> list[Candidate]:
    records = [candidate.record for candidate in candidates]
    texts = [f"{record.speaker}: {record.text}" if query.speakers else record.text for record in records]
    gains = [max(logit, LOWEST_LOGIT) - LOWEST_LOGIT for logit in inference.reranker().logits(query.text, texts)]
    return [
        replace(candidate, contributions=candidate.contributions | {"reranker": round(weight * gain, 3)})
        for candidate, gain in zip(candidates, gains, strict=True)
    ]
