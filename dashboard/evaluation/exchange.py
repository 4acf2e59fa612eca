"""Golden questions in and out of the console as files."""

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext

from dashboard import scope
from dashboard.admin.base import posted, refusals_shown
from dashboard.evaluation.forms import UploadForm
from dashboard.site import console
from layers.evaluation.models import GoldenQuestion
from layers.evaluation.sheets import exporting
from layers.evaluation.sheets.importing import import_questions

CSV = "text/csv; charset=utf-8"


def upload(request: HttpRequest) -> HttpResponse:
    workspace, form, report = scope.workspace_of(request), UploadForm(posted(request), request.FILES or None), None
    if form.is_valid():
        with refusals_shown(form):
            data, name = form.cleaned_data["file"].read(), form.cleaned_data["set"]
            report = import_questions(workspace=workspace, data=data, actor=scope.actor_of(request), set_name=name)
    context = {"title": gettext("Upload golden questions"), "form": form, "report": report}
    return console.render(request, "console/evaluation/upload.html", context)


def template(request: HttpRequest) -> HttpResponse:
    return _download(exporting.template(), CSV, "golden-template.csv")


def as_csv(questions: QuerySet[GoldenQuestion]) -> HttpResponse:
    return _download(exporting.as_csv(questions), CSV, "golden.csv")


def as_json_lines(questions: QuerySet[GoldenQuestion]) -> HttpResponse:
    return _download(exporting.as_json_lines(questions), "application/jsonl", "golden.jsonl")


def _download(data: bytes, kind: str, name: str) -> HttpResponse:
    return HttpResponse(data, kind, headers={"Content-Disposition": content_disposition_header(True, name)})
