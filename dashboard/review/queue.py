"""Which items a URL asks for, and in what order. The list and an item's own page share it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Count, Max, Q, QuerySet, Window
from django.http import QueryDict
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard import access
from dashboard.lists import MOST_COUNTED
from dashboard.review.kinds import KINDS
from layers.core import reviews
from layers.core.models import EndUser, ReviewItem, Workspace

Items = QuerySet[ReviewItem]
State = ReviewItem.State


@dataclass(frozen=True)
class Tab:
    label: StrOrPromise
    narrow: Callable[[Items], Items]
    purpose: StrOrPromise
    when_empty: StrOrPromise
    latest_by: str = ""
    """Empty for a tab that puts the most consequential first."""


WAITING = Tab(
    _("Waiting"),
    reviews.waiting,
    _("What needs a person, the most consequential first."),
    _("An item appears here when a skill, a conflict, a reported memory or a spot check needs a decision."),
)
TABS = {
    "": WAITING,
    "snoozed": Tab(
        _("Snoozed"),
        reviews.snoozed,
        _("What was put off. Each item returns by itself."),
        _("Snooze a waiting item to put it off for a day, a week or a month."),
    ),
    "asking": Tab(
        _("Asking the user"),
        lambda items: items.filter(state=State.ASKING),
        _("What the agent has been told to ask. The user's answer closes an item."),
        _("When only the user can know, have the agent ask them."),
    ),
    "automatic": Tab(
        _("Automatic"),
        lambda items: items.filter(state=State.NOTICE),
        _("What the hub did by itself, the latest first. You can reverse it."),
        _("When a user states a change, the new statement replaces the old one, and that is listed here."),
        latest_by="created_at",
    ),
    "closed": Tab(
        _("Closed"),
        lambda items: items.filter(state__in=[State.DECIDED, State.MOOT]),
        _("What a person decided or newer evidence closed, the latest first."),
        _("A decided item is kept here, where it can be undone."),
        latest_by="decided_at",
    ),
}


class QueueForm(forms.Form):
    show = forms.ChoiceField(required=False, choices=[(name, name) for name in TABS])
    user = forms.ModelChoiceField(
        EndUser.objects.none(),
        required=False,
        error_messages={"invalid_choice": _("This workspace has no end user with that id.")},
    )
    q = forms.CharField(required=False, max_length=200)
    kind = forms.ChoiceField(
        label=_("Kind"),
        required=False,
        choices=lambda: [("", _("Any")), *((kind.name, kind.label) for kind in KINDS.values())],
    )
    group = forms.ChoiceField(
        label=_("Group by"), required=False, choices=[("", _("No grouping")), ("user", _("User"))]
    )

    def __init__(self, workspace: Workspace, given: QueryDict) -> None:
        super().__init__(given, auto_id="filter_%s")
        users = self.fields["user"]
        assert isinstance(users, forms.ModelChoiceField)
        users.queryset = EndUser.objects.filter(workspace=workspace)


class Queue:
    """The review items of a workspace that a URL's tab and filters select."""

    def __init__(self, workspace: Workspace, given: QueryDict) -> None:
        self.workspace, self.form = workspace, QueueForm(workspace, given)
        self.is_valid = self.form.is_valid()
        self.asked: dict[str, Any] = {name: value for name, value in self.form.cleaned_data.items() if value}
        self.tab = TABS[self.asked.get("show", "")]

    @property
    def narrowed(self) -> bool:
        return not self.is_valid or bool(self.asked.keys() & {"user", "q", "kind"})

    def items(self) -> Items:
        """The items in the tab's order, grouped by user if the URL asks for that."""
        items = self.tab.narrow(self._matching())
        if self.tab.latest_by:
            items = items.order_by(f"-{self.tab.latest_by}", "-pk")
        if "group" not in self.asked:
            return items
        # A user's place is that of their foremost item.
        foremost = Window(Max(self.tab.latest_by or "consequence"), partition_by="end_user")
        grouped = items.annotate(group_size=Window(Count("pk"), partition_by="end_user"))
        return grouped.order_by(foremost.desc(), "end_user", *items.query.order_by)

    def ids(self) -> list[UUID]:
        return list(self.items().values_list("pk", flat=True)[:MOST_COUNTED])

    def tabs(self) -> list[tuple[Tab, int, str]]:
        """Each tab, with its count and address under these filters."""
        return [(tab, tab.narrow(self._matching()).count(), self.url(show=name)) for name, tab in TABS.items()]

    def url(self, pk: UUID | None = None, **changes: object) -> str:
        """The address of the list, or of one item's page, with these filters."""
        path = reverse("admin:review_item", args=[pk]) if pk else reverse("admin:review")
        query = {access.PARAMETER: self.workspace, **self.asked, **changes}
        return f"{path}?{urlencode({name: getattr(value, 'pk', value) for name, value in query.items() if value})}"

    def _matching(self) -> Items:
        items = reviews.by_consequence(self.workspace)
        if user := self.asked.get("user"):
            items = items.filter(end_user=user)
        if kind := self.asked.get("kind"):
            items = items.filter(kind=kind)
        if words := self.asked.get("q"):
            places = ("memory__text", "other__text", "proposal__text", "note", "end_user__external_id")
            items = items.filter(Q(*((f"{place}__icontains", words) for place in places), _connector=Q.OR))
        return items if self.is_valid else items.none()


def in_full(items: Items) -> Items:
    """Fetch with the items all that their kinds show."""
    return items.select_related("end_user", *(path for kind in KINDS.values() for path in kind.related))
