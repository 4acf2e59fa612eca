"""Celery's entry points. They carry ids only, so the broker holds nothing of a user's."""

from celery import shared_task

from layers.core.jobs import runner
from layers.core.jobs.queue import WORK_TASK


@shared_task(name=WORK_TASK)
def work(workspace_id: int, subject_id: int | None) -> None:
    runner.work(workspace_id, subject_id)


@shared_task(name="memoryhub.sweep_jobs")
def sweep_jobs() -> None:
    runner.sweep()
