"""Admin's change list, with our filters and a count that stays cheap."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib.admin import ModelAdmin
from django.contrib.admin.templatetags.admin_list import result_headers
from django.contrib.admin.utils import label_for_field, lookup_field
from django.contrib.admin.views.main import ChangeList
from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.text import capfirst

from dashboard.display import badge, show
from dashboard.filters import Filter, FilterForm

MOST_COUNTED = 10_000
FEW_FOUND = 500
# Choices that say how a row is doing, and so are shown in colour.
BADGED = {"state", "outcome"}


@dataclass(frozen=True)
class Cell:
    name: str
    label: str
    html: str


def cell(model_admin: ModelAdmin[Any], row: Model, name: str) -> Cell:
    """`name` is anything that `list_display` takes: a field, a path such as `episode__emotion`, or a method."""
    field, _, value = lookup_field(name, row, model_admin)
    if field and field.choices:
        label = dict(field.flatchoices).get(value, value)
        value = badge(value, label) if name in BADGED else label
    return Cell(name, capfirst(str(label_for_field(name, type(row), model_admin))), show(value))


class CappedPaginator(Paginator[Any]):
    @cached_property
    def count(self) -> int:
        """Counting a million turns would take longer than all the rest of the page."""
        assert isinstance(self.object_list, QuerySet)
        return self.object_list.order_by().values("pk")[:MOST_COUNTED].count()


class Listing(ChangeList):
    model_admin: Any
    paginator: CappedPaginator

    def get_filters_params(self, params: dict[str, Any] | None = None) -> dict[str, Any]:
        """Only the declared filters apply: a URL cannot make up a lookup of its own."""
        return {}

    def filters_for(self, request: HttpRequest) -> list[Filter]:
        return list(self.model_admin.filters)

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        self.form = FilterForm(self.filters_for(request), request.GET)
        rows: QuerySet[Any] = super().get_queryset(request)
        rows = rows.filter(*self.form.conditions()) if self.form.is_valid() else rows.none()
        # No index serves a search. For a rare word, the count and the page would each read the whole table.
        if self.query and len(found := list(rows.order_by().values_list("pk", flat=True)[:FEW_FOUND])) < FEW_FOUND:
            return rows.filter(pk__in=found)
        return rows

    @property
    def narrowed(self) -> bool:
        return bool(self.query) or self.form.has_changed()

    @property
    def capped(self) -> bool:
        return self.result_count >= MOST_COUNTED

    @property
    def page(self) -> Page[Any]:
        return self.paginator.get_page(self.page_num)

    def headers(self) -> list[tuple[str, dict[str, Any]]]:
        return list(zip(map(str, self.list_display), result_headers(self), strict=True))

    def rows(self) -> Iterator[tuple[Model, list[Cell]]]:
        for row in self.result_list:
            yield row, [cell(self.model_admin, row, str(name)) for name in self.list_display]
