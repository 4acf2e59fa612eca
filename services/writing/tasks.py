"""The scheduler's entry points. Each is brief, and queues a job for whatever is not."""

from celery import shared_task

from layers.core.models import Workspace
from services.writing import closing, distilling, expiring, spot_checks


@shared_task(name="memoryhub.expire_cards")
def expire_cards() -> None:
    expiring.queue_expiry()


@shared_task(name="memoryhub.close_idle_conversations")
def close_idle_conversations() -> None:
    closing.close_idle()


@shared_task(name="memoryhub.distil")
def distil() -> None:
    distilling.queue_nightly()


@shared_task(name="memoryhub.draw_spot_checks")
def draw_spot_checks() -> None:
    spot_checks.draw_weekly()


@shared_task(name="memoryhub.close_overtaken_reviews")
def close_overtaken_reviews() -> None:
    for pk in Workspace.objects.values_list("pk", flat=True):
        spot_checks.close_overtaken(pk)
