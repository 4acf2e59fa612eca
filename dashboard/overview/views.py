"""The console's home, which says whether the memory is healthy and what needs attention."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

from django.db.models import Count, F, Max, Sum
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from dashboard import access
from dashboard.display import list_url, page_url, url_of
from dashboard.forgetting.outlook import of_overview
from dashboard.lists import LAST_DAY
from dashboard.overview.figures import charts, llm_part, of_agent, of_backlog, of_layer, of_recall, of_today, points_of
from dashboard.overview.period import PRESETS, OverviewPeriod, RowLinks, chosen_period, duration, share, whole
from dashboard.site import console
from layers.core import llm
from layers.core.models import Job, Layer, Refusal, Workspace
from layers.core.policy import policy_of
from layers.procedural.models import Transition
from layers.procedural.release import WITHDRAWN
from services.evaluation.alerts import open_alerts
from services.metrics import backlog, rollups
from services.metrics.backlog import Backlog, backlog_of
from services.metrics.counting import catch_up
from services.metrics.figures import LOOK_BACK_DAYS, Figures, find_fall
from services.metrics.models import Pulse

# The worker counts every ten seconds, so more than this is left only when it has been away.
COUNTING_SECONDS = 0.3
SHOWN_MEMORIES = 8
SHOWN_AGENTS = 20


LONG_LAG = timedelta(minutes=2)
OLD_REVIEW = timedelta(days=7)
RECENT_WITHDRAWAL = timedelta(days=7)
SHOWN_CAUSES = 5


@console.page("", name="index")
@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    """Show the home page, after counting the events that the worker has not reached yet."""
    workspace = access.workspace_of(request)
    caught_up = catch_up(workspace.pk, seconds=COUNTING_SECONDS)
    (period, form), day = chosen_period(request.GET), timezone.localdate()
    rows = RowLinks(workspace.pk, period)
    todays = replace(rows, period=OverviewPeriod(day, day))

    ever, backlog = rollups.total(workspace), backlog_of(workspace)
    onwards = rollups.counted_days(workspace, period.first, LAST_DAY)
    today = rollups.counted_days(workspace, day, day).get(day, Figures())
    figures = Figures.of(one.counts for counted, one in onwards.items() if counted in period)
    before = {layer: ever.growth(layer) - sum(one.growth(layer) for one in onwards.values()) for layer in Layer}
    agents = rollups.by_agent(workspace, period.first, period.last, limit=SHOWN_AGENTS)
    most_loaded = rollups.most_loaded(workspace, period.first, period.last, limit=SHOWN_MEMORIES)
    context = {
        "title": gettext("Overview"),
        "concerns": concerns(workspace, backlog),
        "caught_up": caught_up,
        "in_use": ever.writes or ever.recalls,
        "period": period,
        "form": form,
        "presets": [
            (label, page_url("index", workspace.pk, days=days), period == OverviewPeriod.ending(day, days))
            for days, label in PRESETS.items()
        ],
        "now": [of_today(today, todays), *of_backlog(backlog, workspace.pk)],
        "layers": [
            of_layer(layer, ever=ever, today=today, period=figures, rows=rows, todays=todays) for layer in Layer
        ],
        "recall": of_recall(figures, rows),
        "charts": charts(points_of(workspace, period, onwards), before=before, workspace_id=workspace.pk),
        "most_loaded": [(one, loads, rows.turns(user=one.end_user, memory=one.pk)) for one, loads in most_loaded],
        "agents": [(agent, of_agent(agent, counted, rows)) for agent, counted in agents.items()],
        "forgetting": of_overview(workspace, period),
        "llm": llm_part(workspace, period),
        "agents_cut": len(agents) == SHOWN_AGENTS,
    }
    return console.render(request, "console/overview/page.html", context)


@dataclass(frozen=True)
class Concern:
    """Something that needs attention, in words."""

    tone: str
    headline: str
    advice: str
    url: str = ""
    action: tuple[str, str] | None = None
    """A button's label, and where it posts."""
    details: list[str] = field(default_factory=list)


def concerns(workspace: Workspace, backlog: Backlog) -> list[Concern]:
    """All that needs attention in a workspace, the gravest first."""
    today = timezone.localdate()
    found = [
        *_silent_processes(),
        *_failed_or_late_jobs(workspace, backlog),
        *_llm_trouble(workspace, backlog),
        *_refused_writes(workspace, today),
        *_evaluation_alerts(workspace),
        *_fallen_hit_rate(workspace, today),
        *_withdrawn_canaries(workspace),
        *_old_review_items(workspace, backlog),
    ]
    return sorted(found, key=lambda concern: concern.tone != "bad")


def _silent_processes() -> Iterator[Concern]:
    """A silent scheduler, or else a silent worker.

    An idle worker hears only from the scheduler, so without that its silence proves nothing.
    """
    seen = backlog.last_seen()
    scheduler, worker = seen.get(Pulse.Process.SCHEDULER), seen.get(Pulse.Process.WORKER)
    if backlog.is_silent(scheduler):
        last = scheduler
        headline = _("The scheduler is not running.")
        advice = _("Lost jobs are not picked up, cards do not expire, and no evaluation starts by itself.")
    elif backlog.is_silent(worker):
        last = worker
        headline = _("No worker is taking jobs.")
        advice = _("Messages are stored, but do not become memories.")
    else:
        return
    since = _("Last seen %(time)s ago.") % {"time": duration(timezone.now() - last)} if last else ""
    yield Concern("bad", headline, f"{advice} {since}".strip())


def _failed_or_late_jobs(workspace: Workspace, backlog: Backlog) -> Iterator[Concern]:
    failures = Job.objects.filter(workspace=workspace, state=Job.State.FAILED).exclude(lane=Job.Lane.LLM)
    by_lane = failures.values_list("lane").annotate(Count("pk")).order_by("lane")
    for lane, count in by_lane if backlog.failed else []:
        failed = ngettext("%(count)s job has failed.", "%(count)s jobs have failed.", count)
        yield Concern(
            "bad",
            failed % {"count": whole(count)},
            _("What a failed job was to remember is missing until it is retried."),
            list_url(Job, workspace.pk, state=Job.State.FAILED, lane=lane),
            (_("Retry all"), page_url("core_job_retry_failed", workspace.pk, lane=lane)),
        )
    if backlog.lag > LONG_LAG:
        yield Concern(
            "warning",
            _("The queue is %(time)s behind.") % {"time": duration(backlog.lag)},
            _("What was said since then may not be recalled yet."),
            list_url(Job, workspace.pk, state="unfinished"),
        )


def _llm_trouble(workspace: Workspace, backlog: Backlog) -> Iterator[Concern]:
    if not llm.is_on(workspace):
        return
    if count := backlog.llm_failed:
        failed = ngettext("%(count)s LLM job has failed.", "%(count)s LLM jobs have failed.", count)
        yield Concern(
            "warning",
            failed % {"count": whole(count)},
            _("What the hub stored without the LLM is in place. Only the LLM's improvements are missing."),
            list_url(Job, workspace.pk, state=Job.State.FAILED, lane=Job.Lane.LLM),
            (_("Retry all"), page_url("core_job_retry_failed", workspace.pk, lane=Job.Lane.LLM)),
        )
    cap = policy_of(workspace).llm.daily_tokens
    if cap and llm.tokens_today(workspace) >= cap:
        yield Concern(
            "warning",
            _("The LLM has reached today's cap of %(cap)s tokens.") % {"cap": whole(cap)},
            _("Its work waits for tomorrow, or for a higher llm.daily_tokens. The hub goes on without it."),
            page_url("tuning", workspace.pk),
        )


def _refused_writes(workspace: Workspace, today: date) -> Iterator[Concern]:
    recent = Refusal.objects.filter(workspace=workspace, day__gte=today - timedelta(1))
    causes = list(recent.values("route", "field", "code").annotate(times=Sum("count")).order_by("-times", "field"))
    if count := sum(cause["times"] for cause in causes):
        refused = ngettext(
            "%(count)s write was refused today or yesterday.",
            "%(count)s writes were refused today or yesterday.",
            count,
        )
        yield Concern(
            "warning",
            refused % {"count": whole(count)},
            _("Nothing of a refused write is stored. The agent was answered 400, with the reason."),
            details=["{times:,} × POST /{route} {field}: {code}".format(**cause) for cause in causes[:SHOWN_CAUSES]],
        )


def _evaluation_alerts(workspace: Workspace) -> Iterator[Concern]:
    for notice in open_alerts(workspace):
        acknowledge = f"{reverse('admin:evaluation_acknowledge', args=[notice.alert.pk])}?workspace={workspace.pk}"
        yield Concern("bad", notice.headline, notice.cause, url_of(notice.evaluation), (_("Acknowledge"), acknowledge))


def _fallen_hit_rate(workspace: Workspace, today: date) -> Iterator[Concern]:
    days = rollups.counted_days(workspace, today - timedelta(LOOK_BACK_DAYS + 1), today)
    if (fall := find_fall(days, today)) is None:
        return
    rates = {"before": share(fall.before), "after": share(fall.after)}
    if fall.layer:
        headline = _("%(layer)s hit rate fell from %(before)s to %(after)s.") % {"layer": fall.layer.label, **rates}
    else:
        headline = _("The hit rate fell from %(before)s to %(after)s.") % rates
    advice = _("Recalls since %(day)s, against the week before. A changed policy or user id can cause it.")
    missed = {"without": fall.layer.value} if fall.layer else {"result": "nothing"}
    url = RowLinks(workspace.pk, OverviewPeriod(fall.since, today)).turns(**missed)
    yield Concern("warning", headline, advice % {"day": fall.since}, url)


def _withdrawn_canaries(workspace: Workspace) -> Iterator[Concern]:
    """The canaries that the hub withdrew lately, each until somebody has moved the skill on."""
    by_the_hub = Transition.objects.filter(skill__workspace=workspace, reason=WITHDRAWN, actor__startswith="job:")
    recent = by_the_hub.filter(created_at__gte=timezone.now() - RECENT_WITHDRAWAL).select_related("skill")
    for withdrawal in recent.alias(latest=Max("skill__transitions")).filter(pk=F("latest")).order_by("-pk"):
        yield Concern(
            "warning",
            _("The canary of “%(skill)s” was withdrawn.") % {"skill": withdrawal.skill.name},
            _("Its runs succeeded less often than those of its control."),
            url_of(withdrawal.skill),
        )


def _old_review_items(workspace: Workspace, backlog: Backlog) -> Iterator[Concern]:
    if backlog.review_age > OLD_REVIEW:
        waiting = ngettext("%(count)s item needs a person.", "%(count)s items need a person.", backlog.to_review)
        yield Concern(
            "warning",
            _("A review item has waited for %(time)s.") % {"time": duration(backlog.review_age)},
            waiting % {"count": whole(backlog.to_review)},
            page_url("review", workspace.pk),
        )
