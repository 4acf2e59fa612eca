"""Declaring the attributes that an app reads and writes by key."""

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import access, scope
from dashboard.admin.base import posted, refusals_shown
from dashboard.knowledge.shelves import CURRENT, tabs
from dashboard.links import list_url, page_url
from dashboard.site import console
from layers.core.models import Memory
from layers.semantic import declared
from layers.semantic.models import Attribute, Card


class AttributeForm(forms.Form):
    key = forms.CharField(
        label=_("Key"), max_length=declared.LONGEST_KEY, help_text=_("A noun, such as plan or shoe_size.")
    )
    description = forms.CharField(
        label=_("Description (optional)"), required=False, max_length=declared.LONGEST_DESCRIPTION
    )
    many = forms.BooleanField(label=_("A user can have several values at once"), required=False)


@console.page("knowledge/attributes/", name="attributes")
def listing(request: HttpRequest) -> HttpResponse:
    workspace = scope.workspace_of(request)
    attributes = list(Attribute.objects.filter(workspace=workspace).order_by("key"))
    cards = Card.objects.filter(CURRENT, memory__workspace=workspace, attribute__in=[one.key for one in attributes])
    counts = dict(cards.values_list("attribute").annotate(Count("pk")))
    rows = [
        (one, counts.get(one.key, 0), list_url(Memory, workspace.pk, attribute=one.key, state="current"))
        for one in attributes
    ]
    context = {"title": gettext("Knowledge"), "tabs": tabs(workspace), "tab": "attributes", "rows": rows}
    return console.render(request, "console/knowledge/attributes.html", context)


@console.page("knowledge/attributes/new/", name="attribute_add", needs=access.REVIEWERS)
@console.page("knowledge/attributes/<int:pk>/", name="attribute_edit", needs=access.REVIEWERS)
def declare(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    workspace = scope.workspace_of(request)
    attribute = None if pk is None else get_object_or_404(Attribute, workspace=workspace, pk=pk)
    form = AttributeForm(posted(request), initial=forms.model_to_dict(attribute) if attribute else None)
    form.fields["key"].disabled = attribute is not None
    back = page_url("attributes", workspace.pk)
    if form.is_valid():
        with refusals_shown(form):
            if not attribute and (taken := declared.find_attribute(workspace=workspace, key=form.cleaned_data["key"])):
                form.add_error("key", gettext("This is declared already, as “%(key)s”.") % {"key": taken})
            else:
                saved = declared.declare(workspace=workspace, actor=scope.actor_of(request), **form.cleaned_data)
                messages.success(request, gettext("The attribute “%(key)s” is declared.") % {"key": saved})
                return redirect(back)
    title = gettext("Edit") if attribute else gettext("New attribute")
    return console.render(request, "console/knowledge/form.html", {"title": title, "form": form, "back": back})


@console.page("knowledge/attributes/<int:pk>/remove/", name="attribute_remove")
@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    workspace = scope.workspace_of(request)
    attribute = get_object_or_404(Attribute, workspace=workspace, pk=pk)
    declared.undeclare(attribute=attribute, actor=scope.actor_of(request))
    messages.success(request, gettext("“%(key)s” is no longer declared. Its cards stay.") % {"key": attribute})
    return redirect(page_url("attributes", workspace.pk))
