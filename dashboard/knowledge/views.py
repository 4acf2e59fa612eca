"""Listing, writing and editing knowledge. It is pinned, archived and restored as any memory is."""

from typing import TypeVar
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard import access, scope
from dashboard.admin.base import posted, refusals_shown
from dashboard.knowledge.shelves import CURRENT, SHELVES, Shelf, tabs
from dashboard.memories import edits
from dashboard.site import console
from layers.core.models import Memory
from layers.language.text import storable
from layers.semantic.knowhow import FORMS
from layers.semantic.knowledge import revise_knowledge, write_knowledge
from layers.semantic.models import Kind

PAGE = 50
Ending = TypeVar("Ending", bound=forms.Form)


class NewForm(forms.Form):
    pinned = forms.BooleanField(label=_("Pin it, so that it loads whatever the question"), required=False)


@console.page("knowledge/", name="knowledge")
def listing(request: HttpRequest) -> HttpResponse:
    workspace, shelf = scope.workspace_of(request), _shelf(request.GET.get("kind", Kind.RULE))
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
    workspace, shelf = scope.workspace_of(request), _shelf(kind)
    form = _joined(shelf, NewForm)(posted(request))
    if form.is_valid():
        with refusals_shown(form):
            content = shelf.knowhow(form.cleaned_data) if kind in FORMS else form.cleaned_data["text"]
            pinned = form.cleaned_data["pinned"]
            write_knowledge(workspace=workspace, content=content, pinned=pinned, actor=scope.actor_of(request))
            messages.success(request, gettext("It is saved, and can be recalled for every user."))
            return redirect(shelf.url(workspace))
    context = {"title": shelf.add_label, "lead": shelf.purpose, "form": form, "back": shelf.url(workspace)}
    return console.render(request, "console/knowledge/form.html", context)


@console.page("knowledge/<uuid:pk>/", name="knowledge_edit", needs=access.REVIEWERS)
def edit(request: HttpRequest, pk: UUID) -> HttpResponse:
    knowledge = Memory.objects.filter(subject=None, kind__in=list(FORMS)).select_related("workspace", "card")
    if (memory := knowledge.filter(pk=pk).first()) is None:
        raise Http404
    scope.enter(request, memory.workspace)
    shelf = SHELVES[memory.kind]
    form = _joined(shelf, edits.EditForm)(posted(request), initial={**memory.card.details, "version": memory.version})
    if form.is_valid():
        with refusals_shown(form), form.unless_stale(memory):
            content, reason = shelf.knowhow(form.cleaned_data), form.cleaned_data["reason"]
            revise_knowledge(memory=memory, content=content, reason=reason, actor=scope.actor_of(request))
            messages.success(request, gettext("The change is saved."))
            return redirect(shelf.url(memory.workspace))
    context = {"title": gettext("Edit"), "row": memory, "form": form, "back": shelf.url(memory.workspace)}
    return console.render(request, "console/knowledge/form.html", context)


def _shelf(kind: str) -> Shelf:
    if kind not in SHELVES:
        raise Http404
    return SHELVES[kind]


def _joined(shelf: Shelf, ending: type[Ending]) -> type[Ending]:
    """A form with the shelf's fields, and then those of `ending`."""
    return type(shelf.form.__name__, (ending, shelf.form), {})
