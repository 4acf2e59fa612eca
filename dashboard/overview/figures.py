"""The overview's tiles and charts."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import accumulate
from typing import Any

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from dashboard.display import Chart, as_text, list_url, page_url, show
from dashboard.overview.period import OverviewPeriod, RowLinks, change, duration, milliseconds, part_of, share, whole
from layers.core import llm
from layers.core.models import Job, Layer, LlmUse, Memory, Workspace
from layers.core.policy import policy_of
from services.metrics import rollups
from services.metrics.backlog import Backlog
from services.metrics.figures import Figures, bin_of, upper_edge
from services.metrics.rollups import Use

# --- Tiles


@dataclass(frozen=True)
class Tile:
    """One figure, with its definition and the address of the rows behind it."""

    label: str
    value: str
    url: str
    definition: str = ""
    aside: str = ""


def of_today(figures: Figures, rows: RowLinks) -> Tile:
    return Tile(_("Recalls today"), whole(figures.recalls), rows.turns(), _("Since midnight."))


def of_layer(
    layer: Layer, *, ever: Figures, today: Figures, period: Figures, rows: RowLinks, todays: RowLinks
) -> list[Tile]:
    """A layer's tiles, with its count of current memories first."""
    current = list_url(Memory, rows.workspace_id, layer=layer.value, state="current")
    return [
        Tile(str(layer.label), whole(ever.growth(layer)), current),
        Tile(_("Added today"), whole(today.added(layer)), todays.memories(layer=layer.value)),
        Tile(_("Growth"), change(period.growth(layer)), rows.memories(layer=layer.value)),
        Tile(_("Hit rate"), share(period.hit_rate(layer)), rows.turns(result="hit", layer=layer.value)),
    ]


def of_recall(figures: Figures, rows: RowLinks) -> list[Tile]:
    """The tiles on how recall did in the period."""
    return [
        Tile(_("Recalls"), whole(figures.recalls), rows.turns(), _("Asked by agents, small talk included.")),
        Tile(
            _("Hit rate"),
            share(figures.hit_rate()),
            rows.turns(result="hit"),
            _("Of the recalls that passed the gate, those that loaded something."),
            part_of(figures.hits(), figures.searched) if figures.searched else "",
        ),
        Tile(
            _("Mean similarity"),
            show(figures.similarity),
            rows.turns(result="loaded"),
            _("The cosine between a query and each memory ranked and loaded for it."),
        ),
        Tile(
            _("Helpful"),
            share(figures.helpful_share),
            rows.feedback(),
            _("Of the verdicts on loaded memories, those that say helpful."),
            part_of(figures.helpful, figures.verdicts) if figures.verdicts else "",
        ),
        Tile(
            _("Tokens loaded"),
            whole(figures.tokens),
            rows.turns(result="loaded"),
            _("In all prompt blocks, markup included."),
            _("%(tokens)s a recall") % {"tokens": whole(figures.tokens_a_recall)} if figures.recalls else "",
        ),
        _latency(_("Latency p50"), figures, 0.5, rows, _("Half of the recalls were decided within this time.")),
        _latency(_("Latency p95"), figures, 0.95, rows, _("19 recalls in 20 were decided within this time.")),
        Tile(
            _("Embedding cache hits"),
            share(figures.cache_hit_rate),
            rows.jobs(),
            _("Of the texts to embed, those whose vector was already stored."),
            part_of(figures.cache_hits, figures.embeddings) if figures.embeddings else "",
        ),
    ]


def of_agent(agent: str, figures: Figures, rows: RowLinks) -> list[Tile]:
    """One agent's row in the table of agents."""
    rows = replace(rows, agent=agent)
    return [
        Tile(_("Recalls"), whole(figures.recalls), rows.turns()),
        Tile(_("Hit rate"), share(figures.hit_rate()), rows.turns(result="hit")),
        Tile(_("Mean similarity"), show(figures.similarity), rows.turns(result="loaded")),
        Tile(_("Helpful"), share(figures.helpful_share), rows.feedback()),
        Tile(_("Tokens a recall"), whole(figures.tokens_a_recall), rows.turns(result="loaded")),
        _latency(_("Latency p95"), figures, 0.95, rows),
        Tile(_("Memories written"), whole(figures.writes), rows.memories()),
    ]


def of_backlog(backlog: Backlog, workspace_id: int) -> list[Tile]:
    """The tiles on what waits: review items and jobs."""
    unfinished = backlog.queued + backlog.running
    return [
        Tile(
            _("Review backlog"),
            whole(backlog.to_review),
            page_url("review", workspace_id),
            _("Items that wait for a person."),
            _("oldest: %(age)s") % {"age": duration(backlog.review_age)} if backlog.to_review else "",
        ),
        Tile(
            _("Queue lag"),
            duration(backlog.lag),
            list_url(Job, workspace_id, state="unfinished"),
            _("The wait of the oldest unfinished job."),
            _("%(count)s unfinished") % {"count": whole(unfinished)} if unfinished else "",
        ),
        Tile(
            _("Failed jobs"),
            whole(backlog.failed),
            list_url(Job, workspace_id, state=Job.State.FAILED),
            _("Given up on, until they are retried."),
        ),
    ]


def _latency(label: str, figures: Figures, rank: float, rows: RowLinks, definition: str = "") -> Tile:
    """The tile of a latency percentile. It leads to the turns from the percentile's own bin upwards."""
    took = figures.latency(rank)
    slower = took and math.floor(upper_edge(bin_of(took) - 1))
    return Tile(label, milliseconds(took), rows.turns(slower=slower), definition)


# --- Charts

COLOURS = {Layer.EPISODIC: "var(--accent)", Layer.SEMANTIC: "var(--teal)", Layer.PROCEDURAL: "var(--amber)"}
MOST_TICKS = 6


@dataclass(frozen=True)
class ChartPoint:
    label: str
    day: date
    figures: Figures


def points_of(workspace: Workspace, period: OverviewPeriod, counted: dict[date, Figures]) -> list[ChartPoint]:
    """The charts' points: one for each day, or for each hour of a single day.

    They start on the first day on which something happened, and never reach into the future.
    """
    days = [day for day in counted if day in period]
    if not days:
        return []
    first, last = days[0], max(days[-1], min(period.last, timezone.localdate()))
    if first < last:
        return [
            ChartPoint(str(day), day, figures) for day, figures in rollups.days_between(counted, first, last).items()
        ]
    hours = [(timezone.localtime(hour), one) for hour, one in rollups.hourly(workspace, first).items()]
    # When the clocks go back, an hour comes twice.
    return [ChartPoint(f"{hour:%H:%M}" + "*" * hour.fold, first, one) for hour, one in hours if hour <= timezone.now()]


def charts(points: Sequence[ChartPoint], *, before: dict[Layer, int], workspace_id: int) -> list[Chart]:
    """Chart recalls, hit rates, memories and latency. `before` is each layer's count when the first point begins."""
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
    rows = [RowLinks(workspace_id, OverviewPeriod(point.day, point.day)) for point in points]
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
    """Chart some series, with a link in `urls` for each label along the x axis. `days` has the day of each label."""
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


# --- The LLM's tiles and charts


@dataclass(frozen=True)
class LlmPart:
    """What the overview shows of the LLM."""

    is_configured: bool
    is_on: bool
    model: str
    tiles: list[Tile]
    """Empty if the LLM is off and did nothing in the period."""
    charts: list[Chart]
    purposes: list[tuple[str, Use]]


def llm_part(workspace: Workspace, period: OverviewPeriod) -> LlmPart:
    rows = LlmUse.objects.filter(workspace=workspace, day__range=(period.first, period.last))
    purposes, is_on = rollups.by_purpose(rows), llm.is_on(workspace)
    return LlmPart(
        is_configured=llm.is_configured(),
        is_on=is_on,
        model=settings.MEMORYHUB_LLM_MODEL,
        tiles=_llm_tiles(workspace, period, rollups.total_use(rows)) if is_on or purposes else [],
        charts=_llm_charts(workspace, period, rollups.by_day(rows)) if purposes else [],
        purposes=sorted(purposes.items(), key=lambda pair: -pair[1].tokens),
    )


def _llm_tiles(workspace: Workspace, period: OverviewPeriod, use: Use) -> list[Tile]:
    jobs, today, cap = (
        _llm_jobs_url(workspace, period),
        llm.tokens_today(workspace),
        policy_of(workspace).llm.daily_tokens,
    )
    return [
        Tile(_("LLM calls"), whole(use.calls), jobs, _("By its jobs and by deep recalls, failed ones included.")),
        Tile(
            _("Failed calls"),
            whole(use.failures),
            list_url(Job, workspace.pk, lane=Job.Lane.LLM, state=Job.State.FAILED),
            _("No usable reply came. A job tries again before it fails."),
            share(use.failures / use.calls) if use.calls else "",
        ),
        Tile(_("LLM tokens"), whole(use.tokens), jobs, _("Of prompts and replies.")),
        Tile(
            _("LLM tokens today"),
            whole(today),
            page_url("tuning", workspace.pk),
            _("At the cap, its work waits for the next day.") if cap else _("The policy sets no daily cap."),
            _("%(share)s of %(cap)s") % {"share": share(today / cap), "cap": whole(cap)} if cap else "",
        ),
    ]


def _llm_charts(workspace: Workspace, period: OverviewPeriod, counted: dict[date, Use]) -> list[Chart]:
    """Chart the LLM's calls and tokens from the first day with a call.

    Its use is not kept by the hour, so a single day has no chart.
    """
    first, last = min(counted), max(*counted, min(period.last, timezone.localdate()))
    if first == last:
        return []
    days = {str(day): day for day in (first + timedelta(n) for n in range((last - first).days + 1))}
    each = [counted.get(day, Use()) for day in days.values()]
    calls = [
        bars(_("Answered"), [one.calls - one.failures for one in each], "var(--accent)"),
        bars(_("Failed"), [one.failures for one in each], "var(--amber)"),
    ]
    tokens = [
        bars(_("Prompt tokens"), [one.prompt_tokens for one in each], "var(--accent)"),
        bars(_("Reply tokens"), [one.completion_tokens for one in each], "var(--teal)"),
    ]
    urls = [_llm_jobs_url(workspace, OverviewPeriod(day, day)) for day in days.values()]
    return [
        chart(_("LLM calls"), calls, days, urls, hoverformat=",d"),
        chart(_("LLM tokens"), tokens, days, urls, hoverformat=",d"),
    ]


def _llm_jobs_url(workspace: Workspace, period: OverviewPeriod) -> str:
    return list_url(Job, workspace.pk, lane=Job.Lane.LLM, since=period.first, until=period.last)
