"""Applying mem0's filters to cards, each of which may have been said under several agents, runs and metadata."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from layers.core.models import Memory, Revision
from layers.semantic.models import Evidence

# What each piece of evidence has of its own. Runs and apps are kept in the metadata.
LABELS = ("agent_id", "metadata")


def last_revised(memory: str = "pk") -> Subquery:
    return Subquery(Revision.objects.filter(memory=OuterRef(memory)).order_by("-version").values("created_at")[:1])


@dataclass(frozen=True)
class Match:
    """A card matches if the whole condition holds for it, or for any one time that it was said."""

    condition: Q

    def among(self, memories: QuerySet[Memory]) -> QuerySet[Memory]:
        said = Exists(self._evidence().filter(card=OuterRef("pk")))
        either = self.condition | Q(said) if _reads_labels(self.condition) else self.condition
        return memories.alias(updated_at=last_revised()).filter(either)

    def labels_of(self, ids: Collection[UUID]) -> dict[UUID, dict[str, Any]]:
        """For the cards that match only by their evidence, the agent and metadata of the latest that does."""
        if not _reads_labels(self.condition):
            return {}
        by_their_own = Memory.objects.alias(updated_at=last_revised()).filter(self.condition, pk__in=ids)
        evidence = self._evidence().filter(card__in=ids).exclude(card__in=by_their_own.values("pk"))
        rows = evidence.order_by("at", "pk").values_list("card", *LABELS)
        return {card: {"agent_id": agent_id or None, "metadata": metadata} for card, agent_id, metadata in rows}

    def _evidence(self) -> QuerySet[Evidence]:
        return Evidence.objects.alias(updated_at=last_revised("card")).filter(_on_evidence(self.condition))


def _on_evidence(condition: Any) -> Any:
    """The same condition on evidence, where all but the labels are read from its card's memory."""
    if isinstance(condition, Q):
        return Q(*map(_on_evidence, condition.children), _connector=condition.connector, _negated=condition.negated)
    if _reads_labels(condition) or condition[0].startswith("updated_at"):
        return condition
    lookup, value = condition
    return f"card__memory__{lookup}", value


def _reads_labels(condition: Any) -> bool:
    """The only conditions that are expressions, and not a lookup with its value, are on metadata."""
    if isinstance(condition, Q):
        return any(map(_reads_labels, condition.children))
    return not isinstance(condition, tuple) or condition[0].startswith(LABELS)
