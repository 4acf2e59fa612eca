"""The down pipeline's entry points."""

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
from services.recall import block, candidates, fading, screening, skills, traces, waking
from services.recall.always_loaded import Ground, Standing, by_relevance, standing, with_introduction
from services.recall.block import summarise
from services.recall.budget import load
from services.recall.query import LIKELY, is_gated, own_words
from services.recall.ranking import (
    Candidate,
    CandidateOutcome,
    Measured,
    begin_measuring,
    finish_measuring,
    measure,
    rank,
)
from services.recall.records import current_records
from services.recall.request import Ask, Stopwatch
from services.recall.scope import Scope
from services.recall.screening import screen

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


@dataclass(frozen=True)
class _Found:
    candidates: list[Candidate]
    """Best first."""
    always: Standing
    measured: Measured | None
    """None for small talk."""
    skills: list[SkillMatch]
    ask: Ask
    """With what its conversation has heard."""


@lookups()
def search(ask: Ask, *, limit: int, policy: Policy | None = None, wakes: bool = True) -> list[Candidate]:
    """The ranking alone: no gate, threshold or budget, no trace, and no use counted.

    A forgotten memory is found like any other. Without `wakes` it sleeps on, though it was asked for.
    """
    ask, policy, watch = ask.guarded(), policy or policy_of(ask.workspace), Stopwatch()
    measured = measure(ask, find_end_user(workspace=ask.workspace, user_id=ask.user_id), policy, watch, at_least=limit)
    ranked = _ranked(ask, measured, policy, watch, max(2 * limit, SHORTLIST))
    served = [match for match in skills.match_skills(ask, measured, policy) if not match.withheld]
    distinct = screening.said_once(ranked if ask.include_archived else waking.shown_awake(ranked))
    results = _best_first([*distinct, *skills.as_candidates(ask, served, policy)])[:limit]
    if wakes and ask.may_wake:
        return waking.wake_results(results, ranked=ranked, measured=measured, policy=policy)
    return results


@lookups()
def recall(ask: Ask, *, budget_tokens: int | None = None, origin: str = Trace.Origin.API) -> Recalled:
    recalled = decide(ask, policy_of(ask.workspace), budget_tokens, origin)
    traces.save_trace(recalled.trace)
    return recalled


@lookups()
def rehearse(ask: Ask, *, policy: Policy | None = None, budget_tokens: int | None = None) -> Recalled:
    """A recall, under any policy, whose trace is not stored and whose loads count as no use."""
    return decide(ask, policy or policy_of(ask.workspace), budget_tokens, Trace.Origin.PLAYGROUND)


def decide(ask: Ask, policy: Policy, budget_tokens: int | None, origin: str) -> Recalled:
    """Find, screen, load and write. Call it within `lookups`. Its trace is not yet stored."""
    ask, watch, count = ask.guarded(), Stopwatch(), inference.count_tokens
    end_user = ensure_end_user(workspace=ask.workspace, user_id=ask.user_id)
    total, is_agents = policy.budget.total if budget_tokens is None else budget_tokens, origin == Trace.Origin.API

    found = _find(ask, end_user, policy, watch, total=total, fades=is_agents)
    ask, (query, of_any) = found.ask, (found.measured.query, found.measured.odds) if found.measured else (None, 0)
    candidates = found.candidates if ask.include_archived else waking.shown_awake(found.candidates)
    asleep = {
        one.record.id for one in found.candidates if one.record.state == State.ARCHIVED and not ask.include_archived
    }

    withheld = dict.fromkeys(found.always.ruled_out, CandidateOutcome.RULED_OUT)
    withheld |= {match.id: CandidateOutcome(match.withheld) for match in found.skills if match.withheld}
    dropped = screen(
        ask, query, candidates, of_any=of_any, withheld=withheld, asleep=asleep, policy=policy, count=count
    )

    wants_all = bool(query and query.asks_for_many)
    loading = load(
        ask, candidates, dropped, found.always, policy=policy, total=total, tells_of_more=wants_all, count=count
    )
    if asleep and is_agents and ask.may_wake:
        loading = replace(loading, decisions=waking.wake_loaded(end_user, loading.decisions, asleep))

    loaded, told = loading.having(CandidateOutcome.LOADED), loading.more if wants_all else 0
    records = block.in_reading_order(one.record for one in loaded)
    brief, context = block.render_apart(records, loading.brief, more=told)
    watch.lap("budget")
    trace = _trace_of(found, end_user, policy, origin)
    trace.budget = loading.budget | {"brief": len(loading.brief), "more": loading.more, "told": told}
    trace.tokens, trace.timings = count(brief) + count(context), watch.laps
    trace.candidates = traces.pack_candidates(loading.decisions)
    trace.loaded = [record.id for record in sorted(records, key=lambda one: one.id not in loading.brief)]
    trace.block_checksum = traces.checksum(block.joined(brief, context))
    summary = summarise([one.record for one in loaded], ask.query)
    return Recalled(trace, brief, context, summary, loaded, loading.left_out, loading.more)


def _find(ask: Ask, end_user: EndUser, policy: Policy, watch: Stopwatch, *, total: int, fades: bool) -> _Found:
    """What does not need the query's vectors is looked up while those are being made."""
    gated = is_gated(ask.query, end_user.speakers)
    watch.lap("gate")
    begun = None if gated else begin_measuring(ask, end_user, policy, watch)
    scope = begun.scope if begun else Scope.of(ask, end_user, policy)
    always = standing(scope, ask.facts)
    heard = fading.heard_in(end_user.pk, ask.conversation_id, policy.fading) if begun and fades else None
    has_skills = begun is not None and skills.any_served(ask)
    measured, ranked, matches = None, list[Candidate](), list[SkillMatch]()
    if begun:
        # What always loads may rank high too, each with its episode, and must not take an answer's place.
        size = min(max(SHORTLIST, total // TOKENS_AN_ITEM) + 2 * len(always.grounds), LONGEST_SHORTLIST)
        measured = finish_measuring(begun, watch, at_least=size)
        greeting = 0 if Intent.RESUME in measured.query.intent else measured.query.wants.greeting
        measured = measured if greeting < SURELY_A_GREETING else None
    else:
        greeting = inference.query_encoder().need_of(words).wants.greeting if (words := own_words(ask.query)) else 0
    if ask.brief or greeting >= LIKELY:
        always = with_introduction(always, scope, today=ask.moment().date())
    if measured:
        ranked = _ranked(ask, measured, policy, watch, 2 * size if measured.query.asks_for_many else size)
        always = by_relevance(always, scope, measured.vector, {one.record.id: one.relevance for one in ranked})
        matches = skills.match_skills(ask, measured, policy) if has_skills else []
    candidates = _with_standing(
        _best_first([*ranked, *skills.as_candidates(ask, matches, policy)]), always, scope, total
    )
    ask = replace(ask, heard=fading.among(heard, candidates)) if heard else ask
    return _Found(candidates, always, measured, matches, ask)


def _best_first(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _ranked(ask: Ask, measured: Measured, policy: Policy, watch: Stopwatch, limit: int) -> list[Candidate]:
    """A short profile stands in for cards that do not fit, and competes with none."""
    return [one for one in rank(ask, measured, policy, watch, limit=limit) if one.record.kind != CardKind.PORTRAIT]


def _with_standing(ranked: list[Candidate], always: Standing, scope: Scope, total: int) -> list[Candidate]:
    """With what always loads though the ranking has not reached it, and whatever disputes that. None has a score."""
    most = max(total // FEWEST_TOKENS_AN_ITEM, SHORTLIST)
    in_line = dict.fromkeys([*islice(always.grounds, most), *always.steady_order[:most]])
    grounds = always.grounds | ({always.portrait: Ground.PORTRAIT} if always.portrait and ranked else {})
    known = {candidate.record.id: candidate.record for candidate in ranked}
    unread = [pk for pk in grounds if pk not in known and (pk in in_line or pk == always.portrait)]
    records = current_records(scope.workspace_id, unread)
    pairs = candidates.rivals(scope, [pk for pk, record in records.items() if record.state == State.DISPUTED])
    records |= current_records(scope.workspace_id, [rival for _, rival in pairs if rival not in known])
    known |= records
    unranked = [
        Candidate(record, companions=tuple(known[rival] for own, rival in pairs if own == pk and rival in known))
        for pk, record in records.items()
    ]
    return [
        replace(one, ground=grounds[one.record.id]) if one.record.id in grounds else one for one in ranked + unranked
    ]


def _trace_of(found: _Found, end_user: EndUser, policy: Policy, origin: str) -> Trace:
    """What was asked, and how it was read."""
    ask, measured = found.ask, found.measured
    limits = policy.threshold.model_dump() | {"skill_similarity": policy.skills.least_similarity}
    return Trace(
        workspace=ask.workspace,
        end_user=end_user,
        conversation_id=ask.conversation_id,
        agent_id=ask.agent_id,
        origin=origin,
        sensitivity=measured.sensitivity if measured else ask.sensitivity,
        query=ask.query,
        rewritten_query=measured.query.text if measured else "",
        reading=reading_of(measured, ask) if measured else {},
        filters=_filters(ask),
        depth=ask.depth,
        gate=Trace.Gate.PASSED if measured else Trace.Gate.SMALL_TALK,
        policy_version=ask.workspace.policy_version,
        threshold=limits | {"request_odds": measured.odds} if measured and found.candidates else {},
        skills=skills.arms_of(found.skills),
        at=measured.query.at if measured else ask.moment(),
    )


def reading_of(measured: Measured, ask: Ask) -> dict[str, Any]:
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


def _filters(ask: Ask) -> dict[str, Any]:
    """Only what narrows or widens the default."""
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
