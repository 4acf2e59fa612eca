"""Saying in words what happened in a turn, and why each candidate was loaded or dropped."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from dashboard.turns.prompt import Prompt
from layers.core.models import Trace
from layers.working.window import MessageFate
from services.recall.always_loaded import Ground
from services.recall.diagnosis.causes import of_candidate
from services.recall.ranking import CandidateOutcome
from services.recall.traces import TracedCandidate, standing_left_out

# --- One candidate

OUTCOMES = {
    CandidateOutcome.LOADED: gettext_lazy("Loaded"),
    CandidateOutcome.BELOW_THRESHOLD: gettext_lazy("Below the threshold"),
    CandidateOutcome.OVER_BUDGET: gettext_lazy("Over budget"),
    CandidateOutcome.OUTDATED: gettext_lazy("Outdated"),
    CandidateOutcome.LOOK_ALIKE: gettext_lazy("A look-alike"),
    CandidateOutcome.SAYS_NOTHING: gettext_lazy("Says nothing"),
    CandidateOutcome.DUPLICATE: gettext_lazy("Duplicate"),
    CandidateOutcome.ECHO: gettext_lazy("The query itself"),
    CandidateOutcome.COVERED: gettext_lazy("Covered"),
    CandidateOutcome.IN_WINDOW: gettext_lazy("In the conversation"),
    CandidateOutcome.RULED_OUT: gettext_lazy("Does not apply"),
    CandidateOutcome.OTHER_TASK: gettext_lazy("Another task"),
    CandidateOutcome.LACKS_TOOLS: gettext_lazy("Tools missing"),
    CandidateOutcome.OTHER_ARM: gettext_lazy("In the other arm"),
    CandidateOutcome.FORGOTTEN: gettext_lazy("Forgotten"),
    CandidateOutcome.MASKED: gettext_lazy("Masked"),
    CandidateOutcome.PAST_LIMIT: gettext_lazy("Past the limit"),
}
# The outcomes that have no numbers to give.
PLAIN_REASONS = {
    CandidateOutcome.LOOK_ALIKE: gettext_lazy("The query asks about an id, and it is about something else."),
    CandidateOutcome.OUTDATED: gettext_lazy("It is outdated, and the query did not ask about the past."),
    CandidateOutcome.SAYS_NOTHING: gettext_lazy("It is only a pleasantry, or stack frames that name no error."),
    CandidateOutcome.PAST_LIMIT: gettext_lazy("Nearer items filled the search's limit."),
    CandidateOutcome.IN_WINDOW: gettext_lazy("Its words were in the prompt already, as part of the conversation."),
    CandidateOutcome.RULED_OUT: gettext_lazy("The facts of this recall contradict its condition."),
    CandidateOutcome.ECHO: gettext_lazy("It is the very message that the agent is answering."),
    CandidateOutcome.OTHER_TASK: gettext_lazy("The query is nearer to another skill, or to another kind of task."),
    CandidateOutcome.LACKS_TOOLS: gettext_lazy("It needs a tool that the agent did not list."),
    CandidateOutcome.OTHER_ARM: gettext_lazy("A canary is running, and this user is in the arm without this version."),
    CandidateOutcome.FORGOTTEN: gettext_lazy(
        "The sweep has forgotten it, and the query is not near enough to bring it back."
    ),
}
GROUNDS = {
    Ground.PINNED: gettext_lazy("It is pinned, so it loads whatever the query."),
    Ground.INSTRUCTION: gettext_lazy("It is a standing instruction, so it loads whatever the query."),
    Ground.RULE: gettext_lazy("It is a rule whose condition the facts of this recall meet."),
    Ground.HOP: gettext_lazy("It says who a relative or colleague in the query is."),
    Ground.OVERVIEW: gettext_lazy("The query asks for all that is known of the user, or of their tastes."),
    Ground.RESUMED: gettext_lazy("The query asks to carry on, and it is from the last conversation."),
    Ground.INTRODUCTION: gettext_lazy("It is the user's name or an open plan, which belong in the brief."),
    Ground.DOMAIN: gettext_lazy("It is a tool or a matter of health in a life domain that the query touches."),
    Ground.PORTRAIT: gettext_lazy("It is the user's short profile, which loads when their cards do not all fit."),
    Ground.STORE: gettext_lazy("It is among the nearest items. A search of the store has no threshold."),
    Ground.SKILL: gettext_lazy("It is a released skill whose trigger matches the query."),
}


def reason(candidate: TracedCandidate, trace: Trace, ranks: Mapping[UUID, int]) -> str:
    """Say why a candidate was loaded or dropped, with the numbers that decided it."""
    other = {"rank": ranks.get(candidate.because_of, "?")} if candidate.because_of else None
    match candidate.outcome:
        case CandidateOutcome.LOADED if other:
            return _("It came along with #%(rank)s, which would mislead without it.") % other
        case CandidateOutcome.LOADED if candidate.ground:
            return str(GROUNDS[candidate.ground])
        case CandidateOutcome.COVERED:
            return _("A card and its source episode say the same, and #%(rank)s was chosen.") % other
        case CandidateOutcome.LOADED if candidate.odds is not None and "least_odds" in trace.threshold:
            return _("Its odds of being of use are %(odds)s, and it takes %(tokens)s tokens.") % _numbers(candidate)
        case CandidateOutcome.LOADED:
            return _(
                "It cleared the threshold with a relevance of %(relevance)s, and takes %(tokens)s tokens."
            ) % _numbers(candidate)
        case CandidateOutcome.DUPLICATE:
            return _("It says the same as #%(rank)s.") % other
        case CandidateOutcome.FORGOTTEN:
            wording = _("It had been forgotten, and a relevance of %(relevance)s was too little to bring it back.")
            return wording % _numbers(candidate)
        case CandidateOutcome.OVER_BUDGET:
            return _over_budget(candidate, trace)
        case CandidateOutcome.BELOW_THRESHOLD | CandidateOutcome.MASKED:
            return of_candidate(candidate, trace).explanation
        case _:
            return str(PLAIN_REASONS[candidate.outcome])


def too_unlikely(candidates: Sequence[TracedCandidate], bar: Mapping[str, float]) -> str:
    """Why a whole query loaded nothing, if it is for want of odds."""
    if bar.get("request_odds", 1) < bar.get("silent_below", 0):
        return (
            _("The odds that any memory helps this request are %(request_odds)s, and %(silent_below)s are needed.")
            % bar
        )
    best = max((one.odds or 0 for one in candidates if one.outcome is CandidateOutcome.BELOW_THRESHOLD), default=1)
    if best >= bar.get("least_odds", 0):
        return ""
    wording = _("The best odds of being of use were %(best)s, and a memory needs %(needed)s.")
    return wording % {"best": figure(best), "needed": figure(bar["least_odds"])}


def figure(number: float) -> str:
    """Write a number at the precision that was stored, so that two numbers that differ never look equal."""
    return f"{round(number, 3):g}".replace("-", "−")


def _over_budget(candidate: TracedCandidate, trace: Trace) -> str:
    if candidate.is_standing and standing_left_out(trace):
        return of_candidate(candidate, trace).explanation
    budget = trace.budget
    left = max(budget["total"] - budget["frame"] - sum(budget["used"].values()), 0)
    if candidate.tokens > left:
        wording = _("It is relevant, but takes %(tokens)s tokens, with only %(left)s left.")
    elif trace.loaded:
        wording = _("It takes %(tokens)s tokens and needs a neighbouring message too, with only %(left)s left.")
    else:
        wording = _("It takes %(tokens)s tokens, and with what must come with it, more than the budget of %(left)s.")
    return wording % (_numbers(candidate) | {"left": f"{left:,}"})


def _numbers(candidate: TracedCandidate) -> dict[str, str]:
    return {
        "relevance": figure(candidate.relevance),
        "odds": figure(candidate.odds or 0),
        "tokens": f"{candidate.tokens:,}",
    }


# --- The whole turn


@dataclass(frozen=True)
class TurnHeadline:
    headline: str
    detail: str = ""


def verdict(trace: Trace, candidates: Sequence[TracedCandidate], prompt: Prompt | None) -> TurnHeadline:
    """Say in a line what happened in a turn."""
    if "namespace" in trace.filters:
        return _searched_store(len(trace.loaded))
    recalled = _recalled(trace, candidates)
    if prompt is None:
        return recalled
    sizes = {"tokens": f"{trace.window['tokens']:,}", "total": f"{prompt.total:,}"}
    of_memory = _("Long-term memory — %(verdict)s.") % {"verdict": recalled.headline}
    return TurnHeadline(_("Built a prompt with %(tokens)s of %(total)s tokens") % sizes, f"{_kept(prompt)} {of_memory}")


def _searched_store(count: int) -> TurnHeadline:
    headline = ngettext("Found %(count)d item in the store", "Found %(count)d items in the store", count)
    detail = _("The graph got their values and made its own prompt. The block shows only their texts.")
    return TurnHeadline(
        headline % {"count": count}, detail if count else _("No item was in that namespace and filter.")
    )


def _kept(prompt: Prompt) -> str:
    """Say how much of the conversation the prompt kept."""
    if not prompt.messages:
        return _("The conversation had no messages yet.")
    counts = Counter({share.fate: share.count for share in prompt.shares})
    whole, dropped = counts[MessageFate.WHOLE], counts[MessageFate.DROPPED]
    if whole == prompt.messages:
        return _("The whole conversation fitted.")
    return ngettext(
        "Of %(count)d message, it kept %(whole)d whole, shortened or summarised %(shrunk)d and dropped %(dropped)d.",
        "Of %(count)d messages, it kept %(whole)d whole, shortened or summarised %(shrunk)d and dropped %(dropped)d.",
        prompt.messages,
    ) % {"count": prompt.messages, "whole": whole, "shrunk": prompt.messages - whole - dropped, "dropped": dropped}


def _recalled(trace: Trace, candidates: Sequence[TracedCandidate]) -> TurnHeadline:
    """Say how much was loaded, or why nothing was."""
    outcomes = Counter(candidate.outcome for candidate in candidates)
    if trace.loaded:
        over = [one for one in candidates if one.outcome is CandidateOutcome.OVER_BUDGET]
        told_apart = sum(one.is_standing for one in over) if standing_left_out(trace) else 0
        return _loaded(trace, len(candidates), len(over) - told_apart)
    if trace.gate == Trace.Gate.SMALL_TALK:
        return TurnHeadline(
            _("Loaded nothing: the query was small talk"),
            _("A greeting or a thank-you needs no memories, so none were searched."),
        )
    if not candidates:
        return _no_candidates(trace)
    if outcomes[CandidateOutcome.OVER_BUDGET]:
        return _no_room(trace, candidates)
    if outcomes[CandidateOutcome.ECHO] == len(candidates):
        return TurnHeadline(_("Loaded nothing: the only memory was the query itself"))
    if outcomes[CandidateOutcome.FORGOTTEN] == len(candidates):
        return TurnHeadline(
            _("Loaded nothing: every candidate had been forgotten, and the query asked for none of them")
        )
    if outcomes[CandidateOutcome.MASKED]:
        return TurnHeadline(_("Loaded nothing: this conversation has had the relevant memories already"))
    if outcomes[CandidateOutcome.IN_WINDOW]:
        return TurnHeadline(_("Loaded nothing: no relevant memory added to what the conversation held"))
    return TurnHeadline(_("Loaded nothing: no memory was relevant enough"), too_unlikely(candidates, trace.threshold))


def _loaded(trace: Trace, candidates: int, over_budget: int) -> TurnHeadline:
    headline = ngettext(
        "Loaded %(loaded)d of %(count)d candidate, %(tokens)s of %(total)s tokens",
        "Loaded %(loaded)d of %(count)d candidates, %(tokens)s of %(total)s tokens",
        candidates,
    )
    left_out = ngettext(
        "%(count)d more was relevant, but did not fit the budget.",
        "%(count)d more were relevant, but did not fit the budget.",
        over_budget,
    )
    numbers = {"loaded": len(trace.loaded), "tokens": f"{trace.tokens:,}", "total": f"{trace.budget['total']:,}"}
    return TurnHeadline(
        headline % (numbers | {"count": candidates}), left_out % {"count": over_budget} if over_budget else ""
    )


def _no_candidates(trace: Trace) -> TurnHeadline:
    if trace.filters.keys() - {"include_archived", "facts", "tools", "brief"}:
        return TurnHeadline(_("Loaded nothing: no memory passed the filters"))
    return TurnHeadline(
        _("Loaded nothing: there were no memories to search"),
        _("Either nothing had been posted for this user, or its job had not run yet."),
    )


def _no_room(trace: Trace, candidates: Sequence[TracedCandidate]) -> TurnHeadline:
    smallest = min(candidate.tokens for candidate in candidates if candidate.outcome is CandidateOutcome.OVER_BUDGET)
    detail = _("The smallest relevant memory takes %(tokens)s tokens, and the block's own markup comes on top.")
    return TurnHeadline(
        _("Loaded nothing: a budget of %(total)s tokens was too small") % {"total": f"{trace.budget['total']:,}"},
        detail % {"tokens": f"{smallest:,}"},
    )
