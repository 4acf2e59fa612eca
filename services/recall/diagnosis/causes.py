"""Working out at which stage a statement was lost on its way to a prompt, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from layers.core import inference, memories
from layers.core.models import AuditEntry, Forgotten, Layer, Memory, Revision, State, Trace
from layers.core.models.memories import ITEM_KIND
from layers.core.policy import Policy
from layers.core.sql import fetch, lookups
from layers.semantic.models import Card
from layers.working.models import OFF_RECORD, Message
from services.recall import block, odds, skills
from services.recall.always_loaded import standing
from services.recall.ranking import CandidateOutcome, measure, rank
from services.recall.replay import ask_of
from services.recall.request import Heard, Stopwatch
from services.recall.scope import Scope
from services.recall.traces import TracedCandidate, candidates_of, standing_left_out

WORDLESS = (Message.Outcome.DELETED, Message.Outcome.EXPIRED)


class Cause(models.TextChoices):
    """The stages at which a statement can be lost, in the order that it passes them on its way to a prompt."""

    NEVER_SAID = "never_said", gettext_lazy("Never said")
    WRITE_REFUSED = "write_refused", gettext_lazy("A write was refused")
    OTHER_USER = "other_user", gettext_lazy("Said under another user id")
    SKIPPED = "skipped", gettext_lazy("Skipped on writing")
    JOB_FAILED = "job_failed", gettext_lazy("Its job failed")
    NOT_YET_WRITTEN = "not_yet_written", gettext_lazy("Not yet written")
    SUPERSEDED = "superseded", gettext_lazy("Superseded")
    EXPIRED = "expired", gettext_lazy("Expired")
    FORGOTTEN = "forgotten", gettext_lazy("Forgotten")
    NO_RECALL = "no_recall", gettext_lazy("No recall was made")
    GATED = "gated", gettext_lazy("The query was gated")
    FILTERED_OUT = "filtered_out", gettext_lazy("Filtered out")
    BELOW_THRESHOLD = "below_threshold", gettext_lazy("Below the threshold")
    MASKED = "masked", gettext_lazy("Masked in this conversation")
    OVER_BUDGET = "over_budget", gettext_lazy("Over budget")
    LOADED = "loaded", gettext_lazy("Loaded after all")


@dataclass(frozen=True)
class Diagnosis:
    """Where a statement was lost, why, and what to do. Its words are in the active language, and quote nobody."""

    verdict: Cause
    explanation: str
    fix: str = ""
    memory_id: UUID | None = None
    message_id: int | None = None
    """The row of the message that made no memory in time."""
    evidence: dict[str, Any] = field(default_factory=dict)
    """The numbers, times and ids behind the explanation, as JSON."""

    @property
    def progress(self) -> int:
        """How far the statement got. A higher number is nearer to the prompt."""
        return list(Cause).index(self.verdict)


# --- Why a statement was no current memory at some moment


def version_at(memory: Memory, moment: datetime) -> Revision | None:
    """Return the memory's version at that moment, or None if it was not yet stored."""
    return memory.revisions.filter(created_at__lte=moment).order_by("version").last()


def of_message(message: Message, moment: datetime) -> Diagnosis:
    """Diagnose a message that had made no memory by that moment."""
    evidence = {"received_at": message.created_at.isoformat(), "job_id": message.job_id and str(message.job_id)}
    if message.outcome == Message.Outcome.FAILED:
        verdict, fix = Cause.JOB_FAILED, _("Retry its job.")
        why = _("Its message was stored, but could not be read. %(error)s") % {"error": message.error}
    elif message.outcome in (*WORDLESS, *OFF_RECORD):
        verdict, fix = Cause.FORGOTTEN, ""
        why = _("No memory of its message is left. %(outcome)s.") % {"outcome": message.get_outcome_display()}
    elif message.outcome == Message.Outcome.PURGED:
        verdict, fix = Cause.FORGOTTEN, _("If it is worth remembering, make a card from the message.")
        why = _("Its message remains, but its memory was forgotten, not asked for again, and has been purged.")
    elif message.outcome not in (Message.Outcome.PENDING, Message.Outcome.REMEMBERED):
        verdict, fix = Cause.SKIPPED, _("If it is worth remembering, make a card from the message.")
        why = _("Its message made no memory. %(outcome)s.") % {"outcome": message.get_outcome_display()}
    elif message.created_at > moment:
        verdict, fix = Cause.NOT_YET_WRITTEN, _("Post each message as soon as it is said.")
        why = _("Its message reached the hub only afterwards, at %(time)s.") % {"time": clock(message.created_at)}
    elif message.outcome == Message.Outcome.PENDING and message.job and message.job.error:
        verdict, fix = Cause.JOB_FAILED, _("Mend the cause, and retry its job.")
        why = _("Its message was stored, but its job has failed. %(error)s") % {"error": message.job.error}
    elif _was_retried_after(message, moment):
        verdict, fix = Cause.JOB_FAILED, ""
        why = _("Its message was stored, but its job failed, and was retried only afterwards.")
    else:
        verdict, fix = Cause.NOT_YET_WRITTEN, _("Wait for the post's job before recalling, or check the queue's lag.")
        waited = {"seconds": f"{(moment - message.created_at).total_seconds():,.1f}"}
        why = _("Its message had arrived %(seconds)s seconds earlier, and its job had not yet reached it.") % waited
    return Diagnosis(verdict, why, fix, message_id=message.pk, evidence=evidence | {"outcome": message.outcome})


def of_unwritten(memory: Memory, moment: datetime) -> Diagnosis:
    """Diagnose a memory that was stored after that moment."""
    written = {"written_at": memory.created_at.isoformat()}
    if message := Message.objects.filter(produced__memory=memory).exclude(outcome__in=WORDLESS).order_by("pk").first():
        found = of_message(message, moment)
        return Diagnosis(found.verdict, found.explanation, found.fix, memory.pk, message.pk, found.evidence | written)
    why = _("It was written only afterwards, at %(time)s.") % {"time": clock(memory.created_at)}
    return Diagnosis(Cause.NOT_YET_WRITTEN, why, memory_id=memory.pk, evidence=written)


def of_ended(memory: Memory, then: Revision) -> Diagnosis | None:
    """Diagnose a version that was not current, or return None if it was. An outdated episode ends with its card."""
    if then.state in (State.ACTIVE, State.DISPUTED) and not then.outdated:
        return None
    # The version that began this state, which later ones may have kept.
    unlike = memory.revisions.filter(version__lt=then.version).exclude(state=then.state, outdated=then.outdated)
    first = memory.revisions.get(version=max(unlike.values_list("version", flat=True), default=0) + 1)
    if first.reason == memories.REASON:  # if it is reported from here, a person has archived it since
        first = then
    evidence = {"since": first.created_at.isoformat(), "actor": first.actor, "version": first.version}
    when = {"time": clock(first.created_at), "actor": first.actor}
    if memory.layer == Layer.PROCEDURAL:
        why, fix = _("It is a skill that was not released at the time."), _("Approve it in the review inbox.")
        return Diagnosis(Cause.FILTERED_OUT, why, fix, memory.pk, evidence=evidence)
    if then.state == State.ARCHIVED and then.served == "":
        why = _("It states something that %(actor)s ruled out at %(time)s, and so was withheld.") % when
        fix = _("If that was a mistake, undo the decision, or restore the memory that its page names.")
        return Diagnosis(Cause.FORGOTTEN, why, fix, memory.pk, evidence=evidence)
    if then.state == State.ARCHIVED:
        if swept := _of_swept(memory, then):
            return swept
        why = _("It had been archived by %(actor)s at %(time)s.") % when
        return Diagnosis(Cause.FORGOTTEN, why, _("Restore it."), memory.pk, evidence=evidence)
    cards = Card.objects.filter(pk=memory.pk) | Card.objects.filter(evidence__episode=memory.pk).exclude(ending="")
    card = cards.select_related("memory").first()
    if card and card.ending == Card.Ending.EXPIRED:
        why = _("It held only for a while, and had run out at %(time)s.") % {
            "time": clock(card.memory.valid_until or first.created_at)
        }
        return Diagnosis(Cause.EXPIRED, why, _("If it still holds, restore its card."), card.pk, evidence=evidence)
    evidence |= {
        "replaced_by": card and card.replaced_by_id and str(card.replaced_by_id),
        "ending": card and card.ending,
    }
    why = _("A later statement or a reviewer had ended it, at %(time)s.") % when
    fix = _("If that was a mistake, reverse it in the review inbox, or restore its card.")
    return Diagnosis(Cause.SUPERSEDED, why, fix, card.pk if card else memory.pk, evidence=evidence)


def _of_swept(memory: Memory, then: Revision) -> Diagnosis | None:
    """Diagnose a version that the sweep archived, or return None if a person did.

    The sweep's numbers are kept only until the memory comes back.
    """
    awake = list(memory.revisions.exclude(state=State.ARCHIVED).values_list("version", flat=True))
    first = memory.revisions.get(version=max((one for one in awake if one < then.version), default=0) + 1)
    came_back = any(one > then.version for one in awake)
    swept = None if came_back else Forgotten.objects.filter(memory=memory).first()
    if first.reason != memories.REASON or not (swept or came_back or then == first):
        return None
    evidence = {"since": first.created_at.isoformat(), "actor": first.actor, "version": first.version, "swept": True}
    why = _("The sweep had forgotten it at %(time)s, and this query did not ask for it closely enough.")
    why %= {"time": clock(first.created_at)}
    if swept:
        evidence |= {"retention": round(swept.retention, 3), "line": swept.line, "idle_days": swept.idle_days}
        fell = _("After %(idle_days)d idle days its retention was %(retention)s, below the line of %(line)s.")
        why = f"{why} {fell % evidence}"
    return Diagnosis(Cause.FORGOTTEN, why, _("Restore it."), memory.pk, evidence=evidence)


def _was_retried_after(message: Message, moment: datetime) -> bool:
    """Whether the message's job was retried after that moment. A retry clears the error, so only the audit knows."""
    if (job := message.job) is None:
        return False
    meanwhile = (moment, job.finished_at or timezone.now())
    retries = AuditEntry.objects.filter(workspace=job.workspace_id, action="job.retry", target=f"job:{job.pk}")
    return retries.filter(created_at__range=meanwhile).exists()


def clock(moment: datetime) -> str:
    """Write a moment in the active time zone."""
    return timezone.localtime(moment).strftime("%Y-%m-%d %H:%M:%S %Z")


# --- Why a recall left out a memory that was current


def of_candidate(candidate: TracedCandidate, trace: Trace) -> Diagnosis:
    """Diagnose a memory that the trace holds, from its outcome there."""
    pk, numbers = candidate.memory_id, _numbers_of(candidate)
    barred = {
        CandidateOutcome.LOOK_ALIKE: (
            _("The query asks about an id, and it is about something else."),
            _("Check the id."),
        ),
        CandidateOutcome.SAYS_NOTHING: (_("It is only a pleasantry, or stack frames that name no error."), ""),
        CandidateOutcome.PAST_LIMIT: (_("Nearer items filled the search's limit."), _("Raise the limit.")),
        CandidateOutcome.ECHO: (_("It was the very message that the agent was answering."), ""),
        CandidateOutcome.RULED_OUT: (
            _("The facts of this recall contradict its condition."),
            _("Check the recall's facts."),
        ),
        CandidateOutcome.LACKS_TOOLS: (
            _("It needs a tool that the agent did not list."),
            _("Check the recall's tools."),
        ),
        CandidateOutcome.OTHER_ARM: (
            _("A canary was running, and this user was in the other arm."),
            _("Promote the canary."),
        ),
    }
    if candidate.outcome in barred:
        return Diagnosis(Cause.FILTERED_OUT, *barred[candidate.outcome], pk, evidence={"outcome": candidate.outcome})
    if candidate.outcome is CandidateOutcome.OUTDATED:
        why, fix = _("It is outdated, and the query did not ask about the past."), _("Ask how it was before.")
        return Diagnosis(Cause.SUPERSEDED, why, fix, pk, evidence=numbers)
    if candidate.outcome in (CandidateOutcome.COVERED, CandidateOutcome.DUPLICATE):
        stand_in = next(one for one in candidates_of(trace) if one.memory_id == candidate.because_of)
        return of_candidate(stand_in, trace)
    if candidate.outcome is CandidateOutcome.IN_WINDOW:
        why = _("Its words were in the prompt already, as part of the conversation.")
        return Diagnosis(Cause.LOADED, why, _("Check how the model used them."), pk, evidence=numbers)
    if candidate.outcome is CandidateOutcome.LOADED:
        place = {"place": trace.loaded.index(pk) + 1, "count": len(trace.loaded)}
        why = _("It was in the prompt block, as item %(place)d of %(count)d.") % place
        fix = _("Check that the agent put the block in its prompt, and how the model used it.")
        return Diagnosis(Cause.LOADED, why, fix, pk, evidence=numbers | place)
    if candidate.outcome is CandidateOutcome.OVER_BUDGET and candidate.is_standing and standing_left_out(trace):
        return _past_the_share(pk, trace)
    if candidate.outcome is CandidateOutcome.OVER_BUDGET:
        return _over_budget(candidate, trace)
    if candidate.outcome is CandidateOutcome.MASKED:
        return _masked(candidate, trace)
    return _below_threshold(candidate, trace.threshold)


def of_outsider(memory: Memory, trace: Trace, policy: Policy) -> Diagnosis:
    """Diagnose a current memory that the trace does not hold."""
    if standing_left_out(trace) and _always_loads(memory, trace, policy):
        return _past_the_share(memory.pk, trace)
    if trace.gate == Trace.Gate.SMALL_TALK:
        why = _("The query was small talk, so nothing was searched.")
        return Diagnosis(Cause.GATED, why, _("Recall with the user's real request, or pin the memory."), memory.pk)
    if memory.kind == ITEM_KIND and not memory.passages.exists():
        why, fix = _("It is a store item of which nothing is indexed."), _("Put it again, with an index.")
        return Diagnosis(Cause.FILTERED_OUT, why, fix, memory.pk, evidence={"filter": "index"})
    if "namespace" in trace.filters:
        why = _("This was a search of the store, and it is not among the nearest items of that namespace and filter.")
        return Diagnosis(Cause.FILTERED_OUT, why, _("Widen the search."), memory.pk, evidence={"filter": "namespace"})
    if name := _filter_against(memory, trace, policy):
        if name == "own_agent":
            why, fix = (
                _("Another agent wrote it, and the policy keeps agents apart."),
                _("Turn on agents_share_memories."),
            )
        else:
            why, fix = _("The recall's “%(filter)s” left it out.") % {"filter": name}, _("Widen or drop that filter.")
        return Diagnosis(Cause.FILTERED_OUT, why, fix, memory.pk, evidence={"filter": name})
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
    return Diagnosis(Cause.MASKED, why % numbers, fix % {"setting": "fading.asked_relevance"}, pk, evidence=numbers)


def _always_loads(memory: Memory, trace: Trace, policy: Policy) -> bool:
    ask = ask_of(trace)
    return memory.pk in standing(Scope.of(ask, trace.end_user, policy), ask.facts).grounds


def _past_the_share(memory_id: UUID, trace: Trace) -> Diagnosis:
    """Diagnose a memory that should always load, and did not fit in the share kept for such memories."""
    numbers = trace.budget["standing"]
    why = _("It should always load, but did not fit in the %(share)d tokens kept for such memories.") % numbers
    fix = _("Archive instructions that no longer matter, or raise %(setting)s or the budget.")
    return Diagnosis(Cause.OVER_BUDGET, why, fix % {"setting": "budget.standing_share"}, memory_id, evidence=numbers)


def _over_budget(candidate: TracedCandidate, trace: Trace) -> Diagnosis:
    """Diagnose a relevant memory that did not fit, and work out how many more tokens it needed.

    Room for it alone is not enough: whatever was ahead of it and did not fit would take that room first.
    """
    waiting = [one for one in candidates_of(trace) if one.outcome is CandidateOutcome.OVER_BUDGET]
    ahead = [one for one in waiting if one.score >= candidate.score or one.ground]
    if standing_left_out(trace):  # those wait until the answers are in
        ahead = [one for one in ahead if not one.is_standing]
    frame = trace.budget["frame"] or inference.count_tokens(block.FRAME)
    left = trace.budget["total"] - frame - sum(trace.budget["used"].values())
    more = max(sum(one.tokens for one in ahead) - left, 1)
    numbers = {"tokens": candidate.tokens, "total": trace.budget["total"], "more": more}
    why = _("It was relevant, but its %(tokens)d tokens did not fit in the budget of %(total)d.") % numbers
    fix = ngettext("It needed %(more)d more token.", "It needed %(more)d more tokens.", more) % numbers
    return Diagnosis(Cause.OVER_BUDGET, why, fix, candidate.memory_id, evidence=numbers)


def _numbers_of(candidate: TracedCandidate) -> dict[str, float | None]:
    return {"score": candidate.score, "odds": candidate.odds, "relevance": candidate.relevance}


def _below_threshold(candidate: TracedCandidate, bar: Mapping[str, float]) -> Diagnosis:
    """Diagnose a memory that was not likely enough, by the limits in `bar`, which is a trace's `threshold`."""
    numbers, setting = {**_numbers_of(candidate), **bar}, "threshold.least_odds"
    fix = _("Ask in words nearer to the memory's, pin it, or lower %(setting)s.")
    if "least_odds" in bar:
        numbers |= {"needed_odds": odds.needed(bar["least_odds"], candidate.tokens), "tokens": candidate.tokens}
    if candidate.outcome is CandidateOutcome.OTHER_TASK:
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
    return Diagnosis(Cause.BELOW_THRESHOLD, told, fix % {"setting": setting}, candidate.memory_id, evidence=evidence)


def _filter_against(memory: Memory, trace: Trace, policy: Policy) -> str:
    """Name the first of the turn's filters that leaves the memory out, if any does."""
    ask = ask_of(trace)
    if memory.layer not in ask.layers:
        return "layers"
    scope = Scope.of(ask, trace.end_user, policy)
    for name, condition in scope.filters().items():
        statement = f"SELECT FROM core_memory m WHERE m.id = %(memory)s AND {condition}"
        if not fetch(statement, scope.parameters | {"memory": memory.pk}):
            return name
    return ""


@lookups()
def _rescored(memory: Memory, trace: Trace, policy: Policy) -> TracedCandidate:
    """Score the memory for the turn's query, among those that had been stored by then, in today's wording."""
    ask, watch = replace(ask_of(trace), depth="fast", stored_by=trace.created_at, also=memory.pk), Stopwatch()
    measured = measure(ask, trace.end_user, policy, watch)
    if memory.layer == Layer.PROCEDURAL:
        candidates = skills.as_candidates(ask, skills.match_skills(ask, measured, policy), policy)
    else:
        candidates = rank(ask, measured, policy, watch, limit=len(measured.pool.rows))
    own = next((candidate for candidate in candidates if candidate.record.id == memory.pk), None)
    closeness = (own.cosine, own.relevance, own.contributions, own.factors) if own else (0.0, 0.0, {}, {})
    return TracedCandidate(
        memory.pk, memory.version, memory.layer, CandidateOutcome.BELOW_THRESHOLD, None, None, 0, *closeness
    )
