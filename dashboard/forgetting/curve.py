"""A memory's retention from its last use onwards, if it is never used again."""

from datetime import timedelta
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from dashboard.charts import Chart, as_text
from dashboard.forgetting.prospects import Prospect

STEPS = 120
FEWEST_DAYS = 30


def curve_of(prospect: Prospect) -> Chart:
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
