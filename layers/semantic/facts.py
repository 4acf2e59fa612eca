"""Stored cards and new statements as the facts that `comparison` works on."""

from functools import lru_cache

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.models import Workspace
from layers.core.policy import policy_of
from layers.semantic.comparison import Fact, Rules
from layers.semantic.models import BY_KEY, Attribute, Card
from layers.semantic.statement import Statement

# A fact remembers its own terms, which would otherwise be worked out again for every new statement.
_fact = lru_cache(maxsize=4096)(Fact)


def fact_of(card: Card) -> Fact:
    memory, claimed = card.memory, (card.attribute, card.value, card.stance, card.context, card.marker)
    return _fact(memory.text, card.about_id, memory.speaker, memory.kind, *claimed, BY_KEY in card.details)


def fact_stated(statement: Statement, entity: object) -> Fact:
    claim = statement.claim
    claimed = (claim.attribute, claim.value, claim.stance, claim.context, claim.marker)
    speaker, is_by_key = statement.speaker or "user", BY_KEY in statement.details
    return Fact(claim.text, entity, speaker, statement.kind, *claimed, is_by_key, claim.said, claim.only_ends)


def rules_for(workspace: Workspace, embeddings: Embeddings) -> Rules:
    declared = Attribute.objects.filter(workspace=workspace).values_list("key", "many")
    return Rules(lambda pairs: inference.judge().odds(pairs), embeddings.of, dict(declared), policy_of(workspace).cards)
