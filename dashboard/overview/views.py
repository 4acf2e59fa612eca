"""The console's home: is the memory healthy?"""

from dataclasses import replace

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext
from django.views.decorators.http import require_safe

from dashboard import scope
from dashboard.filters import LAST_DAY
from dashboard.forgetting.parts import of_overview
from dashboard.links import page_url
from dashboard.overview import attention, tiles, trends
from dashboard.overview.llm import llm_part
from dashboard.overview.period import PRESETS, Period, chosen_period
from dashboard.overview.rows import Rows
from dashboard.site import console
from layers.core.models import Layer
from layers.observability import rollups
from layers.observability.backlog import backlog_of
from layers.observability.counting import catch_up
from layers.observability.figures import Figures

# The worker counts every ten seconds, so more than this is left only when it has been away.
COUNTING_SECONDS = 0.3
SHOWN_MEMORIES = 8
SHOWN_AGENTS = 20


@console.page("", name="index")
@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    workspace = scope.workspace_of(request)
    caught_up = catch_up(workspace.pk, seconds=COUNTING_SECONDS)
    (period, form), day = chosen_period(request.GET), timezone.localdate()
    rows = Rows(workspace.pk, period)
    todays = replace(rows, period=Period(day, day))

    ever, backlog = rollups.total(workspace), backlog_of(workspace)
    onwards = rollups.counted_days(workspace, period.first, LAST_DAY)
    today = rollups.counted_days(workspace, day, day).get(day, Figures())
    figures = Figures.of(one.counts for counted, one in onwards.items() if counted in period)
    before = {layer: ever.growth(layer) - sum(one.growth(layer) for one in onwards.values()) for layer in Layer}
    agents = rollups.by_agent(workspace, period.first, period.last, limit=SHOWN_AGENTS)
    most_loaded = rollups.most_loaded(workspace, period.first, period.last, limit=SHOWN_MEMORIES)
    context = {
        "title": gettext("Overview"),
        "concerns": attention.concerns(workspace, backlog),
        "caught_up": caught_up,
        "in_use": ever.writes or ever.recalls,
        "period": period,
        "form": form,
        "presets": [
            (label, page_url("index", workspace.pk, days=days), period == Period.ending(day, days))
            for days, label in PRESETS.items()
        ],
        "now": [tiles.of_today(today, todays), *tiles.of_backlog(backlog, workspace.pk)],
        "layers": [
            tiles.of_layer(layer, ever=ever, today=today, period=figures, rows=rows, todays=todays) for layer in Layer
        ],
        "recall": tiles.of_recall(figures, rows),
        "charts": trends.charts(trends.points_of(workspace, period, onwards), before=before, workspace_id=workspace.pk),
        "most_loaded": [(one, loads, rows.turns(user=one.subject, memory=one.pk)) for one, loads in most_loaded],
        "agents": [(agent, tiles.of_agent(agent, counted, rows)) for agent, counted in agents.items()],
        "forgetting": of_overview(workspace, period),
        "llm": llm_part(workspace, period),
        "agents_cut": len(agents) == SHOWN_AGENTS,
    }
    return console.render(request, "console/overview/page.html", context)
