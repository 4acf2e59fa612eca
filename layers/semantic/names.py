"""Keeping a name off the graph while every card that gives it is ruled out."""

from collections.abc import Collection

from django.db.models import Q, QuerySet

from layers.core.dormancy import put_away
from layers.language.restatements import Words, words_of
from layers.semantic.models import Card, Entity


def cards_tied_to(entity: Entity) -> QuerySet[Card]:
    return Card.objects.filter(Q(entity=entity) | Q(relations__source=entity) | Q(relations__target=entity))


def withhold_names(subject_id: int, ruled_out: Collection[Words]) -> None:
    """A sister whose name is ruled out is "sister" again, in the profile and on her other cards, until it is back."""
    in_a_role = Entity.objects.filter(subject=subject_id, is_user=False).exclude(aliases=[], withheld_name="")
    for entity in in_a_role:
        name = entity.name if entity.named else entity.withheld_name
        is_ruled_out = bool(words_of(name)) and any(words_of(name) <= words for words in ruled_out)
        if not (is_ruled_out or entity.withheld_name):
            continue
        if _is_served(entity, name) or (not is_ruled_out and entity.named):
            entity.name, entity.named, entity.withheld_name = name, True, ""
        else:  # with no ruling left to take back, its card has been deleted
            role = entity.aliases[0] if entity.named and entity.aliases else entity.name
            entity.name, entity.named, entity.withheld_name = role, False, name if is_ruled_out else ""
        entity.save(update_fields=["name", "named", "withheld_name"])


def _is_served(entity: Entity, name: str) -> bool:
    served = cards_tied_to(entity).exclude(put_away("memory")).exclude(memory__served="").select_related("memory")
    return any(words_of(name) <= words_of(f"{card.memory.speaker} {card.memory.served_text}") for card in served)
