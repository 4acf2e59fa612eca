"""Queuing jobs, and waking a worker for them."""

import logging
from datetime import timedelta
from functools import partial

from celery import current_app
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from layers.core import audit, llm
from layers.core.jobs.handlers import handler_of
from layers.core.models import Job, Subject
from layers.core.models.owners import owned_by

logger = logging.getLogger(__name__)

WORK_TASK = "memoryhub.work"
LLM_QUEUE = "llm"
MEDIA_QUEUE = "media"
# How long a wake-up may go unanswered before it is taken for lost.
WAKE_AGAIN_AFTER = timedelta(seconds=20)


def enqueue(
    *, workspace_id: int, subject: Subject | None, task: str, lane: str = Job.Lane.MAIN, wait: timedelta = timedelta()
) -> Job:
    job = Job.objects.create(
        workspace_id=workspace_id, subject=subject, task=task, lane=lane, due_at=timezone.now() + wait
    )
    transaction.on_commit(lambda: wake(workspace_id, job.subject_id, lane), robust=True)
    return job


@transaction.atomic
def retry(*, job: Job, actor: str) -> bool:
    """Give a failed job a fresh start, and say whether it had failed."""
    retried = Job.objects.filter(pk=job.pk, state=Job.State.FAILED).update(
        state=Job.State.QUEUED, failures=0, error="", finished_at=None, woken_at=None, due_at=timezone.now()
    )
    if retried:
        handler_of(job).reset(job)
        audit.record(workspace_id=job.workspace_id, actor=actor, action="job.retry", target=job)
        transaction.on_commit(lambda: wake(job.workspace_id, job.subject_id, job.lane), robust=True)
    return bool(retried)


def interrupt(workspace_id: int, subject_id: int | None) -> None:
    """Make the owner's jobs read their input again, after this transaction. Call it before `lock_owner`.

    A running job loses its lease, and so cannot commit what it has read. No other is claimed until the commit.
    """
    unfinished = Job.objects.filter(owned_by(workspace_id, subject_id), state__in=Job.OPEN_STATES)
    jobs = dict(unfinished.select_for_update(no_key=True).order_by("pk").values_list("pk", "lane"))
    Job.objects.filter(pk__in=jobs).update(state=Job.State.QUEUED, lease=None, lease_until=None, woken_at=None)
    for lane in set(jobs.values()):
        transaction.on_commit(partial(wake, workspace_id, subject_id, lane), robust=True)


def open_jobs(workspace_id: int, subject_id: int | None, lane: str = Job.Lane.MAIN) -> QuerySet[Job]:
    """An owner's unfinished jobs, the next one first."""
    unfinished = Job.objects.filter(owned_by(workspace_id, subject_id), lane=lane, state__in=Job.OPEN_STATES)
    return unfinished.order_by("created_at", "id")


def wake(workspace_id: int, subject_id: int | None, lane: str = Job.Lane.MAIN) -> None:
    """Ask a worker to take the owner's next job. The sweeper sees to one that is not due for some time.

    An owner has one message in the broker for each lane however many jobs it has, so that owners take turns.
    """
    job, now = open_jobs(workspace_id, subject_id, lane).first(), timezone.now()
    if job is None or job.due_at > now + WAKE_AGAIN_AFTER:
        return
    if lane == Job.Lane.IMPORT and subject_id and open_jobs(workspace_id, None, lane).exists():
        return  # an import runs its users' jobs itself
    unanswered = Q(woken_at=None) | Q(woken_at__lt=now - WAKE_AGAIN_AFTER)
    if not Job.objects.filter(unanswered, pk=job.pk, state=Job.State.QUEUED).update(woken_at=now):
        return
    wait = (job.due_at - now).total_seconds()
    queue = _queue_of(lane)
    try:
        arguments = [workspace_id, subject_id, str(lane)]
        current_app.send_task(WORK_TASK, args=arguments, countdown=wait if wait > 0 else None, queue=queue)
    except Exception:
        logger.warning("The broker did not take job %s; the sweeper will send it again.", job.pk, exc_info=True)


def _queue_of(lane: str) -> str | None:
    if lane == Job.Lane.MEDIA:
        return MEDIA_QUEUE
    # Without an LLM no worker reads its queue, and a job that is left over must still come to an end.
    return LLM_QUEUE if lane == Job.Lane.LLM and llm.is_configured() else None
