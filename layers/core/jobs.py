"""Background jobs: registering, queuing, leasing and running them.

The `Job` row is the truth, and Celery only wakes a worker.
"""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import uuid4

from celery import current_app
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from layers.core import audit, llm, request_ids
from layers.core.errors import HubError, LeaseLost
from layers.core.models import EndUser, Job
from layers.core.models.owners import owned_by
from layers.language.llm_replies import LlmFailure
from layers.language.model_cache import ModelUnavailable

logger = logging.getLogger(__name__)


# --- Leases

LEASE = timedelta(seconds=30)
RENEW_EVERY_SECONDS = 5
MOST_FAILURES = 5


class Lease:
    """A worker's hold on a job. It runs out unless renewed, and a worker that has lost it can commit nothing."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.input_in_hand = False
        """A step sets it once an error would be the fault of its input, and no longer of a missing model."""
        self._renewed = time.monotonic()

    @classmethod
    def claim(cls, job: Job) -> "Lease | None":
        """Take the job. Return None if it is not due, or another worker has it or another job of its owner."""
        now = timezone.now()
        try:
            with transaction.atomic():
                claimed = Job.objects.filter(pk=job.pk, state=Job.State.QUEUED, due_at__lte=now).update(
                    state=Job.State.RUNNING, lease=(token := uuid4()), lease_until=now + LEASE, woken_at=None
                )
                mine = Job.objects.filter(pk=job.pk, lease=token).select_related("end_user")
                return cls(mine.get()) if claimed else None
        except IntegrityError:
            return None

    def keep_alive(self) -> None:
        """Renew the lease if that is due. It is cheap enough to call between any two pieces of slow work."""
        if time.monotonic() - self._renewed > RENEW_EVERY_SECONDS:
            self._renew()

    def hold_for(self, seconds: float) -> None:
        """Extend the lease before a wait that may outlast it."""
        self._update(lease_until=timezone.now() + LEASE + timedelta(seconds=seconds))

    @contextmanager
    def commit(self) -> Iterator[None]:
        """Open a transaction that makes progress. It locks the job's row first, so nobody can take over meanwhile."""
        with transaction.atomic():
            self._renew()
            yield
            if (self.job.failures or self.job.error) and self.job.state == Job.State.RUNNING:
                self._update(failures=0, error="")

    def count(self, **amounts: int) -> None:
        """Add to the job's counts of what it has done."""
        counts = Counter(self.job.counts)
        counts.update(amounts)
        self._update(counts=dict(counts))

    def finish(self, error: str = "") -> None:
        """End the job: as done, or with an `error` as failed for good."""
        self._let_go(state=Job.State.FAILED if error else Job.State.DONE, error=error, finished_at=timezone.now())

    def pause(self) -> None:
        """Put the job back in the queue, to go on in a later slice."""
        self._let_go(state=Job.State.QUEUED)

    def postpone(self, wait: timedelta, why: str) -> None:
        """Put the job back in the queue for a while, without counting a failure."""
        self._let_go(state=Job.State.QUEUED, error=why, due_at=timezone.now() + wait)

    def fail(self, error: str, *, least_seconds: float = 0) -> None:
        """Count a failure. The job is tried again after 1, 2, 4 and 8 seconds, and then given up."""
        failures = self.job.failures + 1
        if failures >= MOST_FAILURES:
            self._let_go(state=Job.State.FAILED, failures=failures, error=error, finished_at=timezone.now())
        else:
            due_at = timezone.now() + timedelta(seconds=max(2 ** (failures - 1), least_seconds))
            self._let_go(state=Job.State.QUEUED, failures=failures, error=error, due_at=due_at)

    def _renew(self) -> None:
        self._update(lease_until=timezone.now() + LEASE)
        self._renewed = time.monotonic()

    def _let_go(self, **changes: Any) -> None:
        self._update(lease_until=None, **changes)

    def _update(self, **changes: Any) -> None:
        """Change the job's row, or raise `LeaseLost` if it is no longer ours."""
        if not Job.objects.filter(pk=self.job.pk, state=Job.State.RUNNING, lease=self.job.lease).update(**changes):
            raise LeaseLost
        for name, value in changes.items():
            setattr(self.job, name, value)


# --- The handlers of tasks


@dataclass(frozen=True)
class Handler:
    """The code behind a job's task name."""

    step: Callable[[Lease], None]
    """Do a second or two of the work, and commit it through the lease. It is called until the job is finished."""

    reset: Callable[[Job], None] = lambda job: None
    """Make whatever was given up on eligible again."""

    blame: Callable[[Job, str], None] = lambda job, error: None
    """Count a failed try against the input that is next in line. It must not read that input, which may be poison."""


_handlers: dict[str, Handler] = {}


def register(task: str, handler: Handler) -> None:
    """Say what a task name means. Higher layers call it when Django starts."""
    _handlers[task] = handler


def is_known(job: Job) -> bool:
    return job.task in _handlers


def handler_of(job: Job) -> Handler:
    if not is_known(job):
        raise HubError(f"This worker does not know the task {job.task!r}. Is it older than the web server?")
    return _handlers[job.task]


# --- Queuing jobs, and waking a worker for them


WORK_TASK = "memoryhub.work"
LLM_QUEUE = "llm"
MEDIA_QUEUE = "media"
# How long a wake-up may go unanswered before it is taken for lost.
WAKE_AGAIN_AFTER = timedelta(seconds=20)


def enqueue(
    *, workspace_id: int, end_user: EndUser | None, task: str, lane: str = Job.Lane.MAIN, wait: timedelta = timedelta()
) -> Job:
    """Queue a job, and wake a worker for it once the transaction has committed."""
    job = Job.objects.create(
        workspace_id=workspace_id, end_user=end_user, task=task, lane=lane, due_at=timezone.now() + wait
    )
    transaction.on_commit(lambda: wake(workspace_id, job.end_user_id, lane), robust=True)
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
        transaction.on_commit(lambda: wake(job.workspace_id, job.end_user_id, job.lane), robust=True)
    return bool(retried)


def interrupt(workspace_id: int, end_user_id: int | None) -> None:
    """Make the owner's jobs read their input again, after this transaction. Call it before `lock_owner`.

    A running job loses its lease, and so cannot commit what it has read. No other is claimed until the commit.
    """
    unfinished = Job.objects.filter(owned_by(workspace_id, end_user_id), state__in=Job.OPEN_STATES)
    jobs = dict(unfinished.select_for_update(no_key=True).order_by("pk").values_list("pk", "lane"))
    Job.objects.filter(pk__in=jobs).update(state=Job.State.QUEUED, lease=None, lease_until=None, woken_at=None)
    for lane in set(jobs.values()):
        transaction.on_commit(partial(wake, workspace_id, end_user_id, lane), robust=True)


def open_jobs(workspace_id: int, end_user_id: int | None, lane: str = Job.Lane.MAIN) -> QuerySet[Job]:
    """An owner's unfinished jobs, the next one first."""
    unfinished = Job.objects.filter(owned_by(workspace_id, end_user_id), lane=lane, state__in=Job.OPEN_STATES)
    return unfinished.order_by("created_at", "id")


def wake(workspace_id: int, end_user_id: int | None, lane: str = Job.Lane.MAIN) -> None:
    """Ask a worker to take the owner's next job. The sweeper sees to one that is not due for some time.

    An owner has one message in the broker for each lane however many jobs it has, so that owners take turns.
    """
    job, now = open_jobs(workspace_id, end_user_id, lane).first(), timezone.now()
    if job is None or job.due_at > now + WAKE_AGAIN_AFTER:
        return
    if lane == Job.Lane.IMPORT and end_user_id and open_jobs(workspace_id, None, lane).exists():
        return  # an import runs its users' jobs itself
    unanswered = Q(woken_at=None) | Q(woken_at__lt=now - WAKE_AGAIN_AFTER)
    if not Job.objects.filter(unanswered, pk=job.pk, state=Job.State.QUEUED).update(woken_at=now):
        return
    wait = (job.due_at - now).total_seconds()
    queue = _queue_of(lane)
    try:
        arguments = [workspace_id, end_user_id, str(lane)]
        current_app.send_task(WORK_TASK, args=arguments, countdown=wait if wait > 0 else None, queue=queue)
    except Exception:
        logger.warning("The broker did not take job %s; the sweeper will send it again.", job.pk, exc_info=True)


def _queue_of(lane: str) -> str | None:
    if lane == Job.Lane.MEDIA:
        return MEDIA_QUEUE
    # Without an LLM no worker reads its queue, and a job that is left over must still come to an end.
    return LLM_QUEUE if lane == Job.Lane.LLM and llm.is_configured() else None


# --- Running jobs, and sweeping up after workers that died

SLICE_SECONDS = 1.5
WORKER_DIED = "The worker stopped while it held this job."


def work(workspace_id: int, end_user_id: int | None, lane: str = Job.Lane.MAIN) -> None:
    """Run one slice of an owner's jobs, and then go to the back of the queue."""
    deadline = time.monotonic() + SLICE_SECONDS
    while job := open_jobs(workspace_id, end_user_id, lane).first():
        lease = Lease.claim(job)
        if lease is None:
            break
        _run(lease, deadline)
        if time.monotonic() >= deadline:
            break
    if job:
        wake(workspace_id, end_user_id, lane)


def finish_jobs(workspace_id: int, end_user_id: int | None, lane: str = Job.Lane.MAIN) -> None:
    """See an owner's jobs through in this process, for a command that cannot count on a running worker."""
    waiting = open_jobs(workspace_id, end_user_id, lane)
    ids = list(waiting.values_list("pk", flat=True))
    while waiting.exists():
        run_one_slice(workspace_id, end_user_id, lane, seconds=math.inf)
    if failed := Job.objects.filter(pk__in=ids, state=Job.State.FAILED).first():
        raise HubError(f"Job {failed.pk} failed: {failed.error}")


def run_one_slice(
    workspace_id: int, end_user_id: int | None, lane: str = Job.Lane.MAIN, *, seconds: float = SLICE_SECONDS
) -> None:
    """Run one slice of an owner's next job in this process, or wait a moment if it cannot be had."""
    job = open_jobs(workspace_id, end_user_id, lane).first()
    lease = Lease.claim(job) if job else None
    if lease:
        _run(lease, deadline=time.monotonic() + seconds)
    elif job:
        time.sleep(0.2)
        _reclaim()


def sweep() -> None:
    """Take back the jobs whose lease ran out, and wake a worker for every owner who is waiting."""
    _reclaim()
    waiting = Job.objects.filter(state=Job.State.QUEUED).values_list("workspace_id", "end_user_id", "lane").distinct()
    for workspace_id, end_user_id, lane in waiting:
        wake(workspace_id, end_user_id, lane)


def describe(error: Exception) -> str:
    """Word an error for a job's row. An unexpected one may quote a user's words, so only its type is told."""
    if isinstance(error, HubError | ModelUnavailable | LlmFailure):
        return str(error)
    return f"Unexpected {type(error).__name__}. The worker's log has the traceback."


@transaction.atomic
def _reclaim() -> None:
    """Take back the jobs whose lease has run out, and count a failure for each."""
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
    """Run a job's steps until it ends, fails or reaches the deadline."""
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
