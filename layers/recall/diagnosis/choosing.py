"""Why a recall left out a memory that was current."""

from collections.abc import Mapping
from dataclasses import replace
from uuid import UUID

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from layers.core import inference
from layers.core.models import Layer, Memory, Trace
from layers.core.models.memories import ITEM_KIND
from layers.core.policy import Policy
from layers.core.sql import fetch, lookups
from layers.recall import block, odds, skills
from layers.recall.asks import Heard
from layers.recall.diagnosis.verdicts import Diagnosis, Verdict
from layers.recall.outcomes import Outcome
from layers.recall.ranking import measure, rank
from layers.recall.replay import ask_of
from layers.recall.scope import Scope
from layers.recall.standing import standing
from layers.recall.stopwatch import Stopwatch
from layers.recall.tracing import TracedCandidate, candidates_of, standing_left_out


def of_candidate(candidate: TracedCandidate, trace: Trace) -> Diagnosis:
    pk, numbers = candidate.memory_id, _numbers_of(candidate)
    barred = {
        Outcome.LOOK_ALIKE: (_("The query asks about an id, and it is about something else."), _("Check the id.")),
        Outcome.SAYS_NOTHING: (_("It is only a pleasantry, or stack frames that name no error."), ""),
        Outcome.PAST_LIMIT: (_("Nearer items filled the search's limit."), _("Raise the limit.")),
        Outcome.ECHO: (_("It was the very message that the agent was answering."), ""),
        Outcome.RULED_OUT: (_("The facts of this recall contradict its condition."), _("Check the recall's facts.")),
        Outcome.LACKS_TOOLS: (_("It needs a tool that the agent did not list."), _("Check the recall's tools.")),
        Outcome.OTHER_ARM: (_("A canary was running, and this user was in the other arm."), _("Promote the canary.")),
    }
    if candidate.outcome in barred:
        return Diagnosis(Verdict.FILTERED_OUT, *barred[candidate.outcome], pk, evidence={"outcome": candidate.outcome})
    if candidate.outcome is Outcome.OUTDATED:
        why, fix = _("It is outdated, and the query did not ask about the past."), _("Ask how it was before.")
        return Diagnosis(Verdict.SUPERSEDED, why, fix, pk, evidence=numbers)
    if candidate.outcome in (Outcome.COVERED, Outcome.DUPLICATE):
        stand_in = next(one for one in candidates_of(trace) if one.memory_id == candidate.because_of)
        return of_candidate(stand_in, trace)
    if candidate.outcome is Outcome.IN_WINDOW:
        why = _("Its words were in the prompt already, as part of the conversation.")
        return Diagnosis(Verdict.LOADED, why, _("Check how the model used them."), pk, evidence=numbers)
    if candidate.outcome is Outcome.LOADED:
        place = {"place": trace.loaded.index(pk) + 1, "count": len(trace.loaded)}
        why = _("It was in the prompt block, as item %(place)d of %(count)d.") % place
        fix = _("Check that the agent put the block in its prompt, and how the model used it.")
        return Diagnosis(Verdict.LOADED, why, fix, pk, evidence=numbers | place)
    if candidate.outcome is Outcome.OVER_BUDGET and candidate.is_standing and standing_left_out(trace):
        return _past_the_share(pk, trace)
    if candidate.outcome is Outcome.OVER_BUDGET:
        return _over_budget(candidate, trace)
    if candidate.outcome is Outcome.MASKED:
        return _masked(candidate, trace)
    return _below_threshold(candidate, trace.threshold)


def of_outsider(memory: Memory, trace: Trace, policy: Policy) -> Diagnosis:
    """For a memory that the trace does not hold."""
    if standing_left_out(trace) and _always_loads(memory, trace, policy):
        return _past_the_share(memory.pk, trace)
    if trace.gate == Trace.Gate.SMALL_TALK:
        why = _("The query was small talk, so nothing was searched.")
        return Diagnosis(Verdict.GATED, why, _("Recall with the user's real request, or pin the memory."), memory.pk)
    if memory.kind == ITEM_KIND and not memory.passages.exists():
        why, fix = _("It is a store item of which nothing is indexed."), _("Put it again, with an index.")
        return Diagnosis(Verdict.FILTERED_OUT, why, fix, memory.pk, evidence={"filter": "index"})
    if "namespace" in trace.filters:
        why = _("This was a search of the store, and it is not among the nearest items of that namespace and filter.")
        return Diagnosis(Verdict.FILTERED_OUT, why, _("Widen the search."), memory.pk, evidence={"filter": "namespace"})
    if name := _filter_against(memory, trace, policy):
        if name == "own_agent":
            why, fix = (
                _("Another agent wrote it, and the policy keeps agents apart."),
                _("Turn on agents_share_memories."),
            )
        else:
            why, fix = _("The recall's “%(filter)s” left it out.") % {"filter": name}, _("Widen or drop that filter.")
        return Diagnosis(Verdict.FILTERED_OUT, why, fix, memory.pk, evidence={"filter": name})
    found = _below_threshold(_rescored(memory, trace, policy), trace.threshold)
    return replace(found, evidence=found.evidence | {"rescored": True})


def _masked(candidate: TracedCandidate, trace: Trace) -> Diagnosis:
    heard, pk = Heard.from_json(trace.reading["heard"]), candidate.memory_id
    numbers = {"loads": heard.loads.get(pk, 0), "understood": pk in heard.understood}
    if pk in heard.understood:
        why = _("It had been marked as understood in this conversation, and the query did not ask for it.")
    else:
        why = _("It had loaded in %(loads)d of this conversation's recent turns, and the query did not ask for it.")
    fix = _("Ask in words nearer to the memory's, pin it, or lower %(setting)s.")
    return Diagnosis(Verdict.MASKED, why % numbers, fix % {"setting": "fading.asked_relevance"}, pk, evidence=numbers)


def _always_loads(memory: Memory, trace: Trace, policy: Policy) -> bool:
    ask = ask_of(trace)
    return memory.pk in standing(Scope.of(ask, trace.subject, policy), ask.facts).grounds


def _past_the_share(memory_id: UUID, trace: Trace) -> Diagnosis:
    numbers = trace.budget["standing"]
    why = _("It should always load, but did not fit in the %(share)d tokens kept for such memories.") % numbers
    fix = _("Archive instructions that no longer matter, or raise %(setting)s or the budget.")
    return Diagnosis(Verdict.OVER_BUDGET, why, fix % {"setting": "budget.standing_share"}, memory_id, evidence=numbers)


def _over_budget(candidate: TracedCandidate, trace: Trace) -> Diagnosis:
    """Room for it alone is not enough: whatever was ahead of it and did not fit would take that room first."""
    waiting = [one for one in candidates_of(trace) if one.outcome is Outcome.OVER_BUDGET]
    ahead = [one for one in waiting if one.score >= candidate.score or one.ground]
    if standing_left_out(trace):  # those wait until the answers are in
        ahead = [one for one in ahead if not one.is_standing]
    frame = trace.budget["frame"] or inference.count_tokens(block.FRAME)
    left = trace.budget["total"] - frame - sum(trace.budget["used"].values())
    more = max(sum(one.tokens for one in ahead) - left, 1)
    numbers = {"tokens": candidate.tokens, "total": trace.budget["total"], "more": more}
    why = _("It was relevant, but its %(tokens)d tokens did not fit in the budget of %(total)d.") % numbers
    fix = ngettext("It needed %(more)d more token.", "It needed %(more)d more tokens.", more) % numbers
    return Diagnosis(Verdict.OVER_BUDGET, why, fix, candidate.memory_id, evidence=numbers)


def _numbers_of(candidate: TracedCandidate) -> dict[str, float | None]:
    return {"score": candidate.score, "odds": candidate.odds, "relevance": candidate.relevance}


def _below_threshold(candidate: TracedCandidate, bar: Mapping[str, float]) -> Diagnosis:
    numbers, setting = {**_numbers_of(candidate), **bar}, "threshold.least_odds"
    fix = _("Ask in words nearer to the memory's, pin it, or lower %(setting)s.")
    if "least_odds" in bar:
        numbers |= {"needed_odds": odds.needed(bar["least_odds"], candidate.tokens), "tokens": candidate.tokens}
    if candidate.outcome is Outcome.OTHER_TASK:
        why, fix = _("The query is nearer to another skill, or to another kind of task."), ""
    elif candidate.layer == Layer.PROCEDURAL and bar:
        why = _("Its trigger's similarity to the query is %(relevance)s, and a skill needs %(skill_similarity)s.")
        setting = "skills.least_similarity"
    elif "least_relevance" in bar:  # a search's own threshold, or the first release's rules
        why = _("Its score of %(score)s and relevance of %(relevance)s were not enough.")
    elif bar and bar["request_odds"] < bar["silent_below"]:
        why = _("The odds that any memory helps this request are %(request_odds)s, and %(silent_below)s are needed.")
        setting = "threshold.silent_below"
    elif bar and (candidate.odds or 0) < bar["least_odds"]:
        why = _("Its odds of being of use are %(odds)s, and a memory needs %(least_odds)s.")
    elif bar and (candidate.odds or 0) < odds.needed(bar["least_odds"], candidate.tokens):
        why = _("Its odds of being of use are %(odds)s, and a memory of %(tokens)d tokens needs %(needed_odds)s.")
    else:
        why = _("With a score of %(score)s, it was not among the best candidates, which alone are considered.")
        fix, setting = _("Narrow the query, pin the memory, or raise %(setting)s."), "budget_tokens"
    evidence = numbers | {"signals": candidate.signals, "factors": candidate.factors}
    told = why % (numbers | {"odds": candidate.odds or 0})
    return Diagnosis(Verdict.BELOW_THRESHOLD, told, fix % {"setting": setting}, candidate.memory_id, evidence=evidence)


def _filter_against(memory: Memory, trace: Trace, policy: Policy) -> str:
    ask = ask_of(trace)
    if memory.layer not in ask.layers:
        return "layers"
    scope = Scope.of(ask, trace.subject, policy)
    for name, condition in scope.filters().items():
        statement = f"SELECT FROM core_memory m WHERE m.id = %(memory)s AND {condition}"
        if not fetch(statement, scope.parameters | {"memory": memory.pk}):
            return name
    return ""


@lookups()
def _rescored(memory: Memory, trace: Trace, policy: Policy) -> TracedCandidate:
    """Among the memories that had been stored by then, in today's wording."""
    ask, watch = replace(ask_of(trace), depth="fast", stored_by=trace.created_at, also=memory.pk), Stopwatch()
    measured = measure(ask, trace.subject, policy, watch)
    if memory.layer == Layer.PROCEDURAL:
        candidates = skills.as_candidates(ask, skills.match_skills(ask, measured, policy), policy)
    else:
        candidates = rank(ask, measured, policy, watch, limit=len(measured.pool.rows))
    own = next((candidate for candidate in candidates if candidate.record.id == memory.pk), None)
    closeness = (own.cosine, own.relevance, own.contributions, own.factors) if own else (0.0, 0.0, {}, {})
    return TracedCandidate(memory.pk, memory.version, memory.layer, Outcome.BELOW_THRESHOLD, None, None, 0, *closeness)
