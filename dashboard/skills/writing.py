"""Writing a skill or its next version by hand, and editing a candidate."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext

from dashboard import scope
from dashboard.admin.base import posted
from dashboard.links import list_url, url_of
from dashboard.site import console
from dashboard.skills.forms import ContentForm
from layers.core.errors import AlreadyDecided
from layers.procedural.models import Skill
from layers.procedural.skills import edit_skill, write_skill


class EditForm(ContentForm):
    revision = forms.IntegerField(widget=forms.HiddenInput)


def write(request: HttpRequest, after: Skill | None = None) -> HttpResponse:
    workspace = scope.workspace_of(request)
    form = ContentForm(posted(request), start=after.content if after else None)
    if form.is_valid():
        content, actor = form.cleaned_data["content"], scope.actor_of(request)
        try:
            return _saved(request, write_skill(workspace=workspace, content=content, after=after, actor=actor))
        except AlreadyDecided as refusal:
            form.add_error(None, str(refusal))
    context = {
        "title": gettext("New version") if after else gettext("Write a skill"),
        "lead": gettext("It is saved as a candidate. No agent gets it until it is approved."),
        "skill": after,
        "form": form,
        "back": url_of(after) if after else list_url(Skill, workspace.pk),
    }
    return console.render(request, "console/skill/form.html", context)


def edit(request: HttpRequest, skill: Skill) -> HttpResponse:
    form = EditForm(posted(request), start=skill.content, initial={"revision": skill.memory.version})
    if form.is_valid():
        content, revision = form.cleaned_data["content"], form.cleaned_data["revision"]
        try:
            edit_skill(skill=skill, content=content, revision=revision, actor=scope.actor_of(request))
            return _saved(request, skill)
        except AlreadyDecided as refusal:
            form.add_error(None, str(refusal))
            # Having been told, the person may send the same again.
            form.data = {**dict(form.data.items()), "revision": skill.memory.version}
    context = {
        "title": gettext("Edit"),
        "lead": gettext("Once a person has edited a candidate, new runs no longer reword it."),
        "skill": skill,
        "form": form,
        "back": url_of(skill),
    }
    return console.render(request, "console/skill/form.html", context)


def _saved(request: HttpRequest, skill: Skill) -> HttpResponse:
    messages.success(request, gettext("It is saved, and is waiting for review."))
    return redirect(url_of(skill))
