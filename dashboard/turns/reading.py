"""How a query was understood, and what its caller narrowed it to."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard.labels import kind_label, layer_label
from layers.core.models import Trace

INTENTS = {
    "resume": _("Wants to carry on from last time"),
    "advice": _("Seeks advice"),
    "when": _("Asks when"),
    "assistant_said": _("Asks what the assistant said"),
    "past": _("Asks how things were"),
    "recollection": _("Asks what happened"),
    "tastes": _("Asks what the user likes"),
    "profile": _("Asks what is known of the user"),
}
WANTS = {
    "general": _("Needs nothing personal"),
    "task": _("Sets a task"),
    "fact": _("Asks for a fact"),
    "many": _("Asks for every instance"),
    "past": _("Asks for an earlier value"),
    "greeting": _("Only greets"),
}
FILTERS = {
    "kinds": _("Kind"),
    "layers": _("Layer"),
    "since": _("From"),
    "until": _("To"),
    "agent_id": _("Agent"),
    "metadata": _("Metadata"),
    "include_archived": _("Archived memories too"),
    "as_of": _("As of"),
    "facts": _("Facts"),
    "tools": _("Tools"),
    "brief": _("The brief apart"),
    "namespace": _("Namespace"),
    "filter": _("Filter"),
}

Note = tuple[StrOrPromise, str]
"""A label and its value, which may be empty."""


def reading_notes(trace: Trace) -> Iterator[Note]:
    reading = trace.reading
    if reading.get("completed"):
        yield _("A follow-up, completed from the conversation"), ""
    if wants := reading.get("wants"):
        yield WANTS[likeliest := max(wants, key=wants.get)], f"{wants[likeliest]:.0%}"
    yield from ((INTENTS.get(intent, intent), "") for intent in reading.get("intent", []))
    yield from ((_("Mentions"), entity) for entity in reading.get("entities", []))
    yield from ((_("Speaker"), speaker) for speaker in reading.get("speakers", []))
    yield from ((_("Life domain"), domain) for domain in reading.get("domains", []))
    if widened := reading.get("widened_by"):
        yield _("Widened by the profile"), " ".join(widened)
    for first, last in reading.get("periods", []):
        yield _("Dates"), first if first == last else f"{first} – {last}"


def filter_notes(trace: Trace) -> list[Note]:
    return [(FILTERS.get(name, name), _filter_value(name, value)) for name, value in trace.filters.items()]


def _filter_value(name: str, value: Any) -> str:
    match name:
        case "kinds":
            return ", ".join(map(kind_label, value))
        case "layers":
            return ", ".join(map(layer_label, value))
        case "since" | "until" | "as_of":
            return f"{timezone.localtime(datetime.fromisoformat(value)):%Y-%m-%d %H:%M}"
        case "include_archived" | "brief":
            return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
