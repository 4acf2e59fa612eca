from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from dashboard import filters
from dashboard.admin.base import ScopedAdmin
from dashboard.display import badge
from dashboard.links import anchor, list_url
from dashboard.site import console
from dashboard.turns.page import neighbours, turn_context
from layers.core.models import Trace

RESULTS = {
    "loaded": (_("Loaded something"), ~Q(loaded=[])),
    "nothing": (_("Nothing loaded"), Q(loaded=[], gate=Trace.Gate.PASSED)),
    "small_talk": (_("Small talk"), Q(gate=Trace.Gate.SMALL_TALK)),
}


@admin.register(Trace, site=console)
class TurnAdmin(ScopedAdmin[Trace]):
    slug = "turns"
    purpose = _("Every recall: what was asked, and what went into the prompt.")
    when_empty = _("A turn appears here each time an agent asks for memories.")
    example = "recall"
    detail_template = "console/turn.html"
    list_display = ["asked", "result", "tokens", "subject", "conversation", "took", "created_at"]
    list_select_related = ["subject"]
    ordering = ["-created_at"]
    sortable_by = ["tokens", "created_at"]
    search_fields = ["query"]
    search_help_text = _("Words of the query, or a trace id")
    filters = [
        filters.end_user(),
        filters.exact("conversation", _("Conversation"), "conversation_id"),
        filters.exact("agent", _("Agent"), "agent_id"),
        filters.cases("result", _("Result"), RESULTS),
        filters.choice("origin", _("Asked by"), Trace.Origin.choices),
        *filters.days("created_at"),
        filters.linked("memory", _("Loaded memory"), lambda pk: Q(loaded__contains=[pk])),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Trace]:
        return super().get_queryset(request).defer("candidates", "rewritten_query")

    def detail_context(self, request: HttpRequest, row: Trace) -> dict[str, Any]:
        return turn_context(row) | neighbours(row)

    @admin.display(description=_("query"))
    def asked(self, trace: Trace) -> str:
        return Truncator(trace.query).chars(140)

    @admin.display(description=_("Result"))
    def result(self, trace: Trace) -> str:
        if trace.origin == Trace.Origin.API:
            return _result(trace)
        return format_html("{} {}", _result(trace), badge(trace.origin, trace.get_origin_display()))

    @admin.display(description=_("conversation"))
    def conversation(self, trace: Trace) -> str:
        url = list_url(Trace, trace.workspace_id, user=trace.subject, conversation=trace.conversation_id)
        return trace.conversation_id and anchor(url, trace.conversation_id)

    @admin.display(description=_("took"))
    def took(self, trace: Trace) -> str:
        return f"{sum(trace.timings.values()):,.0f} ms"


def _result(trace: Trace) -> str:
    if count := len(trace.loaded):
        return badge("loaded", ngettext("%(count)d memory", "%(count)d memories", count) % {"count": count})
    return badge("", gettext("Small talk") if trace.gate == Trace.Gate.SMALL_TALK else gettext("Nothing loaded"))
