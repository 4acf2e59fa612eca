"""Verdicts on loaded memories: their list, and what a memory's page shows of them."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard import lists
from dashboard.admin.base import ScopedAdmin
from dashboard.display import list_url
from dashboard.labels import actor_label
from dashboard.site import console
from layers.core.models import Feedback, Layer, Memory, ReviewItem, Trace
from services.recall.feedback import REPORT

SHOWN = 10
Verdict = Feedback.Verdict
TONES = {
    Verdict.HELPFUL: "good",
    Verdict.IRRELEVANT: "neutral",
    Verdict.WRONG: "bad",
    Verdict.OUTDATED: "warning",
    Verdict.UNDERSTOOD: "neutral",
}
# A verdict outlives its turn, and is then taken for an agent's.
ORIGINS = {
    "api": (Trace.Origin.API.label, ~Q(trace__origin=Trace.Origin.PLAYGROUND)),
    "playground": (Trace.Origin.PLAYGROUND.label, Q(trace__origin=Trace.Origin.PLAYGROUND)),
}


@admin.register(Feedback, site=console)
class FeedbackAdmin(ScopedAdmin[Feedback]):
    slug = "feedback"
    purpose = _("What people and agents thought of the memories that turns loaded.")
    when_empty = _("Open a turn, and mark a loaded memory as helpful, irrelevant, wrong, outdated or understood.")
    list_display = ["words", "judged", "turn", "owner", "given_by", "given_at"]
    list_select_related = ["memory", "trace__end_user"]
    ordering = ["-given_at", "-id"]
    sortable_by = ["given_at"]
    search_fields = ["memory__text", "trace__query"]
    search_help_text = _("Words of the memory or of the query")
    filters = [
        lists.choice("verdict", _("Verdict"), Verdict.choices),
        lists.end_user("trace__end_user"),
        lists.exact("agent", _("Agent"), "trace__agent_id"),
        lists.choice("layer", _("Layer"), Layer.choices, "memory__layer"),
        lists.cases("origin", _("Asked by"), ORIGINS),
        *lists.days("given_at"),
        lists.no_agent("trace__agent_id"),
        lists.linked("memory", _("Loaded memory"), lambda pk: Q(memory=pk)),
    ]
    facts = ["memory", "judged", "turn", "owner", "given_by", "given_at"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Feedback]:
        return super().get_queryset(request).defer("trace__candidates")

    def detail_context(self, request: HttpRequest, row: Feedback) -> dict[str, Any]:
        return {"title": row.get_verdict_display()}

    @admin.display(description=_("memory"))
    def words(self, feedback: Feedback) -> str:
        return Truncator(feedback.memory.text).chars(160)

    @admin.display(description=_("verdict"))
    def judged(self, feedback: Feedback) -> str:
        return verdict_badge(feedback.verdict)

    @admin.display(description=_("turn"))
    def turn(self, feedback: Feedback) -> object:
        return feedback.trace or gettext("The turn is no longer kept.")

    @admin.display(description=_("end user"))
    def owner(self, feedback: Feedback) -> object:
        return feedback.trace and feedback.trace.end_user

    @admin.display(description=_("given by"))
    def given_by(self, feedback: Feedback) -> str:
        return actor_label(feedback.actor)


def verdict_badge(verdict: str) -> str:
    return format_html('<span class="badge {}">{}</span>', TONES[Verdict(verdict)], Verdict(verdict).label)


def feedback_on(memory: Memory, only: tuple[str, ...] = tuple(Verdict)) -> dict[str, Any]:
    """The context of `console/diagnosis/feedback.html`: the count of every verdict, and the latest among `only`."""
    counts = dict(memory.feedback.values_list("verdict").annotate(Count("pk")))
    latest = memory.feedback.filter(verdict__in=only).select_related("trace").defer("trace__candidates")
    return {
        "counts": [
            (one.label, counts[one], list_url(Feedback, memory.workspace_id, memory=memory.pk, verdict=one))
            for one in Verdict
            if one in counts
        ],
        "latest": [(one, verdict_badge(one.verdict)) for one in latest.order_by("-given_at")[:SHOWN]],
        "report": memory.reviews.filter(kind=REPORT, state=ReviewItem.State.OPEN).first(),
    }


def reached_url(memory: Memory, origin: str = "") -> str:
    """The address of the list of every turn that loaded a memory."""
    return list_url(Trace, memory.workspace_id, user=memory.end_user, memory=memory.pk, origin=origin)
