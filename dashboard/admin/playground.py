"""Asking as an agent would. The result is a turn like any other, but counts as no use of its memories."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard import access, scope
from dashboard.admin.base import posted
from dashboard.diagnosis.asking import why_not_context
from dashboard.diagnosis.forms import searching
from dashboard.filters import FIRST_DAY, LAST_DAY, UserInput
from dashboard.site import console
from dashboard.turns.page import turn_context
from layers.core.models import Depth, Subject, Trace, Workspace
from layers.core.models.owners import ID_LENGTH
from layers.core.policy import policy_of
from layers.core.workspaces import find_subject
from layers.recall.asks import LARGEST_BUDGET, LONGEST_QUERY, Ask
from layers.recall.replay import ask_of
from layers.recall.service import recall

OPTIONS = ["conversation", "agent", "depth", "budget", "at"]


class AskForm(forms.Form):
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
        """A recall makes the user that it names, which a slip of the keyboard must not do."""
        user_id: str = self.cleaned_data["user"]
        if find_subject(workspace=self.workspace, user_id=user_id) is None:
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
        same = {"subject__external_id": ask.user_id, "conversation_id": ask.conversation_id, "query": ask.query}
        earlier = Trace.objects.filter(workspace=self.workspace, pk=given["again"], **same).first()
        return replace(ask, completed_as=ask_of(earlier).completed_as) if earlier else ask


@console.page("playground/", name="playground", needs=access.VIEWERS)
def playground(request: HttpRequest) -> HttpResponse:
    form = AskForm(scope.workspace_of(request), posted(request), {"user": request.GET.get("user", "")})
    if form.is_valid():
        with searching(form):
            recalled = recall(form.ask(), budget_tokens=form.cleaned_data["budget"], origin=Trace.Origin.PLAYGROUND)
            return redirect("admin:playground_turn", recalled.trace.pk)
    return _page(request, form, {})


@console.page("playground/<uuid:pk>/", name="playground_turn")
def playground_turn(request: HttpRequest, pk: UUID) -> HttpResponse:
    """The form as this turn would fill it, above the result if the turn was asked here."""
    trace = get_object_or_404(Trace.objects.select_related("workspace", "subject"), pk=pk)
    scope.enter(request, trace.workspace)
    asked_here = trace.origin == Trace.Origin.PLAYGROUND
    shown = turn_context(trace) | why_not_context(request, trace) if asked_here else {"copied": trace}
    return _page(request, AskForm(trace.workspace, None, _as_asked(trace)), shown)


def _page(request: HttpRequest, form: AskForm, shown: dict[str, Any]) -> HttpResponse:
    newest = Subject.objects.filter(workspace=form.workspace).order_by("-pk")[:6]
    context = {"form": form, "newest_users": newest, **shown, "title": gettext("Playground")}
    return console.render(request, "console/playground.html", context)


def _as_asked(trace: Trace) -> dict[str, Any]:
    """Whatever was left at its default stays empty, and so keeps following the default."""
    asked_now = abs(trace.created_at - trace.at) < timedelta(minutes=1)
    total = trace.budget["total"]
    return {
        "user": trace.subject.external_id,
        "again": trace.pk,
        "query": trace.query,
        "conversation": trace.conversation_id,
        "agent": trace.agent_id,
        "depth": trace.depth,
        "budget": None if total == policy_of(trace.workspace).budget.total else total,
        "at": None if asked_now and trace.origin == Trace.Origin.PLAYGROUND else timezone.localtime(trace.at),
    }
