"""The overview's figures, each with its definition and its rows."""

import math
from dataclasses import dataclass, replace

from django.utils.translation import gettext as _

from dashboard.display import show
from dashboard.links import list_url, page_url
from dashboard.overview.amounts import change, duration, milliseconds, part_of, share, whole
from dashboard.overview.rows import Rows
from layers.core.models import Job, Layer, Memory
from layers.observability import histogram
from layers.observability.backlog import Backlog
from layers.observability.figures import Figures


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    url: str
    definition: str = ""
    aside: str = ""


def of_today(figures: Figures, rows: Rows) -> Tile:
    return Tile(_("Recalls today"), whole(figures.recalls), rows.turns(), _("Since midnight."))


def of_layer(layer: Layer, *, ever: Figures, today: Figures, period: Figures, rows: Rows, todays: Rows) -> list[Tile]:
    """Its count first."""
    current = list_url(Memory, rows.workspace_id, layer=layer.value, state="current")
    return [
        Tile(str(layer.label), whole(ever.growth(layer)), current),
        Tile(_("Added today"), whole(today.added(layer)), todays.memories(layer=layer.value)),
        Tile(_("Growth"), change(period.growth(layer)), rows.memories(layer=layer.value)),
        Tile(_("Hit rate"), share(period.hit_rate(layer)), rows.turns(result="hit", layer=layer.value)),
    ]


def of_recall(figures: Figures, rows: Rows) -> list[Tile]:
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


def of_agent(agent: str, figures: Figures, rows: Rows) -> list[Tile]:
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


def _latency(label: str, figures: Figures, rank: float, rows: Rows, definition: str = "") -> Tile:
    """It leads to the turns from the percentile's own bin upwards."""
    took = figures.latency(rank)
    slower = took and math.floor(histogram.upper_edge(histogram.bin_of(took) - 1))
    return Tile(label, milliseconds(took), rows.turns(slower=slower), definition)
