from celery import shared_task

from layers.lifecycle import sweeping


@shared_task(name="memoryhub.sweep_memories")
def sweep_memories() -> None:
    sweeping.queue_some()
