"""The one write path for long-term memories of every layer."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Model

from layers.core import audit
from layers.core.models import Forgotten, Memory, Passage, Revision, State
from layers.core.models.memories import CURRENT_STATES, VERSIONED_FIELDS
from layers.core.models.passages import DORMANT
from layers.core.models.sealing import highest, keyed
from layers.core.sql import insert_all

_READ_FROM_TEXT = ("happened_on", "happened_until")


@transaction.atomic(savepoint=False)
def store_memories(
    *, memories: Sequence[Memory], passages: Sequence[Passage], actor: str, reason: str, parts: Sequence[Model] = ()
) -> None:
    """Save one workspace's new memories with their first revisions, and the passages from `build_passages`.

    `parts` are the new rows that their layer keeps of them.
    """
    if not memories:
        return
    for memory in memories:
        if memory.is_sealed:
            memory.happened_on = memory.happened_until = None
    insert_all([*memories, *(_revision(memory, actor, reason) for memory in memories), *passages, *parts])
    audit.record(
        workspace_id=memories[0].workspace_id,
        actor=actor,
        action="memory.create",
        target=memories[0],
        ids=[str(memory.pk) for memory in memories],
    )


@transaction.atomic
def revise_memory(
    *, memory: Memory, actor: str, reason: str, passages: Sequence[Passage] | None = None, **changes: Any
) -> None:
    """Store the next version of a memory that was read under its owner's lock. New text needs new `passages`."""
    if memory.is_sealed:
        changes = {name: value for name, value in changes.items() if name not in _READ_FROM_TEXT}
    if "text" in changes:
        changes["served"] = memory.served
    if changes.get("state") in CURRENT_STATES and memory.served == "":
        changes.setdefault("served", None)
    for name, value in changes.items():
        setattr(memory, name, value)
    memory.version += 1
    memory.save(update_fields=["version", *changes])
    _revision(memory, actor, reason).save(force_insert=True)
    if passages is not None:
        memory.passages.all().delete()
        insert_all(passages)
    if "state" in changes:
        Forgotten.objects.filter(memory=memory).delete()
    if changes.keys() & {"state", "served"}:
        memory.passages.update(state=memory.search_state)
    if "state" not in changes and memory.state == State.ARCHIVED:
        memory.passages.filter(memory__forgotten__isnull=False).update(state=DORMANT)
    audit.record(
        workspace_id=memory.workspace_id, actor=actor, action="memory.revise", target=memory, fields=list(changes)
    )


def raise_sensitivity(memory: Memory, level: str) -> None:
    """It never falls. High seals every version so far. Call it under the owner's lock."""
    if highest(memory.sensitivity, level) == memory.sensitivity:
        return
    memory.sensitivity = level
    memory.save(update_fields=["sensitivity"])
    if not memory.is_sealed:
        return
    for version in [memory, *memory.revisions.all()]:
        version.happened_on = version.happened_until = None
        version.save(update_fields=["text", "served", *_READ_FROM_TEXT])
    for pk, digest in memory.passages.values_list("pk", "digest"):
        Passage.objects.filter(pk=pk).update(terms=[], digest=keyed(digest, memory.subject_id))


def _revision(memory: Memory, actor: str, reason: str) -> Revision:
    return Revision(
        memory=memory, actor=actor, reason=reason, **{name: getattr(memory, name) for name in VERSIONED_FIELDS}
    )
