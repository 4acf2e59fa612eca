"""Each week's last run, above what happened to memory in that week."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext

from dashboard.charts import Chart, as_text
from layers.core.models import Workspace
from layers.evaluation.metrics import Metric
from layers.evaluation.models import Alert, Evaluation
from layers.evaluation.runs import live_runs
from layers.observability.figures import Figures
from layers.observability.rollups import daily

MOST_WEEKS, LEAST_WEEKS = 26, 6
LINES = {
    Metric.IN_PROMPT: "var(--accent)",
    Metric.RECALL_AT_10: "var(--good)",
    Metric.MRR: "var(--warning)",
    Metric.PRECISION: "var(--muted)",
}
DAY_MILLISECONDS = 24 * 3600 * 1000


def chart_of(workspace: Workspace) -> Chart | None:
    this_week = _monday(timezone.localdate(timezone=workspace.zone))
    earliest = this_week - timedelta(weeks=MOST_WEEKS - 1)
    recent = live_runs(workspace).filter(at__date__gte=earliest).reverse()
    runs = {_monday(timezone.localdate(run.at, workspace.zone)): run for run in recent}
    if not runs:
        return None
    first = min(*runs, this_week - timedelta(weeks=LEAST_WEEKS - 1))
    mondays = [first + timedelta(weeks=week) for week in range((this_week - first).days // 7 + 1)]
    days = daily(workspace, first, this_week + timedelta(days=6))
    weeks = [Figures.of(days[monday + timedelta(day)].counts for day in range(7)) for monday in mondays]
    activity: dict[str, Sequence[int | None]] = {
        gettext("Tokens in a prompt block"): [_tokens(runs.get(monday)) for monday in mondays],
        gettext("Writes"): [week.writes for week in weeks],
        gettext("Archivings"): [week.archivings for week in weeks],
        gettext("Recalls"): [week.recalls for week in weeks],
    }
    data = [*(_line(metric, runs) for metric in LINES), *_alerts(workspace, runs)]
    data += [_bars(name, mondays, counts, row) for row, (name, counts) in enumerate(activity.items(), start=2)]
    description = gettext(
        "Each week's scores on the golden questions, and their tokens, above its writes, archivings and recalls."
    )
    return Chart(description, data, _layout(mondays, activity))


def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())


def _tokens(run: Evaluation | None) -> int | None:
    return round(run.figures[Metric.TOKENS]["value"]) if run and Metric.TOKENS in run.figures else None


def _line(metric: Metric, runs: dict[date, Evaluation]) -> dict[str, Any]:
    figures = {monday: run.figures[metric] for monday, run in runs.items() if metric in run.figures}
    interval = {
        "array": [one["high"] - one["value"] for one in figures.values()],
        "arrayminus": [one["value"] - one["low"] for one in figures.values()],
        "thickness": 1,
        "width": 3,
    }
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": as_text(metric.label),
        "x": list(figures),
        "y": [one["value"] for one in figures.values()],
        "text": [f"{one['low']:.2f} – {one['high']:.2f}" for one in figures.values()],
        "hovertemplate": "%{y:.2f} (%{text})",
        "line": {"color": LINES[metric], "width": 2.5 if metric is Metric.IN_PROMPT else 1.5},
        "cliponaxis": False,
        **({"error_y": interval, "zorder": 1} if metric is Metric.IN_PROMPT else {}),
    }


def _alerts(workspace: Workspace, runs: dict[date, Evaluation]) -> list[dict[str, Any]]:
    """At the score of the run that raised each, which a later run of that week may have bettered."""
    alerts = Alert.objects.filter(workspace=workspace, created_at__date__gte=min(runs)).select_related("evaluation")
    marks = [(alert.created_at, one) for alert in alerts if (one := alert.evaluation.figures.get(Metric.IN_PROMPT))]
    ring = {
        "type": "scatter",
        "mode": "markers",
        "name": gettext("Alert"),
        "x": [_monday(timezone.localdate(at, workspace.zone)) for at, _ in marks],
        "y": [figure["value"] for _, figure in marks],
        "marker": {"symbol": "circle-open", "size": 16, "color": "var(--bad)", "line": {"width": 2}},
        "hovertemplate": "%{y:.2f}",
        "cliponaxis": False,
    }
    return [ring] if marks else []


def _bars(name: str, mondays: list[date], counts: Sequence[int | None], row: int) -> dict[str, Any]:
    return {
        "type": "bar",
        "name": as_text(name),
        "x": mondays,
        "y": counts,
        "yaxis": f"y{row}",
        "width": 2.5 * DAY_MILLISECONDS,
        "marker": {"color": "var(--edge)"},
        "hovertemplate": "%{y:,}",
        "showlegend": False,
    }


def _layout(mondays: list[date], activity: dict[str, Sequence[int | None]]) -> dict[str, Any]:
    """Each count has a scale of its own: three archivings would vanish beside ten thousand recalls."""
    bottoms = [0.39, 0.26, 0.13, 0]
    highest = [max(filter(None, counts), default=0) for counts in activity.values()]
    rows = {
        f"yaxis{row}": {"domain": [bottom, bottom + 0.075], "range": [0, most or 1], "tickvals": [most] if most else []}
        for row, (bottom, most) in enumerate(zip(bottoms, highest, strict=True), start=2)
    }
    label = {"xref": "paper", "yref": "paper", "x": 0, "xanchor": "left", "yanchor": "bottom", "showarrow": False}
    return {
        "hovermode": "x unified",
        "hoversubplots": "axis",
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "annotations": [
            label | {"text": as_text(name), "y": bottom + 0.075} for name, bottom in zip(activity, bottoms, strict=True)
        ],
        "xaxis": {
            "type": "date",
            "anchor": "y5",
            "range": [mondays[0] - timedelta(days=3), mondays[-1] + timedelta(days=3)],
            "tickvals": mondays[:: -1 - len(mondays) // 8],
            "tickformat": "%m-%d",
            "hoverformat": "%Y-%m-%d",
            "showgrid": False,
        },
        "yaxis": {
            "domain": [0.55, 1],
            "range": [0, 1.03],
            "dtick": 0.25,
            "tickformat": ".2f",
            "zeroline": True,
            "zerolinecolor": "var(--line)",
        },
        **{
            name: axis | {"showline": False, "zeroline": True, "zerolinecolor": "var(--edge)"}
            for name, axis in rows.items()
        },
    }
