"""What has been forgotten, and until when it can come back."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from layers.core.models import Forgotten, Memory, Workspace
from layers.core.policy import Forgetting
from layers.core.workspaces import lock_owner
from layers.lifecycle.sweeping import purgeable
from layers.semantic import editing


@dataclass(frozen=True)
class Sleeper:
    forgotten: Forgotten
    purged_on: date | None
    """None if it is kept."""

    @property
    def memory(self) -> Memory:
        return self.forgotten.memory


def forgotten_in(workspace: Workspace) -> QuerySet[Forgotten]:
    return Forgotten.objects.filter(workspace=workspace).select_related("memory__subject").order_by("-at", "-pk")


def sleepers(forgotten: Iterable[Forgotten], rules: Forgetting) -> list[Sleeper]:
    rows, grace = list(forgotten), timedelta(days=rules.grace_days)
    ids = [row.pk for row in rows] if rules.enabled and grace else []
    doomed = set(purgeable(rules).filter(pk__in=ids).values_list("pk", flat=True))
    return [Sleeper(row, timezone.localdate(row.at + grace) if row.pk in doomed else None) for row in rows]


def restore_all(chosen: QuerySet[Forgotten], *, actor: str) -> int:
    """One that has woken, or been purged or archived by a person meanwhile, is left out."""
    restored = 0
    for row in chosen:
        with transaction.atomic():
            lock_owner(row.workspace_id, row.memory.subject_id)
            if Forgotten.objects.filter(pk=row.pk).exists():
                editing.restore(memory=row.memory, actor=actor)
                restored += 1
    return restored
