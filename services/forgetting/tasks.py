"""The periodic task that queues the nightly sweep."""

from celery import shared_task

from services.forgetting import sweep


@shared_task(name="memoryhub.sweep_memories")
def sweep_memories() -> None:
    sweep.queue_sweeps()
