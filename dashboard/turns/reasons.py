"""Why a candidate was loaded or dropped, in words and with the numbers that decided it."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from layers.core.models import Trace
from layers.recall.diagnosis.choosing import of_candidate
from layers.recall.outcomes import Outcome
from layers.recall.standing import Ground
from layers.recall.tracing import TracedCandidate, standing_left_out

OUTCOMES = {
    Outcome.LOADED: gettext_lazy("Loaded"),
    Outcome.BELOW_THRESHOLD: gettext_lazy("Below the threshold"),
    Outcome.OVER_BUDGET: gettext_lazy("Over budget"),
    Outcome.OUTDATED: gettext_lazy("Outdated"),
    Outcome.LOOK_ALIKE: gettext_lazy("A look-alike"),
    Outcome.SAYS_NOTHING: gettext_lazy("Says nothing"),
    Outcome.DUPLICATE: gettext_lazy("Duplicate"),
    Outcome.ECHO: gettext_lazy("The query itself"),
    Outcome.COVERED: gettext_lazy("Covered"),
    Outcome.IN_WINDOW: gettext_lazy("In the conversation"),
    Outcome.RULED_OUT: gettext_lazy("Does not apply"),
    Outcome.OTHER_TASK: gettext_lazy("Another task"),
    Outcome.LACKS_TOOLS: gettext_lazy("Tools missing"),
    Outcome.OTHER_ARM: gettext_lazy("In the other arm"),
    Outcome.FORGOTTEN: gettext_lazy("Forgotten"),
    Outcome.MASKED: gettext_lazy("Masked"),
    Outcome.PAST_LIMIT: gettext_lazy("Past the limit"),
}
# The outcomes that have no numbers to give.
PLAIN_REASONS = {
    Outcome.LOOK_ALIKE: gettext_lazy("The query asks about an id, and it is about something else."),
    Outcome.OUTDATED: gettext_lazy("It is outdated, and the query did not ask about the past."),
    Outcome.SAYS_NOTHING: gettext_lazy("It is only a pleasantry, or stack frames that name no error."),
    Outcome.PAST_LIMIT: gettext_lazy("Nearer items filled the search's limit."),
    Outcome.IN_WINDOW: gettext_lazy("Its words were in the prompt already, as part of the conversation."),
    Outcome.RULED_OUT: gettext_lazy("The facts of this recall contradict its condition."),
    Outcome.ECHO: gettext_lazy("It is the very message that the agent is answering."),
    Outcome.OTHER_TASK: gettext_lazy("The query is nearer to another skill, or to another kind of task."),
    Outcome.LACKS_TOOLS: gettext_lazy("It needs a tool that the agent did not list."),
    Outcome.OTHER_ARM: gettext_lazy("A canary is running, and this user is in the arm without this version."),
    Outcome.FORGOTTEN: gettext_lazy("The sweep has forgotten it, and the query is not near enough to bring it back."),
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
    other = {"rank": ranks.get(candidate.because_of, "?")} if candidate.because_of else None
    match candidate.outcome:
        case Outcome.LOADED if other:
            return _("It came along with #%(rank)s, which would mislead without it.") % other
        case Outcome.LOADED if candidate.ground:
            return str(GROUNDS[candidate.ground])
        case Outcome.COVERED:
            return _("A card and its source episode say the same, and #%(rank)s was chosen.") % other
        case Outcome.LOADED if candidate.odds is not None and "least_odds" in trace.threshold:
            return _("Its odds of being of use are %(odds)s, and it takes %(tokens)s tokens.") % _numbers(candidate)
        case Outcome.LOADED:
            return _(
                "It cleared the threshold with a relevance of %(relevance)s, and takes %(tokens)s tokens."
            ) % _numbers(candidate)
        case Outcome.DUPLICATE:
            return _("It says the same as #%(rank)s.") % other
        case Outcome.FORGOTTEN:
            wording = _("It had been forgotten, and a relevance of %(relevance)s was too little to bring it back.")
            return wording % _numbers(candidate)
        case Outcome.OVER_BUDGET:
            return _over_budget(candidate, trace)
        case Outcome.BELOW_THRESHOLD | Outcome.MASKED:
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
    best = max((one.odds or 0 for one in candidates if one.outcome is Outcome.BELOW_THRESHOLD), default=1)
    if best >= bar.get("least_odds", 0):
        return ""
    wording = _("The best odds of being of use were %(best)s, and a memory needs %(needed)s.")
    return wording % {"best": figure(best), "needed": figure(bar["least_odds"])}


def figure(number: float) -> str:
    """At the precision that was stored, so that two numbers that differ never look equal."""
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
