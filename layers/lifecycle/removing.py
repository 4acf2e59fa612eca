"""Taking memories' rows out, with whatever was written from them. Call it under their owner's lock."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db.models import Q

from layers.core import audit
from layers.core.models import Memory, ReviewItem
from layers.core.models.owners import owned_by
from layers.semantic import bookkeeping
from layers.semantic.models import Card, Entity, Evidence, Kind

# What is left of a message whose words have gone.
WORDLESS: dict[str, Any] = {
    "text": "",
    "attachments": [],
    "tool_calls": [],
    "metadata": {},
    "served": None,
    "gist": None,
    "error": "",
}


def remove_memories(
    workspace_id: int, subject_id: int | None, ids: Collection[UUID], *, actor: str, action: str
) -> int:
    """Return how many went. A card that disputed one of them is no longer disputed."""
    own = Memory.objects.filter(owned_by(workspace_id, subject_id))
    names = list(map(str, ids))
    written_from = Q(kind=Kind.PORTRAIT, card__details__cards__has_any_keys=names)
    # Locked, in the order in which a recall locks them, so that none gets a use counted while it goes.
    locked = own.select_for_update(of=["self"]).order_by("pk")
    doomed = list(locked.filter(Q(pk__in=ids) | written_from).only("workspace"))
    if not doomed:
        return 0
    pairs = bookkeeping.unsettled_conflicts([memory.pk for memory in doomed]).values_list("memory", "other")
    rivals = {pk for pair in pairs for pk in pair}
    audit.record(
        workspace_id=workspace_id, actor=actor, action=action, target=doomed[0], ids=[str(one.pk) for one in doomed]
    )
    Evidence.objects.filter(episode__in=doomed).update(episode=None)
    ReviewItem.objects.filter(owned_by(workspace_id, subject_id), proposal__sources__has_any_keys=names).delete()
    own.filter(pk__in=[memory.pk for memory in doomed]).delete()
    Entity.objects.filter(owned_by(workspace_id, subject_id), cards=None, outgoing=None, incoming=None).delete()
    bookkeeping.refresh(list(Card.objects.filter(pk__in=rivals).select_related("memory")), actor=actor)
    return len(doomed)
