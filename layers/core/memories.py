"""The one write path for long-term memories of every layer."""

from collections.abc import Sequence

from django.db import transaction

from layers.core import audit
from layers.core.models import Memory, Passage, Revision
from layers.core.models.memories import VERSIONED_FIELDS


@transaction.atomic
def store_memories(*, memories: Sequence[Memory], passages: Sequence[Passage], actor: str, reason: str) -> None:
    """Save one workspace's new memories with their first revisions, and the passages from `build_passages`."""
    if not memories:
        return
    Memory.objects.bulk_create(memories)
    Revision.objects.bulk_create(_revision(memory, actor, reason) for memory in memories)
    Passage.objects.bulk_create(passages)
    audit.record(
        workspace_id=memories[0].workspace_id,
        actor=actor,
        action="memory.create",
        target=memories[0],
        ids=[str(memory.pk) for memory in memories],
    )


def _revision(memory: Memory, actor: str, reason: str) -> Revision:
    return Revision(
        memory=memory, actor=actor, reason=reason, **{name: getattr(memory, name) for name in VERSIONED_FIELDS}
    )
