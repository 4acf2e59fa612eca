"""Putting a memory to sleep, and waking it. Both are done under its owner's lock."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import F
from django.utils import timezone

from layers.core.memories import revise_memory
from layers.core.models import Cleanup, Forgotten, Memory, State, Workspace
from layers.core.models.passages import DORMANT

REASON = "forgotten"


def forget(memory: Memory, *, retention: float, line: float, idle_days: int, actor: str) -> None:
    revise_memory(memory=memory, actor=actor, reason=REASON, state=State.ARCHIVED)
    memory.passages.update(state=DORMANT)
    Forgotten.objects.create(
        memory=memory, workspace_id=memory.workspace_id, retention=retention, line=line, idle_days=idle_days
    )


def wake(memory: Memory, *, actor: str, reason: str) -> None:
    revise_memory(memory=memory, actor=actor, reason=reason, state=State.ACTIVE)
    count_cleanup(memory.workspace, woken=1)


def wake_asked_for(ids: Collection[UUID], *, actor: str) -> None:
    for memory in Memory.objects.filter(pk__in=ids, forgotten__isnull=False).select_related("workspace"):
        wake(memory, actor=actor, reason="asked for again")


def count_cleanup(workspace: Workspace, **amounts: int) -> None:
    row, _ = Cleanup.objects.get_or_create(workspace=workspace, day=timezone.localdate(timezone=workspace.zone))
    Cleanup.objects.filter(pk=row.pk).update(**{name: F(name) + amount for name, amount in amounts.items()})
