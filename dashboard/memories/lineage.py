"""How a card stands to other memories: what it was drawn from, replaced and clashes with."""

from dataclasses import dataclass

from django.db.models import Q

from layers.core.models import Memory, ReviewItem
from layers.semantic.bookkeeping import unsettled_conflicts
from layers.semantic.models import Card, Evidence

# Steps along a chain, each way. Its ends link on to the rest.
REACH = 10
SHOWN_EVIDENCE = 20


@dataclass(frozen=True)
class Lineage:
    chain: list[Card]
    """The oldest first, this card among them. Empty if it has neither replaced another nor ended."""
    rivals: list[Memory]
    evidence: list[Evidence]
    mentions: int


def lineage_of(card: Card) -> Lineage:
    evidence = card.evidence.select_related("episode").order_by("-at", "-pk")
    chain = _chain(card)
    return Lineage(
        chain=chain if len(chain) > 1 or card.ending else [],
        rivals=[_rival(item, card) for item in unsettled_conflicts([card.pk]).select_related("memory", "other")],
        evidence=list(evidence[:SHOWN_EVIDENCE]),
        mentions=evidence.count(),
    )


def cards_drawn_from(episode: Memory) -> list[Memory]:
    return list(Memory.objects.filter(pk__in=episode.supports.values("card")).order_by("pk"))


def cards_portrayed_in(portrait: Card) -> list[Memory]:
    own = Memory.objects.filter(workspace=portrait.memory.workspace_id, subject=portrait.memory.subject_id)
    return list(own.filter(pk__in=portrait.details.get("cards", [])).order_by("-importance", "pk"))


def _rival(item: ReviewItem, card: Card) -> Memory:
    return item.other if item.other and item.memory_id == card.pk else item.memory


def _chain(card: Card) -> list[Card]:
    cards = Card.objects.filter(memory__workspace=card.memory.workspace_id).select_related("memory")
    chain, earlier, later = [card], [card], [card]
    for _step in range(REACH):
        before, after = Q(replaced_by__in=earlier), Q(pk__in=[one.replaced_by_id for one in later])
        found = list(cards.filter(before | after).exclude(pk__in=[one.pk for one in chain]).order_by("memory__at"))
        if not found:
            break
        later = [one for one in found if later and one.pk == later[0].replaced_by_id]
        earlier = [one for one in found if one not in later]
        chain = [*earlier, *chain, *later]
    return chain
