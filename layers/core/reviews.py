"""The review inbox, whatever the kind of its items."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Case, F, QuerySet, When
from django.db.models.functions import Coalesce, Greatest, Ln
from django.utils import timezone
from django.utils.translation import gettext

from layers.core import audit
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.models import ReviewItem, Workspace
from layers.core.sensitive_data import in_the_clear
from layers.language.text import storable

LONGEST_NOTE = 2000
LONGEST_REASON = 500
SPOT_CHECK = "spot_check"
# Nothing is known to be wrong with a memory that was drawn at random.
ROUTINE = 0.1


def by_consequence(workspace: Workspace) -> QuerySet[ReviewItem]:
    """Select every item, with those about important memories that reach many prompts first."""
    loads = Coalesce("memory__usage__loads", 0) + Coalesce("other__usage__loads", 0)
    consequence = Greatest("memory__importance", "other__importance") * (Ln(loads + 1.0) + 1.0)
    consequence *= Case(When(kind=SPOT_CHECK, then=ROUTINE), default=1.0)
    items = ReviewItem.objects.filter(workspace=workspace).annotate(consequence=consequence)
    return items.order_by(F("consequence").desc(), "created_at", "pk")


def waiting(items: QuerySet[ReviewItem]) -> QuerySet[ReviewItem]:
    """Keep the items that need a person now."""
    return items.filter(state=ReviewItem.State.OPEN).exclude(snoozed_until__gt=timezone.now())


def snoozed(items: QuerySet[ReviewItem]) -> QuerySet[ReviewItem]:
    return items.filter(state=ReviewItem.State.OPEN, snoozed_until__gt=timezone.now())


def stamp(item: ReviewItem) -> str:
    """Make a stamp that differs after any decision or change, to show whether what a reviewer saw still stands."""
    return f"{item.state}.{item.revision}@{item.decided_at.timestamp() if item.decided_at else ''}"


def update(item: ReviewItem, **fields: Any) -> None:
    """Set these fields and save them alone, since a note is written without the owner's lock."""
    for name, value in fields.items():
        setattr(item, name, value)
    item.save(update_fields=list(fields))


def read_again(item: ReviewItem) -> None:
    """Refresh the item under its kind's lock. Raise `AlreadyDecided` if it has moved on since the caller read it."""
    seen = stamp(item)
    try:
        item.refresh_from_db()
    except ReviewItem.DoesNotExist:
        raise AlreadyDecided(gettext("This item has been deleted.")) from None
    if stamp(item) != seen:
        raise AlreadyDecided(gettext("Another reviewer, or newer evidence, got there first."))


@transaction.atomic
def snooze(*, item: ReviewItem, until: datetime | None, actor: str) -> None:
    """Keep an open item out of the waiting ones until then. None wakes it."""
    still_open = ReviewItem.objects.filter(workspace=item.workspace_id, pk=item.pk, state=ReviewItem.State.OPEN)
    if not still_open.update(snoozed_until=until):
        raise AlreadyDecided(gettext("Only an open item can be snoozed."))
    item.snoozed_until = until
    audit.record(workspace_id=item.workspace_id, actor=actor, action="review.snooze", target=item)


@transaction.atomic
def annotate(*, item: ReviewItem, note: str, actor: str) -> None:
    """Replace the item's note."""
    if len(note) > LONGEST_NOTE:
        raise InvalidInput("note", f"A note may have {LONGEST_NOTE} characters.")
    item.note = in_the_clear(storable(note), item.workspace)
    item.save(update_fields=["note"])
    audit.record(workspace_id=item.workspace_id, actor=actor, action="review.note", target=item)
