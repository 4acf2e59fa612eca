"""Putting a memory to sleep, and waking it. Both are done under its owner's lock."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import F, Q
from django.utils import timezone

from layers.core.memories import revise_memory
from layers.core.models import Cleanup, Forgotten, Memory, State, Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.core.models.passages import DORMANT

REASON = "forgotten"


def current_or_asleep(through: str = "") -> Q:
    """A condition on memories, or on rows that reach one `through` a lookup. One that sleeps still holds."""
    path = f"{through}__" if through else ""
    return Q(**{f"{path}state__in": CURRENT_STATES}) | Q(**{f"{path}forgotten__isnull": False})


def put_away(through: str = "") -> Q:
    """Likewise, for those that are archived, and not just asleep."""
    path = f"{through}__" if through else ""
    return Q(**{f"{path}state": State.ARCHIVED, f"{path}forgotten__isnull": True})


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
