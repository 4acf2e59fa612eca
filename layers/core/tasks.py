"""Celery's entry points. They carry ids only, so the broker holds nothing of a user's."""

from celery import shared_task

from layers.core import jobs
from layers.core.jobs import WORK_TASK


@shared_task(name=WORK_TASK)
def work(workspace_id: int, end_user_id: int | None, lane: str) -> None:
    jobs.work(workspace_id, end_user_id, lane)


@shared_task(name="memoryhub.sweep_jobs")
def sweep_jobs() -> None:
    jobs.sweep()
