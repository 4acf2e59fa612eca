"""Asking why something was not remembered: of one turn, or of a user's turns over some days."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext

from dashboard import scope
from dashboard.diagnosis.findings import Finding
from dashboard.diagnosis.forms import ComplaintForm, WhyNotForm, searching
from dashboard.site import console
from layers.core.models import Memory, Trace, Workspace
from layers.core.workspaces import find_subject
from layers.recall.diagnosis.complaints import why_not_then
from layers.recall.diagnosis.turns import why_not_any, why_not_text, with_twins


def why_not_context(request: HttpRequest, trace: Trace) -> dict[str, Any]:
    form = WhyNotForm(request.GET if request.GET.get("missing") else None)
    context: dict[str, Any] = {"why_not": form}
    if form.is_valid():
        with searching(form):
            memory, text = _picked(form, trace.workspace), form.cleaned_data["missing"]
            found = why_not_any(trace, with_twins(memory)) if memory else why_not_text(trace, text)
            context["finding"] = Finding(found, trace.workspace, trace)
    return context


def complaint_context(request: HttpRequest, **fixed: str) -> dict[str, Any]:
    workspace, form = scope.workspace_of(request), ComplaintForm(request.GET.dict() | fixed)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        given = form.cleaned_data
        with searching(form):
            answer = why_not_then(
                workspace=workspace,
                user_id=given["user"],
                text=given["missing"],
                first=given["since"],
                last=given["until"],
                memory=_picked(form, workspace),
            )
            context |= {
                "finding": Finding(answer.diagnosis, workspace, answer.turns[0][0] if answer.turns else None),
                "turns": answer.turns,
                "subject": find_subject(workspace=workspace, user_id=given["user"]),
            }
    return context


@console.page("diagnosis/", name="diagnosis")
def complaint_view(request: HttpRequest) -> HttpResponse:
    context = complaint_context(request) | {"title": gettext("Why didn't it remember?")}
    return console.render(request, "console/diagnosis/page.html", context)


def _picked(form: WhyNotForm, workspace: Workspace) -> Memory | None:
    return Memory.objects.filter(workspace=workspace, pk=form.cleaned_data["memory"]).first()
