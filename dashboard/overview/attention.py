"""What needs attention, in words, the gravest first."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta

from django.db.models import Count, F, Max, Sum
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dashboard.links import list_url, page_url, url_of
from dashboard.overview.amounts import duration, share, whole
from dashboard.overview.period import Period
from dashboard.overview.rows import Rows
from layers.core import llm
from layers.core.models import Job, Refusal, Workspace
from layers.core.policy import policy_of
from layers.evaluation.alerts import open_alerts
from layers.observability import pulses, rollups
from layers.observability.backlog import Backlog
from layers.observability.falls import LOOK_BACK_DAYS, find_fall
from layers.observability.models import Pulse
from layers.procedural.models import Transition
from layers.procedural.trials import WITHDRAWN

LONG_LAG = timedelta(minutes=2)
OLD_REVIEW = timedelta(days=7)
RECENT_WITHDRAWAL = timedelta(days=7)
SHOWN_CAUSES = 5


@dataclass(frozen=True)
class Concern:
    tone: str
    headline: str
    advice: str
    url: str = ""
    action: tuple[str, str] | None = None
    """A button's label, and where it posts."""
    details: list[str] = field(default_factory=list)


def concerns(workspace: Workspace, backlog: Backlog) -> list[Concern]:
    today = timezone.localdate()
    found = [
        *_processes(),
        *_jobs(workspace, backlog),
        *_llm(workspace, backlog),
        *_refusals(workspace, today),
        *_evaluations(workspace),
        *_hit_rate(workspace, today),
        *_canaries(workspace),
        *_review(workspace, backlog),
    ]
    return sorted(found, key=lambda concern: concern.tone != "bad")


def _processes() -> Iterator[Concern]:
    """An idle worker hears only from the scheduler, so without that its silence proves nothing."""
    seen = pulses.last_seen()
    if pulses.is_silent(last := seen.get(Pulse.Process.SCHEDULER)):
        headline = _("The scheduler is not running.")
        advice = _("Lost jobs are not picked up, cards do not expire, and no evaluation starts by itself.")
    elif pulses.is_silent(last := seen.get(Pulse.Process.WORKER)):
        headline = _("No worker is taking jobs.")
        advice = _("Messages are stored, but do not become memories.")
    else:
        return
    since = _("Last seen %(time)s ago.") % {"time": duration(timezone.now() - last)} if last else ""
    yield Concern("bad", headline, f"{advice} {since}".strip())


def _jobs(workspace: Workspace, backlog: Backlog) -> Iterator[Concern]:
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


def _llm(workspace: Workspace, backlog: Backlog) -> Iterator[Concern]:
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
    if (cap := policy_of(workspace).llm.daily_tokens) and llm.tokens_today(workspace) >= cap:
        yield Concern(
            "warning",
            _("The LLM has reached today's cap of %(cap)s tokens.") % {"cap": whole(cap)},
            _("Its work waits for tomorrow, or for a higher llm.daily_tokens. The hub goes on without it."),
            page_url("tuning", workspace.pk),
        )


def _refusals(workspace: Workspace, today: date) -> Iterator[Concern]:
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


def _evaluations(workspace: Workspace) -> Iterator[Concern]:
    for notice in open_alerts(workspace):
        acknowledge = f"{reverse('admin:evaluation_acknowledge', args=[notice.alert.pk])}?workspace={workspace.pk}"
        yield Concern("bad", notice.headline, notice.cause, url_of(notice.evaluation), (_("Acknowledge"), acknowledge))


def _hit_rate(workspace: Workspace, today: date) -> Iterator[Concern]:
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
    url = Rows(workspace.pk, Period(fall.since, today)).turns(**missed)
    yield Concern("warning", headline, advice % {"day": fall.since}, url)


def _canaries(workspace: Workspace) -> Iterator[Concern]:
    """Until somebody has moved the skill on."""
    by_the_hub = Transition.objects.filter(skill__workspace=workspace, reason=WITHDRAWN, actor__startswith="job:")
    recent = by_the_hub.filter(created_at__gte=timezone.now() - RECENT_WITHDRAWAL).select_related("skill")
    for withdrawal in recent.alias(latest=Max("skill__transitions")).filter(pk=F("latest")).order_by("-pk"):
        yield Concern(
            "warning",
            _("The canary of “%(skill)s” was withdrawn.") % {"skill": withdrawal.skill.name},
            _("Its runs succeeded less often than those of its control."),
            url_of(withdrawal.skill),
        )


def _review(workspace: Workspace, backlog: Backlog) -> Iterator[Concern]:
    if backlog.review_age > OLD_REVIEW:
        waiting = ngettext("%(count)s item needs a person.", "%(count)s items need a person.", backlog.to_review)
        yield Concern(
            "warning",
            _("A review item has waited for %(time)s.") % {"time": duration(backlog.review_age)},
            waiting % {"count": whole(backlog.to_review)},
            page_url("review", workspace.pk),
        )
