"""Showing values as HTML and as charts, and linking to their pages. Whatever is not markup of our own is escaped."""

import gzip
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache
from html import escape
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.html import conditional_escape, format_html, format_html_join
from django.utils.http import urlencode
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from dashboard.access import PARAMETER
from layers.core.models.encryption import Sensitive, Sensitivity
from layers.procedural.models import Skill
from layers.semantic.models import Entity

# --- Addresses


def url_name(model: type[Model], view: str) -> str:
    """The name of a model's route, as Django admin forms it."""
    return f"{model._meta.app_label}_{model._meta.model_name}_{view}"


def url_of(row: Model, view: str = "change") -> str:
    """The address of a row's own page, or of another of its views."""
    return reverse(f"admin:{url_name(type(row), view)}", args=[row.pk])


def list_url(model: type[Model], workspace_id: int, **filters: object) -> str:
    """The address of a model's list in a workspace. Empty filters are left out."""
    return page_url(url_name(model, "changelist"), workspace_id, **filters)


def page_url(name: str, workspace_id: int, **filters: object) -> str:
    """The address of a page that is not a row's own, and so has to be told its workspace."""
    query = urlencode({PARAMETER: workspace_id} | {key: str(value) for key, value in filters.items() if value})
    return f"{reverse(f'admin:{name}')}?{query}"


def entity_url(entity: Entity) -> str:
    """The address of one of a user's entities in their graph."""
    return f"{reverse('admin:core_enduser_graph', args=[entity.end_user_id])}?entity={entity.pk}"


def anchor(url: str, label: object) -> str:
    return format_html('<a href="{}">{}</a>', url, label)


# --- Values as HTML

NOTHING = "—"
TONES = {
    "good": {"active", "remembered", "done", "loaded", "success"},
    "warning": {"disputed", "pending", "queued", "running", "over_budget", "candidate", "reading"},
    "bad": {"failed", "failure", "rejected"},
    "accent": {"playground", "canary", "high", "ready"},
}


def show(value: object) -> str:
    """Any value as HTML. A row becomes a link to its page, and an empty value a dash."""
    match value:
        case None | "" | []:
            return NOTHING
        case bool():
            return gettext("Yes") if value else gettext("No")
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.2f}"
        case datetime():
            return moment(value)
        case date():
            return value.isoformat()
        case Model():
            return anchor(url_of(value), value)
        case list() | dict():
            return _structure(value)
    return conditional_escape(str(value))


def moment(value: datetime) -> str:
    """A time as HTML, to the minute, in the workspace's time zone."""
    local = timezone.localtime(value)
    exact = local.isoformat(timespec="seconds")
    return format_html('<time datetime="{0}" title="{0}">{1}</time>', exact, f"{local:%Y-%m-%d %H:%M}")


def badge(value: str, label: object) -> str:
    """A label in the colour that `TONES` gives to `value`."""
    tone = next((tone for tone, values in TONES.items() if value in values), "neutral")
    return format_html('<span class="badge {}">{}</span>', tone, label)


def sensitivity_badge(row: Sensitive) -> str:
    """A badge for a row's sensitivity, or nothing for the normal level."""
    if row.sensitivity == Sensitivity.NORMAL:
        return ""
    return badge(row.sensitivity, Sensitivity(row.sensitivity).label)


def skill_badge(skill: Skill) -> str:
    state = gettext("Lapsed") if skill.lapsed else skill.get_state_display()
    share = f" {skill.canary_percent}%" if skill.state == Skill.State.CANARY else ""
    return badge(skill.state, f"v{skill.version} · {state}{share}")


def code(value: object) -> str:
    return format_html("<code>{}</code>", value)


def highlighted(text: str, pattern: str) -> str:
    """HTML of the text with the pattern's matches marked, in any case. The pattern must have no groups."""
    parts = enumerate(re.split(f"({pattern})", text, flags=re.I))
    return format_html_join(
        "", "{}", ([format_html("<mark>{}</mark>", part) if at % 2 else part] for at, part in parts)
    )


def signed(number: float) -> str:
    return f"{number:+.3f}".replace("-", "−")


def _structure(value: list[object] | dict[str, object]) -> str:
    if not value:
        return NOTHING
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return format_html_join(" ", '<span class="chip">{}</span>', ([item] for item in value))
    return format_html('<pre class="json" tabindex="0">{}</pre>', json.dumps(value, indent=2, ensure_ascii=False))


# --- The counts of a deletion or an erasure

LABELS = {
    "memories": _("memories"),
    "store_items": _("store items among them"),
    "episodes_cut": _("episodes shortened"),
    "items_cut": _("store items shortened"),
    "cards_cut": _("cards shortened"),
    "revisions": _("revisions"),
    "messages": _("messages"),
    "files": _("images and clips"),
    "conversations": _("conversations"),
    "entities": _("entities"),
    "traces": _("turns"),
    "feedback": _("feedback"),
    "runs": _("runs"),
    "review_items": _("review items"),
    "golden_questions": _("golden questions"),
    "jobs": _("jobs"),
}


def labelled(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    """The counts that a deletion or an erasure returns, each with its label. Zeros are left out."""
    return [(capfirst(str(label)), counts[name]) for name, label in LABELS.items() if counts.get(name)]


def in_words(counts: Mapping[str, int]) -> str:
    """The same counts, in one line."""
    pattern = gettext("%(label)s: %(count)s")
    return " · ".join(pattern % {"label": label, "count": f"{count:,}"} for label, count in labelled(counts))


# --- Charts

_PLOTLY = distribution("plotly")
# The version is in the address, so a browser may keep the file for good.
LIBRARY_ROUTE = f"plotly-{_PLOTLY.version}.js"


@dataclass(frozen=True)
class Chart:
    """A Plotly chart, which `console/parts/chart.html` draws in the page's theme.

    `data` and `layout` are plotly.js's. A colour may be one of base.css, as in `var(--accent)`.
    """

    description: str
    """What it shows, for someone who cannot see it."""
    data: list[dict[str, Any]]
    layout: dict[str, Any] = field(default_factory=dict)

    @property
    def figure(self) -> str:
        return json.dumps({"data": self.data, "layout": self.layout}, cls=DjangoJSONEncoder, ensure_ascii=False)


def as_text(label: object) -> str:
    """Escape a chart's label, in which Plotly would read markup."""
    return escape(str(label), quote=False)


@require_safe
@cache_control(public=True, max_age=365 * 24 * 3600, immutable=True)
@vary_on_headers("Accept-Encoding")
def library(request: HttpRequest) -> HttpResponse:
    """Serve the plotly.js that the `plotly` package carries."""
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return HttpResponse(_gzipped_library(), "text/javascript; charset=utf-8", headers={"Content-Encoding": "gzip"})
    return HttpResponse(gzip.decompress(_gzipped_library()), "text/javascript; charset=utf-8")


@cache
def _gzipped_library() -> bytes:
    script = Path(str(_PLOTLY.locate_file("plotly/package_data/plotly.min.js")))
    return gzip.compress(script.read_bytes(), compresslevel=4)
