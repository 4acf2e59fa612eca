"""Answering "why didn't it remember?", of one turn or of a user's turns over some days, and mending the miss."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from datetime import timezone as fixed_zone
from uuid import UUID

from django.db import transaction
from django.db.models import Max, Sum
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from layers.core import inference, workspaces
from layers.core.errors import InvalidInput
from layers.core.models import EndUser, Layer, Memory, State, Trace, Workspace
from layers.core.policy import Policy, policy_at
from layers.core.workspaces import find_end_user
from layers.language.terms import terms
from layers.language.text import storable
from layers.semantic.direct_cards import write_card
from layers.semantic.models import Card
from layers.working.models import Message, Source
from services.recall.diagnosis import causes, lookup
from services.recall.diagnosis.causes import Cause, Diagnosis, clock, of_message
from services.recall.diagnosis.lookup import LONGEST_COMPLAINT, NearMatch, Sought, fact_in, find_said, meant
from services.recall.ranking import CandidateOutcome
from services.recall.traces import TracedCandidate, candidates_of

# --- Asked of one turn, as things stood then

MOST_COMPARED = 6
# How far behind the nearest memory another may be, and still be worth showing.
NEARLY = 0.15


def why_not_text(trace: Trace, text: str) -> Diagnosis:
    """Say why a turn did not load what the text describes."""
    found = find_said(trace.workspace, trace.end_user_id, sought(text))
    return why_not_any(trace, rows) if (rows := meant(found)) else never_said(found, trace.end_user_id)


def why_not_any(trace: Trace, rows: Sequence[Memory | Message], policy: Policy | None = None) -> Diagnosis:
    """Diagnose several rows that say one thing, and return the diagnosis of the one that got furthest.

    `policy` is for a rehearsal under a draft.
    """
    everything = {memory: None for row in rows[:MOST_COMPARED] for memory in _memories_or_itself(row)}
    traced = _traced(trace)
    likeliest = sorted(everything, key=lambda row: (row.pk not in trace.loaded, row.pk not in traced))[:MOST_COMPARED]
    diagnoses = (_diagnose(trace, row, traced, policy) for row in likeliest)
    return max(diagnoses, key=lambda diagnosis: diagnosis.progress)


def with_twins(memory: Memory) -> list[Memory | Message]:
    """List the memory, and any card or episode that has the same words from the same message."""
    near = Memory.objects.filter(sources__message__produced__memory=memory).exclude(pk=memory.pk).distinct()
    return [memory, *(one for one in near if one.text == memory.text)]


def why_not(trace: Trace, row: Memory | Message) -> Diagnosis:
    """Say why a turn did not load this memory, or anything of this message."""
    return _diagnose(trace, row, _traced(trace), None)


def _traced(trace: Trace) -> dict[UUID, TracedCandidate]:
    return {candidate.memory_id: candidate for candidate in candidates_of(trace)}


def _diagnose(
    trace: Trace, row: Memory | Message, traced: dict[UUID, TracedCandidate], policy: Policy | None
) -> Diagnosis:
    """Follow one row through the stages: was it written, was it current, and what did the recall make of it?"""
    if isinstance(row, Message):
        return causes.of_message(row, trace.created_at)
    if row.end_user_id not in (None, trace.end_user_id):
        why = _("It is another user's memory.")
        return Diagnosis(Cause.OTHER_USER, why, _("Use one user_id for one person, in every call."), row.pk)
    candidate = traced.get(row.pk)
    then = row.revisions.get(version=candidate.version) if candidate else causes.version_at(row, trace.created_at)
    if then is None:
        return causes.of_unwritten(row, trace.created_at)
    chosen = causes.of_candidate(candidate, trace) if candidate else None
    is_asleep = bool(candidate and candidate.outcome is CandidateOutcome.FORGOTTEN)
    # A forgotten memory that the query asked for was judged like any other.
    was_let_in = trace.filters.get("include_archived") or (candidate and not is_asleep)
    was_sought = then.state == State.ARCHIVED and was_let_in and row.layer != Layer.PROCEDURAL
    need_not_be_current = was_sought or (chosen and not is_asleep and _looks_back(trace))
    ended = None if need_not_be_current else causes.of_ended(row, then)
    if ended:
        if chosen and chosen.verdict is Cause.LOADED:
            loaded = _("It was loaded, marked as outdated.")
            return replace(ended, explanation=f"{ended.explanation} {loaded}")
        return ended
    return chosen or causes.of_outsider(row, trace, policy or policy_at(trace.workspace_id, trace.policy_version))


def sought(text: str) -> Sought:
    """Check the text of a complaint, and take from it the fact to look for."""
    text = storable(text).strip()
    if not 0 < len(text) <= LONGEST_COMPLAINT:
        raise InvalidInput("text", _("Type what it should have remembered, in up to 2,000 characters."))
    return Sought(fact_in(text))


def never_said(found: Sequence[NearMatch], end_user_id: int | None) -> Diagnosis:
    """Diagnose a complaint that matches nothing, with the nearest memories as evidence."""
    # A card and its episode often have the same words.
    memories = [one for one in found if isinstance(one.row, Memory)]
    worded = {one.row.text: str(one.row.pk) for one in memories if one.closeness >= memories[0].closeness - NEARLY}
    nearest = list(worded.values())[:3]
    why = _("Nothing that the hub holds for this user says that.")
    fix = _("Check that the agent posts every message, and under this user_id.")
    if gone := Message.objects.filter(conversation__end_user=end_user_id, outcome__in=causes.WORDLESS).count():
        doubt = ngettext(
            "%(count)d message whose words have expired or been deleted may have said it.",
            "%(count)d messages whose words have expired or been deleted may have said it.",
            gone,
        )
        why = f"{why} {doubt % {'count': gone}}"
    return Diagnosis(Cause.NEVER_SAID, why, fix, evidence={"nearest": nearest})


def _memories_or_itself(row: Memory | Message) -> list[Memory | Message]:
    """Return the memories that a message made. A memory, or a message that made none, stands for itself."""
    made: list[Memory | Message] = list(Memory.objects.filter(sources__message=row)) if isinstance(row, Message) else []
    return made or [row]


def _looks_back(trace: Trace) -> bool:
    return "past" in trace.reading.get("intent", ()) or "as_of" in trace.filters


# --- Asked of some days, since a complaint comes with no trace id

MOST_TURNS_READ, MOST_TURNS_SHOWN = 200, 5
DAYS_BY_DEFAULT = 7
# A write that was refused may have been meant for these turns though it came this long before them.
REFUSALS_BEFORE = timedelta(days=30)


@dataclass(frozen=True)
class ComplaintAnswer:
    """The diagnosis of a complaint, with the turns that it is likely to be about."""

    diagnosis: Diagnosis
    """That of the first of `turns`, if there is one."""
    turns: list[tuple[Trace, Diagnosis]] = field(default_factory=list)
    """Those whose queries are nearest to the text, the nearest first."""


def why_not_then(
    *, workspace: Workspace, user_id: str, text: str, first: date, last: date, memory: Memory | None = None
) -> ComplaintAnswer:
    """Say why the user's turns from the `first` day to the `last` did not load what the text describes.

    Both days are included. The user need not exist: all their writes may have been refused.

    `memory` is what the text means, where the asker has picked it out.
    """
    if last < first:
        raise InvalidInput("last", _("The last day is before the first."))
    start, end = (datetime.combine(day, time.min, workspace.zone) for day in (first, last + timedelta(days=1)))
    end_user, wanted = find_end_user(workspace=workspace, user_id=user_id), sought(text)
    found = lookup.find_said(workspace, end_user.pk if end_user else None, wanted)
    if not (rows := with_twins(memory) if memory else lookup.meant(found)):
        elsewhere = _under_another_id(workspace, end_user, wanted) or _refused(workspace, user_id, start, end)
        unsaid = never_said(found, end_user.pk if end_user else None)
        return ComplaintAnswer(
            replace(elsewhere, evidence=unsaid.evidence | elsewhere.evidence) if elsewhere else unsaid
        )
    if not (traces := _nearest_turns(end_user, wanted, start, end)):
        return ComplaintAnswer(_without_turns(rows, min(end, timezone.now())))
    turns = [(trace, why_not_any(trace, rows)) for trace in traces]
    return ComplaintAnswer(turns[0][1], turns)


def _nearest_turns(end_user: EndUser | None, wanted: lookup.Sought, start: datetime, end: datetime) -> list[Trace]:
    """Find the turns of that time whose queries are nearest to what is wanted, the nearest first."""
    turns = Trace.objects.filter(end_user=end_user, origin=Trace.Origin.API, created_at__gte=start, created_at__lt=end)
    latest = list(turns.order_by("-created_at").values_list("pk", "rewritten_query", "query")[:MOST_TURNS_READ])
    texts = list(dict.fromkeys((searched or query)[: lookup.LONGEST_COMPLAINT] for _, searched, query in latest))
    vectors = dict(zip(texts, inference.embedder().embed_passages(texts), strict=True))

    def nearness(searched: str, query: str) -> tuple[bool, float]:
        """A greeting's vector is fairly near to any few words, so small talk comes last unless it shares one."""
        text = (searched or query)[: lookup.LONGEST_COMPLAINT]
        coverage = len(set(terms(text)).intersection(wanted.words)) / len(wanted.words)
        return bool(searched or coverage), coverage + float(vectors[text] @ wanted.vector)

    latest.sort(key=lambda row: nearness(*row[1:]), reverse=True)
    chosen = turns.select_related("workspace", "end_user").in_bulk([row[0] for row in latest[:MOST_TURNS_SHOWN]])
    return [chosen[row[0]] for row in latest[:MOST_TURNS_SHOWN]]


def _without_turns(rows: Sequence[Memory | Message], moment: datetime) -> Diagnosis:
    """Diagnose something that was said, for days on which no agent recalled anything."""
    memory = next((row for row in rows if isinstance(row, Memory)), None)
    if memory is None and isinstance(rows[0], Message):
        return of_message(rows[0], moment)
    why = _("It was stored, but no agent asked for this user's memories on those days.")
    fix = _("Call /recall before each reply, with the user_id that the messages were posted under.")
    return Diagnosis(Cause.NO_RECALL, why, fix, memory.pk if memory else None)


def _under_another_id(workspace: Workspace, end_user: EndUser | None, wanted: lookup.Sought) -> Diagnosis | None:
    """Diagnose something that only another user id has said, if one has."""
    theirs = Message.objects.filter(conversation__end_user__workspace=workspace).exclude(
        conversation__end_user=end_user
    )
    message = next(iter(lookup.meant(lookup.find_messages(theirs, wanted))), None)
    if not isinstance(message, Message):
        return None
    why = _("This user never said it, but someone with another user id did, at %(time)s.")
    fix = _("If that is the same person, use one user_id for them in every call.")
    evidence = {"user_id": message.conversation.end_user.external_id}
    return Diagnosis(Cause.OTHER_USER, why % {"time": clock(message.at)}, fix, None, message.pk, evidence)


def _refused(workspace: Workspace, user_id: str, start: datetime, end: datetime) -> Diagnosis | None:
    """Diagnose the user's refused writes of that time, if there were any."""
    refused = workspaces.refusals_of(workspace, user_id).filter(last_at__gte=start - REFUSALS_BEFORE, first_at__lt=end)
    causes = refused.values("route", "field", "code").annotate(times=Sum("count"), at=Max("last_at")).order_by("-at")
    if not causes:
        return None
    count = sum(cause["times"] for cause in causes)
    why = ngettext(
        "The hub does not hold it, and refused %(count)d write for this user, at %(time)s, over “%(field)s”.",
        "The hub does not hold it, and refused %(count)d writes for this user, the last at %(time)s, over “%(field)s”.",
        count,
    )
    latest = {"count": count, "time": clock(causes[0]["at"]), "field": causes[0]["field"] or causes[0]["code"]}
    fix = _("A refused write stores nothing, so its words are unknown. Mend the request, and post it again.")
    evidence = {"refusals": [{**cause, "at": cause["at"].isoformat()} for cause in causes[:10]]}
    return Diagnosis(Cause.WRITE_REFUSED, why % latest, fix, evidence=evidence)


# --- Mending the miss


@transaction.atomic
def card_from_message(*, message: Message, text: str, actor: str) -> Card:
    """Make a card that writing missed. It has the message's date, so it cannot overrule what was said since."""
    card = write_card(
        end_user=message.conversation.end_user,
        text=text,
        actor=actor,
        origin=Card.Origin.PERSON,
        at=message.at.astimezone(fixed_zone(message.utc_offset)),
        agent_id=message.agent_id,
        metadata=message.metadata,
    )
    Source.objects.get_or_create(memory=card.memory, message=message)
    return card
