"""The memories that say today what a memory or a message said when it was chosen as an answer."""

from uuid import UUID

from layers.core.models import Memory
from layers.core.models.memories import CURRENT_STATES
from layers.semantic.models import Card, Evidence
from layers.working.models import Source


def of_message(message_id: int) -> set[UUID]:
    return set(Source.objects.filter(message=message_id).values_list("memory", flat=True))


def of_memory(memory_id: UUID, *, follow: bool, past: bool) -> set[UUID]:
    """A card and its episodes stand for each other. A merge is always followed, and a replacement if `follow`.

    An episode whose card has ended loads marked as outdated, and so stands for it only if the `past` is wanted.
    """
    if Card.objects.filter(pk=memory_id).exists():
        latest = _latest(memory_id, follow)
        return {latest} | _episodes(latest, past)
    found = {memory_id}
    for card in set(Evidence.objects.filter(episode=memory_id).values_list("card", flat=True)):
        latest = _latest(card, follow)
        found |= {latest} | (_episodes(latest, past) if latest != card else set())
    return found


def _latest(card_id: UUID, follow: bool) -> UUID:
    ended = Card.objects.all() if follow else Card.objects.filter(ending=Card.Ending.MERGED)
    seen = {card_id}
    while (later := ended.filter(pk=card_id).values_list("replaced_by", flat=True).first()) and later not in seen:
        seen.add(card_id := later)
    return card_id


def _episodes(card_id: UUID, past: bool) -> set[UUID]:
    if not past and Memory.objects.filter(pk=card_id).exclude(state__in=CURRENT_STATES).exists():
        return set()
    return set(Evidence.objects.filter(card=card_id).exclude(episode=None).values_list("episode", flat=True))
