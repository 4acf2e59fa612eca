"""Filtering by when, by which agent and with what metadata a card was said. It may have been said many times."""

from typing import Any

from django.db.models import Exists, OuterRef, Q

from layers.core.models import Memory
from layers.semantic.models import Evidence

RELABELLED = "metadata changed"


def ever_said(condition: Q) -> Q:
    """A condition on memories: each meets this one on `at`, `agent_id` and `metadata`, or some of its evidence does."""
    return condition | Q(Exists(Evidence.objects.filter(condition, card=OuterRef("pk"))))


def relabel(memory: Memory, metadata: dict[str, Any]) -> None:
    """Carry an edit of a card's metadata over to its evidence. Call it before the card's own is replaced.

    A key that the edit leaves alone keeps the value that it had each time.
    """
    removed = memory.metadata.keys() - metadata.keys()
    changed = {key: new for key, new in metadata.items() if key not in memory.metadata or memory.metadata[key] != new}
    rows = list(Evidence.objects.filter(card=memory.pk))
    for row in rows:
        row.metadata = {key: value for key, value in row.metadata.items() if key not in removed} | changed
    Evidence.objects.bulk_update(rows, ["metadata"])


def fill_in(evidence: Evidence) -> None:
    """Give the agent and metadata to evidence from an export that lacks them. Metadata that was edited wins."""
    card = evidence.card.memory
    source = evidence.episode or card
    evidence.agent_id = source.agent_id
    evidence.metadata = card.metadata if card.revisions.filter(reason=RELABELLED).exists() else source.metadata
