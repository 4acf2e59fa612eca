"""The down pipeline's entry points."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice
from typing import Any
from uuid import UUID

from layers.core import inference, llm
from layers.core.models import Layer, State, Trace
from layers.core.policy import Policy, policy_of
from layers.core.remarks import in_the_clear
from layers.core.sql import lookups
from layers.core.workspaces import ensure_subject, find_subject
from layers.recall import block, fading, repeats, skills, ties, tracing, waking
from layers.recall.asks import Ask
from layers.recall.query import is_gated
from layers.recall.ranking import Begun, Candidate, Measured, begin_measuring, finish_measuring, measure, rank
from layers.recall.records import current_records
from layers.recall.scope import Scope
from layers.recall.selection import Outcome, select
from layers.recall.standing import Ground, Standing, by_relevance, standing, with_portrait
from layers.recall.stopwatch import Stopwatch
from layers.recall.summary import summarise
from layers.recall.threshold import Bar
from layers.semantic.models import Kind

SHORTLIST = 50
# About the smallest that an item gets, markup included. A large budget needs a longer shortlist to fill it.
TOKENS_AN_ITEM = 40
LONGEST_SHORTLIST = 400
# No item is smaller, so a budget has no room for more of what always loads than this lets a recall read.
FEWEST_TOKENS_AN_ITEM = 20


@dataclass(frozen=True)
class Recalled:
    trace: Trace
    context: str
    summary: str
    memories: list[Candidate]
    left_out: dict[UUID, Ground]
    """What should always load and had no room, the first in line first."""


@lookups()
def search(ask: Ask, *, limit: int, policy: Policy | None = None, wakes: bool = True) -> list[Candidate]:
    """The ranking alone: no gate, threshold or budget, no trace, and no use counted.

    A forgotten memory is found like any other. Without `wakes` it sleeps on, though it was asked for.
    """
    ask, policy, watch = ask.guarded(), policy or policy_of(ask.workspace), Stopwatch()
    measured = measure(ask, find_subject(workspace=ask.workspace, user_id=ask.user_id), policy, watch, at_least=limit)
    ranked = _ranked(ask, measured, policy, watch, max(2 * limit, SHORTLIST))
    served = [match for match in skills.match_skills(ask, measured, policy) if not match.withheld]
    distinct = repeats.said_once(ranked if ask.include_archived else waking.shown_awake(ranked))
    results = _best_first([*distinct, *skills.as_candidates(ask, served, policy)])[:limit]
    if wakes and ask.may_wake:
        return waking.wake_results(results, ranked=ranked, measured=measured, policy=policy)
    return results


@lookups()
def recall(ask: Ask, *, budget_tokens: int | None = None, origin: str = Trace.Origin.API) -> Recalled:
    recalled = decide(ask, policy_of(ask.workspace), budget_tokens, origin)
    tracing.save_trace(recalled.trace)
    return recalled


@lookups()
def rehearse(ask: Ask, *, policy: Policy | None = None, budget_tokens: int | None = None) -> Recalled:
    """A recall, under any policy, whose trace is not stored and whose loads count as no use."""
    return decide(ask, policy or policy_of(ask.workspace), budget_tokens, Trace.Origin.PLAYGROUND)


def decide(ask: Ask, policy: Policy, budget_tokens: int | None, origin: str) -> Recalled:
    """Call it within `lookups`. Its trace is not yet stored. A forgotten memory that an agent loads wakes."""
    ask, watch = ask.guarded(), Stopwatch()
    subject = ensure_subject(workspace=ask.workspace, user_id=ask.user_id)
    total = policy.budget.total if budget_tokens is None else budget_tokens
    gated = is_gated(ask.query, subject.speakers)
    watch.lap("gate")
    begun = None if gated else begin_measuring(ask, subject, policy, watch)
    scope = begun.scope if begun else Scope.of(ask, subject, policy)
    always = standing(scope, ask.facts)
    fades = begun is not None and origin == Trace.Origin.API
    heard = fading.heard_in(subject.pk, ask.conversation_id, policy.fading) if fades else None
    has_skills = begun is not None and skills.any_served(ask)
    measured, candidates = _shortlist(begun, always, policy, watch, total) if begun else (None, [])
    if measured:
        always = by_relevance(always, scope, measured.vector, {one.record.id: one.relevance for one in candidates})
    matches = skills.match_skills(ask, measured, policy) if measured and has_skills else []
    candidates = _best_first([*candidates, *skills.as_candidates(ask, matches, policy)])
    in_line = list(islice(always.grounds, max(total // FEWEST_TOKENS_AN_ITEM, SHORTLIST)))
    candidates += _unranked(scope, in_line, candidates)
    if heard:
        ask = replace(ask, heard=fading.among(heard, candidates))
    choose = partial(
        select,
        ask,
        withheld={match.id: Outcome(match.withheld) for match in matches if match.withheld},
        policy=policy,
        memories=measured.pool.memories if measured else 0,
        total=total,
        count=inference.count_tokens,
        query=measured.query if measured else None,
    )
    selection = choose(candidates, always)
    if selection.overflows(Layer.SEMANTIC) and (wider := with_portrait(scope, always)):
        candidates, always = (
            candidates + _unranked(scope, list(wider.grounds.keys() - always.grounds), candidates),
            wider,
        )
        selection = choose(candidates, always)
    if not ask.include_archived:
        pretend = origin != Trace.Origin.API or not ask.may_wake
        selection = waking.wake_loaded(subject, candidates, selection, lambda now: choose(now, always), pretend=pretend)
    records = block.in_reading_order(selection.loaded)
    context = block.render(records)
    watch.lap("budget")
    trace = Trace(
        workspace=ask.workspace,
        subject=subject,
        conversation_id=ask.conversation_id,
        agent_id=ask.agent_id,
        origin=origin,
        sensitivity=measured.sensitivity if measured else ask.sensitivity,
        query=ask.query,
        rewritten_query=measured.query.text if measured else "",
        reading=reading_of(measured, ask) if measured else {},
        filters=_filters(ask),
        depth=ask.depth,
        gate=Trace.Gate.SMALL_TALK if gated else Trace.Gate.PASSED,
        policy_version=ask.workspace.policy_version,
        threshold=_threshold(selection.bar, policy) if measured and candidates else {},
        budget=selection.budget,
        tokens=selection.tokens,
        candidates=tracing.pack_candidates(selection.decisions),
        loaded=[record.id for record in records],
        skills=skills.arms_of(matches),
        block_checksum=tracing.checksum(context),
        timings=watch.laps,
        at=measured.query.at if measured else ask.moment(),
    )
    loaded = [decision.candidate for decision in selection.decisions if decision.outcome is Outcome.LOADED]
    return Recalled(trace, context, summarise(selection.loaded, ask.query), loaded, selection.left_out)


def _best_first(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _threshold(bar: Bar, policy: Policy) -> dict[str, float]:
    return asdict(bar) | {"skill_similarity": policy.skills.least_similarity}


def _shortlist(
    begun: Begun, always: Standing, policy: Policy, watch: Stopwatch, total: int
) -> tuple[Measured, list[Candidate]]:
    """What always loads may rank high too, each with its episode, and must not take an answer's place."""
    size = min(max(SHORTLIST, total // TOKENS_AN_ITEM) + 2 * len(always.grounds), LONGEST_SHORTLIST)
    measured = finish_measuring(begun, watch, at_least=size)
    return measured, _ranked(begun.ask, measured, policy, watch, size)


def _ranked(ask: Ask, measured: Measured, policy: Policy, watch: Stopwatch, limit: int) -> list[Candidate]:
    """A short profile stands in for cards that do not fit, and competes with none."""
    return [one for one in rank(ask, measured, policy, watch, limit=limit) if one.record.kind != Kind.PORTRAIT]


def _unranked(scope: Scope, always: list[UUID], ranked: list[Candidate]) -> list[Candidate]:
    """What always loads though the ranking has not reached it, and whatever disputes that. None has a score."""
    known = {candidate.record.id: candidate.record for candidate in ranked}
    records = current_records(scope.workspace_id, [pk for pk in always if pk not in known])
    disputed = [pk for pk, record in records.items() if record.state == State.DISPUTED]
    pairs = ties.rivals(scope, disputed)
    records |= current_records(scope.workspace_id, [rival for _, rival in pairs if rival not in known])
    known |= records
    return [
        Candidate(record, companions=tuple(known[rival] for own, rival in pairs if own == pk and rival in known))
        for pk, record in records.items()
    ]


def reading_of(measured: Measured, ask: Ask) -> dict[str, Any]:
    query = measured.query
    return {
        "at": query.at.isoformat(),
        "completed": query.completed,
        "rewritten_by": llm.extractor() if measured.rewrite.text else "",
        "rewrite_failure": measured.rewrite.failure,
        "intent": [str(intent.name).lower() for intent in query.intent],
        "entities": query.entities,
        "speakers": query.speakers,
        "periods": [[period.first.isoformat(), period.last.isoformat()] for period in query.periods],
        "domains": measured.pool.binding.domains,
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
    }
    tools = {} if ask.tools is None else {"tools": sorted(ask.tools)}
    return {name: value for name, value in given.items() if value} | tools
