"""A request's way to its prompt. `run_recall` shows the steps; `recall`, `rehearse` and `search` are the ways in."""

from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any
from uuid import UUID

from layers.core import inference, llm
from layers.core.models import EndUser, Layer, State, Trace
from layers.core.policy import Policy, policy_of
from layers.core.sensitive_data import in_the_clear
from layers.core.sql import lookups
from layers.core.workspaces import ensure_end_user, find_end_user
from layers.language.queries import Intent
from layers.procedural.canary import SkillMatch
from layers.semantic.models import CardKind
from services.recall import block, budget, fading, screening, skills, traces, waking
from services.recall.always_loaded import Ground, Standing, by_relevance, standing, with_introduction
from services.recall.budget import Loading
from services.recall.candidates import rivals
from services.recall.query import LIKELY, is_gated, own_words
from services.recall.ranking import (
    Candidate,
    CandidateDecision,
    CandidateOutcome,
    Measured,
    PendingQuery,
    begin_measuring,
    finish_measuring,
    measure,
    rank,
)
from services.recall.records import Record, current_records
from services.recall.request import Ask, Heard, Stopwatch
from services.recall.scope import Scope

SHORTLIST = 50
# About an item's size, markup included. A large budget needs a longer shortlist to fill it.
TOKENS_AN_ITEM = 40
LONGEST_SHORTLIST = 400
# No item is smaller, so a budget has no room for more of what always loads than this lets a recall read.
FEWEST_TOKENS_AN_ITEM = 5
# From these odds of being a mere greeting, a query gets no search results.
SURELY_A_GREETING = 0.9


@dataclass(frozen=True)
class Recalled:
    """The answer to a recall: the text for the prompt, the memories in it, and its trace."""

    trace: Trace
    brief: str
    """Empty unless it was asked for apart."""
    context: str
    summary: str
    memories: list[Candidate]
    left_out: dict[UUID, Ground]
    """What should always load and had no room, the first in line first."""
    more: int
    """How many other memories were likely enough to load, and had no room."""


def run_recall(ask: Ask, policy: Policy, budget_tokens: int | None, origin: str) -> Recalled:
    """Take a request to its prompt block. Call it within `lookups`. The caller stores the trace."""
    turn = _begin_turn(ask, policy, budget_tokens, origin)
    query = _read_query(turn)
    known = _look_up_while_embedding(turn, query)
    found = _find_candidates(turn, query, known)
    ranked = _rank(turn, found, known)
    shortlist = _add_what_always_loads(turn, found, ranked, known)
    dropped = _screen(turn, found, shortlist)
    loading = _fit_budget(turn, found, shortlist, dropped)
    loading = _wake_forgotten(turn, shortlist, loading)
    written = _write_block(turn, found, loading)
    trace = _make_trace(turn, found, shortlist, loading, written)
    return _answer(turn, loading, written, trace)


@lookups()
def recall(ask: Ask, *, budget_tokens: int | None = None, origin: str = Trace.Origin.API) -> Recalled:
    """Recall under the workspace's live policy, and store the trace."""
    recalled = run_recall(ask, policy_of(ask.workspace), budget_tokens, origin)
    traces.save_trace(recalled.trace)
    return recalled


@lookups()
def rehearse(ask: Ask, *, policy: Policy | None = None, budget_tokens: int | None = None) -> Recalled:
    """Recall under any policy, without storing the trace or counting what loads as used."""
    return run_recall(ask, policy or policy_of(ask.workspace), budget_tokens, Trace.Origin.PLAYGROUND)


@lookups()
def search(ask: Ask, *, limit: int, policy: Policy | None = None, wakes: bool = True) -> list[Candidate]:
    """Return the ranking alone: no gate, threshold or budget, no trace, and no use counted.

    A forgotten memory is found like any other. Without `wakes` it sleeps on, though it was asked for.
    """
    ask, policy, watch = ask.guarded(), policy or policy_of(ask.workspace), Stopwatch()
    measured = measure(ask, find_end_user(workspace=ask.workspace, user_id=ask.user_id), policy, watch, at_least=limit)
    ranked = _rank_memories(ask, measured, policy, watch, max(2 * limit, SHORTLIST))
    served = [match for match in skills.match_skills(ask, measured, policy) if not match.withheld]
    distinct = screening.said_once(ranked if ask.include_archived else waking.shown_awake(ranked))
    results = _best_first([*distinct, *skills.as_candidates(ask, served, policy)])[:limit]
    if wakes and ask.may_wake:
        return waking.wake_results(results, ranked=ranked, measured=measured, policy=policy)
    return results


# --- The steps in their order, each after the type that it returns


@dataclass(frozen=True)
class _Turn:
    """What holds for the whole of one recall."""

    ask: Ask
    end_user: EndUser
    policy: Policy
    budget_tokens: int
    origin: str
    watch: Stopwatch

    @property
    def is_by_agent(self) -> bool:
        """Whether an agent asks. A person who tries a query out makes no memory fade or wake."""
        return self.origin == Trace.Origin.API


def _begin_turn(ask: Ask, policy: Policy, budget_tokens: int | None, origin: str) -> _Turn:
    """Take credentials out of the request, start the clock, and settle the user and the budget."""
    ask, watch = ask.guarded(), Stopwatch()
    end_user = ensure_end_user(workspace=ask.workspace, user_id=ask.user_id)
    return _Turn(ask, end_user, policy, policy.budget.total if budget_tokens is None else budget_tokens, origin, watch)


def _read_query(turn: _Turn) -> PendingQuery | None:
    """Read the query and start to embed it in the background. Return None for small talk, which is not searched."""
    is_small_talk = is_gated(turn.ask.query, turn.end_user.speakers)
    turn.watch.lap("gate")
    return None if is_small_talk else begin_measuring(turn.ask, turn.end_user, turn.policy, turn.watch)


@dataclass(frozen=True)
class _Known:
    """What the database can tell without the query's vectors."""

    scope: Scope
    always: Standing
    heard: Heard | None = None
    """What the conversation has been given already. None if it was not looked up."""
    has_skills: bool = False


def _look_up_while_embedding(turn: _Turn, query: PendingQuery | None) -> _Known:
    """Make the lookups that need no vector. They come here so that they overlap with the query's embedding."""
    ask, policy = turn.ask, turn.policy
    scope = query.scope if query else Scope.of(ask, turn.end_user, policy)
    always = standing(scope, ask.facts)
    if query is None:
        return _Known(scope, always)
    heard = fading.heard_in(turn.end_user.pk, ask.conversation_id, policy.fading) if turn.is_by_agent else None
    return _Known(scope, always, heard, skills.any_served(ask))


@dataclass(frozen=True)
class _Found:
    """What the search for the query has found."""

    measured: Measured | None
    """The candidates with their signals. None for small talk."""
    is_greeting: bool

    @property
    def asks_for_many(self) -> bool:
        return self.measured is not None and self.measured.query.asks_for_many


def _find_candidates(turn: _Turn, query: PendingQuery | None, known: _Known) -> _Found:
    """Wait for the query's vectors, and gather the memories worth ranking. A mere greeting finds none."""
    if query is None:
        words = own_words(turn.ask.query)
        greeting = inference.query_encoder().need_of(words).wants.greeting if words else 0
        return _Found(None, is_greeting=greeting >= LIKELY)
    measured = finish_measuring(query, turn.watch, at_least=_shortlist_size(turn, known))
    greeting = 0 if Intent.RESUME in measured.query.intent else measured.query.wants.greeting
    return _Found(measured if greeting < SURELY_A_GREETING else None, is_greeting=greeting >= LIKELY)


@dataclass(frozen=True)
class _Ranked:
    """The best memories and the matching skills, in one order."""

    candidates: list[Candidate]
    skills: list[SkillMatch]


def _rank(turn: _Turn, found: _Found, known: _Known) -> _Ranked:
    """Score the memories that were found, and put the skills that match the query among them, best first."""
    if found.measured is None:
        return _Ranked([], [])
    ask, policy, size = turn.ask, turn.policy, _shortlist_size(turn, known)
    memories = _rank_memories(ask, found.measured, policy, turn.watch, 2 * size if found.asks_for_many else size)
    matches = skills.match_skills(ask, found.measured, policy) if known.has_skills else []
    return _Ranked(_best_first([*memories, *skills.as_candidates(ask, matches, policy)]), matches)


@dataclass(frozen=True)
class _Shortlist:
    """Everything that competes for the prompt."""

    candidates: list[Candidate]
    """Best first. One that is asleep reads as active."""
    always: Standing
    skills: list[SkillMatch]
    asleep: set[UUID]
    """The forgotten ones, which load only if the query asks for them."""
    ask: Ask
    """With what its conversation has heard of the candidates."""


def _add_what_always_loads(turn: _Turn, found: _Found, ranked: _Ranked, known: _Known) -> _Shortlist:
    """Add pinned memories, instructions and rules, and for a greeting or a brief the user's name and plans."""
    ask, always = turn.ask, known.always
    if ask.brief or found.is_greeting:
        always = with_introduction(always, known.scope, today=ask.moment().date())
    if found.measured:
        relevance = {one.record.id: one.relevance for one in ranked.candidates}
        always = by_relevance(always, known.scope, found.measured.vector, relevance)
    candidates = _with_standing(ranked.candidates, always, known.scope, turn.budget_tokens)
    if known.heard is not None:
        ask = replace(ask, heard=fading.among(known.heard, candidates))
    if ask.include_archived:
        return _Shortlist(candidates, always, ranked.skills, set(), ask)
    asleep = {one.record.id for one in candidates if one.record.state == State.ARCHIVED}
    return _Shortlist(waking.shown_awake(candidates), always, ranked.skills, asleep, ask)


def _screen(turn: _Turn, found: _Found, shortlist: _Shortlist) -> dict[UUID, CandidateDecision]:
    """Return the candidates that do not belong in the prompt whatever the budget, each with the reason."""
    withheld = dict.fromkeys(shortlist.always.ruled_out, CandidateOutcome.RULED_OUT)
    withheld |= {match.id: CandidateOutcome(match.withheld) for match in shortlist.skills if match.withheld}
    return screening.screen(
        shortlist.ask,
        found.measured.query if found.measured else None,
        shortlist.candidates,
        of_any=found.measured.odds if found.measured else 0,
        withheld=withheld,
        asleep=shortlist.asleep,
        policy=turn.policy,
        count=inference.count_tokens,
    )


def _fit_budget(turn: _Turn, found: _Found, shortlist: _Shortlist, dropped: dict[UUID, CandidateDecision]) -> Loading:
    """Choose which of the remaining candidates load."""
    return budget.load(
        shortlist.ask,
        shortlist.candidates,
        dropped,
        shortlist.always,
        policy=turn.policy,
        total=turn.budget_tokens,
        tells_of_more=found.asks_for_many,
        count=inference.count_tokens,
    )


def _wake_forgotten(turn: _Turn, shortlist: _Shortlist, loading: Loading) -> Loading:
    """Make current again the forgotten memories that an agent's recall loads."""
    if not (shortlist.asleep and turn.is_by_agent and turn.ask.may_wake):
        return loading
    return replace(loading, decisions=waking.wake_loaded(turn.end_user, loading.decisions, shortlist.asleep))


@dataclass(frozen=True)
class _Written:
    """The text for the prompt."""

    brief: str
    context: str
    records: list[Record]
    """In reading order."""
    told: int
    """How many more matches the block says that there are."""


def _write_block(turn: _Turn, found: _Found, loading: Loading) -> _Written:
    """Write what loads as the brief and the block for this turn."""
    records = block.in_reading_order(one.record for one in loading.having(CandidateOutcome.LOADED))
    told = loading.more if found.asks_for_many else 0
    brief, context = block.render_apart(records, loading.brief, more=told)
    turn.watch.lap("budget")
    return _Written(brief, context, records, told)


def _make_trace(turn: _Turn, found: _Found, shortlist: _Shortlist, loading: Loading, written: _Written) -> Trace:
    """Make the unsaved record of what was asked, how it was read, and what became of each candidate."""
    ask, measured, policy = shortlist.ask, found.measured, turn.policy
    limits = policy.threshold.model_dump() | {"skill_similarity": policy.skills.least_similarity}
    return Trace(
        workspace=ask.workspace,
        end_user=turn.end_user,
        conversation_id=ask.conversation_id,
        agent_id=ask.agent_id,
        origin=turn.origin,
        sensitivity=measured.sensitivity if measured else ask.sensitivity,
        query=ask.query,
        rewritten_query=measured.query.text if measured else "",
        reading=reading_of(measured, ask) if measured else {},
        filters=_filters_of(ask),
        depth=ask.depth,
        gate=Trace.Gate.PASSED if measured else Trace.Gate.SMALL_TALK,
        policy_version=ask.workspace.policy_version,
        threshold=limits | {"request_odds": measured.odds} if measured and shortlist.candidates else {},
        budget=loading.budget | {"brief": len(loading.brief), "more": loading.more, "told": written.told},
        tokens=inference.count_tokens(written.brief) + inference.count_tokens(written.context),
        candidates=traces.pack_candidates(loading.decisions),
        loaded=[record.id for record in sorted(written.records, key=lambda one: one.id not in loading.brief)],
        skills=skills.arms_of(shortlist.skills),
        block_checksum=traces.checksum(block.joined(written.brief, written.context)),
        timings=turn.watch.laps,
        at=measured.query.at if measured else ask.moment(),
    )


def _answer(turn: _Turn, loading: Loading, written: _Written, trace: Trace) -> Recalled:
    """Put together what the caller gets, with one line about it for the app's user."""
    loaded = loading.having(CandidateOutcome.LOADED)
    summary = block.summarise([one.record for one in loaded], turn.ask.query)
    return Recalled(trace, written.brief, written.context, summary, loaded, loading.left_out, loading.more)


# --- Helpers of the steps


def _shortlist_size(turn: _Turn, known: _Known) -> int:
    """How many memories to rank so that the budget can be filled."""
    # What always loads may rank high too, each with its episode, and must not take an answer's place.
    size = max(SHORTLIST, turn.budget_tokens // TOKENS_AN_ITEM) + 2 * len(known.always.grounds)
    return min(size, LONGEST_SHORTLIST)


def _best_first(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _rank_memories(ask: Ask, measured: Measured, policy: Policy, watch: Stopwatch, limit: int) -> list[Candidate]:
    """Rank all but the user's short profile, which stands in for cards that do not fit and competes with none."""
    return [one for one in rank(ask, measured, policy, watch, limit=limit) if one.record.kind != CardKind.PORTRAIT]


def _with_standing(ranked: list[Candidate], always: Standing, scope: Scope, total: int) -> list[Candidate]:
    """Add, unscored, what always loads but was not ranked, and the cards that dispute it."""
    most = max(total // FEWEST_TOKENS_AN_ITEM, SHORTLIST)
    in_line = dict.fromkeys([*islice(always.grounds, most), *always.steady_order[:most]])
    grounds = always.grounds | ({always.portrait: Ground.PORTRAIT} if always.portrait and ranked else {})
    known = {candidate.record.id: candidate.record for candidate in ranked}
    unread = [pk for pk in grounds if pk not in known and (pk in in_line or pk == always.portrait)]
    records = current_records(scope.workspace_id, unread)
    pairs = rivals(scope, [pk for pk, record in records.items() if record.state == State.DISPUTED])
    records |= current_records(scope.workspace_id, [rival for _, rival in pairs if rival not in known])
    known |= records
    unranked = [
        Candidate(record, companions=tuple(known[rival] for own, rival in pairs if own == pk and rival in known))
        for pk, record in records.items()
    ]
    return [
        replace(one, ground=grounds[one.record.id]) if one.record.id in grounds else one for one in ranked + unranked
    ]


def reading_of(measured: Measured, ask: Ask) -> dict[str, Any]:
    """Describe how the query was read, as `Trace.reading` holds it."""
    query = measured.query
    return {
        "at": query.at.isoformat(),
        "completed": query.completed,
        "rewritten_by": llm.extractor() if measured.rewrite.text else "",
        "rewrite_failure": measured.rewrite.failure,
        "intent": [str(intent.name).lower() for intent in query.intent],
        "wants": {name: round(odds, 3) for name, odds in query.wants._asdict().items()},
        "entities": query.entities,
        "speakers": query.speakers,
        "periods": [[period.first.isoformat(), period.last.isoformat()] for period in query.periods],
        "widened_by": measured.pool.binding.widening,
        "memories_searched": measured.pool.memories,
        **({"heard": ask.heard.as_json()} if ask.heard.loads or ask.heard.understood else {}),
    }


def _filters_of(ask: Ask) -> dict[str, Any]:
    """Describe what narrows or widens the default search, as `Trace.filters` holds it."""
    given = asdict(ask.filters) | {
        "metadata": in_the_clear(ask.filters.metadata, ask.workspace, ask.sensitivity),
        "since": ask.filters.since and ask.filters.since.isoformat(),
        "until": ask.filters.until and ask.filters.until.isoformat(),
        "as_of": ask.as_of and ask.as_of.isoformat(),
        "facts": in_the_clear(ask.facts, ask.workspace, ask.sensitivity),
        "include_archived": ask.include_archived,
        "layers": list(ask.layers) if set(ask.layers) != set(Layer.values) else None,
        "brief": ask.brief,
    }
    tools = {} if ask.tools is None else {"tools": sorted(ask.tools)}
    return {name: value for name, value in given.items() if value} | tools
