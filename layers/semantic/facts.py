"""Stored cards as the facts that `comparison` works on."""

from functools import lru_cache

from layers.core.embeddings import Embeddings
from layers.semantic.comparison import Fact, Rules
from layers.semantic.models import BY_KEY, Attribute, Card

# A fact remembers its own terms, which would otherwise be worked out again for every new statement.
_fact = lru_cache(maxsize=4096)(Fact)


def fact_of(card: Card) -> Fact:
    claimed = (card.attribute, card.value, card.stance, card.context, card.marker)
    return _fact(card.memory.text, card.about_id, *claimed, BY_KEY in card.details)


def rules_for(embeddings: Embeddings) -> Rules:
    def similarity(one: str, other: str) -> float:
        first, second = embeddings.of([one, other])
        return float(first @ second)

    declared = Attribute.objects.filter(workspace_id=embeddings.workspace_id).values_list("key", "many")
    return Rules(similarity, dict(declared))
