"""The nightly sweep. A few users are looked at each minute, and each gets a job only if there is work for one."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from layers.core import dormancy
from layers.core.jobs.lease import Lease
from layers.core.jobs.queue import enqueue
from layers.core.models import Job, Memory, Refusal, Subject, Trace, Workspace
from layers.core.policy import Forgetting, policy_of
from layers.core.workspaces import last_night, lock_owner
from layers.evaluation.models import Expectation
from layers.lifecycle import outlook
from layers.lifecycle.removing import WORDLESS, remove_memories
from layers.lifecycle.requests import delete_requested, due_requests
from layers.media.discarding import discard, only_behind
from layers.media.models import Attachment
from layers.semantic import bookkeeping
from layers.semantic.models import Card
from layers.working.models import OFF_RECORD, PROMPT_ROLES, Message

TASK = "sweep"
USERS_A_MINUTE = 100
BATCH = 100


def queue_some() -> None:
    room = USERS_A_MINUTE
    for workspace in Workspace.objects.order_by("?"):
        rules = policy_of(workspace).forgetting
        unswept = Subject.objects.filter(workspace=workspace, swept_at__lt=last_night(workspace))
        subjects = list(unswept.select_related("workspace").order_by("swept_at")[:room])
        for subject in subjects:
            _look_at(subject, rules)
        if subjects:
            Refusal.objects.filter(workspace=workspace, last_at__lt=_before(rules.trace_days)).delete()
        if not (room := room - len(subjects)):
            return


def step(lease: Lease) -> None:
    job = lease.job
    with lease.commit():
        subject = Subject.objects.select_related("workspace").get(job=job)
        rules = policy_of(subject.workspace).forgetting
        if request := due_requests(subject, rules).first():
            lease.count(requests=1)
            lease.pause()  # a deletion takes the lease of each of the user's jobs, this one included
            delete_requested(request=request, actor=job.actor)
            return
        lock_owner(job.workspace_id, job.subject_id)
        for name, deed in DEEDS.items():
            if done := deed(subject, rules, job):
                lease.count(**{name: done})
                dormancy.count_cleanup(subject.workspace, **{name: done})
                return
        lease.finish()


def to_archive(subject: Subject, rules: Forgetting) -> QuerySet[Memory]:
    """In no order, so that a batch need not weigh all of a large user's memories."""
    return outlook.going(subject.workspace, rules, by=timezone.now()).filter(subject=subject).order_by()


def to_purge(subject: Subject, rules: Forgetting) -> QuerySet[Memory]:
    return past_grace(rules).filter(subject=subject)


def old_messages(subject: Subject, rules: Forgetting) -> QuerySet[Message]:
    return messages_past(rules).filter(conversation__subject=subject)


def old_traces(subject: Subject, rules: Forgetting) -> QuerySet[Trace]:
    return traces_past(rules).filter(subject=subject)


def purgeable(rules: Forgetting) -> QuerySet[Memory]:
    faint = Memory.objects.filter(forgotten__retention__lt=rules.purge_line, pinned=False)
    return faint.exclude(outlook.is_golden() | outlook.is_rested_on())


def past_grace(rules: Forgetting) -> QuerySet[Memory]:
    return purgeable(rules).filter(forgotten__at__lt=_before(rules.grace_days if rules.enabled else 0))


def messages_past(rules: Forgetting) -> QuerySet[Message]:
    """One that has not been remembered yet is all that there is of its words, and stays. So does a prompt in use.

    One that is off the record is deleted with its request.
    """
    old = Message.objects.filter(created_at__lt=_before(rules.message_days))
    spared = (Message.Outcome.PENDING, Message.Outcome.FAILED, Message.Outcome.DELETED, Message.Outcome.EXPIRED)
    old = old.exclude(role__in=PROMPT_ROLES, conversation__active_at__gte=_before(rules.message_days))
    return old.exclude(outcome__in=[*spared, *OFF_RECORD]).exclude(
        Exists(Expectation.objects.filter(message=OuterRef("pk")))
    )


def traces_past(rules: Forgetting) -> QuerySet[Trace]:
    return Trace.objects.filter(created_at__lt=_before(rules.trace_days))


@transaction.atomic
def _look_at(subject: Subject, rules: Forgetting) -> None:
    still_there = Subject.objects.filter(pk=subject.pk).update(swept_at=timezone.now())
    finders = (due_requests, old_traces, to_archive, to_purge, old_messages)
    if still_there and any(find(subject, rules).exists() for find in finders):
        enqueue(workspace_id=subject.workspace_id, subject=subject, task=TASK)


def _archive(subject: Subject, rules: Forgetting, job: Job) -> int:
    due, now = list(to_archive(subject, rules)[:BATCH]), timezone.now()
    for memory in due:
        seen = outlook.outlook_of(memory, rules)
        idle = seen.idle_days(now)
        dormancy.forget(
            memory, retention=seen.retention.after(idle), line=rules.line, idle_days=int(idle), actor=job.actor
        )
    bookkeeping.retire_portraits(list(Card.objects.filter(memory__in=due).select_related("memory")), actor=job.actor)
    return len(due)


def _purge(subject: Subject, rules: Forgetting, job: Job) -> int:
    if ids := list(to_purge(subject, rules).values_list("pk", flat=True)[:BATCH]):
        said = Message.objects.filter(produced__memory__in=ids, outcome=Message.Outcome.REMEMBERED)
        sources = list(said.values_list("pk", flat=True))
        discard(only_behind(ids))
        remove_memories(subject.workspace_id, subject.pk, ids, actor=job.actor, action="memory.purge")
        Message.objects.filter(pk__in=sources, produced=None).update(outcome=Message.Outcome.PURGED)
    return len(ids)


def _expire_messages(subject: Subject, rules: Forgetting, job: Job) -> int:
    """The row stays, so that memories keep their sources and a second post of it is still a duplicate."""
    ids = list(old_messages(subject, rules).values_list("pk", flat=True)[: 5 * BATCH])
    Attachment.objects.filter(message__in=ids).delete()
    return Message.objects.filter(pk__in=ids).update(**WORDLESS, outcome=Message.Outcome.EXPIRED)


def _delete_traces(subject: Subject, rules: Forgetting, job: Job) -> int:
    ids = list(old_traces(subject, rules).values_list("pk", flat=True)[: 5 * BATCH])
    Trace.objects.filter(pk__in=ids).only("pk").delete()
    return len(ids)


DEEDS: dict[str, Callable[[Subject, Forgetting, Job], int]] = {
    "archived": _archive,
    "purged": _purge,
    "messages": _expire_messages,
    "traces": _delete_traces,
}


def _before(days: int) -> datetime:
    return timezone.now() - timedelta(days=days) if days else datetime.fromtimestamp(0, timezone.get_default_timezone())
