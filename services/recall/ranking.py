"""One ranking over all layers. A score is a sum of weighted signals, so that it can be explained and refitted."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from enum import StrEnum
from statistics import fmean
from uuid import UUID

import numpy as np

from layers.core import inference, llm
from layers.core.models import Depth, EndUser, Layer, Sensitivity, State
from layers.core.passages import BY_ASSISTANT, ONLY_PLEASANTRY, SHORT_ANSWER
from layers.core.policy import Policy
from layers.episodic.message_parts import call_in
from layers.language.encoders import Need
from layers.language.model_io import Vector
from layers.language.queries import Intent
from layers.language.terms import terms
from layers.language.traits import Trait
from layers.working.models import TOOL_ROLES, Role
from services.recall import odds, signals
from services.recall.always_loaded import Ground
from services.recall.candidates import Leads, Pool, find_successors, gather, look_up, rivals
from services.recall.keyword_search import Floats, PassageRow
from services.recall.query import (
    Query,
    Rewrite,
    conversation_to_resume,
    earlier_messages,
    needs_context,
    own_words,
    read_query,
    rewrite_query,
)
from services.recall.records import Record, current_records
from services.recall.request import Ask, Stopwatch
from services.recall.scope import Scope

RERANKED = 24
# How far a current card is put above the outdated memory that it replaces.
LEAD = 0.1
# A need's cosines are about this share of a paraphrase's.
MEANING_AS_NEED = 0.7
# A longer message says several things. Its change bears on a query if the successor has this share of its odds.
LONG_MESSAGE_TOKENS, SUCCESSORS_SHARE = 40, 0.2


@dataclass(frozen=True)
class PendingQuery:
    """A query that has been read, and whose vectors are being made in the background."""

    ask: Ask
    query: Query
    vector: Future[Vector]
    need: Future[Need]
    scope: Scope
    rewrite: Rewrite
    sensitivity: str


@dataclass(frozen=True)
class Measured:
    """Candidates with their signals, before any weight."""

    query: Query
    vector: Vector
    scope: Scope
    pool: Pool
    signals: dict[str, Floats]
    odds: float
    """That any memory helps."""
    factors: dict[str, Floats]
    """Those of each candidate's odds that do not depend on the scores."""
    rewrite: Rewrite
    sensitivity: str
    """The query's, or that of the messages which it was completed from."""


@dataclass(frozen=True)
class Candidate:
    """A memory with its score, the signals that make up the score, and its odds of being of use."""

    record: Record
    contributions: dict[str, float] = field(default_factory=dict)
    cosine: float = 0.0
    relevance: float = 0.0
    """How near it is to the query's own words and meaning."""
    companions: tuple[Record, ...] = ()
    """What must load with it: the message that it makes no sense without, or the cards that dispute it."""
    ground: Ground | None = None
    factors: dict[str, float] = field(default_factory=dict)
    """What each adds to the logit of its odds."""
    is_stale: bool = False
    """What the query finds in it has been replaced. An outdated memory may instead have run out, or say more."""
    is_pleasantry: bool = False
    """It only thanks, apologises or the like, and the query does not ask what the assistant said."""
    score: float = field(init=False)
    odds: float = field(init=False)
    """That it is of use for the query. It is 0 for what was not ranked."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "score", round(sum(self.contributions.values()), 3))
        object.__setattr__(self, "odds", odds.of_factors(self.factors) if self.factors else 0.0)

    def is_asked_for(self, query: Query, policy: Policy, least_relevance: float) -> bool:
        """Whether the query asks for this memory.

        A question of fact asks for every likely answer. Other queries ask only by their words and meaning.
        """
        is_an_answer = query.looks_up and (bool(self.ground) or self.odds >= policy.threshold.least_odds)
        return is_an_answer or self.ground is Ground.HOP or self.relevance >= least_relevance


def measure(ask: Ask, end_user: EndUser | None, policy: Policy, watch: Stopwatch, *, at_least: int = 0) -> Measured:
    """Read the query, gather its candidates and measure their signals."""
    return finish_measuring(begin_measuring(ask, end_user, policy, watch), watch, at_least=at_least)


def begin_measuring(ask: Ask, end_user: EndUser | None, policy: Policy, watch: Stopwatch) -> PendingQuery:
    """Read the query and start to embed it. It returns at once, so that the caller can look things up meanwhile."""
    earlier, level = list[str](), ask.sensitivity
    if end_user and not ask.completed_as and needs_context(ask.query):
        only_agent = None if policy.agents_share_memories else ask.agent_id
        earlier, level = earlier_messages(end_user, ask, only_agent=only_agent)
    speakers = end_user.speakers if end_user else []
    query = read_query(ask.query, at=ask.moment(), speakers=speakers, earlier=earlier, completed_as=ask.completed_as)
    rewrite = Rewrite()
    if ask.depth == Depth.DEEP and not ask.completed_as and level != Sensitivity.HIGH and llm.is_on(ask.workspace):
        rewrite = rewrite_query(ask.workspace, own_words(ask.query), earlier)
        if rewrite.text:
            query = read_query(ask.query, at=query.at, speakers=speakers, completed_as=rewrite.text)
        watch.lap("rewrite")
    vector = inference.embedder().start_query(query.gist, stressed=query.request)
    need = inference.query_encoder().start(query.text, stressed=query.request)
    watch.lap("query")
    return PendingQuery(ask, query, vector, need, Scope.of(ask, end_user, policy), rewrite, level)


def finish_measuring(begun: PendingQuery, watch: Stopwatch, *, at_least: int) -> Measured:
    """Look up the query's words, wait for its vectors, and gather and measure `at_least` this many candidates."""

    def looked_up(query: Query) -> tuple[Scope, Leads]:
        scope = begun.scope.with_the_past() if Intent.PAST in query.intent or query.names_a_past_day else begun.scope
        resumes = scope.end_user_id and Intent.RESUME in query.intent
        thread = conversation_to_resume(begun.ask, scope) if resumes else None
        return scope, look_up(query, scope, resume_thread=thread)

    scope, leads = looked_up(begun.query)
    vector, need = begun.vector.result(), begun.need.result()
    query = begun.query.wanting(need.wants)
    if query.intent != begun.query.intent:
        scope, leads = looked_up(query)
    watch.lap("embed")
    pool = gather(query, vector, _need_vector(vector, need), scope, leads, at_least=at_least)
    watch.lap("candidates")
    measured = signals.measure_signals(query, pool)
    of_any = odds.of_request(query, pool, measured)
    factors = odds.measure_factors(query, pool, measured, of_any)
    return Measured(query, vector, scope, pool, measured, of_any, factors, begun.rewrite, begun.sensitivity)


def rank(ask: Ask, measured: Measured, policy: Policy, watch: Stopwatch, *, limit: int) -> list[Candidate]:
    """Weigh the signals, and return candidates best first.

    They are the best `limit`, those that the query calls for whatever their score, and whatever is tied to either.
    """
    rows, names = measured.pool.rows, list(measured.signals)
    weighted = np.column_stack([measured.signals[name] * getattr(policy.weights, name) for name in names]).round(3)
    grounds = _grounds(measured.pool)
    best = list(dict.fromkeys([*np.argsort(-weighted.sum(axis=1), kind="stable")[:limit].tolist(), *grounds]))
    chosen = [rows[place] for place in best]
    successors = find_successors(measured.scope, [row.memory_id for row in chosen if row.outdated])
    disputed = [row.memory_id for row in chosen if row.state == State.DISPUTED] + [new for _, new in successors]
    pairs = [*_companions(rows, best), *rivals(measured.scope, disputed)]
    ids = [*(row.memory_id for row in chosen), *(other for _, other in [*successors, *pairs])]
    records = current_records(ask.workspace.pk, ids)
    place_of = {row.memory_id: place for place, row in enumerate(rows)}
    relevance = signals.relevance(measured.pool, measured.signals)
    factors = odds.weighted(measured.factors, weighted.sum(axis=1), policy.odds)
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
        is_pleasantry = (
            bool(rows[place].traits & ONLY_PLEASANTRY) and Intent.ASSISTANT_SAID not in measured.query.intent
        )
        ground = grounds.get(place)
        return Candidate(record, parts, *closeness, companions, ground, factors(place), is_pleasantry=is_pleasantry)

    candidates = [candidate(record) for record in records.values()]
    watch.lap("score")
    if ask.depth == Depth.DEEP:
        candidates[:RERANKED] = _reranked(measured, candidates[:RERANKED], policy)
        watch.lap("rerank")
    candidates, successors = _with_stale_marked(candidates, successors)
    if Intent.PAST not in measured.query.intent:
        candidates = _with_successors_ahead(candidates, successors)
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _need_vector(meaning: Vector, need: Need) -> Vector:
    """Blend the need's vector with the meaning's, the more so as the query seems to be about general knowledge.

    For such a query the encoder points away from all memories, and it may mistake a shop's rules for one.
    """
    plain, general = np.float32(MEANING_AS_NEED) * meaning, np.float32(need.wants.general)
    return (1 - general) * need.vector + general * plain if inference.finds_by_need() else plain


def _grounds(pool: Pool) -> dict[int, Ground]:
    """Say, by place in the pool, why a candidate need not clear the threshold."""
    bound = dict.fromkeys(pool.resumed, Ground.RESUMED) | dict.fromkeys(pool.binding.overview, Ground.OVERVIEW)
    bound |= dict.fromkeys(pool.bound, Ground.DOMAIN) | dict.fromkeys(pool.binding.hops, Ground.HOP)
    return {place: bound[row.passage] for place, row in enumerate(pool.rows) if row.passage in bound}


def _with_stale_marked(
    candidates: list[Candidate], successors: list[tuple[UUID, UUID]]
) -> tuple[list[Candidate], list[tuple[UUID, UUID]]]:
    """Mark the candidates whose answer has been replaced, and return their pairs of `successors` too.

    A long message is not stale if the query is far from the change in it.
    """
    by_id, replaced = {one.record.id: one for one in candidates}, {old for old, _ in successors}

    def bears_on(old: Candidate, new: Candidate | None) -> bool:
        is_long = old.record.layer == Layer.EPISODIC and inference.count_tokens(old.record.text) > LONG_MESSAGE_TOKENS
        return not is_long or (new is not None and new.odds >= SUCCESSORS_SHARE * old.odds)

    bearing = [(old, new) for old, new in successors if old in by_id and bears_on(by_id[old], by_id.get(new))]
    stale = {old for old, _ in bearing}
    # No card succeeds a tool's result, the reply to it, or a summary.
    others = [one.record for pk, one in by_id.items() if one.record.outdated and pk not in replaced]
    stale |= {record.id for record in others if record.role not in ("", Role.USER, *TOOL_ROLES)}
    stale |= _called_again([record for record in others if record.role in TOOL_ROLES], candidates)
    return [replace(one, is_stale=True) if one.record.id in stale else one for one in candidates], bearing


def _called_again(results: list[Record], candidates: list[Candidate]) -> set[UUID]:
    """Find the outdated tool results whose call has a current result among the candidates.

    The others have only a status that has passed, beside what may still hold, such as a price.
    """
    current = (one.record for one in candidates if one.record.role in TOOL_ROLES and not one.record.outdated)
    calls = {frozenset(terms(call_in(record.text))) for record in current} if results else set()
    return {record.id for record in results if frozenset(terms(call_in(record.text))) in calls}


def _with_successors_ahead(candidates: list[Candidate], successors: list[tuple[UUID, UUID]]) -> list[Candidate]:
    """Lift each current card above the outdated memory that it replaces.

    "Where do I live?" is nearer to "I live in Porto" than to "I moved to Ghent", which must still come first.
    """
    by_id = {candidate.record.id: candidate for candidate in candidates}
    for old, new in ((by_id.get(old_id), new_id) for old_id, new_id in successors):
        if old and (card := by_id.get(new)):
            lift = card.contributions.get("replaces", 0) + max(old.score + LEAD - card.score, 0)
            contributions = card.contributions | ({"replaces": round(lift, 3)} if lift else {})
            relevance, factors = max(card.relevance, old.relevance), max(card, old, key=lambda one: one.odds).factors
            by_id[new] = replace(card, contributions=contributions, relevance=relevance, factors=factors)
    return list(by_id.values())


def _companions(rows: list[PassageRow], places: list[int]) -> list[tuple[UUID, UUID]]:
    """Pair each message at these places with the neighbour that it makes no sense without."""
    messages, pairs = {(row.thread, row.position): row for row in rows}, []
    leans_back, only_asks, asks = Trait.LEANS_BACK.value, Trait.ONLY_ASKS.value, Trait.ENDS_IN_QUESTION.value
    for row in (rows[place] for place in places):
        before, after = (messages.get((row.thread, row.position + step)) for step in (-1, 1))
        if row.traits & leans_back and before:
            # After an assistant's mere statement, a user's "Fine, and…" begins something of their own.
            if row.traits & SHORT_ANSWER or before.traits & (BY_ASSISTANT | asks) != BY_ASSISTANT:
                pairs.append((row.memory_id, before.memory_id))
        elif after and after.speaker != row.speaker and (row.traits & only_asks or after.traits & SHORT_ANSWER):
            pairs.append((row.memory_id, after.memory_id))
    return pairs


def _reranked(measured: Measured, candidates: list[Candidate], policy: Policy) -> list[Candidate]:
    """Add the reranker's part to each score. What exceeds its mean counts for the odds as any other lead does."""
    records = [candidate.record for candidate in candidates]
    by_reranker = _reranker_gains(measured.query, records, measured.pool.rows, measured.scope.workspace_id)
    parts = [round(policy.weights.reranker * gain, 3) for gain in by_reranker]
    return [
        replace(
            one,
            contributions=one.contributions | {"reranker": part},
            factors=one.factors and one.factors | {"reranker": round(policy.odds.share * (part - fmean(parts)), 2)},
        )
        for one, part in zip(candidates, parts, strict=True)
    ]


# --- What can become of a candidate


class CandidateOutcome(StrEnum):
    """Whether a candidate loaded, or else why not. Traces store these values."""

    LOADED = "loaded"
    BELOW_THRESHOLD = "below_threshold"
    OVER_BUDGET = "over_budget"
    OUTDATED = "outdated"
    SAYS_NOTHING = "says_nothing"
    LOOK_ALIKE = "look_alike"
    DUPLICATE = "duplicate"
    COVERED = "covered"
    ECHO = "echo"
    IN_WINDOW = "in_window"
    RULED_OUT = "ruled_out"
    OTHER_TASK = "other_task"
    LACKS_TOOLS = "lacks_tools"
    OTHER_ARM = "other_arm"
    FORGOTTEN = "forgotten"
    MASKED = "masked"
    PAST_LIMIT = "past_limit"


@dataclass(frozen=True)
class CandidateDecision:
    """What became of one candidate, and the tokens that it costs if they were counted."""

    candidate: Candidate
    outcome: CandidateOutcome
    tokens: int = 0
    because_of: UUID | None = None
    """The memory that it repeats, or the one that brought it along."""


# --- Deep recall: a cross-encoder reads the query beside each of the best candidates

# A logit is cut off here and shifted to start at zero, so that being reranked never costs a place.
LOWEST_LOGIT = -8.0
# How much of the message before a candidate is read with it. The reranker cuts a pair at its end, where the candidate
# is, so beside a long query it gets less.
LEAD_IN_CHARACTERS, LEAD_IN_TOKENS = 250, 64


def _reranker_gains(
    query: Query, records: Sequence[Record], rows: Sequence[PassageRow], workspace_id: int
) -> list[float]:
    """Score each record with the reranker, from zero up.

    A reply is read after the message that it answers: "Twice, last spring" says nothing by itself.
    """

    def line(record: Record, text: str) -> str:
        return f"{record.speaker}: {text}" if query.speakers else text

    def passage(record: Record) -> str:
        own = line(record, record.text)
        if not (message := answered.get(record.id)):
            return own
        spare = max(room - inference.count_tokens(line(message, own)), room // 3)
        return f"{line(message, _end_of(message.text, min(spare, LEAD_IN_TOKENS)))} {own}"

    # It reads only the start of a long query.
    reranker, asked = inference.reranker(), f"{query.request} {query.text}".lstrip()
    answered, room = _messages_answered(records, rows, workspace_id), reranker.room_beside(asked)
    logits = reranker.logits(asked, [passage(record) for record in records])
    return [max(logit, LOWEST_LOGIT) - LOWEST_LOGIT for logit in logits]


def _messages_answered(records: Sequence[Record], rows: Sequence[PassageRow], workspace_id: int) -> dict[UUID, Record]:
    """Find the message that each record replies to.

    A speaker's own last message is left out unless it asks: in a list of facts it is about something else.
    """
    wanted = {record.id for record in records}
    leading_to = {(row.thread, row.position + 1): row for row in rows}
    before = {}
    for row in (row for row in rows if row.memory_id in wanted):
        previous = leading_to.get((row.thread, row.position))
        if previous and (previous.speaker != row.speaker or previous.traits & Trait.ENDS_IN_QUESTION):
            before[row.memory_id] = previous.memory_id
    messages = current_records(workspace_id, list(before.values()))
    return {reply: messages[message] for reply, message in before.items() if message in messages}


def _end_of(text: str, tokens: int) -> str:
    """Return as much of the text's end as fits in these tokens."""
    end = text[-LEAD_IN_CHARACTERS:]
    while inference.count_tokens(end) > tokens:
        end = end[len(end) // 8 + 1 :]
    return end
