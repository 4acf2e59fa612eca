"""What was believed when, and which card took the place of which."""

from datetime import datetime
from itertools import islice

from django.db.models import OuterRef, Q, Subquery

from layers.core.models import Memory, ReviewItem
from layers.semantic import cards, walks
from layers.semantic.models import Card

LONGEST_CHAIN = 100


def held_at(moment: datetime) -> Q:
    """A condition on memories. A merged card is left out, since the one that took it in says the same.

    So is one that a person has rejected, which never held.
    """
    in_force = Q(valid_until__isnull=True) | Q(valid_until__gt=moment)
    return Q(at__lte=moment) & in_force & ~Q(card__ending=Card.Ending.MERGED) & ~Q(served="")


def chain_of(*, memory: Memory) -> list[Card]:
    """A card with those that it replaced and that replaced it, the latest first. Of a long chain, its own part.

    Each has the judge's `odds` on it and its successor, or None.
    """
    owned = cards.cards_of(memory.workspace_id, memory.subject_id)
    links = walks.links_of(owned.filter(replaced_by__isnull=False).values_list("pk", "replaced_by"))
    ids = [one.id for one in islice(walks.outwards(links, memory.pk), LONGEST_CHAIN)]
    judged = ReviewItem.objects.filter(memory=OuterRef("pk"), other=OuterRef("replaced_by")).order_by("-created_at")
    chain = owned.filter(pk__in=ids).annotate(odds=Subquery(judged.values("odds")[:1]))
    return list(chain.order_by("-memory__at", "-pk"))
