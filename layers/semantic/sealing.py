"""Raising a stored card's sensitivity."""

from layers.core.memories import raise_sensitivity
from layers.core.models.sealing import keyed
from layers.semantic import bookkeeping
from layers.semantic.models import Card, Entity, Evidence


def raise_card(card: Card, level: str, *, actor: str) -> None:
    """High takes away all that was read from it. Call it under its owner's lock."""
    was_sealed = card.is_sealed
    raise_sensitivity(card.memory, level)
    if was_sealed or not card.is_sealed:
        return
    named = [pk for ids in [(card.entity_id,), *card.relations.values_list("source", "target")] for pk in ids if pk]
    if card.entity and not card.entity.is_user and card.entity.name != card.memory.speaker:
        card.about, card.entity = str(card.entity.pk), None
    card.domains = []
    card.save()
    card.relations.all().delete()
    Entity.objects.filter(pk__in=named, is_user=False, cards=None, outgoing=None, incoming=None).delete()
    for evidence in card.evidence.all():
        Evidence.objects.filter(pk=evidence.pk).update(digest=keyed(evidence.digest, card.subject_id))
    bookkeeping.retire_portraits([card], actor=actor)
