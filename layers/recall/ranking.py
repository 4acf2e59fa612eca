"""One ranking over all layers. A score is a sum of weighted signals, so that it can be explained and refitted."""

from collections import defaultdict
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from uuid import UUID

import numpy as np

from layers.core import inference, llm
from layers.core.models import Depth, Sensitivity, State, Subject
from layers.core.passages import SHORT_ANSWER
from layers.core.policy import Policy
from layers.language.queries import Intent
from layers.language.runtime import Vector
from layers.language.traits import Trait
from layers.recall import context, reranking, rewriting, signals, ties
from layers.recall.asks import Ask
from layers.recall.candidates import Pool, gather, look_up
from layers.recall.index import Row
from layers.recall.keywords import Floats
from layers.recall.query import Query, needs_context, own_words, read_query
from layers.recall.records import Record, current_records
from layers.recall.scope import Scope
from layers.recall.standing import Ground
from layers.recall.stopwatch import Stopwatch

RERANKED = 24
# How far a current card is put above the outdated memory that it replaces.
LEAD = 0.1


@dataclass(frozen=True)
class Begun:
    ask: Ask
    query: Query
    vector: Future[Vector]
    scope: Scope
    rewrite: rewriting.Rewrite
    sensitivity: str


@dataclass(frozen=True)
class Measured:
    """Candidates with their signals, before any weight."""

    query: Query
    vector: Vector
    scope: Scope
    pool: Pool
    signals: dict[str, Floats]
    rewrite: rewriting.Rewrite
    sensitivity: str
    """The query's, or that of the turns which it was completed from."""


@dataclass(frozen=True)
class Candidate:
    record: Record
    contributions: dict[str, float] = field(default_factory=dict)
    cosine: float = 0.0
    relevance: float = 0.0
    companions: tuple[Record, ...] = ()
    """What must load with it: the turn that it makes no sense without, or the cards that dispute it."""
    ground: Ground | None = None
    own_relevance: float = 0.0
    """By its words and meaning alone, without what a date or a wish for advice adds."""
    score: float = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "score", round(sum(self.contributions.values()), 3))

    def is_asked_for(self, query: Query, least: float) -> bool:
        """Only a question of fact asks by a date, a speaker or the graph. Other turns ask by words and meaning."""
        return self.ground is Ground.HOP or (self.relevance if query.looks_up else self.own_relevance) >= least


def measure(ask: Ask, subject: Subject | None, policy: Policy, watch: Stopwatch, *, at_least: int = 0) -> Measured:
    return finish_measuring(begin_measuring(ask, subject, policy, watch), watch, at_least=at_least)


def begin_measuring(ask: Ask, subject: Subject | None, policy: Policy, watch: Stopwatch) -> Begun:
    """It returns while the query is still being embedded, so that the caller can look other things up meanwhile."""
    earlier, level = list[str](), ask.sensitivity
    if subject and not ask.completed_as and needs_context(ask.query):
        only_agent = None if policy.agents_share_memories else ask.agent_id
        earlier, level = context.earlier_turns(subject, ask, only_agent=only_agent)
    speakers = subject.speakers if subject else []
    query = read_query(ask.query, at=ask.moment(), speakers=speakers, earlier=earlier, completed_as=ask.completed_as)
    rewrite = rewriting.Rewrite()
    if ask.depth == Depth.DEEP and not ask.completed_as and level != Sensitivity.HIGH and llm.is_on(ask.workspace):
        if (rewrite := rewriting.rewrite(ask.workspace, own_words(ask.query), earlier)).text:
            query = read_query(ask.query, at=query.at, speakers=speakers, completed_as=rewrite.text)
        watch.lap("rewrite")
    vector = inference.embedder().start_query(query.gist, stressed=query.request)
    watch.lap("query")
    return Begun(ask, query, vector, Scope.of(ask, subject, policy), rewrite, level)


def finish_measuring(begun: Begun, watch: Stopwatch, *, at_least: int) -> Measured:
    query, scope = begun.query, begun.scope
    if Intent.PAST in query.intent or any(period.last < query.at.date() for period in query.periods):
        scope = scope.with_the_past()
    resumes = scope.subject_id and Intent.RESUME in query.intent
    leads = look_up(query, scope, resume_thread=context.conversation_to_resume(begun.ask, scope) if resumes else None)
    vector = begun.vector.result()
    watch.lap("embed")
    pool = gather(query, vector, scope, leads, at_least=at_least)
    watch.lap("candidates")
    return Measured(query, vector, scope, pool, signals.measure(query, pool), begun.rewrite, begun.sensitivity)


def rank(ask: Ask, measured: Measured, policy: Policy, watch: Stopwatch, *, limit: int) -> list[Candidate]:
    """Best first: the best `limit` candidates, those that are bound to the query, and whatever is tied to either."""
    rows, names = measured.pool.rows, list(measured.signals)
    weighted = np.column_stack([measured.signals[name] * getattr(policy.weights, name) for name in names]).round(3)
    grounds = _grounds(measured.pool)
    best = list(dict.fromkeys([*np.argsort(-weighted.sum(axis=1), kind="stable")[:limit].tolist(), *grounds]))
    chosen = [rows[place] for place in best]
    successors = ties.successors(measured.scope, [row.memory_id for row in chosen if row.outdated])
    disputed = [row.memory_id for row in chosen if row.state == State.DISPUTED] + [new for _, new in successors]
    pairs = [*_companions(rows, best), *ties.rivals(measured.scope, disputed)]
    ids = [*(row.memory_id for row in chosen), *(other for _, other in [*successors, *pairs])]
    records = current_records(ask.workspace.pk, ids)
    place_of = {row.memory_id: place for place, row in enumerate(rows)}
    direct = signals.own_relevance(measured.pool, measured.signals)
    relevance = signals.relevance(measured.pool, measured.signals, direct)
    brought = defaultdict(list)
    for own, other in pairs:
        if other in records:
            brought[own].append(records[other])

    def candidate(record: Record) -> Candidate:
        companions = tuple(brought.get(record.id, ()))
        if (place := place_of.get(record.id)) is None:
            return Candidate(record, companions=companions)
        parts = {name: part for name, part in zip(names, weighted[place].tolist(), strict=True) if part}
        closeness = round(rows[place].best_cosine, 3), round(float(relevance[place]), 3)
        return Candidate(record, parts, *closeness, companions, grounds.get(place), float(direct[place]))

    candidates = [candidate(record) for record in records.values()]
    watch.lap("score")
    if ask.depth == Depth.DEEP:
        candidates[:RERANKED] = _reranked(measured, candidates[:RERANKED], policy.weights.reranker)
        watch.lap("rerank")
    if Intent.PAST not in measured.query.intent:
        candidates = _with_successors_ahead(candidates, successors)
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _grounds(pool: Pool) -> dict[int, Ground]:
    bound = dict.fromkeys(pool.binding.by_domain, Ground.DOMAIN) | dict.fromkeys(pool.binding.hops, Ground.HOP)
    return {place: bound[row.passage] for place, row in enumerate(pool.rows) if row.passage in bound}


def _with_successors_ahead(candidates: list[Candidate], successors: list[tuple[UUID, UUID]]) -> list[Candidate]:
    """ "Where do I live?" is nearer to "I live in Porto" than to "I moved to Ghent", which must still come first."""
    by_id = {candidate.record.id: candidate for candidate in candidates}
    for old, new in ((by_id.get(old_id), new_id) for old_id, new_id in successors):
        if old and (card := by_id.get(new)):
            lift = card.contributions.get("replaces", 0) + max(old.score + LEAD - card.score, 0)
            contributions = card.contributions | ({"replaces": round(lift, 3)} if lift else {})
            by_id[new] = replace(card, contributions=contributions, relevance=max(card.relevance, old.relevance))
    return list(by_id.values())


def _companions(rows: list[Row], places: list[int]) -> list[tuple[UUID, UUID]]:
    turns = {(row.thread, row.position): row for row in rows}
    leans_back, only_asks, pairs = Trait.LEANS_BACK.value, Trait.ONLY_ASKS.value, []
    for row in (rows[place] for place in places):
        before, after = (turns.get((row.thread, row.position + step)) for step in (-1, 1))
        if row.traits & leans_back and before:
            pairs.append((row.memory_id, before.memory_id))
        elif after and (row.traits & only_asks or after.traits & SHORT_ANSWER):
            pairs.append((row.memory_id, after.memory_id))
    return pairs


def _reranked(measured: Measured, candidates: list[Candidate], weight: float) -> list[Candidate]:
    records = [candidate.record for candidate in candidates]
    gains = reranking.gains(measured.query, records, measured.pool.rows, measured.scope.workspace_id)
    return [
        replace(candidate, contributions=candidate.contributions | {"reranker": round(weight * gain, 3)})
        for candidate, gain in zip(candidates, gains, strict=True)
    ]
