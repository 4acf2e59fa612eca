"""Everything that the page of a turn shows."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard.labels import kind_label, layer_label
from dashboard.turns.prompt import layer_uses, prompt_of, stages
from dashboard.turns.reasons import OUTCOMES, reason, verdict
from dashboard.turns.signals import Family, Scale, Segment, Signal, factor_named, signal_named
from layers.core.models import Feedback, PolicyVersion, ReviewItem, Trace
from layers.procedural.models import Arm, Skill
from layers.working.models import Conversation
from services.recall.feedback import REPORT
from services.recall.ranking import CandidateOutcome
from services.recall.records import Record
from services.recall.traces import Inspection, TracedCandidate, inspect, standing_left_out

# --- How the query was read

INTENTS = {
    "resume": _("Wants to carry on from last time"),
    "advice": _("Seeks advice"),
    "when": _("Asks when"),
    "assistant_said": _("Asks what the assistant said"),
    "past": _("Asks how things were"),
    "recollection": _("Asks what happened"),
    "tastes": _("Asks what the user likes"),
    "profile": _("Asks what is known of the user"),
}
WANTS = {
    "general": _("Needs nothing personal"),
    "task": _("Sets a task"),
    "fact": _("Asks for a fact"),
    "many": _("Asks for every instance"),
    "past": _("Asks for an earlier value"),
    "greeting": _("Only greets"),
}
FILTERS = {
    "kinds": _("Kind"),
    "layers": _("Layer"),
    "since": _("From"),
    "until": _("To"),
    "agent_id": _("Agent"),
    "metadata": _("Metadata"),
    "include_archived": _("Archived memories too"),
    "as_of": _("As of"),
    "facts": _("Facts"),
    "tools": _("Tools"),
    "brief": _("The brief apart"),
    "namespace": _("Namespace"),
    "filter": _("Filter"),
}

Note = tuple[StrOrPromise, str]
"""A label and its value, which may be empty."""


def reading_notes(trace: Trace) -> Iterator[Note]:
    """How a turn's query was understood."""
    reading = trace.reading
    if reading.get("completed"):
        yield _("A follow-up, completed from the conversation"), ""
    if wants := reading.get("wants"):
        likeliest = max(wants, key=wants.get)
        yield WANTS[likeliest], f"{wants[likeliest]:.0%}"
    yield from ((INTENTS.get(intent, intent), "") for intent in reading.get("intent", []))
    yield from ((_("Mentions"), entity) for entity in reading.get("entities", []))
    yield from ((_("Speaker"), speaker) for speaker in reading.get("speakers", []))
    yield from ((_("Life domain"), domain) for domain in reading.get("domains", []))
    if widened := reading.get("widened_by"):
        yield _("Widened by the profile"), " ".join(widened)
    for first, last in reading.get("periods", []):
        yield _("Dates"), first if first == last else f"{first} – {last}"


def filter_notes(trace: Trace) -> list[Note]:
    """What the caller narrowed a turn to."""
    return [(FILTERS.get(name, name), _filter_value(name, value)) for name, value in trace.filters.items()]


def _filter_value(name: str, value: Any) -> str:
    match name:
        case "kinds":
            return ", ".join(map(kind_label, value))
        case "layers":
            return ", ".join(map(layer_label, value))
        case "since" | "until" | "as_of":
            return f"{timezone.localtime(datetime.fromisoformat(value)):%Y-%m-%d %H:%M}"
        case "include_archived" | "brief":
            return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


# --- The page

DROPPED_IN_VIEW = 8


@dataclass(frozen=True)
class Explained:
    """A candidate of a turn, with why it was loaded or dropped."""

    rank: int
    candidate: TracedCandidate
    record: Record | None
    """None if the memory has since been deleted."""
    reason: str
    segments: list[Segment]
    feedback: Feedback | None
    report: UUID | None
    """The review item that is open for it."""

    @property
    def outcome_label(self) -> StrOrPromise:
        return OUTCOMES[self.candidate.outcome]

    @property
    def parts(self) -> list[tuple[Signal, float]]:
        """What each signal added to its score, the largest first."""
        largest_first = sorted(self.candidate.signals.items(), key=lambda item: -abs(item[1]))
        return [(signal_named(name), part) for name, part in largest_first]

    @property
    def factors(self) -> list[tuple[Signal, float]]:
        """What each factor added to its odds, the largest first."""
        largest_first = sorted(self.candidate.factors.items(), key=lambda item: -abs(item[1]))
        return [(factor_named(name), part) for name, part in largest_first]


def turn_context(trace: Trace) -> dict[str, Any]:
    """The context that explains a turn, on its own page and in the playground."""
    inspection = inspect(trace)
    conversation = Conversation.objects.filter(end_user=trace.end_user_id, external_id=trace.conversation_id).first()
    prompt = prompt_of(trace, conversation)
    return {
        "trace": trace,
        "inspection": inspection,
        "verdict": verdict(trace, inspection.candidates, prompt),
        "prompt": prompt,
        "reading": list(reading_notes(trace)),
        "narrowed_to": filter_notes(trace),
        "replies": trace.replies.order_by("position"),
        "arms": _arms(trace),
        "runs": trace.runs.only("task", "outcome", "trace").order_by("pk"),
        "conversation": conversation,
        "policy": PolicyVersion.objects.get(workspace=trace.workspace_id, version=trace.policy_version),
        "layer_uses": layer_uses(trace),
        "stages": stages(trace),
        "took": sum(trace.timings.values()),
        **_candidates(inspection),
    }


def neighbours(trace: Trace) -> dict[str, Trace | None]:
    """The turns before and after it in its conversation. An agent's and the playground's are kept apart."""
    thread = Trace.objects.filter(
        end_user=trace.end_user_id, conversation_id=trace.conversation_id, origin=trace.origin
    )
    ids, same_time = thread.only("pk"), Q(created_at=trace.created_at)
    before = Q(created_at__lt=trace.created_at) | same_time & Q(pk__lt=trace.pk)
    after = Q(created_at__gt=trace.created_at) | same_time & Q(pk__gt=trace.pk)
    return {
        "previous": ids.filter(before).order_by("created_at", "pk").last(),
        "next": ids.filter(after).order_by("created_at", "pk").first(),
    }


def _arms(trace: Trace) -> list[dict[str, Any]]:
    """The skills that matched, each with its version and the arm that this user was in."""
    ids = [UUID(entry["id"]) for entry in trace.skills]
    skills = Skill.objects.filter(workspace=trace.workspace_id).in_bulk(ids)
    return [
        entry | {"skill": skills.get(pk), "arm": Arm(entry["arm"]), "loaded": pk in trace.loaded}
        for pk, entry in zip(ids, trace.skills, strict=True)
    ]


def _candidates(inspection: Inspection) -> dict[str, Any]:
    """Explain each candidate, and sort them into loaded, standing but left out, and dropped."""
    scale = Scale.fitting(candidate.signals for candidate in inspection.candidates)
    ranks = {candidate.memory_id: rank for rank, candidate in enumerate(inspection.candidates, start=1)}
    feedback = {one.memory_id: one for one in inspection.trace.feedback.all()}
    reported = ReviewItem.objects.filter(memory__in=inspection.trace.loaded, kind=REPORT, state=ReviewItem.State.OPEN)
    reports = dict(reported.values_list("memory", "pk"))
    explained = [
        Explained(
            rank=ranks[candidate.memory_id],
            candidate=candidate,
            record=inspection.records.get(candidate.memory_id),
            reason=reason(candidate, inspection.trace, ranks),
            segments=scale.segments(candidate.signals),
            feedback=feedback.get(candidate.memory_id),
            report=reports.get(candidate.memory_id),
        )
        for candidate in inspection.candidates
    ]
    left_out_count = standing_left_out(inspection.trace)
    over = [each for each in explained if each.candidate.outcome is CandidateOutcome.OVER_BUDGET]
    left_out = [each for each in over if left_out_count and each.candidate.is_standing]
    listed = {each.rank for each in left_out}
    dropped = [
        each for each in explained if each.candidate.outcome is not CandidateOutcome.LOADED and each.rank not in listed
    ]
    families = {segment.family for each in explained for segment in each.segments}
    return {
        "scale": scale,
        "verdicts": Feedback.Verdict.choices,
        "families": [family for family in Family if family in families],
        "loaded": [each for each in explained if each.candidate.outcome is CandidateOutcome.LOADED],
        "left_out": left_out,
        "left_out_count": left_out_count,
        "left_out_unread": left_out_count - len(left_out),
        "dropped": dropped,
        "dropped_in_view": dropped[:DROPPED_IN_VIEW],
        "dropped_folded": dropped[DROPPED_IN_VIEW:],
        "dropped_by_outcome": Counter(each.outcome_label for each in dropped).most_common(),
    }
