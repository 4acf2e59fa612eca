from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext, ngettext
from django.views.decorators.http import require_POST, require_safe

from dashboard import access, filters, scope
from dashboard.forgetting.curve import curve_of
from dashboard.forgetting.dry_run import dry_run
from dashboard.forgetting.forms import HORIZONS, PRESET_LABELS, ApplyForm, RestoreForm, RulesForm, ViewForm
from dashboard.forgetting.prospects import oldest_first, prospects, prospects_in_order
from dashboard.forgetting.sleepers import forgotten_in, restore_all, sleepers
from dashboard.links import page_url, url_of
from dashboard.listing import MOST_COUNTED, CappedPaginator
from dashboard.site import console
from dashboard.tuning.settings import differences
from layers.core import drafts
from layers.core.models import Memory
from layers.core.models.memories import CURRENT_STATES
from layers.core.policy import policy_of
from layers.lifecycle.outlook import in_order_of_going
from layers.lifecycle.retention import PRESETS

PER_PAGE = 50
# No index holds the day on which a memory goes, since that follows from the policy.
MOST_WEIGHED = 15_000
DAYS_LISTED = 90
# Given long enough, most policies forget the same memories, and a dry run would show no difference.
DAYS_TRIED = 30


@console.page("forgetting/", name="forgetting")
@require_safe
def going_next(request: HttpRequest) -> HttpResponse:
    workspace, now = scope.workspace_of(request), timezone.now()
    asked = ViewForm(request.GET).chosen(days=DAYS_LISTED, memory=None)
    rules, form = policy_of(workspace).forgetting, filters.FilterForm([filters.end_user()], request.GET)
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
    workspace, form = (
        scope.workspace_of(request),
        filters.FilterForm([filters.end_user("memory__subject")], request.GET),
    )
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
        rows = forgotten_in(scope.workspace_of(request)).filter(pk__in=chosen)
        if done := restore_all(rows, actor=scope.actor_of(request)):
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
    workspace = scope.workspace_of(request)
    live, days = policy_of(workspace).forgetting, ViewForm(request.GET).chosen(days=DAYS_TRIED)["days"]
    form = RulesForm(request.GET, live=live)
    context: dict[str, Any] = {"form": form, "days": days}
    if form.is_valid():
        context["run"] = dry_run(workspace, live, form.rules, by=timezone.now() + timedelta(days=days))
        settings = drafts.settings_of(policy_of(workspace))
        context["changed"] = differences(settings, settings | drafts.flattened({"forgetting": form.changes()}))
        context["apply"] = form.changes() and ApplyForm(initial={"live_version": workspace.policy_version})
    tried = form.rules.model_dump() if form.is_valid() else {}
    context["presets"] = [(name, PRESET_LABELS[name], one.items() <= tried.items()) for name, one in PRESETS.items()]
    return _render(request, "dry_run", context)


@console.page("forgetting/draft/", name="forgetting_draft")
@require_POST
def put_in_draft(request: HttpRequest) -> HttpResponse:
    workspace = scope.workspace_of(request)
    if not (changes := _tried_changes(request)):
        return _back_to_dry_run(request)
    drafts.edit_draft(workspace=workspace, changes=changes, actor=scope.actor_of(request))
    messages.success(request, gettext("The draft is saved."))
    return redirect(page_url("tuning", workspace.pk))


@console.page("forgetting/publish/", name="forgetting_publish", needs=access.ADMINS)
@require_POST
@transaction.atomic
def publish(request: HttpRequest) -> HttpResponse:
    workspace, form = scope.workspace_of(request), ApplyForm(request.POST)
    drafts.lock_policy(workspace)
    if not form.is_valid():
        told = gettext("Nothing was published. Give a reason, in up to %(most)d characters.")
        messages.error(request, told % {"most": drafts.LONGEST_REASON})
    elif form.cleaned_data["live_version"] != workspace.policy_version:
        messages.error(request, gettext("The policy has changed meanwhile, so nothing was published. Look again."))
    elif changes := _tried_changes(request):
        reason, actor = form.cleaned_data["reason"], scope.actor_of(request)
        new = drafts.publish_changes(workspace=workspace, changes=changes, reason=reason, actor=actor)
        messages.success(request, gettext("Version %(number)d is in force.") % {"number": new.version})
        return redirect(url_of(new))
    return _back_to_dry_run(request)


def _tried_changes(request: HttpRequest) -> dict[str, Any]:
    form = RulesForm(request.GET, live=policy_of(scope.workspace_of(request)).forgetting)
    if form.is_valid() and form.changes():
        return {"forgetting": form.changes()}
    messages.error(request, gettext("Nothing was changed."))
    return {}


def _back_to_dry_run(request: HttpRequest) -> HttpResponse:
    return redirect(f"{reverse('admin:forgetting_dry_run')}?{request.GET.urlencode()}")


def _render(request: HttpRequest, tab: str, context: dict[str, Any]) -> HttpResponse:
    workspace = scope.workspace_of(request)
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
