"""The scheduler's entry point. It only queues jobs."""

from celery import shared_task

from services.evaluation import alerts, runs


@shared_task(name="memoryhub.evaluate")
def evaluate() -> None:
    runs.queue_weekly()
    alerts.send_unsent()
