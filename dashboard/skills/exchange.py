"""Skills in and out of the console as SKILL.md folders."""

from collections.abc import Sequence

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard import scope
from dashboard.admin.base import posted, refusals_shown
from dashboard.site import console
from dashboard.uploads import within_body_limit
from layers.procedural.folders import exporting, importing
from layers.procedural.models import Skill


class UploadForm(forms.Form):
    file = forms.FileField(
        label=_("A SKILL.md, or a zip of skill folders"),
        widget=forms.FileInput({"accept": ".md,.zip"}),
        validators=[within_body_limit],
    )


def download(skills: Sequence[Skill], name: str) -> HttpResponse:
    disposition = content_disposition_header(True, f"{slugify(name, allow_unicode=True) or 'skill'}.zip")
    return HttpResponse(exporting.as_zip(skills), "application/zip", headers={"Content-Disposition": disposition})


def upload(request: HttpRequest) -> HttpResponse:
    workspace, form, report = scope.workspace_of(request), UploadForm(posted(request), request.FILES or None), None
    if form.is_valid():
        with refusals_shown(form):
            file, actor = form.cleaned_data["file"], scope.actor_of(request)
            report = importing.import_upload(workspace=workspace, name=file.name, data=file.read(), actor=actor)
    context = {"title": gettext("Import skills"), "form": form, "report": report}
    return console.render(request, "console/skill/import.html", context)
