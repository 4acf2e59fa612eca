"""Showing what lies ahead of a memory, and what has been forgotten."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext, gettext_lazy, ngettext
from django.utils.translation import gettext as _

from dashboard.display import Chart, as_text
from dashboard.overview.period import OverviewPeriod
from layers.core.models import Cleanup, Forgotten, Layer, Memory, State, Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.core.policy import Forgetting, policy_of
from layers.core.workspaces import lock_owner
from layers.semantic import editing
from layers.semantic.models import ForgetRequest
from services.forgetting.retention import Outlook, outlook_of, with_outlook
from services.forgetting.sweep import purgeable

# --- What lies ahead of a memory

PARTS = {"importance": gettext_lazy("Importance"), "time": gettext_lazy("Freshness"), "use": gettext_lazy("Use")}
HOLDS = {
    "shared": gettext_lazy("It stays, because it belongs to the whole workspace."),
    "pinned": gettext_lazy("It stays, because it is pinned."),
    "golden": gettext_lazy("It stays, because a golden question expects it."),
    "disputed": gettext_lazy("It stays while it is disputed."),
    "important": gettext_lazy("It stays, because it is an important episode."),
    "evidence": gettext_lazy("It stays, because a current card rests on it."),
    "own_expiry": gettext_lazy("It has an end date of its own, so the sweep leaves it."),
}


@dataclass(frozen=True)
class Prospect:
    """What lies ahead of a current memory: its retention today, and when and why it goes or stays."""

    memory: Memory
    outlook: Outlook
    now: datetime

    @property
    def rules(self) -> Forgetting:
        return self.outlook.retention.rules

    @property
    def idle(self) -> float:
        return max(self.outlook.idle_days(self.now), 0)

    @property
    def idle_days(self) -> int:
        return int(self.idle)

    @property
    def retention(self) -> float:
        return self.outlook.retention.after(self.idle)

    @property
    def parts(self) -> list[tuple[str, float]]:
        return [(str(PARTS[name]), part) for name, part in self.outlook.retention.parts(self.idle).items()]

    @property
    def goes_on(self) -> date | None:
        return timezone.localdate(self.outlook.goes_at) if self.outlook.goes_at and self.rules.enabled else None

    @property
    def is_due(self) -> bool:
        return self.outlook.goes_at is not None and self.outlook.goes_at <= self.now

    @property
    def fate(self) -> str:
        """Whether it stays or goes, and why, in a sentence."""
        if self.outlook.hold:
            return str(HOLDS[self.outlook.hold])
        if not self.rules.enabled:
            return gettext("It stays, because forgetting is turned off.")
        if not (self.outlook.retention.half_life and self.outlook.least_idle):
            return gettext("It stays, because the policy never forgets a memory of its kind.")
        if self.goes_on is None:
            return gettext("It stays: its importance and use keep it above the line, however long it lies idle.")
        if self.is_due:
            return gettext("It is below the line and has been idle long enough, so the next sweep forgets it.")
        when = gettext("Unless it is used again, it is forgotten from %(day)s.") % {"day": self.goes_on.isoformat()}
        if self.retention >= self.rules.line:
            return when
        days = self.outlook.least_idle
        why = ngettext(
            "It is below the line, but is kept until it has been idle for %(count)d day.",
            "It is below the line, but is kept until it has been idle for %(count)d days.",
            days,
        )
        return f"{why % {'count': days}} {when}"


def oldest_first(workspace: Workspace) -> QuerySet[Memory]:
    """The active memories, in the order in which to weigh a workspace that is too large to weigh whole."""
    return Memory.objects.filter(workspace=workspace, state=State.ACTIVE).order_by("at", "pk")


def prospects(memories: QuerySet[Memory], rules: Forgetting) -> list[Prospect]:
    now, rows = timezone.now(), with_outlook(memories.select_related("end_user"), rules)
    return [Prospect(row, outlook_of(row, rules), now) for row in rows]


def prospects_in_order(ids: Sequence[UUID], rules: Forgetting) -> list[Prospect]:
    return sorted(prospects(Memory.objects.filter(pk__in=ids), rules), key=lambda one: ids.index(one.memory.pk))


# --- The decay curve

STEPS = 120
FEWEST_DAYS = 30


def curve_of(prospect: Prospect) -> Chart:
    """Chart a memory's retention from its last use onwards, if it is never used again."""
    outlook, line = prospect.outlook, prospect.rules.line
    marks = [_mark(_("Today"), prospect, prospect.idle, "var(--text)", "circle")]
    last = max(prospect.idle, 3 * outlook.retention.half_life, FEWEST_DAYS)
    if outlook.goes_at and prospect.goes_on:
        goes_after = outlook.idle_days(outlook.goes_at)
        marks.append(_mark(_("Can be forgotten"), prospect, goes_after, "var(--bad)", "x"))
        last = max(last, goes_after)
    days = [1.15 * last * step / STEPS for step in range(STEPS + 1)]
    retention = _series(_("Retention"), prospect, days) | {"mode": "lines", "line": {"color": "var(--accent)"}}
    bar = _series(_("The line"), prospect, days) | {
        "y": [line] * len(days),
        "mode": "lines",
        "line": {"color": "var(--warning)", "dash": "dash", "width": 1.5},
    }
    layout = {
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        # Numbers only, since Plotly would name the months in English.
        "xaxis": {"type": "date", "tickformat": "%Y-%m-%d", "hoverformat": "%Y-%m-%d", "nticks": 6, "showgrid": False},
        "yaxis": {"rangemode": "tozero", "hoverformat": ".2f"},
    }
    return Chart(_("Decay curve"), [retention, bar, *marks], layout)


def _mark(name: str, prospect: Prospect, idle: float, colour: str, symbol: str) -> dict[str, Any]:
    style = {"mode": "markers", "marker": {"color": colour, "size": 10, "symbol": symbol}, "cliponaxis": False}
    return _series(name, prospect, [idle]) | style


def _series(name: str, prospect: Prospect, days: list[float]) -> dict[str, Any]:
    since = timezone.localtime(prospect.outlook.idle_since)
    return {
        "type": "scatter",
        "name": as_text(name),
        "x": [f"{since + timedelta(days=idle):%Y-%m-%d %H:%M}" for idle in days],
        "y": [round(prospect.outlook.retention.after(idle), 4) for idle in days],
    }


# --- What has been forgotten


@dataclass(frozen=True)
class Sleeper:
    """A forgotten memory, which can come back until it is purged."""

    forgotten: Forgotten
    purged_on: date | None
    """None if it is kept."""

    @property
    def memory(self) -> Memory:
        return self.forgotten.memory


def forgotten_in(workspace: Workspace) -> QuerySet[Forgotten]:
    return Forgotten.objects.filter(workspace=workspace).select_related("memory__end_user").order_by("-at", "-pk")


def sleepers(forgotten: Iterable[Forgotten], rules: Forgetting) -> list[Sleeper]:
    """Pair each forgotten memory with the day on which it will be purged."""
    rows, grace = list(forgotten), timedelta(days=rules.grace_days)
    ids = [row.pk for row in rows] if rules.enabled and grace else []
    doomed = set(purgeable(rules).filter(pk__in=ids).values_list("pk", flat=True))
    return [Sleeper(row, timezone.localdate(row.at + grace) if row.pk in doomed else None) for row in rows]


def restore_all(chosen: QuerySet[Forgotten], *, actor: str) -> int:
    """Restore forgotten memories, and return how many.

    One that has woken, or been purged or archived by a person meanwhile, is left out.
    """
    restored = 0
    for row in chosen:
        with transaction.atomic():
            lock_owner(row.workspace_id, row.memory.end_user_id)
            if Forgotten.objects.filter(pk=row.pk).exists():
                editing.restore(memory=row.memory, actor=actor)
                restored += 1
    return restored


# --- Parts of other pages

SHOWN = 10
COUNTS = {
    "archived": gettext_lazy("Forgotten"),
    "woken": gettext_lazy("Came back by being used"),
    "purged": gettext_lazy("Forgotten memories purged"),
    "messages": gettext_lazy("Messages emptied"),
    "traces": gettext_lazy("Turns deleted"),
}


def of_memory(memory: Memory) -> dict[str, Any]:
    """What a memory's page shows of forgetting: a request to forget it, its purge, or what lies ahead."""
    rules = policy_of(memory.workspace).forgetting
    asked = ForgetRequest.objects.filter(end_user=memory.end_user_id or 0, memory_ids__contains=[memory.pk])
    if request := asked.filter(deleted_at=None).order_by("pk").first():
        return {"forget_request": request}
    if hasattr(memory, "forgotten"):
        return {"sleeper": sleepers([memory.forgotten], rules)[0]}
    if memory.state not in CURRENT_STATES or memory.layer == Layer.PROCEDURAL:
        return {}
    return {"prospect": next(iter(prospects(Memory.objects.filter(pk=memory.pk), rules)), None)}


def of_overview(workspace: Workspace, period: OverviewPeriod) -> dict[str, Any]:
    """What the overview shows of forgetting: the period's counts, and the memories forgotten last."""
    days = Cleanup.objects.filter(workspace=workspace, day__range=(period.first, period.last))
    sums = days.aggregate(*(Sum(name) for name in COUNTS))
    return {
        "counts": [(label, sums[f"{name}__sum"] or 0) for name, label in COUNTS.items()],
        "latest": list(forgotten_in(workspace)[:SHOWN]),
    }
