"""Reading the rollups, and the LLM's use. Days are the workspace's own, and both ends of a range are included."""

from collections import defaultdict
from dataclasses import dataclass, fields
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db import connection
from django.db.models import BigIntegerField, QuerySet, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from layers.core.models import LlmUse, Memory, Workspace
from services.metrics.counting import catch_up
from services.metrics.figures import Figures
from services.metrics.models import AgentDay, Day, Quarter, Total

# A memory is in the running for the most loaded of a range if it was among this many on one of its days.
LEADERS_A_DAY = 100


def daily(workspace: Workspace, first_day: date, last_day: date) -> dict[date, Figures]:
    """Count what is waiting, and return the figures of every day of the range in order."""
    catch_up(workspace.pk)
    return days_between(counted_days(workspace, first_day, last_day), first_day, last_day)


def counted_days(workspace: Workspace, first_day: date, last_day: date) -> dict[date, Figures]:
    """Return the days on which something happened. Like the readers below, it sees only what has been counted."""
    days = Day.objects.filter(workspace=workspace, day__range=(first_day, last_day)).order_by("day")
    return {day: Figures.of([counts]) for day, counts in days.values_list("day", "counts")}


def days_between(counted: dict[date, Figures], first_day: date, last_day: date) -> dict[date, Figures]:
    """Return every day of the range in order, with empty figures where nothing was counted."""
    days = (first_day + timedelta(offset) for offset in range((last_day - first_day).days + 1))
    return {day: counted.get(day, Figures()) for day in days}


def hourly(workspace: Workspace, day: date) -> dict[datetime, Figures]:
    """Return a day's figures by each hour's start in UTC. A day on which the clocks change has 23 or 25."""
    start, end = (datetime.combine(one, time.min, workspace.zone).astimezone(UTC) for one in (day, day + timedelta(1)))
    hour, parts = timedelta(hours=1), defaultdict(list)
    quarters = Quarter.objects.filter(workspace=workspace, start__gte=start, start__lt=end)
    for moment, counts in quarters.values_list("start", "counts"):
        parts[(moment - start) // hour].append(counts)
    return {start + place * hour: Figures.of(parts[place]) for place in range(-((start - end) // hour))}


def total(workspace: Workspace) -> Figures:
    """Return the figures of all time."""
    return Figures.of(Total.objects.filter(workspace=workspace).values_list("counts", flat=True))


def by_agent(workspace: Workspace, first_day: date, last_day: date, *, limit: int) -> dict[str, Figures]:
    """Return the figures of the agents with the most recalls, in order. Calls that named none have the empty name."""
    days = AgentDay.objects.filter(workspace=workspace, day__range=(first_day, last_day))
    recalls = Sum(Cast(KT("counts__recalls"), BigIntegerField()), default=0)
    busiest = days.values("agent_id").annotate(recalls=recalls).order_by("-recalls", "agent_id")[: limit + 1]
    parts: dict[str, list[dict[str, int]]] = {row["agent_id"]: [] for row in busiest}
    for agent, counts in days.filter(agent_id__in=parts).values_list("agent_id", "counts"):
        parts[agent].append(counts)
    agents = [(agent, Figures.of(counts)) for agent, counts in parts.items()]
    return dict([(agent, figures) for agent, figures in agents if figures.recalls or figures.writes][:limit])


def most_loaded(workspace: Workspace, first_day: date, last_day: date, *, limit: int) -> list[tuple[Memory, int]]:
    """Return the memories that loaded most often in the range, each with its count."""
    statement = """
        WITH leaders AS (
            SELECT memory_id FROM observability_day AS days, LATERAL (
                SELECT memory_id, loads FROM observability_memoryday
                WHERE workspace_id = days.workspace_id AND day = days.day ORDER BY loads DESC LIMIT %(leaders)s
            ) AS of_day
            WHERE workspace_id = %(workspace)s AND day BETWEEN %(first)s AND %(last)s
            GROUP BY memory_id ORDER BY sum(loads) DESC LIMIT %(leaders)s
        )
        SELECT memory_id, (
            SELECT sum(loads) FROM observability_memoryday
            WHERE memory_id = leaders.memory_id AND day BETWEEN %(first)s AND %(last)s
        ) AS loads
        FROM leaders ORDER BY loads DESC, memory_id LIMIT %(limit)s
    """
    given = {"workspace": workspace.pk, "leaders": LEADERS_A_DAY, "limit": limit}
    with connection.cursor() as cursor:
        cursor.execute(statement, {**given, "first": first_day, "last": last_day})
        loads = dict(cursor.fetchall())
    memories = Memory.objects.filter(workspace=workspace).select_related("end_user").in_bulk(loads)
    return [(memories[pk], count) for pk, count in loads.items() if pk in memories]


# --- The LLM's use


@dataclass(frozen=True)
class Use:
    """Calls to the LLM and their tokens, summed."""

    calls: int = 0
    failures: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


def total_use(rows: QuerySet[LlmUse]) -> Use:
    return Use(**rows.aggregate(**{field.name: Sum(field.name, default=0) for field in fields(Use)}))


def by_purpose(rows: QuerySet[LlmUse]) -> dict[str, Use]:
    return _summed(rows, "purpose")


def by_day(rows: QuerySet[LlmUse]) -> dict[date, Use]:
    return _summed(rows, "day")


def _summed(rows: QuerySet[LlmUse], key: str) -> dict[Any, Use]:
    sums = rows.values_list(key).annotate(*(Sum(field.name) for field in fields(Use))).order_by(key)
    return {value: Use(*amounts) for value, *amounts in sums}
