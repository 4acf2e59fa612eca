from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import filters
from dashboard.admin.base import ScopedAdmin
from dashboard.diagnosis import writes
from dashboard.diagnosis.asking import why_not_context
from dashboard.diagnosis.replaying import replay_page
from dashboard.display import badge
from dashboard.links import anchor, list_url
from dashboard.site import console
from dashboard.turns import narrowing
from dashboard.turns.page import neighbours, turn_context
from layers.core.models import Layer, Trace

RESULTS = {
    "loaded": (_("Loaded something"), ~Q(loaded=[])),
    "hit": (_("Searched and loaded"), Q(gate=Trace.Gate.PASSED) & ~Q(loaded=[])),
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
        filters.cases("layer", _("Loaded from"), {one.value: (one.label, narrowing.loaded_from(one)) for one in Layer}),
        filters.choice("origin", _("Asked by"), Trace.Origin.choices),
        *filters.days("created_at"),
        filters.linked("memory", _("Loaded memory"), lambda pk: Q(loaded__contains=[pk])),
        filters.no_agent(),
        filters.Filter(
            "without",
            forms.ChoiceField(label=_("Loaded nothing from"), required=False, choices=[("", _("Any")), *Layer.choices]),
            narrowing.searched_without,
            by_link=True,
        ),
        filters.Filter(
            "slower",
            forms.IntegerField(label=_("At least, in ms"), required=False, min_value=0, max_value=10**9),
            narrowing.took_at_least,
            by_link=True,
        ),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Trace]:
        return super().get_queryset(request).defer("candidates", "rewritten_query")

    def detail_context(self, request: HttpRequest, row: Trace) -> dict[str, Any]:
        return turn_context(row) | neighbours(row) | why_not_context(request, row)

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("<pk>/replay/", partial(self.about_turn, view=replay_page), "replay"),
            self.route("<pk>/feedback/", require_POST(partial(self.about_turn, view=writes.judge)), "feedback"),
            self.route("<pk>/golden/", require_POST(partial(self.about_turn, view=writes.make_golden)), "golden"),
            *super().get_urls(),
        ]

    def about_turn(
        self, request: HttpRequest, pk: str, view: Callable[[HttpRequest, Trace], HttpResponse]
    ) -> HttpResponse:
        return view(request, self.find(request, pk))

    @admin.display(description=_("query"))
    def asked(self, trace: Trace) -> str:
        return Truncator(trace.query.strip()).chars(140) or gettext("(no text)")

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
