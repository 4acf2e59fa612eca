"""Why a candidate was loaded or dropped, in words and with the numbers that decided it."""

from collections.abc import Mapping
from uuid import UUID

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from layers.core.models import Layer, Trace
from layers.recall.diagnosis.choosing import of_candidate
from layers.recall.selection import Outcome
from layers.recall.standing import Ground
from layers.recall.tracing import TracedCandidate, standing_left_out

OUTCOMES = {
    Outcome.LOADED: gettext_lazy("Loaded"),
    Outcome.BELOW_THRESHOLD: gettext_lazy("Below the threshold"),
    Outcome.OVER_BUDGET: gettext_lazy("Over budget"),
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
    Ground.DOMAIN: gettext_lazy("It is a card in a life domain that the query touches."),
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
        case Outcome.BELOW_THRESHOLD:
            return _below_threshold(candidate, trace.threshold)
        case Outcome.MASKED:
            return of_candidate(candidate, trace).explanation
        case _:
            return str(PLAIN_REASONS[candidate.outcome])


def off_topic(bar: Mapping[str, float]) -> str:
    """Why the whole query loaded nothing, or an empty string if it was on a topic that the user has spoken of."""
    best, needed = bar.get("best_relevance", 0), bar.get("needed_relevance", 0)
    if best >= needed:
        return ""
    wording = _("The best relevance among the leading candidates was %(best)s, and %(needed)s is needed.")
    return wording % {"best": figure(best), "needed": figure(needed)}


def figure(number: float) -> str:
    """At the precision that was stored, so that two numbers that differ never look equal."""
    return f"{round(number, 3):g}".replace("-", "−")


def _below_threshold(candidate: TracedCandidate, bar: Mapping[str, float]) -> str:
    numbers = _numbers(candidate) | {name: figure(value) for name, value in bar.items()}
    if candidate.layer == Layer.PROCEDURAL:
        wording = _("Its trigger's similarity to the query is %(relevance)s, and a skill needs %(skill_similarity)s.")
    elif off_topic(bar):
        wording = _("Its relevance is %(relevance)s, and no leading candidate reached %(needed_relevance)s.")
    elif candidate.relevance < bar.get("least_relevance", candidate.relevance):
        wording = _("Its relevance is %(relevance)s, and this query needed %(least_relevance)s.")
    elif candidate.score < bar.get("least_score", candidate.score):
        wording = _("Its score of %(score)s is too far behind the best: this query needed %(least_score)s.")
    else:
        wording = _("Its score of %(score)s and relevance of %(relevance)s were not enough.")
    return wording % numbers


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
        "score": figure(candidate.score),
        "tokens": f"{candidate.tokens:,}",
    }
