"""Whether a statement was a current memory at some moment, and if not, why not."""

from datetime import datetime

from django.utils import timezone
from django.utils.translation import gettext as _

from layers.core import dormancy
from layers.core.models import AuditEntry, Forgotten, Layer, Memory, Revision, State
from layers.recall.diagnosis.verdicts import Diagnosis, Verdict
from layers.semantic.models import Card
from layers.working.models import OFF_RECORD, Message

WORDLESS = (Message.Outcome.DELETED, Message.Outcome.EXPIRED)


def version_at(memory: Memory, moment: datetime) -> Revision | None:
    return memory.revisions.filter(created_at__lte=moment).order_by("version").last()


def of_message(message: Message, moment: datetime) -> Diagnosis:
    """For a message that had made no memory by then."""
    evidence = {"received_at": message.created_at.isoformat(), "job_id": message.job_id and str(message.job_id)}
    if message.outcome == Message.Outcome.FAILED:
        verdict, fix = Verdict.JOB_FAILED, _("Retry its job.")
        why = _("Its message was stored, but could not be read. %(error)s") % {"error": message.error}
    elif message.outcome in (*WORDLESS, *OFF_RECORD):
        verdict, fix = Verdict.FORGOTTEN, ""
        why = _("No memory of its message is left. %(outcome)s.") % {"outcome": message.get_outcome_display()}
    elif message.outcome == Message.Outcome.PURGED:
        verdict, fix = Verdict.FORGOTTEN, _("If it is worth remembering, make a card from the message.")
        why = _("Its message remains, but its memory was forgotten, not asked for again, and has been purged.")
    elif message.outcome not in (Message.Outcome.PENDING, Message.Outcome.REMEMBERED):
        verdict, fix = Verdict.SKIPPED, _("If it is worth remembering, make a card from the message.")
        why = _("Its message made no memory. %(outcome)s.") % {"outcome": message.get_outcome_display()}
    elif message.created_at > moment:
        verdict, fix = Verdict.NOT_YET_WRITTEN, _("Post each message as soon as it is said.")
        why = _("Its message reached the hub only afterwards, at %(time)s.") % {"time": clock(message.created_at)}
    elif message.outcome == Message.Outcome.PENDING and message.job and message.job.error:
        verdict, fix = Verdict.JOB_FAILED, _("Mend the cause, and retry its job.")
        why = _("Its message was stored, but its job has failed. %(error)s") % {"error": message.job.error}
    elif _was_retried_after(message, moment):
        verdict, fix = Verdict.JOB_FAILED, ""
        why = _("Its message was stored, but its job failed, and was retried only afterwards.")
    else:
        verdict, fix = Verdict.NOT_YET_WRITTEN, _("Wait for the post's job before recalling, or check the queue's lag.")
        waited = {"seconds": f"{(moment - message.created_at).total_seconds():,.1f}"}
        why = _("Its message had arrived %(seconds)s seconds earlier, and its job had not yet reached it.") % waited
    return Diagnosis(verdict, why, fix, message_id=message.pk, evidence=evidence | {"outcome": message.outcome})


def of_unwritten(memory: Memory, moment: datetime) -> Diagnosis:
    """For a memory that was stored after that moment."""
    written = {"written_at": memory.created_at.isoformat()}
    if message := Message.objects.filter(produced__memory=memory).exclude(outcome__in=WORDLESS).order_by("pk").first():
        found = of_message(message, moment)
        return Diagnosis(found.verdict, found.explanation, found.fix, memory.pk, message.pk, found.evidence | written)
    why = _("It was written only afterwards, at %(time)s.") % {"time": clock(memory.created_at)}
    return Diagnosis(Verdict.NOT_YET_WRITTEN, why, memory_id=memory.pk, evidence=written)


def of_ended(memory: Memory, then: Revision) -> Diagnosis | None:
    """None if that version was current. An outdated episode has ended with its card."""
    if then.state in (State.ACTIVE, State.DISPUTED) and not then.outdated:
        return None
    # The version that began this state, which later ones may have kept.
    unlike = memory.revisions.filter(version__lt=then.version).exclude(state=then.state, outdated=then.outdated)
    first = memory.revisions.get(version=max(unlike.values_list("version", flat=True), default=0) + 1)
    if first.reason == dormancy.REASON:  # if it is reported from here, a person has archived it since
        first = then
    evidence = {"since": first.created_at.isoformat(), "actor": first.actor, "version": first.version}
    when = {"time": clock(first.created_at), "actor": first.actor}
    if memory.layer == Layer.PROCEDURAL:
        why, fix = _("It is a skill that was not released at the time."), _("Approve it in the review inbox.")
        return Diagnosis(Verdict.FILTERED_OUT, why, fix, memory.pk, evidence=evidence)
    if then.state == State.ARCHIVED and then.served == "":
        why = _("It states something that %(actor)s ruled out at %(time)s, and so was withheld.") % when
        fix = _("If that was a mistake, undo the decision, or restore the memory that its page names.")
        return Diagnosis(Verdict.FORGOTTEN, why, fix, memory.pk, evidence=evidence)
    if then.state == State.ARCHIVED and (swept := _of_swept(memory, then)):
        return swept
    if then.state == State.ARCHIVED:
        why = _("It had been archived by %(actor)s at %(time)s.") % when
        return Diagnosis(Verdict.FORGOTTEN, why, _("Restore it."), memory.pk, evidence=evidence)
    cards = Card.objects.filter(pk=memory.pk) | Card.objects.filter(evidence__episode=memory.pk).exclude(ending="")
    card = cards.select_related("memory").first()
    if card and card.ending == Card.Ending.EXPIRED:
        why = _("It held only for a while, and had run out at %(time)s.") % {
            "time": clock(card.memory.valid_until or first.created_at)
        }
        return Diagnosis(Verdict.EXPIRED, why, _("If it still holds, restore its card."), card.pk, evidence=evidence)
    evidence |= {
        "replaced_by": card and card.replaced_by_id and str(card.replaced_by_id),
        "ending": card and card.ending,
    }
    why = _("A later statement or a reviewer had ended it, at %(time)s.") % when
    fix = _("If that was a mistake, reverse it in the review inbox, or restore its card.")
    return Diagnosis(Verdict.SUPERSEDED, why, fix, card.pk if card else memory.pk, evidence=evidence)


def _of_swept(memory: Memory, then: Revision) -> Diagnosis | None:
    """None if a person archived it. The sweep's numbers are kept only until it comes back."""
    awake = list(memory.revisions.exclude(state=State.ARCHIVED).values_list("version", flat=True))
    first = memory.revisions.get(version=max((one for one in awake if one < then.version), default=0) + 1)
    came_back = any(one > then.version for one in awake)
    swept = None if came_back else Forgotten.objects.filter(memory=memory).first()
    if first.reason != dormancy.REASON or not (swept or came_back or then == first):
        return None
    evidence = {"since": first.created_at.isoformat(), "actor": first.actor, "version": first.version, "swept": True}
    why = _("The sweep had forgotten it at %(time)s, and this query did not ask for it closely enough.")
    why %= {"time": clock(first.created_at)}
    if swept:
        evidence |= {"retention": round(swept.retention, 3), "line": swept.line, "idle_days": swept.idle_days}
        fell = _("After %(idle_days)d idle days its retention was %(retention)s, below the line of %(line)s.")
        why = f"{why} {fell % evidence}"
    return Diagnosis(Verdict.FORGOTTEN, why, _("Restore it."), memory.pk, evidence=evidence)


def _was_retried_after(message: Message, moment: datetime) -> bool:
    """A retry clears the job's error, so only the audit still knows."""
    if (job := message.job) is None:
        return False
    meanwhile = (moment, job.finished_at or timezone.now())
    retries = AuditEntry.objects.filter(workspace=job.workspace_id, action="job.retry", target=f"job:{job.pk}")
    return retries.filter(created_at__range=meanwhile).exists()


def clock(moment: datetime) -> str:
    return timezone.localtime(moment).strftime("%Y-%m-%d %H:%M:%S %Z")
