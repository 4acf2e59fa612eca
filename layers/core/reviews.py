"""The review inbox, whatever the kind of its items."""

from datetime import datetime

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce, Greatest, Ln
from django.utils import timezone

from layers.core import audit
from layers.core.errors import InvalidInput
from layers.core.models import ReviewItem, Workspace
from layers.language.text import storable

LONGEST_NOTE = 2000


def by_consequence(workspace: Workspace) -> QuerySet[ReviewItem]:
    """Every item, those about important memories that reach many prompts first."""
    loads = Coalesce("memory__usage__loads", 0) + Coalesce("other__usage__loads", 0)
    consequence = Greatest("memory__importance", "other__importance") * (Ln(loads + 1.0) + 1.0)
    items = ReviewItem.objects.filter(workspace=workspace).annotate(consequence=consequence)
    return items.order_by(F("consequence").desc(), "created_at", "pk")


def waiting(items: QuerySet[ReviewItem]) -> QuerySet[ReviewItem]:
    """Those that need a person now."""
    return items.filter(state=ReviewItem.State.OPEN).exclude(snoozed_until__gt=timezone.now())


@transaction.atomic
def snooze(*, item: ReviewItem, until: datetime | None, actor: str) -> None:
    item.snoozed_until = until
    item.save(update_fields=["snoozed_until"])
    audit.record(workspace_id=item.workspace_id, actor=actor, action="review.snooze", target=item)


@transaction.atomic
def annotate(*, item: ReviewItem, note: str, actor: str) -> None:
    if len(note) > LONGEST_NOTE:
        raise InvalidInput("note", f"A note may have {LONGEST_NOTE} characters.")
    item.note = storable(note)
    item.save(update_fields=["note"])
    audit.record(workspace_id=item.workspace_id, actor=actor, action="review.note", target=item)
