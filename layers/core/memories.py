"""The one write path for long-term memories of every layer: storing them, revising them and putting them to sleep."""

from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, Model, Q
from django.utils import timezone

from layers.core import audit
from layers.core.models import Cleanup, Forgotten, Memory, Passage, Revision, State, Workspace
from layers.core.models.encryption import highest, keyed_digest
from layers.core.models.memories import CURRENT_STATES, DORMANT, VERSIONED_FIELDS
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
        if memory.is_encrypted:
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
    if memory.is_encrypted:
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
    """Raise a memory's sensitivity, which never falls. High encrypts every version. Call it under the owner's lock."""
    if highest(memory.sensitivity, level) == memory.sensitivity:
        return
    memory.sensitivity = level
    memory.save(update_fields=["sensitivity"])
    if not memory.is_encrypted:
        return
    for version in [memory, *memory.revisions.all()]:
        version.happened_on = version.happened_until = None
        version.save(update_fields=["text", "served", *_READ_FROM_TEXT])
    for pk, digest in memory.passages.values_list("pk", "digest"):
        Passage.objects.filter(pk=pk).update(terms=[], digest=keyed_digest(digest, memory.end_user_id))


def _revision(memory: Memory, actor: str, reason: str) -> Revision:
    return Revision(
        memory=memory, actor=actor, reason=reason, **{name: getattr(memory, name) for name in VERSIONED_FIELDS}
    )


# --- Putting a memory to sleep, and waking it

# The reason of the revision that puts a memory to sleep.
REASON = "forgotten"


def current_or_asleep(through: str = "") -> Q:
    """Select the memories that hold, asleep or not, or the rows that reach one `through` a lookup."""
    path = f"{through}__" if through else ""
    return Q(**{f"{path}state__in": CURRENT_STATES}) | Q(**{f"{path}forgotten__isnull": False})


def put_away(through: str = "") -> Q:
    """Select the memories that are archived and not just asleep, or the rows that reach one `through` a lookup."""
    path = f"{through}__" if through else ""
    return Q(**{f"{path}state": State.ARCHIVED, f"{path}forgotten__isnull": True})


def forget(memory: Memory, *, retention: float, line: float, idle_days: int, actor: str) -> None:
    """Put a memory to sleep: archive it, but leave it to be found if it is asked for.

    Call it under the owner's lock.
    """
    revise_memory(memory=memory, actor=actor, reason=REASON, state=State.ARCHIVED)
    memory.passages.update(state=DORMANT)
    Forgotten.objects.create(
        memory=memory, workspace_id=memory.workspace_id, retention=retention, line=line, idle_days=idle_days
    )


def wake(memory: Memory, *, actor: str, reason: str) -> None:
    """Make a sleeping memory current again. Call it under the owner's lock."""
    revise_memory(memory=memory, actor=actor, reason=reason, state=State.ACTIVE)
    count_cleanup(memory.workspace, woken=1)


def wake_asked_for(ids: Collection[UUID], *, actor: str) -> None:
    """Wake those of these memories that are asleep. Call it under the owner's lock."""
    for memory in Memory.objects.filter(pk__in=ids, forgotten__isnull=False).select_related("workspace"):
        wake(memory, actor=actor, reason="asked for again")


def count_cleanup(workspace: Workspace, **amounts: int) -> None:
    """Add to today's counts of what forgetting has done."""
    row, _ = Cleanup.objects.get_or_create(workspace=workspace, day=timezone.localdate(timezone=workspace.zone))
    Cleanup.objects.filter(pk=row.pk).update(**{name: F(name) + amount for name, amount in amounts.items()})
