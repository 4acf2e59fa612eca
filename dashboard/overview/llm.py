"""The overview's part on the LLM."""

from dataclasses import dataclass
from datetime import date, timedelta

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from dashboard.charts import Chart
from dashboard.links import list_url, page_url
from dashboard.overview.amounts import share, whole
from dashboard.overview.period import Period
from dashboard.overview.tiles import Tile
from dashboard.overview.trends import bars, chart
from layers.core import llm
from layers.core.models import Job, LlmUse, Workspace
from layers.core.policy import policy_of
from layers.observability import llm_use
from layers.observability.llm_use import Use


@dataclass(frozen=True)
class LlmPart:
    is_configured: bool
    is_on: bool
    model: str
    tiles: list[Tile]
    """Empty if the LLM is off and did nothing in the period."""
    charts: list[Chart]
    purposes: list[tuple[str, Use]]


def llm_part(workspace: Workspace, period: Period) -> LlmPart:
    rows = LlmUse.objects.filter(workspace=workspace, day__range=(period.first, period.last))
    purposes, is_on = llm_use.by_purpose(rows), llm.is_on(workspace)
    return LlmPart(
        is_configured=llm.is_configured(),
        is_on=is_on,
        model=settings.MEMORYHUB_LLM_MODEL,
        tiles=_tiles(workspace, period, llm_use.total(rows)) if is_on or purposes else [],
        charts=_charts(workspace, period, llm_use.by_day(rows)) if purposes else [],
        purposes=sorted(purposes.items(), key=lambda pair: -pair[1].tokens),
    )


def _tiles(workspace: Workspace, period: Period, use: Use) -> list[Tile]:
    jobs, today, cap = _jobs(workspace, period), llm.tokens_today(workspace), policy_of(workspace).llm.daily_tokens
    return [
        Tile(_("LLM calls"), whole(use.calls), jobs, _("By its jobs and by deep recalls, failed ones included.")),
        Tile(
            _("Failed calls"),
            whole(use.failures),
            list_url(Job, workspace.pk, lane=Job.Lane.LLM, state=Job.State.FAILED),
            _("No usable reply came. A job tries again before it fails."),
            share(use.failures / use.calls) if use.calls else "",
        ),
        Tile(_("LLM tokens"), whole(use.tokens), jobs, _("Of prompts and replies.")),
        Tile(
            _("LLM tokens today"),
            whole(today),
            page_url("tuning", workspace.pk),
            _("At the cap, its work waits for the next day.") if cap else _("The policy sets no daily cap."),
            _("%(share)s of %(cap)s") % {"share": share(today / cap), "cap": whole(cap)} if cap else "",
        ),
    ]


def _charts(workspace: Workspace, period: Period, counted: dict[date, Use]) -> list[Chart]:
    """From the first day with a call. Its use is not kept by the hour, so a single day has none."""
    first, last = min(counted), max(*counted, min(period.last, timezone.localdate()))
    if first == last:
        return []
    days = {str(day): day for day in (first + timedelta(n) for n in range((last - first).days + 1))}
    each = [counted.get(day, Use()) for day in days.values()]
    calls = [
        bars(_("Answered"), [one.calls - one.failures for one in each], "var(--accent)"),
        bars(_("Failed"), [one.failures for one in each], "var(--amber)"),
    ]
    tokens = [
        bars(_("Prompt tokens"), [one.prompt_tokens for one in each], "var(--accent)"),
        bars(_("Reply tokens"), [one.completion_tokens for one in each], "var(--teal)"),
    ]
    urls = [_jobs(workspace, Period(day, day)) for day in days.values()]
    return [
        chart(_("LLM calls"), calls, days, urls, hoverformat=",d"),
        chart(_("LLM tokens"), tokens, days, urls, hoverformat=",d"),
    ]


def _jobs(workspace: Workspace, period: Period) -> str:
    return list_url(Job, workspace.pk, lane=Job.Lane.LLM, since=period.first, until=period.last)
