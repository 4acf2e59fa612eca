"""Plotly charts. A view builds a `Chart`, and `console/parts/chart.html` draws it in the page's theme."""

import gzip
import json
from dataclasses import dataclass, field
from functools import cache
from html import escape
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

_PLOTLY = distribution("plotly")
# The version is in the address, so a browser may keep the file for good.
LIBRARY_ROUTE = f"plotly-{_PLOTLY.version}.js"


@dataclass(frozen=True)
class Chart:
    """`data` and `layout` are plotly.js's. A colour may be one of base.css, as in `var(--accent)`."""

    description: str
    """What it shows, for someone who cannot see it."""
    data: list[dict[str, Any]]
    layout: dict[str, Any] = field(default_factory=dict)

    @property
    def figure(self) -> str:
        return json.dumps({"data": self.data, "layout": self.layout}, cls=DjangoJSONEncoder, ensure_ascii=False)


def as_text(label: object) -> str:
    """Plotly reads markup in its labels."""
    return escape(str(label), quote=False)


@require_safe
@cache_control(public=True, max_age=365 * 24 * 3600, immutable=True)
@vary_on_headers("Accept-Encoding")
def library(request: HttpRequest) -> HttpResponse:
    """The plotly.js that the `plotly` package carries."""
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return HttpResponse(_packed(), "text/javascript; charset=utf-8", headers={"Content-Encoding": "gzip"})
    return HttpResponse(gzip.decompress(_packed()), "text/javascript; charset=utf-8")


@cache
def _packed() -> bytes:
    script = Path(str(_PLOTLY.locate_file("plotly/package_data/plotly.min.js")))
    return gzip.compress(script.read_bytes(), compresslevel=4)
