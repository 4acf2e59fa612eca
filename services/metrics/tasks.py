"""Celery's entry point, and the signs of life that its processes give."""

import math
import time

from celery import shared_task, signals
from django.db import connection

from layers.core.jobs import SLICE_SECONDS
from services.metrics import backlog, counting
from services.metrics.models import Pulse

COUNT_TASK = "memoryhub.count_events"
PULSE_EVERY_SECONDS = 5

_last_pulse = -math.inf


@shared_task(name=COUNT_TASK)
def count_events() -> None:
    counting.catch_up_all(seconds=SLICE_SECONDS)


def scheduler_is_running(**_: object) -> None:
    """Note that the scheduler is alive, when it starts and whenever it sends the counting task."""
    try:
        backlog.beat(Pulse.Process.SCHEDULER)
    finally:
        # Nothing else in the scheduler would replace a connection that the database has dropped.
        connection.close()


def worker_is_running(**_: object) -> None:
    """Note that the worker is alive. Any task counts: a busy one may reach the scheduler's only after they expire."""
    global _last_pulse
    if time.monotonic() - _last_pulse > PULSE_EVERY_SECONDS:
        _last_pulse = time.monotonic()
        backlog.beat(Pulse.Process.WORKER)


signals.beat_init.connect(scheduler_is_running)
signals.after_task_publish.connect(scheduler_is_running, sender=COUNT_TASK)
signals.worker_ready.connect(worker_is_running)
signals.task_prerun.connect(worker_is_running)
