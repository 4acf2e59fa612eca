""" "Why didn't it remember?", asked of a user's turns over some days, since a complaint comes with no trace id."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta

from django.db.models import Max, Sum
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from layers.core import inference, refusals
from layers.core.errors import InvalidInput
from layers.core.models import Memory, Subject, Trace, Workspace
from layers.core.workspaces import find_subject
from layers.language.terms import terms
from layers.recall.diagnosis import finding, storing
from layers.recall.diagnosis.turns import never_said, sought, why_not_any, with_twins
from layers.recall.diagnosis.verdicts import Diagnosis, Verdict
from layers.working.models import Message

MOST_TURNS_READ, MOST_TURNS_SHOWN = 200, 5
DAYS_BY_DEFAULT = 7
# A write that was refused may have been meant for these turns though it came this long before them.
REFUSALS_BEFORE = timedelta(days=30)


@dataclass(frozen=True)
class Answer:
    diagnosis: Diagnosis
    """That of the first of `turns`, if there is one."""
    turns: list[tuple[Trace, Diagnosis]] = field(default_factory=list)
    """Those whose queries are nearest to the text, the nearest first."""


def why_not_then(
    *, workspace: Workspace, user_id: str, text: str, first: date, last: date, memory: Memory | None = None
) -> Answer:
    """Both days are included. The user need not exist: all their writes may have been refused.

    `memory` is what the text means, where the asker has picked it out.
    """
    if last < first:
        raise InvalidInput("last", _("The last day is before the first."))
    start, end = (datetime.combine(day, time.min, workspace.zone) for day in (first, last + timedelta(days=1)))
    subject, wanted = find_subject(workspace=workspace, user_id=user_id), sought(text)
    found = finding.find_said(workspace, subject.pk if subject else None, wanted)
    if not (rows := with_twins(memory) if memory else finding.meant(found)):
        elsewhere = _under_another_id(workspace, subject, wanted) or _refused(workspace, user_id, start, end)
        unsaid = never_said(found, subject.pk if subject else None)
        return Answer(replace(elsewhere, evidence=unsaid.evidence | elsewhere.evidence) if elsewhere else unsaid)
    if not (traces := _nearest_turns(subject, wanted, start, end)):
        return Answer(_without_turns(rows, min(end, timezone.now())))
    turns = [(trace, why_not_any(trace, rows)) for trace in traces]
    return Answer(turns[0][1], turns)


def _nearest_turns(subject: Subject | None, wanted: finding.Sought, start: datetime, end: datetime) -> list[Trace]:
    turns = Trace.objects.filter(subject=subject, origin=Trace.Origin.API, created_at__gte=start, created_at__lt=end)
    latest = list(turns.order_by("-created_at").values_list("pk", "rewritten_query", "query")[:MOST_TURNS_READ])
    texts = list(dict.fromkeys((searched or query)[: finding.LONGEST_TEXT] for _, searched, query in latest))
    vectors = dict(zip(texts, inference.embedder().embed_passages(texts), strict=True))

    def nearness(searched: str, query: str) -> tuple[bool, float]:
        """A greeting's vector is fairly near to any few words, so small talk comes last unless it shares one."""
        text = (searched or query)[: finding.LONGEST_TEXT]
        coverage = len(set(terms(text)).intersection(wanted.words)) / len(wanted.words)
        return bool(searched or coverage), coverage + float(vectors[text] @ wanted.vector)

    latest.sort(key=lambda row: nearness(*row[1:]), reverse=True)
    chosen = turns.select_related("workspace", "subject").in_bulk([row[0] for row in latest[:MOST_TURNS_SHOWN]])
    return [chosen[row[0]] for row in latest[:MOST_TURNS_SHOWN]]


def _without_turns(rows: Sequence[Memory | Message], moment: datetime) -> Diagnosis:
    memory = next((row for row in rows if isinstance(row, Memory)), None)
    if memory is None and isinstance(rows[0], Message):
        return storing.of_message(rows[0], moment)
    why = _("It was stored, but no agent asked for this user's memories on those days.")
    fix = _("Call /recall before each reply, with the user_id that the messages were posted under.")
    return Diagnosis(Verdict.NO_RECALL, why, fix, memory.pk if memory else None)


def _under_another_id(workspace: Workspace, subject: Subject | None, wanted: finding.Sought) -> Diagnosis | None:
    theirs = Message.objects.filter(conversation__subject__workspace=workspace).exclude(conversation__subject=subject)
    message = next(iter(finding.meant(finding.find_messages(theirs, wanted))), None)
    if not isinstance(message, Message):
        return None
    why = _("This user never said it, but someone with another user id did, at %(time)s.")
    fix = _("If that is the same person, use one user_id for them in every call.")
    evidence = {"user_id": message.conversation.subject.external_id}
    return Diagnosis(Verdict.OTHER_USER, why % {"time": storing.clock(message.at)}, fix, None, message.pk, evidence)


def _refused(workspace: Workspace, user_id: str, start: datetime, end: datetime) -> Diagnosis | None:
    refused = refusals.of_user(workspace, user_id).filter(last_at__gte=start - REFUSALS_BEFORE, first_at__lt=end)
    causes = refused.values("route", "field", "code").annotate(times=Sum("count"), at=Max("last_at")).order_by("-at")
    if not causes:
        return None
    count = sum(cause["times"] for cause in causes)
    why = ngettext(
        "The hub does not hold it, and refused %(count)d write for this user, at %(time)s, over “%(field)s”.",
        "The hub does not hold it, and refused %(count)d writes for this user, the last at %(time)s, over “%(field)s”.",
        count,
    )
    latest = {"count": count, "time": storing.clock(causes[0]["at"]), "field": causes[0]["field"] or causes[0]["code"]}
    fix = _("A refused write stores nothing, so its words are unknown. Mend the request, and post it again.")
    evidence = {"refusals": [{**cause, "at": cause["at"].isoformat()} for cause in causes[:10]]}
    return Diagnosis(Verdict.WRITE_REFUSED, why % latest, fix, evidence=evidence)
