"""The base classes of the console's lists. None has Django admin's editing views: a write goes through a service."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, ClassVar, TypeVar, cast
from uuid import UUID

from django.contrib.admin import ModelAdmin
from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet, UUIDField
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern
from django.utils.text import capfirst
from django_stubs_ext import StrOrPromise

from dashboard import access
from dashboard.access import Needs
from dashboard.display import url_name
from dashboard.lists import CappedPaginator, Filter, Listing, cell
from dashboard.site import console, current_entry
from layers.core.errors import InvalidInput
from layers.core.models import Workspace

Row = TypeVar("Row", bound=Model)


class ConsoleAdmin(ModelAdmin[Row]):
    """A list at `<slug>/`, whose first column leads to a page for each row."""

    slug: str
    purpose: StrOrPromise
    """One line under the list's title."""
    needs = access.USUAL
    """For each of its routes that declares nothing else."""
    when_empty: StrOrPromise = ""
    example = ""
    """The API route that fills the list, for the empty page's curl line."""
    add_label: StrOrPromise = ""
    """The button that leads to the route named `add`, for a list that has one."""
    filters: Sequence[Filter] = ()
    facts: Sequence[str] = ()
    """What a row's own page lists, named as in `list_display`."""
    detail_template = "console/detail.html"

    change_list_template = "console/list.html"
    actions = None
    list_per_page = 50
    list_max_show_all = 0
    paginator = CappedPaginator
    show_full_result_count = False
    sortable_by: ClassVar[list[str]] = []

    def has_view_permission(self, request: HttpRequest, obj: Row | None = None) -> bool:
        return True

    def has_add_permission(self, request: HttpRequest) -> bool:
        return bool(self.add_label) and console.may(request, url_name(self.model, "add"), "POST")

    def has_change_permission(self, request: HttpRequest, obj: Row | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Row | None = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        return [self.route("", self.changelist_view, "changelist"), self.route("<pk>/", self.detail_view, "change")]

    def route(
        self, pattern: str, view: Callable[..., HttpResponseBase], name: str, needs: Needs | None = None
    ) -> URLPattern:
        """A URL under the list's own, named as admin names its routes and guarded by `needs`."""
        named = url_name(self.model, name)
        return console.guarded(f"{self.slug}/{pattern}", view, name=named, needs=needs or self.needs)

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[Listing]:
        return Listing

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        entry = current_entry(request)
        title = entry.label if entry else capfirst(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"title": title, **(extra_context or {})})

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Row], search_term: str
    ) -> tuple[QuerySet[Row], bool]:
        """Search as admin does, except that an id from the API finds its row."""
        pk = _as_uuid(search_term) if isinstance(self.opts.pk, UUIDField) else None
        if pk and (found := queryset.filter(pk=pk)).exists():
            return found, False
        return super().get_search_results(request, queryset, search_term)

    def find(self, request: HttpRequest, pk: str) -> Row:
        """The row that a URL names, or a 404."""
        return _row_or_404(self.get_queryset(request), pk)

    def detail_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        return self.detail_page(request, self.find(request, pk))

    def detail_page(self, request: HttpRequest, row: Row, **more: object) -> HttpResponse:
        context = {"row": row, "title": str(row), "facts": [cell(self, row, name) for name in self.facts_of(row)]}
        return console.render(request, self.detail_template, context | self.detail_context(request, row) | more)

    def facts_of(self, row: Row) -> Sequence[str]:
        """Which of `facts` to list for this row."""
        return self.facts

    def detail_context(self, request: HttpRequest, row: Row) -> dict[str, Any]:
        """What a subclass adds to the context of a row's page."""
        return {}

    def form_page(
        self, request: HttpRequest, form: BaseForm, *, title: StrOrPromise, submit: str, **more: object
    ) -> HttpResponse:
        return console.render(request, "console/form.html", {"form": form, "title": title, "submit": submit, **more})


class ScopedAdmin(ConsoleAdmin[Row]):
    """A list of rows that belong to a workspace. It shows only those of the current one."""

    workspace_path = "workspace"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Row]:
        return super().get_queryset(request).filter(**{self.workspace_path: access.workspace_of(request)})

    def find(self, request: HttpRequest, pk: str) -> Row:
        """The row that a URL names, or a 404. A row of another workspace switches to that one, for a member of it."""
        row = _row_or_404(self.model._default_manager.select_related(self.workspace_path), pk)
        access.enter(request, cast(Workspace, reduce(getattr, self.workspace_path.split("__"), row)))
        return row


def posted(request: HttpRequest) -> Any:
    """The data to bind a form to, or None for a form that has not been sent."""
    return request.POST if request.method == "POST" else None


@contextmanager
def refusals_shown(form: BaseForm) -> Iterator[None]:
    """Turn a service's `InvalidInput` into an error of the form. The view goes on after the block."""
    try:
        yield
    except InvalidInput as error:
        form.add_error(error.field if error.field in form.fields else None, str(error))


def _row_or_404(rows: QuerySet[Row], pk: str) -> Row:
    try:
        row = rows.filter(pk=pk).first()
    except (ValidationError, ValueError) as error:
        raise Http404 from error
    if row is None:
        raise Http404
    return row


def _as_uuid(text: str) -> UUID | None:
    try:
        return UUID(text.strip())
    except ValueError:
        return None
