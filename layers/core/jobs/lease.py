"""A worker's hold on a job. It runs out unless renewed, and a worker that has lost it can commit nothing."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from uuid import uuid4

from django.db import IntegrityError, transaction
from django.utils import timezone

from layers.core.errors import LeaseLost
from layers.core.models import Job

LEASE = timedelta(seconds=30)
RENEW_EVERY_SECONDS = 5
MOST_FAILURES = 5


class Lease:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.input_in_hand = False
        """A step sets it once an error would be the fault of its input, and no longer of a missing model."""
        self._renewed = time.monotonic()

    @classmethod
    def claim(cls, job: Job) -> "Lease | None":
        """None if the job is not due, or another worker has it or another job of its owner."""
        now = timezone.now()
        try:
            with transaction.atomic():
                claimed = Job.objects.filter(pk=job.pk, state=Job.State.QUEUED, due_at__lte=now).update(
                    state=Job.State.RUNNING, lease=(token := uuid4()), lease_until=now + LEASE, woken_at=None
                )
                mine = Job.objects.filter(pk=job.pk, lease=token).select_related("subject")
                return cls(mine.get()) if claimed else None
        except IntegrityError:
            return None

    def keep_alive(self) -> None:
        """Cheap enough to call between any two pieces of slow work."""
        if time.monotonic() - self._renewed > RENEW_EVERY_SECONDS:
            self._renew()

    def hold_for(self, seconds: float) -> None:
        """Before a wait that may outlast the lease."""
        self._update(lease_until=timezone.now() + LEASE + timedelta(seconds=seconds))

    @contextmanager
    def commit(self) -> Iterator[None]:
        """A transaction that makes progress. It locks the job's row first, so nobody can take over meanwhile."""
        with transaction.atomic():
            self._renew()
            yield
            if (self.job.failures or self.job.error) and self.job.state == Job.State.RUNNING:
                self._update(failures=0, error="")

    def count(self, **amounts: int) -> None:
        counts = Counter(self.job.counts)
        counts.update(amounts)
        self._update(counts=dict(counts))

    def finish(self, error: str = "") -> None:
        self._let_go(state=Job.State.FAILED if error else Job.State.DONE, error=error, finished_at=timezone.now())

    def pause(self) -> None:
        self._let_go(state=Job.State.QUEUED)

    def postpone(self, wait: timedelta, why: str) -> None:
        self._let_go(state=Job.State.QUEUED, error=why, due_at=timezone.now() + wait)

    def fail(self, error: str, *, least_seconds: float = 0) -> None:
        """Try again after 1, 2, 4 and 8 seconds, and then give up."""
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
        if not Job.objects.filter(pk=self.job.pk, state=Job.State.RUNNING, lease=self.job.lease).update(**changes):
            raise LeaseLost
        for name, value in changes.items():
            setattr(self.job, name, value)
