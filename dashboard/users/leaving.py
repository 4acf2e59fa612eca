"""Exporting and erasing a user. Their id is in no address, message or file name here."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed, StreamingHttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard import scope
from dashboard.admin.base import posted
from dashboard.links import list_url
from dashboard.removals import in_words, labelled
from dashboard.site import console
from layers.core.models import Subject
from layers.lifecycle.erasing import erase_user, held_of
from layers.transfer.exporting import MEDIA_TYPE, export, file_name


class ErasureForm(forms.Form):
    typed = forms.CharField(
        label=_("To confirm, type their user id"),
        required=False,
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false", "autofocus": True}),
    )


def export_view(request: HttpRequest, subject: Subject) -> HttpResponseBase:
    if request.method != "POST":
        return HttpResponseNotAllowed(["POST"])
    lines = export(workspace=subject.workspace, subject=subject, actor=scope.actor_of(request))
    disposition = content_disposition_header(True, file_name(subject))
    return StreamingHttpResponse(lines, MEDIA_TYPE, headers={"Content-Disposition": disposition})


def erase_view(request: HttpRequest, subject: Subject) -> HttpResponse:
    form = ErasureForm(posted(request))
    if form.is_valid():
        # A page shows no difference between kinds of space, and a line break cannot be typed.
        if form.cleaned_data["typed"].split() == subject.external_id.split():
            counts = erase_user(workspace=subject.workspace, user_id=subject.external_id, actor=scope.actor_of(request))
            messages.success(request, gettext("The user is erased. %(counts)s") % {"counts": in_words(counts)})
            return redirect(list_url(Subject, subject.workspace_id))
        form.add_error("typed", gettext("That is not their user id, so nothing was erased."))
    context = {"title": gettext("Erase this user?"), "row": subject, "form": form, "counts": labelled(held_of(subject))}
    return console.render(request, "console/user/erase.html", context)
