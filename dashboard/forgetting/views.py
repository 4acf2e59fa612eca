"""The forgetting pages: what goes next, what has been forgotten, and a dry run of other rules."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast, Right
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext, gettext_lazy, ngettext
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe
from pydantic import ValidationError

from dashboard import access, lists
from dashboard.display import page_url, url_of
from dashboard.forgetting.outlook import (
    Prospect,
    curve_of,
    forgotten_in,
    oldest_first,
    prospects,
    prospects_in_order,
    restore_all,
    sleepers,
)
from dashboard.labels import kind_label, layer_label
from dashboard.lists import MOST_COUNTED, CappedPaginator
from dashboard.overview.period import change, whole
from dashboard.site import console
from dashboard.tuning.forms import Setting, all_settings, differences, field_for, in_full
from layers.core import policy_drafts
from layers.core.models import Memory, State, Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.core.policy import Forgetting, policy_of
from layers.core.policy_drafts import LONGEST_REASON
from services.forgetting import sweep
from services.forgetting.retention import PRESETS, going, in_order_of_going

HORIZONS = {
    0: gettext_lazy("Next sweep"),
    7: gettext_lazy("7 days"),
    30: gettext_lazy("30 days"),
    90: gettext_lazy("90 days"),
    365: gettext_lazy("A year"),
}
PRESET_LABELS = {
    "assistant": gettext_lazy("Personal assistant"),
    "support": gettext_lazy("Customer support"),
    "news": gettext_lazy("News"),
}


class ForgettingViewForm(forms.Form):
    """What the page's own links choose. A value that makes no sense is as good as none."""

    days = forms.TypedChoiceField(choices=list(HORIZONS.items()), coerce=int, required=False, empty_value=None)
    memory = forms.UUIDField(required=False)

    def chosen(self, **usual: Any) -> dict[str, Any]:
        self.full_clean()
        return usual | {name: value for name, value in self.cleaned_data.items() if value is not None}


class RulesForm(forms.Form):
    """The rules to try. They live in the URL, and one that it leaves out is the preset's, or else the live one."""

    preset = forms.ChoiceField(choices=[(name, name) for name in PRESETS], required=False, widget=forms.HiddenInput)

    def __init__(self, given: QueryDict, *, live: Forgetting) -> None:
        self._live = live.model_dump()
        self._settings = [setting for setting in all_settings() if setting.section == "forgetting"]
        fields = {setting.key: field_for(setting) for setting in self._settings}
        start = self._live | PRESETS.get(given.get("preset", ""), {})
        super().__init__({name: fields[name].prepare_value(value) for name, value in start.items()} | given.dict())
        self.fields |= fields

    def clean(self) -> None:
        if self.errors:
            return
        try:
            self.rules = Forgetting.model_validate(self._live | self.changes())
        except ValidationError as error:
            for fault in error.errors():
                self.add_error(str(fault["loc"][0]), fault["msg"])

    def changes(self) -> dict[str, Any]:
        given = self.cleaned_data
        return {name: given[name] for name, now in self._live.items() if given.get(name, now) != now}

    def rows(self) -> list[tuple[Setting, forms.BoundField, str, bool]]:
        changed = self.changes()
        return [(one, self[one.key], in_full(self._live[one.key]), one.key in changed) for one in self._settings]


class ApplyForm(forms.Form):
    live_version = forms.IntegerField(widget=forms.HiddenInput)
    reason = forms.CharField(label=gettext_lazy("Reason"), max_length=LONGEST_REASON)


class IdsField(forms.Field):
    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[Any]:
        return [forms.UUIDField().clean(one) for one in value or []]


class RestoreForm(forms.Form):
    """The forgotten memories to restore. A row's own button restores that row, whatever is ticked."""

    only = forms.UUIDField(required=False)
    ticked = IdsField(required=False)

    def chosen(self) -> list[Any]:
        return [self.cleaned_data["only"]] if self.cleaned_data["only"] else list(self.cleaned_data["ticked"])


# --- The dry run

EXAMPLES = 5


@dataclass(frozen=True)
class RuleComparison:
    """One count under the live rules and under the tried ones."""

    label: str
    live: int
    tried: int
    most: int | None = None
    """Where counting stopped."""

    @property
    def cells(self) -> list[str]:
        counts = [whole(count) + "+" * (count == self.most) for count in (self.live, self.tried)]
        return [*counts, "?" if self.most in (self.live, self.tried) else change(self.tried - self.live)]


@dataclass(frozen=True)
class DryRun:
    kinds: list[RuleComparison]
    deletions: list[RuleComparison]
    more: int
    fewer: int
    would_go: list[Prospect]
    would_stay: list[Prospect]
    one_in: int
    """Above 1, only one memory in so many was tried, and the counts of memories are scaled up from those."""


def dry_run(workspace: Workspace, live: Forgetting, tried: Forgetting, *, by: datetime) -> DryRun:
    """Compare what other rules would forget by a given time with what the live ones will. It only reads.

    Both sets of rules meet the same sample, of all ages: stricter rules tell most on the younger memories.
    """
    active = Memory.objects.filter(workspace=workspace, state=State.ACTIVE)
    one_in = math.ceil(active.count() / MOST_COUNTED) or 1

    def kinds_going(rules: Forgetting) -> dict[UUID, tuple[str, str]]:
        rows = _sample(going(workspace, rules, by=by), one_in)
        return {pk: (layer, kind) for pk, layer, kind in rows.values_list("pk", "layer", "kind")}

    before = kinds_going(live)
    after = before if tried == live else kinds_going(tried)
    more, fewer = [pk for pk in after if pk not in before], [pk for pk in before if pk not in after]
    old, new = Counter(before.values()), Counter(after.values())
    now, then = _deletions(workspace, live), _deletions(workspace, tried)
    return DryRun(
        kinds=[
            RuleComparison(
                f"{layer_label(layer)} · {kind_label(kind)}", one_in * old[layer, kind], one_in * new[layer, kind]
            )
            for (layer, kind), _count in (old | new).most_common()
        ],
        deletions=[RuleComparison(label, count, then[label], MOST_COUNTED) for label, count in now.items()],
        more=one_in * len(more),
        fewer=one_in * len(fewer),
        would_go=prospects_in_order(more[:EXAMPLES], tried),
        would_stay=prospects_in_order(fewer[:EXAMPLES], tried),
        one_in=one_in,
    )


def _sample(memories: QuerySet[Memory], one_in: int) -> QuerySet[Memory]:
    """About one memory in `one_in`, chosen by the last digits of their ids, which are random."""
    last = f"{16**6 // one_in - 1:06x}"
    return memories.alias(digits=Right(Cast("pk", TextField()), 6)).filter(digits__lte=last)


def _deletions(workspace: Workspace, rules: Forgetting) -> dict[str, int]:
    """How many rows of each sort the rules would delete or empty today."""
    rows: dict[str, QuerySet[Any]] = {
        _("Forgotten memories purged"): sweep.past_grace(rules).filter(forgotten__workspace=workspace),
        _("Messages emptied"): sweep.messages_past(rules).filter(conversation__end_user__workspace=workspace),
        _("Turns deleted"): sweep.traces_past(rules).filter(workspace=workspace, end_user__isnull=False),
    }
    return {label: found.order_by().values("pk")[:MOST_COUNTED].count() for label, found in rows.items()}


# --- The pages

PER_PAGE = 50
# No index holds the day on which a memory goes, since that follows from the policy.
MOST_WEIGHED = 15_000
DAYS_LISTED = 90
# Given long enough, most policies forget the same memories, and a dry run would show no difference.
DAYS_TRIED = 30


@console.page("forgetting/", name="forgetting")
@require_safe
def going_next(request: HttpRequest) -> HttpResponse:
    """List the memories that the sweep will forget soonest, with the decay curve of one."""
    workspace, now = access.workspace_of(request), timezone.now()
    asked = ForgettingViewForm(request.GET).chosen(days=DAYS_LISTED, memory=None)
    rules, form = policy_of(workspace).forgetting, lists.FilterForm([lists.end_user()], request.GET)
    active = oldest_first(workspace)
    active = active.filter(*form.conditions()) if form.is_valid() else active.none()
    by = now + timedelta(days=asked["days"])
    weighed = in_order_of_going(workspace, rules, by=by).filter(pk__in=active.values("pk")[:MOST_WEIGHED])
    # Sorting reads every candidate anyway, so one pass gives the counts and the page.
    dated = [(pk, at) for pk, at in weighed.values_list("pk", "goes_at")[:MOST_COUNTED] if at and at <= by]
    page = Paginator([pk for pk, _at in dated], PER_PAGE).get_page(request.GET.get("p"))
    rows = prospects_in_order(list(page), rules)
    picked = Memory.objects.filter(workspace=workspace, pk=asked["memory"], state__in=CURRENT_STATES)
    focus = next(iter(prospects(picked, rules) or rows), None)
    context = {
        "form": form,
        "days": asked["days"],
        "page": page,
        "rows": rows,
        "due_now": sum(at <= now for _pk, at in dated),
        "first_day": dated and timezone.localdate(dated[0][1]),
        "sampled": active[MOST_WEIGHED:].exists() and MOST_WEIGHED,
        "focus": focus,
        "chart": focus and curve_of(focus),
    }
    return _render(request, "next", context)


@console.page("forgetting/forgotten/", name="forgetting_forgotten")
@require_safe
def forgotten(request: HttpRequest) -> HttpResponse:
    """List the forgotten memories, which can be restored."""
    workspace = access.workspace_of(request)
    form = lists.FilterForm([lists.end_user("memory__end_user")], request.GET)
    rows = forgotten_in(workspace)
    rows = rows.filter(*form.conditions()) if form.is_valid() else rows.none()
    page = CappedPaginator(rows, PER_PAGE).get_page(request.GET.get("p"))
    context = {"form": form, "page": page, "rows": sleepers(page, policy_of(workspace).forgetting)}
    return _render(request, "forgotten", context)


@console.page("forgetting/restore/", name="forgetting_restore")
@require_POST
def restore(request: HttpRequest) -> HttpResponse:
    form = RestoreForm(request.POST)
    if form.is_valid() and (chosen := set(form.chosen())):
        rows = forgotten_in(access.workspace_of(request)).filter(pk__in=chosen)
        if done := restore_all(rows, actor=access.actor_of(request)):
            told = ngettext("%(count)d memory is restored.", "%(count)d memories are restored.", done)
            messages.success(request, told % {"count": done})
        if left := len(chosen) - done:
            told = ngettext(
                "%(count)d was no longer among the forgotten.", "%(count)d were no longer among the forgotten.", left
            )
            messages.warning(request, told % {"count": left})
    else:
        messages.error(request, gettext("Tick the memories to restore."))
    return redirect(f"{reverse('admin:forgetting_forgotten')}?{request.GET.urlencode()}")


@console.page("forgetting/dry-run/", name="forgetting_dry_run")
@require_safe
def try_rules(request: HttpRequest) -> HttpResponse:
    """Show a dry run of the rules in the URL."""
    workspace = access.workspace_of(request)
    live, days = policy_of(workspace).forgetting, ForgettingViewForm(request.GET).chosen(days=DAYS_TRIED)["days"]
    form = RulesForm(request.GET, live=live)
    context: dict[str, Any] = {"form": form, "days": days}
    if form.is_valid():
        context["run"] = dry_run(workspace, live, form.rules, by=timezone.now() + timedelta(days=days))
        settings = policy_drafts.settings_of(policy_of(workspace))
        context["changed"] = differences(settings, settings | policy_drafts.flattened({"forgetting": form.changes()}))
        context["apply"] = form.changes() and ApplyForm(initial={"live_version": workspace.policy_version})
    tried = form.rules.model_dump() if form.is_valid() else {}
    context["presets"] = [(name, PRESET_LABELS[name], one.items() <= tried.items()) for name, one in PRESETS.items()]
    return _render(request, "dry_run", context)


@console.page("forgetting/draft/", name="forgetting_draft")
@require_POST
def put_in_draft(request: HttpRequest) -> HttpResponse:
    """Copy the tried rules into the draft policy."""
    workspace = access.workspace_of(request)
    if not (changes := _tried_changes(request)):
        return _back_to_dry_run(request)
    policy_drafts.edit_draft(workspace=workspace, changes=changes, actor=access.actor_of(request))
    messages.success(request, gettext("The draft is saved."))
    return redirect(page_url("tuning", workspace.pk))


@console.page("forgetting/publish/", name="forgetting_publish", needs=access.ADMINS)
@require_POST
@transaction.atomic
def publish(request: HttpRequest) -> HttpResponse:
    """Publish the tried rules, unless the policy has changed since they were shown."""
    workspace, form = access.workspace_of(request), ApplyForm(request.POST)
    policy_drafts.lock_policy(workspace)
    if not form.is_valid():
        told = gettext("Nothing was published. Give a reason, in up to %(most)d characters.")
        messages.error(request, told % {"most": policy_drafts.LONGEST_REASON})
    elif form.cleaned_data["live_version"] != workspace.policy_version:
        messages.error(request, gettext("The policy has changed meanwhile, so nothing was published. Look again."))
    elif changes := _tried_changes(request):
        reason, actor = form.cleaned_data["reason"], access.actor_of(request)
        new = policy_drafts.publish_changes(workspace=workspace, changes=changes, reason=reason, actor=actor)
        messages.success(request, gettext("Version %(number)d is in force.") % {"number": new.version})
        return redirect(url_of(new))
    return _back_to_dry_run(request)


def _tried_changes(request: HttpRequest) -> dict[str, Any]:
    """The URL's rules as changes to the policy. If there are none, or they are invalid, it leaves a notice."""
    form = RulesForm(request.GET, live=policy_of(access.workspace_of(request)).forgetting)
    if form.is_valid() and form.changes():
        return {"forgetting": form.changes()}
    messages.error(request, gettext("Nothing was changed."))
    return {}


def _back_to_dry_run(request: HttpRequest) -> HttpResponse:
    return redirect(f"{reverse('admin:forgetting_dry_run')}?{request.GET.urlencode()}")


def _render(request: HttpRequest, tab: str, context: dict[str, Any]) -> HttpResponse:
    workspace = access.workspace_of(request)
    tabs = [
        ("next", gettext("Going next"), page_url("forgetting", workspace.pk)),
        ("forgotten", gettext("Forgotten"), page_url("forgetting_forgotten", workspace.pk)),
        ("dry_run", gettext("Dry run"), page_url("forgetting_dry_run", workspace.pk)),
    ]
    shared = {
        "title": gettext("Forgetting"),
        "tab": tab,
        "tabs": tabs,
        "rules": policy_of(workspace).forgetting,
        "horizons": HORIZONS.items(),
        "most": MOST_COUNTED,
    }
    return console.render(request, f"console/forgetting/{tab}.html", shared | context)
