"""The console's lists: admin's change list, with our filters and a count that stays cheap."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property
from typing import Any

from django import forms
from django.contrib.admin import ModelAdmin
from django.contrib.admin.templatetags.admin_list import result_headers
from django.contrib.admin.utils import label_for_field, lookup_field
from django.contrib.admin.views.main import ChangeList
from django.core.paginator import Page, Paginator
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse_lazy
from django.utils import timezone
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard.display import badge, show

# --- Filters

# A time zone must not be able to push a date off the calendar.
FIRST_DAY, LAST_DAY = date(1900, 1, 1), date(2999, 12, 31)


@dataclass(frozen=True)
class Filter:
    """One filter of a list: its parameter in the URL, its field, and the condition that a value stands for."""

    name: str
    field: forms.Field
    condition: Callable[[Any], Q]
    by_link: bool = False
    """Set by a link from another page, and shown only then."""


class FilterForm(forms.Form):
    """A list's filters as one form, so that each is validated and all of them live in the URL."""

    def __init__(self, filters: Sequence[Filter], given: Mapping[str, Any]) -> None:
        super().__init__(given, auto_id="filter_%s")
        self.filters = [each for each in filters if given.get(each.name) or not each.by_link]
        self.fields = {each.name: each.field for each in self.filters}

    def conditions(self) -> list[Q]:
        return [each.condition(value) for each in self.filters if (value := self.cleaned_data[each.name])]


class UserInput(forms.TextInput):
    """Suggests user ids while one is typed, since there are too many to list."""

    def __init__(self) -> None:
        suggestions = reverse_lazy("admin:core_enduser_suggest")
        super().__init__({"list": "user-ids", "data-suggest": suggestions, "autocomplete": "off"})


def exact(name: str, label: StrOrPromise, lookup: str) -> Filter:
    """A text box whose value must equal a field's."""
    return Filter(name, forms.CharField(label=label, required=False, strip=False), _equal(lookup))


def end_user(path: str = "end_user") -> Filter:
    """A text box for a user id. `path` leads from the listed model to its user."""
    field = forms.CharField(label=_("End user"), required=False, strip=False, widget=UserInput)
    return Filter("user", field, _equal(f"{path}__external_id"))


def choice(name: str, label: StrOrPromise, choices: Iterable[tuple[str, StrOrPromise]], lookup: str = "") -> Filter:
    """A menu whose value must equal a field's."""
    return Filter(name, _select(label, choices), _equal(lookup or name))


def cases(name: str, label: StrOrPromise, options: Mapping[str, tuple[StrOrPromise, Q]]) -> Filter:
    """A menu in which each option has a label and a condition of its own."""
    field = _select(label, [(value, text) for value, (text, _condition) in options.items()])
    return Filter(name, field, lambda value: options[value][1])


def linked(name: str, label: StrOrPromise, condition: Callable[[Any], Q]) -> Filter:
    """A filter by the id of a row, which only a link from another page sets."""
    return Filter(name, forms.UUIDField(label=label, required=False), condition, by_link=True)


def no_agent(lookup: str = "agent_id") -> Filter:
    """A filter for the rows without an agent id, which only a link sets."""
    field = forms.BooleanField(label=_("No agent id"), required=False)
    return Filter("no_agent", field, lambda _ticked: Q((lookup, "")), by_link=True)


def days(lookup: str) -> list[Filter]:
    """Filters for a first and a last day. Both are included, and are days in the workspace's time zone."""
    return [
        Filter("since", day_field(_("From")), _from_day(lookup)),
        Filter("until", day_field(_("To")), _until_day(lookup)),
    ]


def stored_days() -> list[Filter]:
    """Filters by the day of storing, for a list whose own days are those on which something was said."""
    return [
        Filter("stored_since", day_field(_("Stored from")), _from_day("created_at"), by_link=True),
        Filter("stored_until", day_field(_("Stored to")), _until_day("created_at"), by_link=True),
    ]


def day_field(label: StrOrPromise) -> forms.Field:
    limits = [MinValueValidator(FIRST_DAY), MaxValueValidator(LAST_DAY)]
    # A browser's date input drops a value in any other format, such as the Chinese one.
    widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")
    return forms.DateField(label=label, required=False, validators=limits, widget=widget)


def _from_day(lookup: str) -> Callable[[date], Q]:
    return lambda day: Q((f"{lookup}__gte", timezone.make_aware(datetime.combine(day, time.min))))


def _until_day(lookup: str) -> Callable[[date], Q]:
    return lambda day: Q((f"{lookup}__lte", timezone.make_aware(datetime.combine(day, time.max))))


def _equal(lookup: str) -> Callable[[Any], Q]:
    return lambda value: Q((lookup, value))


def _select(label: StrOrPromise, choices: Iterable[tuple[str, StrOrPromise]]) -> forms.Field:
    return forms.ChoiceField(label=label, required=False, choices=[("", _("Any")), *choices])


# --- The list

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
    """One value of a row, with its label.

    `name` is anything that `list_display` takes: a field, a path such as `episode__emotion`, or a method.
    """
    field, _, value = lookup_field(name, row, model_admin)
    if field and field.choices:
        label = dict(field.flatchoices).get(value, value)
        value = badge(value, label) if name in BADGED else label
    return Cell(name, capfirst(str(label_for_field(name, type(row), model_admin))), show(value))


class CappedPaginator(Paginator[Any]):
    @cached_property
    def count(self) -> int:
        """Count up to `MOST_COUNTED`. Counting a million turns would take longer than all the rest of the page."""
        assert isinstance(self.object_list, QuerySet)
        return self.object_list.order_by().values("pk")[:MOST_COUNTED].count()


class Listing(ChangeList):
    """Admin's change list, narrowed by the filters that its `ConsoleAdmin` declares."""

    model_admin: Any
    paginator: CappedPaginator

    def get_filters_params(self, params: dict[str, Any] | None = None) -> dict[str, Any]:
        """Give admin's own filtering nothing, so that a URL cannot make up a lookup of its own."""
        return {}

    def filters_for(self, request: HttpRequest) -> list[Filter]:
        return list(self.model_admin.filters)

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        self.form = FilterForm(self.filters_for(request), request.GET)
        rows: QuerySet[Any] = super().get_queryset(request)
        rows = rows.filter(*self.form.conditions()) if self.form.is_valid() else rows.none()
        # No index serves a search. For a rare word, the count and the page would each read the whole table.
        if self.query:
            found = list(rows.order_by().values_list("pk", flat=True)[:FEW_FOUND])
            if len(found) < FEW_FOUND:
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
