"""The share of spot checks that were confirmed, by week, and drawing a sample on demand."""

from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext, ngettext
from django.views.decorators.http import require_POST

from dashboard import access
from dashboard.display import Chart, page_url
from dashboard.site import console
from layers.core.models import ReviewItem, Workspace
from layers.core.policy import policy_of
from layers.core.reviews import SPOT_CHECK
from services.writing import spot_checks
from services.writing.spot_checks import Week

WEEKS_SHOWN = 26
LEAST_WEEKS_WIDE = 6


def chart_context(workspace: Workspace) -> dict[str, Any]:
    """The context of `console/spot_checks/chart.html`. It has one key, so it can join any page's context."""
    weeks = spot_checks.weeks_of(workspace, latest=WEEKS_SHOWN)
    shown = {
        "chart": _chart(weeks) if weeks else None,
        "answered": sum(week.answered for week in weeks),
        "confirmed": sum(week.confirmed for week in weeks),
        "open": spot_checks.checks_of(workspace).filter(state=ReviewItem.State.OPEN).count(),
        "size": policy_of(workspace).spot_check_size,
        "open_url": page_url("review", workspace.pk, kind=SPOT_CHECK),
        "answered_url": page_url("review", workspace.pk, kind=SPOT_CHECK, show="closed"),
    }
    return {"spot_checks": shown}


@console.page("review/draw/", name="spot_check_draw")
@require_POST
def draw_view(request: HttpRequest) -> HttpResponse:
    """Draw a sample of memories for checking, or say why none was drawn."""
    workspace = access.workspace_of(request)
    size = policy_of(workspace).spot_check_size
    if count := len(spot_checks.draw(workspace=workspace, actor=access.actor_of(request))):
        drawn = ngettext("%(count)d memory is drawn for a check.", "%(count)d memories are drawn for a check.", count)
        messages.success(request, drawn % {"count": count})
    elif not size:
        messages.warning(request, gettext("Spot checks are off: the policy's spot_check_size is 0."))
    elif spot_checks.checks_of(workspace).filter(state=ReviewItem.State.OPEN).count() >= size:
        messages.warning(request, gettext("A full sample is still unanswered, so no more was drawn."))
    else:
        messages.warning(request, gettext("No current memory is left to check."))
    return redirect(page_url("review", workspace.pk, kind=SPOT_CHECK))


def _chart(weeks: list[Week]) -> Chart:
    first, last = weeks[0].monday, weeks[-1].monday
    span = max((last - first).days // 7 + 1, LEAST_WEEKS_WIDE)
    counts = gettext("%(confirmed)d of %(answered)d confirmed")
    line = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": [week.monday for week in weeks],
        "y": [week.confirmed / week.answered for week in weeks],
        "text": [counts % vars(week) for week in weeks],
        "hovertemplate": "%{x|%Y-%m-%d}<br>%{text}<extra></extra>",
        "marker": {"size": 8},
        "cliponaxis": False,
    }
    shown = [last - timedelta(weeks=span - 1, days=3), last + timedelta(days=3)]
    mondays = [last - timedelta(weeks=back) for back in range(0, span, 1 + span // 7)]
    layout = {
        "xaxis": {"type": "date", "range": shown, "tickvals": mondays, "tickformat": "%m-%d", "showgrid": False},
        "yaxis": {"range": [0, 1.05], "tickformat": ".0%", "dtick": 0.25},
    }
    return Chart(gettext("The share of spot checks that were confirmed, by week."), [line], layout)
