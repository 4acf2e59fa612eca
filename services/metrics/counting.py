"""Moving events into the rollups. One transaction adds a batch and deletes it, so each event counts exactly once."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.db import connection, transaction

from layers.core.models import Workspace
from services.metrics.figures import Counts, Figures, counts_of
from services.metrics.models import AgentDay, Day, Event, MemoryDay, Quarter, Rollup, Total

BATCH = 1000
Sums = dict[tuple[Any, ...], Counts]


def catch_up(workspace_id: int, *, seconds: float = math.inf) -> bool:
    """Count what is waiting, for about this long. Say whether that was all, or all but a batch in other hands.

    A caller with a limit does not wait for another: the worker runs at the lowest priority.
    """
    deadline = time.monotonic() + seconds
    while (counted := _count_batch(workspace_id, wait=math.isinf(seconds))) == BATCH:
        if time.monotonic() >= deadline:
            return False
    return counted is not None or not Event.objects.filter(workspace=workspace_id)[BATCH:].exists()


def catch_up_all(*, seconds: float) -> None:
    """Count the waiting events of every workspace, sharing these seconds among them."""
    waiting = list(Event.objects.values_list("workspace", flat=True).distinct())
    for workspace_id in waiting:
        catch_up(workspace_id, seconds=seconds / len(waiting))


@transaction.atomic
def recount(workspace: Workspace) -> None:
    """Rebuild a workspace's rollups from its rows as they are now dated. What has been deleted is no longer counted."""
    _lock(workspace, wait=True)
    _drop_rollups(workspace.pk)
    Total.objects.filter(workspace=workspace).update(counts={})
    with connection.cursor() as cursor:
        cursor.execute("SELECT observability_retell(%s)", [workspace.pk])
    catch_up(workspace.pk)


@transaction.atomic
def _count_batch(workspace_id: int, *, wait: bool) -> int | None:
    """Count one batch of events and return its size, or None if another process holds the lock."""
    waiting = Event.objects.filter(workspace=workspace_id)
    if (workspace := Workspace.objects.filter(pk=workspace_id).first()) is None:
        Total.objects.filter(workspace=workspace_id).delete()
        _drop_rollups(workspace_id)
        waiting.delete()
        return 0
    if (total := _lock(workspace, wait=wait)) is None:
        return None
    if total.time_zone != workspace.time_zone:
        _cut_days_again(workspace)
    elif not waiting.exists():
        return 0
    events = list(waiting.order_by("pk")[:BATCH])
    quarters = _summed(((_quarter(one.at), one.agent_id), counts_of(one.kind, one.facts)) for one in events)
    _add(Quarter, workspace_id, ("start", "agent_id"), quarters)
    _add_to_days(workspace, quarters.items())
    _add_loads(workspace, events)
    total.counts, total.time_zone = Figures.of([total.counts, *quarters.values()]).counts, workspace.time_zone
    total.save()
    waiting.filter(pk__in=[event.pk for event in events]).delete()
    return len(events)


def _lock(workspace: Workspace, *, wait: bool) -> Total | None:
    """Lock the workspace's total. Without `wait`, return None if another process has it."""
    Total.objects.get_or_create(workspace=workspace, defaults={"time_zone": workspace.time_zone})
    return Total.objects.select_for_update(skip_locked=not wait).filter(workspace=workspace).first()


def _drop_rollups(workspace_id: int) -> None:
    for model in (Quarter, Day, AgentDay, MemoryDay):
        model.objects.filter(workspace=workspace_id).delete()


def _cut_days_again(workspace: Workspace) -> None:
    """Rebuild the days from the quarter hours, after a change of time zone."""
    Day.objects.filter(workspace=workspace).delete()
    AgentDay.objects.filter(workspace=workspace).delete()
    quarters = Quarter.objects.filter(workspace=workspace).values_list("start", "agent_id", "counts")
    _add_to_days(workspace, (((start, agent), counts) for start, agent, counts in quarters.iterator()))


def _add_to_days(workspace: Workspace, quarters: Iterable[tuple[tuple[Any, ...], dict[str, int]]]) -> None:
    zone = workspace.zone
    by_agent = _summed(((_day(start, zone), agent), counts) for (start, agent), counts in quarters)
    _add(AgentDay, workspace.pk, ("day", "agent_id"), by_agent)
    _add(Day, workspace.pk, ("day",), _summed(((day,), counts) for (day, _), counts in by_agent.items()))


def _add(model: type[Rollup], workspace_id: int, key: Sequence[str], sums: Sums) -> None:
    """Add sums to the rows of a rollup. Each is keyed by the values of the fields in `key`."""
    among = {f"{name}__in": {values[place] for values in sums} for place, name in enumerate(key)}
    found = model._default_manager.filter(workspace=workspace_id, **among).values_list(*key, "counts")
    stored = {row[:-1]: row[-1] for row in found}
    rows = [
        model(
            workspace_id=workspace_id,
            counts=Figures.of([stored.get(values, {}), counts]).counts,
            **dict(zip(key, values, strict=True)),
        )
        for values, counts in sums.items()
    ]
    model._default_manager.bulk_create(
        rows, BATCH, update_conflicts=True, unique_fields=["workspace", *key], update_fields=["counts"]
    )


def _add_loads(workspace: Workspace, events: Sequence[Event]) -> None:
    """Count each memory's loads by day, and drop the counts of deleted memories."""
    recalls = [(event, _day(event.at, workspace.zone)) for event in events if event.kind == Event.Kind.RECALL]
    loads = Counter((pk, day) for event, day in recalls for pk, _, _ in event.facts["loaded"])
    statement = """
        INSERT INTO observability_memoryday AS stored (workspace_id, memory_id, day, loads)
        SELECT %s, id, day, loads FROM unnest(%s::uuid[], %s::date[], %s::int[]) AS fresh (id, day, loads)
        WHERE EXISTS (SELECT FROM core_memory WHERE core_memory.id = fresh.id)
        ON CONFLICT (memory_id, day) DO UPDATE SET loads = stored.loads + excluded.loads
    """
    with connection.cursor() as cursor:
        columns: list[Any] = [[pk for pk, _ in loads], [day for _, day in loads], list(loads.values())]
        cursor.execute(statement, [workspace.pk, *columns])
    deleted = [event.facts["id"] for event in events if event.kind == Event.Kind.MEMORY and not event.facts["after"]]
    MemoryDay.objects.filter(memory_id__in=deleted).delete()


def _summed(parts: Iterable[tuple[tuple[Any, ...], dict[str, int]]]) -> Sums:
    sums: Sums = defaultdict(Counter)
    for key, counts in parts:
        sums[key].update(counts)
    return sums


def _quarter(moment: datetime) -> datetime:
    return moment.replace(minute=moment.minute // 15 * 15, second=0, microsecond=0)


def _day(moment: datetime, zone: ZoneInfo) -> date:
    return moment.astimezone(zone).date()
