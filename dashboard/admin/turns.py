"""The list of turns, and the playground that makes one."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import FloatField, Func, Q, QuerySet
from django.db.models.lookups import GreaterThanOrEqual
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils import timezone
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import access, lists
from dashboard.admin.base import ScopedAdmin, posted
from dashboard.diagnosis import views
from dashboard.diagnosis.findings import searching
from dashboard.diagnosis.views import replay_page, why_not_context
from dashboard.display import anchor, badge, list_url
from dashboard.lists import FIRST_DAY, LAST_DAY, UserInput
from dashboard.site import console
from dashboard.turns.page import neighbours, turn_context
from layers.core.models import Depth, EndUser, Layer, Trace, Workspace
from layers.core.models.owners import ID_LENGTH
from layers.core.policy import policy_of
from layers.core.workspaces import find_end_user
from services.recall.pipeline import recall
from services.recall.ranking import CandidateOutcome
from services.recall.replay import ask_of
from services.recall.request import LARGEST_BUDGET, LONGEST_QUERY, Ask

# --- Conditions on what a trace keeps as JSON


def loaded_from(layer: str) -> Q:
    return Q(candidates__rows__contains=[[layer, CandidateOutcome.LOADED]])


def searched_without(layer: str) -> Q:
    return Q(gate=Trace.Gate.PASSED) & ~loaded_from(layer)


def took_at_least(milliseconds: int) -> Q:
    template = "(SELECT sum(value::float) FROM jsonb_each_text(%(expressions)s))"
    return Q(GreaterThanOrEqual(Func("timings", template=template, output_field=FloatField()), milliseconds))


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
    list_display = ["asked", "result", "tokens", "end_user", "conversation", "took", "created_at"]
    list_select_related = ["end_user"]
    ordering = ["-created_at"]
    sortable_by = ["tokens", "created_at"]
    search_fields = ["query"]
    search_help_text = _("Words of the query, or a trace id")
    filters = [
        lists.end_user(),
        lists.exact("conversation", _("Conversation"), "conversation_id"),
        lists.exact("agent", _("Agent"), "agent_id"),
        lists.cases("result", _("Result"), RESULTS),
        lists.cases("layer", _("Loaded from"), {one.value: (one.label, loaded_from(one)) for one in Layer}),
        lists.choice("origin", _("Asked by"), Trace.Origin.choices),
        *lists.days("created_at"),
        lists.linked("memory", _("Loaded memory"), lambda pk: Q(loaded__contains=[pk])),
        lists.no_agent(),
        lists.Filter(
            "without",
            forms.ChoiceField(label=_("Loaded nothing from"), required=False, choices=[("", _("Any")), *Layer.choices]),
            searched_without,
            by_link=True,
        ),
        lists.Filter(
            "slower",
            forms.IntegerField(label=_("At least, in ms"), required=False, min_value=0, max_value=10**9),
            took_at_least,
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
            self.route("<pk>/feedback/", require_POST(partial(self.about_turn, view=views.judge)), "feedback"),
            self.route("<pk>/golden/", require_POST(partial(self.about_turn, view=views.make_golden)), "golden"),
            *super().get_urls(),
        ]

    def about_turn(
        self, request: HttpRequest, pk: str, view: Callable[[HttpRequest, Trace], HttpResponse]
    ) -> HttpResponse:
        """Call a view with the trace that the URL names."""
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
        url = list_url(Trace, trace.workspace_id, user=trace.end_user, conversation=trace.conversation_id)
        return trace.conversation_id and anchor(url, trace.conversation_id)

    @admin.display(description=_("took"))
    def took(self, trace: Trace) -> str:
        return f"{sum(trace.timings.values()):,.0f} ms"


def _result(trace: Trace) -> str:
    if count := len(trace.loaded):
        return badge("loaded", ngettext("%(count)d memory", "%(count)d memories", count) % {"count": count})
    return badge("", gettext("Small talk") if trace.gate == Trace.Gate.SMALL_TALK else gettext("Nothing loaded"))


# --- The playground

OPTIONS = ["conversation", "agent", "depth", "budget", "at"]


class AskForm(forms.Form):
    """The playground's form, which takes what an agent would send to recall."""

    user = forms.CharField(label=_("End user"), max_length=ID_LENGTH, strip=False, widget=UserInput)
    query = forms.CharField(
        label=_("Query"), max_length=LONGEST_QUERY, widget=forms.Textarea({"rows": 1, "data-enter-submits": True})
    )
    conversation = forms.CharField(label=_("Conversation"), max_length=ID_LENGTH, required=False, strip=False)
    agent = forms.CharField(label=_("Agent"), max_length=ID_LENGTH, required=False, strip=False)
    depth = forms.ChoiceField(label=_("Depth"), choices=Depth.choices, required=False)
    budget = forms.IntegerField(label=_("Budget in tokens"), min_value=0, max_value=LARGEST_BUDGET, required=False)
    at = forms.DateTimeField(
        label=_("Asked at"),
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local", "step": 1}, format="%Y-%m-%dT%H:%M:%S"),
    )
    again = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def __init__(self, workspace: Workspace, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        self.workspace = workspace
        self.fields["budget"].widget.attrs["placeholder"] = policy_of(workspace).budget.total
        self.fields["query"].widget.attrs["autofocus"] = bool(initial["user"] and "query" not in initial)

    def clean_user(self) -> str:
        """Refuse an unknown user. A recall makes the user that it names, which a slip of the keyboard must not do."""
        user_id: str = self.cleaned_data["user"]
        if find_end_user(workspace=self.workspace, user_id=user_id) is None:
            raise forms.ValidationError(gettext("This workspace has no end user with that id."))
        return user_id

    def clean_at(self) -> datetime | None:
        at: datetime | None = self.cleaned_data["at"]
        if at and not FIRST_DAY <= at.date() <= LAST_DAY:
            raise forms.ValidationError(self.fields["at"].error_messages["invalid"])
        return at

    def options(self) -> list[forms.BoundField]:
        return [self[name] for name in OPTIONS]

    def uses_options(self) -> bool:
        return any(field.errors or field.value() not in (None, "", Depth.FAST) for field in self.options())

    def ask(self) -> Ask:
        """The request for `recall`, from the cleaned data."""
        given = self.cleaned_data
        ask = Ask(
            workspace=self.workspace,
            user_id=given["user"],
            query=given["query"].replace("\r\n", "\n"),
            conversation_id=given["conversation"],
            agent_id=given["agent"],
            depth=given["depth"] or Depth.FAST,
            at=given["at"],
        )
        # A follow-up that is asked again is completed as it was then, since its conversation has moved on.
        same = {"end_user__external_id": ask.user_id, "conversation_id": ask.conversation_id, "query": ask.query}
        earlier = Trace.objects.filter(workspace=self.workspace, pk=given["again"], **same).first()
        return replace(ask, completed_as=ask_of(earlier).completed_as) if earlier else ask


@console.page("playground/", name="playground", needs=access.VIEWERS)
def playground(request: HttpRequest) -> HttpResponse:
    """Recall as an agent would. The result is a turn like any other, but counts as no use of its memories."""
    form = AskForm(access.workspace_of(request), posted(request), {"user": request.GET.get("user", "")})
    if form.is_valid():
        with searching(form):
            recalled = recall(form.ask(), budget_tokens=form.cleaned_data["budget"], origin=Trace.Origin.PLAYGROUND)
            return redirect("admin:playground_turn", recalled.trace.pk)
    return _page(request, form, {})


@console.page("playground/<uuid:pk>/", name="playground_turn")
def playground_turn(request: HttpRequest, pk: UUID) -> HttpResponse:
    """Show the form as this turn would fill it, above the result if the turn was asked here."""
    trace = get_object_or_404(Trace.objects.select_related("workspace", "end_user"), pk=pk)
    access.enter(request, trace.workspace)
    asked_here = trace.origin == Trace.Origin.PLAYGROUND
    shown = turn_context(trace) | why_not_context(request, trace) if asked_here else {"copied": trace}
    return _page(request, AskForm(trace.workspace, None, _as_asked(trace)), shown)


def _page(request: HttpRequest, form: AskForm, shown: dict[str, Any]) -> HttpResponse:
    newest = EndUser.objects.filter(workspace=form.workspace).order_by("-pk")[:6]
    context = {"form": form, "newest_users": newest, **shown, "title": gettext("Playground")}
    return console.render(request, "console/playground.html", context)


def _as_asked(trace: Trace) -> dict[str, Any]:
    """The form's values for asking a turn again. What was left at its default stays empty, and so follows it."""
    asked_now = abs(trace.created_at - trace.at) < timedelta(minutes=1)
    total = trace.budget["total"]
    return {
        "user": trace.end_user.external_id,
        "again": trace.pk,
        "query": trace.query,
        "conversation": trace.conversation_id,
        "agent": trace.agent_id,
        "depth": trace.depth,
        "budget": None if total == policy_of(trace.workspace).budget.total else total,
        "at": None if asked_now and trace.origin == Trace.Origin.PLAYGROUND else timezone.localtime(trace.at),
    }
