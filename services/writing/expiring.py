"""The job that ends cards whose time has run out: "this week", "until Friday"."""

from django.db.models import QuerySet
from django.utils import timezone

from layers.core.jobs import Lease, enqueue
from layers.core.models import EndUser, Job, Memory
from layers.core.models.owners import owned_by
from layers.core.workspaces import lock_owner
from layers.semantic import bookkeeping, cards
from layers.semantic.models import Card

TASK = "expire_cards"
BATCH = 50


def queue_expiry() -> None:
    """Queue a job for each owner who has cards that have run out, and no job for them yet."""
    for workspace_id, end_user_id in _run_out().values_list("workspace_id", "end_user_id").distinct():
        if not Job.objects.filter(owned_by(workspace_id, end_user_id), task=TASK, state__in=Job.OPEN_STATES).exists():
            enqueue(workspace_id=workspace_id, end_user=EndUser.objects.filter(pk=end_user_id).first(), task=TASK)


def step(lease: Lease) -> None:
    """End one batch of the owner's cards that have run out."""
    job = lease.job
    with lease.commit():
        lock_owner(job.workspace_id, job.end_user_id)
        due = list(cards.cards_of(job.workspace_id, job.end_user_id).filter(memory__in=_run_out())[:BATCH])
        for card in due:
            cards.end_card(card=card, ending=Card.Ending.EXPIRED, at=timezone.now(), actor=job.actor)
        bookkeeping.refresh(due, actor=job.actor)
        lease.count(expired=len(due))
    if len(due) < BATCH:
        lease.finish()


def _run_out() -> QuerySet[Memory]:
    return Memory.objects.filter(valid_until__lte=timezone.now(), outdated=False)
