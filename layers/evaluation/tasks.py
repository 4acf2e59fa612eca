"""The scheduler's entry point. It only queues jobs."""

from celery import shared_task

from layers.evaluation import runs, webhook


@shared_task(name="memoryhub.evaluate")
def evaluate() -> None:
    runs.queue_weekly()
    webhook.send_unsent()
