"""The scheduler's entry points. Each only queues jobs."""

from celery import shared_task

from layers.consolidation import distilling, expiring


@shared_task(name="memoryhub.expire_cards")
def expire_cards() -> None:
    expiring.queue_expiry()


@shared_task(name="memoryhub.distil")
def distil() -> None:
    distilling.queue_nightly()
