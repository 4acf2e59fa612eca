"""The overview's charts: by day, or by hour for a single day."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import accumulate
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from dashboard.charts import Chart, as_text
from dashboard.overview.period import Period
from dashboard.overview.rows import Rows
from layers.core.models import Layer, Workspace
from layers.observability import rollups
from layers.observability.figures import Figures

COLOURS = {Layer.EPISODIC: "var(--accent)", Layer.SEMANTIC: "var(--teal)", Layer.PROCEDURAL: "var(--amber)"}
MOST_TICKS = 6


@dataclass(frozen=True)
class Point:
    label: str
    day: date
    figures: Figures


def points_of(workspace: Workspace, period: Period, counted: dict[date, Figures]) -> list[Point]:
    """From the first day on which something happened, and never into the future."""
    days = [day for day in counted if day in period]
    if not days:
        return []
    first, last = days[0], max(days[-1], min(period.last, timezone.localdate()))
    if first < last:
        return [Point(str(day), day, figures) for day, figures in rollups.days_between(counted, first, last).items()]
    hours = [(timezone.localtime(hour), one) for hour, one in rollups.hourly(workspace, first).items()]
    # When the clocks go back, an hour comes twice.
    return [Point(f"{hour:%H:%M}" + "*" * hour.fold, first, one) for hour, one in hours if hour <= timezone.now()]


def charts(points: Sequence[Point], *, before: dict[Layer, int], workspace_id: int) -> list[Chart]:
    """`before` is each layer's count when the first point begins."""
    if not points:
        return []
    each = [point.figures for point in points]
    results = [
        bars(_("Loaded something"), [one.hits() for one in each], "var(--accent)"),
        bars(_("Nothing loaded"), [one.searched - one.hits() for one in each], "var(--amber)"),
        bars(_("Small talk"), [one.recalls - one.searched for one in each], "var(--edge)"),
    ]
    rates = [_line(layer.label, [one.hit_rate(layer) for one in each], COLOURS[layer]) for layer in Layer]
    counts = [
        _line(
            layer.label, [*accumulate((one.growth(layer) for one in each), initial=before[layer])][1:], COLOURS[layer]
        )
        for layer in Layer
    ]
    latencies = [
        _line("p50", [one.latency(0.5) for one in each], "var(--accent)"),
        _line("p95", [one.latency(0.95) for one in each], "var(--muted)"),
    ]
    rows = [Rows(workspace_id, Period(point.day, point.day)) for point in points]
    turns, memories = [one.turns() for one in rows], [one.memories() for one in rows]
    days = {point.label: point.day for point in points}
    return [
        chart(_("Recalls"), results, days, turns, hoverformat=",d"),
        chart(_("Hit rate by layer"), rates, days, turns, tickformat=".0%", range=[0, 1.04]),
        chart(_("Current memories"), counts, days, memories, hoverformat=",d"),
        chart(_("Latency"), latencies, days, turns, hoverformat=",.0f", ticksuffix=" ms"),
    ]


def bars(name: str, values: Sequence[int], colour: str) -> dict[str, Any]:
    return {"type": "bar", "name": as_text(name), "y": values, "marker": {"color": colour}}


def _line(name: object, values: Sequence[float | None], colour: str) -> dict[str, Any]:
    style = {"line": {"color": colour, "width": 2}, "marker": {"size": 4}, "cliponaxis": False}
    return {"type": "scatter", "mode": "lines+markers", "name": as_text(name), "y": values, **style}


def chart(
    title: str, series: list[dict[str, Any]], days: Mapping[str, date], urls: list[str], **yaxis: object
) -> Chart:
    """`days` has the day of each label along the x axis."""
    labels = list(days)
    ticks = labels[:: math.ceil(len(labels) / MOST_TICKS)]
    within_a_year = (days[labels[-1]] - days[labels[0]]).days < 365
    layout = {
        "barmode": "stack",
        "hovermode": "x unified",
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": {
            "type": "category",
            "tickvals": ticks,
            "ticktext": [re.sub(r"^\d{4}-", "", tick) if within_a_year else tick for tick in ticks],
            "showgrid": False,
        },
        "yaxis": {"rangemode": "tozero", **yaxis},
        "meta": {"links": dict(zip(labels, urls, strict=True))},
    }
    return Chart(title, [one | {"x": labels} for one in series], layout)
