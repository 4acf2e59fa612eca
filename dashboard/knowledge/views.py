"""The pages that list and write the workspace's knowledge and its declared attributes."""

from typing import TypeVar
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import access
from dashboard.admin.base import posted, refusals_shown
from dashboard.display import list_url, page_url
from dashboard.knowledge.forms import CURRENT, SHELVES, Shelf, tabs
from dashboard.memories import edits
from dashboard.site import console
from layers.core.models import Memory
from layers.language.text import storable
from layers.semantic import declared_attributes
from layers.semantic.knowledge import FORMS, revise_knowledge, write_knowledge
from layers.semantic.models import Attribute, Card, CardKind

# --- Knowledge

PAGE = 50
Ending = TypeVar("Ending", bound=forms.Form)


class NewForm(forms.Form):
    pinned = forms.BooleanField(label=_("Pin it, so that it loads whatever the question"), required=False)


@console.page("knowledge/", name="knowledge")
def listing(request: HttpRequest) -> HttpResponse:
    """List one kind of knowledge. It is pinned, archived and restored as any memory is."""
    workspace, shelf = access.workspace_of(request), _shelf(request.GET.get("kind", CardKind.RULE))
    search, archived = storable(request.GET.get("q", "")).strip(), "archived" in request.GET
    cards = shelf.cards(workspace)
    shown = cards.filter(~CURRENT if archived else CURRENT, memory__text__icontains=search)
    page = Paginator(shown.select_related("memory__usage"), PAGE).get_page(request.GET.get("p"))
    context = {
        "title": gettext("Knowledge"),
        "tabs": tabs(workspace),
        "tab": shelf.kind,
        "shelf": shelf,
        "search": search,
        "archived": archived,
        "archived_count": cards.exclude(CURRENT).count(),
        "page": page,
        "rows": [(card, edits.moves_of(card.memory), edits.editor_url(card.memory)) for card in page],
    }
    return console.render(request, "console/knowledge/list.html", context)


@console.page("knowledge/new/<kind>/", name="knowledge_add", needs=access.REVIEWERS)
def write(request: HttpRequest, kind: str) -> HttpResponse:
    workspace, shelf = access.workspace_of(request), _shelf(kind)
    form = _form_class(shelf, NewForm)(posted(request))
    if form.is_valid():
        with refusals_shown(form):
            content = shelf.knowhow(form.cleaned_data) if kind in FORMS else form.cleaned_data["text"]
            pinned = form.cleaned_data["pinned"]
            write_knowledge(workspace=workspace, content=content, pinned=pinned, actor=access.actor_of(request))
            messages.success(request, gettext("It is saved, and can be recalled for every user."))
            return redirect(shelf.url(workspace))
    context = {"title": shelf.add_label, "lead": shelf.purpose, "form": form, "back": shelf.url(workspace)}
    return console.render(request, "console/knowledge/form.html", context)


@console.page("knowledge/<uuid:pk>/", name="knowledge_edit", needs=access.REVIEWERS)
def edit(request: HttpRequest, pk: UUID) -> HttpResponse:
    knowledge = Memory.objects.filter(end_user=None, kind__in=list(FORMS)).select_related("workspace", "card")
    if (memory := knowledge.filter(pk=pk).first()) is None:
        raise Http404
    access.enter(request, memory.workspace)
    shelf = SHELVES[memory.kind]
    form = _form_class(shelf, edits.EditForm)(
        posted(request), initial={**memory.card.details, "version": memory.version}
    )
    if form.is_valid():
        with refusals_shown(form), form.unless_stale(memory):
            content, reason = shelf.knowhow(form.cleaned_data), form.cleaned_data["reason"]
            revise_knowledge(memory=memory, content=content, reason=reason, actor=access.actor_of(request))
            messages.success(request, gettext("The change is saved."))
            return redirect(shelf.url(memory.workspace))
    context = {"title": gettext("Edit"), "row": memory, "form": form, "back": shelf.url(memory.workspace)}
    return console.render(request, "console/knowledge/form.html", context)


def _shelf(kind: str) -> Shelf:
    if kind not in SHELVES:
        raise Http404
    return SHELVES[kind]


def _form_class(shelf: Shelf, ending: type[Ending]) -> type[Ending]:
    """A form with the shelf's fields, and then those of `ending`."""
    return type(shelf.form.__name__, (ending, shelf.form), {})


# --- Declared attributes


class AttributeForm(forms.Form):
    key = forms.CharField(
        label=_("Key"), max_length=declared_attributes.LONGEST_KEY, help_text=_("A noun, such as plan or shoe_size.")
    )
    description = forms.CharField(
        label=_("Description (optional)"), required=False, max_length=declared_attributes.LONGEST_DESCRIPTION
    )
    many = forms.BooleanField(label=_("A user can have several values at once"), required=False)


@console.page("knowledge/attributes/", name="attributes")
def attribute_listing(request: HttpRequest) -> HttpResponse:
    workspace = access.workspace_of(request)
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
    """Declare an attribute that an app reads and writes by key, or edit a declared one."""
    workspace = access.workspace_of(request)
    attribute = None if pk is None else get_object_or_404(Attribute, workspace=workspace, pk=pk)
    form = AttributeForm(posted(request), initial=forms.model_to_dict(attribute) if attribute else None)
    form.fields["key"].disabled = attribute is not None
    back = page_url("attributes", workspace.pk)
    if form.is_valid():
        with refusals_shown(form):
            key = form.cleaned_data["key"]
            taken = None if attribute else declared_attributes.find_attribute(workspace=workspace, key=key)
            if taken:
                form.add_error("key", gettext("This is declared already, as “%(key)s”.") % {"key": taken})
            else:
                saved = declared_attributes.declare(
                    workspace=workspace, actor=access.actor_of(request), **form.cleaned_data
                )
                messages.success(request, gettext("The attribute “%(key)s” is declared.") % {"key": saved})
                return redirect(back)
    title = gettext("Edit") if attribute else gettext("New attribute")
    return console.render(request, "console/knowledge/form.html", {"title": title, "form": form, "back": back})


@console.page("knowledge/attributes/<int:pk>/remove/", name="attribute_remove")
@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    workspace = access.workspace_of(request)
    attribute = get_object_or_404(Attribute, workspace=workspace, pk=pk)
    declared_attributes.undeclare(attribute=attribute, actor=access.actor_of(request))
    messages.success(request, gettext("“%(key)s” is no longer declared. Its cards stay.") % {"key": attribute})
    return redirect(page_url("attributes", workspace.pk))
