""" "Why didn't it remember?", asked of one turn. The answer is as things stood then."""

from collections.abc import Sequence
from dataclasses import replace
from uuid import UUID

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from layers.core.errors import InvalidInput
from layers.core.models import Layer, Memory, State, Trace
from layers.core.policy import Policy, policy_at
from layers.language.text import storable
from layers.recall.diagnosis import choosing, storing
from layers.recall.diagnosis.finding import LONGEST_TEXT, Found, Sought, find_said, meant
from layers.recall.diagnosis.verdicts import Diagnosis, Verdict
from layers.recall.diagnosis.wording import fact_in
from layers.recall.outcomes import Outcome
from layers.recall.tracing import TracedCandidate, candidates_of
from layers.working.models import Message

MOST_COMPARED = 6
# How far behind the nearest memory another may be, and still be worth showing.
NEARLY = 0.15


def why_not_text(trace: Trace, text: str) -> Diagnosis:
    found = find_said(trace.workspace, trace.subject_id, sought(text))
    return why_not_any(trace, rows) if (rows := meant(found)) else never_said(found, trace.subject_id)


def why_not_any(trace: Trace, rows: Sequence[Memory | Message], policy: Policy | None = None) -> Diagnosis:
    """Of several rows that say one thing, the one that got furthest. `policy` is for a rehearsal under a draft."""
    everything = {memory: None for row in rows[:MOST_COMPARED] for memory in _standing_for(row)}
    traced = _traced(trace)
    likeliest = sorted(everything, key=lambda row: (row.pk not in trace.loaded, row.pk not in traced))[:MOST_COMPARED]
    diagnoses = (_diagnose(trace, row, traced, policy) for row in likeliest)
    return max(diagnoses, key=lambda diagnosis: diagnosis.progress)


def with_twins(memory: Memory) -> list[Memory | Message]:
    """It, and the card or episode that has the same words from the same message."""
    near = Memory.objects.filter(sources__message__produced__memory=memory).exclude(pk=memory.pk).distinct()
    return [memory, *(one for one in near if one.text == memory.text)]


def why_not(trace: Trace, row: Memory | Message) -> Diagnosis:
    return _diagnose(trace, row, _traced(trace), None)


def _traced(trace: Trace) -> dict[UUID, TracedCandidate]:
    return {candidate.memory_id: candidate for candidate in candidates_of(trace)}


def _diagnose(
    trace: Trace, row: Memory | Message, traced: dict[UUID, TracedCandidate], policy: Policy | None
) -> Diagnosis:
    if isinstance(row, Message):
        return storing.of_message(row, trace.created_at)
    if row.subject_id not in (None, trace.subject_id):
        why = _("It is another user's memory.")
        return Diagnosis(Verdict.OTHER_USER, why, _("Use one user_id for one person, in every call."), row.pk)
    candidate = traced.get(row.pk)
    then = row.revisions.get(version=candidate.version) if candidate else storing.version_at(row, trace.created_at)
    if then is None:
        return storing.of_unwritten(row, trace.created_at)
    chosen = choosing.of_candidate(candidate, trace) if candidate else None
    is_asleep = bool(candidate and candidate.outcome is Outcome.FORGOTTEN)
    # A forgotten memory that the query asked for was judged like any other.
    was_let_in = trace.filters.get("include_archived") or (candidate and not is_asleep)
    was_sought = then.state == State.ARCHIVED and was_let_in and row.layer != Layer.PROCEDURAL
    if not (was_sought or (chosen and not is_asleep and _looks_back(trace))) and (ended := storing.of_ended(row, then)):
        if chosen and chosen.verdict is Verdict.LOADED:
            loaded = _("It was loaded, marked as outdated.")
            return replace(ended, explanation=f"{ended.explanation} {loaded}")
        return ended
    return chosen or choosing.of_outsider(row, trace, policy or policy_at(trace.workspace_id, trace.policy_version))


def sought(text: str) -> Sought:
    if not 0 < len(text := storable(text).strip()) <= LONGEST_TEXT:
        raise InvalidInput("text", _("Type what it should have remembered, in up to 2,000 characters."))
    return Sought(fact_in(text))


def never_said(found: Sequence[Found], subject_id: int | None) -> Diagnosis:
    # A card and its episode often have the same words.
    memories = [one for one in found if isinstance(one.row, Memory)]
    worded = {one.row.text: str(one.row.pk) for one in memories if one.closeness >= memories[0].closeness - NEARLY}
    nearest = list(worded.values())[:3]
    why = _("Nothing that the hub holds for this user says that.")
    fix = _("Check that the agent posts every message, and under this user_id.")
    if gone := Message.objects.filter(conversation__subject=subject_id, outcome__in=storing.WORDLESS).count():
        doubt = ngettext(
            "%(count)d message whose words have expired or been deleted may have said it.",
            "%(count)d messages whose words have expired or been deleted may have said it.",
            gone,
        )
        why = f"{why} {doubt % {'count': gone}}"
    return Diagnosis(Verdict.NEVER_SAID, why, fix, evidence={"nearest": nearest})


def _standing_for(row: Memory | Message) -> list[Memory | Message]:
    made: list[Memory | Message] = list(Memory.objects.filter(sources__message=row)) if isinstance(row, Message) else []
    return made or [row]


def _looks_back(trace: Trace) -> bool:
    return "past" in trace.reading.get("intent", ()) or "as_of" in trace.filters
