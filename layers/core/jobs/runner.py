"""A worker's side: running an owner's jobs for one slice, and sweeping up after workers that died."""

import logging
import math
import time
from contextlib import suppress

from django.db import transaction
from django.utils import timezone

from layers.core import request_ids
from layers.core.errors import HubError, LeaseLost
from layers.core.jobs.handlers import handler_of, is_known
from layers.core.jobs.lease import Lease
from layers.core.jobs.queue import open_jobs, wake
from layers.core.models import Job
from layers.language.errors import ModelUnavailable
from layers.language.llm.failures import LlmFailure

logger = logging.getLogger(__name__)

SLICE_SECONDS = 1.5
WORKER_DIED = "The worker stopped while it held this job."


def work(workspace_id: int, subject_id: int | None, lane: str = Job.Lane.MAIN) -> None:
    """Run one slice of an owner's jobs, and then go to the back of the queue."""
    deadline = time.monotonic() + SLICE_SECONDS
    while (job := open_jobs(workspace_id, subject_id, lane).first()) and (lease := Lease.claim(job)):
        _run(lease, deadline)
        if time.monotonic() >= deadline:
            break
    if job:
        wake(workspace_id, subject_id, lane)


def finish_jobs(workspace_id: int, subject_id: int | None, lane: str = Job.Lane.MAIN) -> None:
    """See an owner's jobs through in this process, for a command that cannot count on a running worker."""
    waiting = open_jobs(workspace_id, subject_id, lane)
    ids = list(waiting.values_list("pk", flat=True))
    while waiting.exists():
        take_turn(workspace_id, subject_id, lane, seconds=math.inf)
    if failed := Job.objects.filter(pk__in=ids, state=Job.State.FAILED).first():
        raise HubError(f"Job {failed.pk} failed: {failed.error}")


def take_turn(
    workspace_id: int, subject_id: int | None, lane: str = Job.Lane.MAIN, *, seconds: float = SLICE_SECONDS
) -> None:
    """Run one slice of an owner's next job in this process, or wait a moment if it cannot be had."""
    if (job := open_jobs(workspace_id, subject_id, lane).first()) and (lease := Lease.claim(job)):
        _run(lease, deadline=time.monotonic() + seconds)
    elif job:
        time.sleep(0.2)
        _reclaim()


def sweep() -> None:
    """Take back the jobs whose lease ran out, and wake a worker for every owner who is waiting."""
    _reclaim()
    waiting = Job.objects.filter(state=Job.State.QUEUED).values_list("workspace_id", "subject_id", "lane").distinct()
    for workspace_id, subject_id, lane in waiting:
        wake(workspace_id, subject_id, lane)


def describe(error: Exception) -> str:
    """An unexpected error's own message may quote a user's words, so only its type is told."""
    if isinstance(error, HubError | ModelUnavailable | LlmFailure):
        return str(error)
    return f"Unexpected {type(error).__name__}. The worker's log has the traceback."


@transaction.atomic
def _reclaim() -> None:
    expired = Job.objects.filter(state=Job.State.RUNNING, lease_until__lt=timezone.now())
    for job in expired.select_for_update(skip_locked=True, no_key=True):
        logger.warning("The lease on job %s ran out.", job.pk)
        _fail(Lease(job), WORKER_DIED, blames_input=is_known(job))


@transaction.atomic
def _fail(lease: Lease, error: str, *, blames_input: bool) -> None:
    """Count a failure. A job that was interrupted has lost its lease, so nothing is counted against it or its input."""
    lease.fail(error)
    if blames_input:
        handler_of(lease.job).blame(lease.job, error)


def _run(lease: Lease, deadline: float) -> None:
    try:
        while lease.job.state == Job.State.RUNNING:
            lease.input_in_hand = False
            with request_ids.serving(lease.job.actor):
                handler_of(lease.job).step(lease)
            if lease.job.state == Job.State.RUNNING and time.monotonic() >= deadline:
                lease.pause()
    except LeaseLost:
        logger.warning("Job %s was handed on or deleted while it ran here.", lease.job.pk)
    except Exception as error:
        logger.exception("Job %s failed.", lease.job.pk)
        with suppress(LeaseLost):
            _fail(lease, describe(error), blames_input=lease.input_in_hand)
