"""The list of evaluations, and the page of one."""

from collections import defaultdict
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.html import format_html_join
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import access, lists, spot_checks
from dashboard.admin.base import ScopedAdmin
from dashboard.display import badge, code, list_url, url_of
from dashboard.evaluation import scores
from dashboard.evaluation.scores import has_failed, outcomes_of, scores_of, summary_of
from dashboard.labels import actor_label
from dashboard.site import console
from layers.core.errors import InvalidInput
from services.evaluation import alerts, runs
from services.evaluation.alerts import notice_of
from services.evaluation.comparing import RunComparison, compare
from services.evaluation.models import Alert, Evaluation, GoldenQuestion, Result
from services.evaluation.scores import Metric, summarise

# --- One evaluation

QUESTIONS_A_PAGE = 25
BASELINES_OFFERED = 30
BY_SET = (Metric.IN_PROMPT, Metric.RECALL_AT_10, Metric.MRR)


def progress_of(evaluation: Evaluation) -> dict[str, int]:
    """How many questions an unfinished evaluation has asked, of how many."""
    total = GoldenQuestion.objects.filter(workspace=evaluation.workspace_id).count()
    return {"asked": evaluation.results.count(), "total": total}


def report_context(request: HttpRequest, evaluation: Evaluation) -> dict[str, Any]:
    """A finished evaluation's page, compared with its baseline or with the run that the URL names as `against`."""
    alert = Alert.objects.filter(evaluation=evaluation).select_related("delivery", "baseline").first()
    others = Evaluation.objects.filter(workspace=evaluation.workspace_id).exclude(finished_at=None)
    others = others.exclude(pk=evaluation.pk).order_by("-at")
    baseline = alert.baseline if alert else evaluation.baseline
    if named := request.GET.get("against"):
        baseline = get_object_or_404(others, pk=_as_id(named))
    comparison = compare(baseline, evaluation) if baseline else None
    results = list(evaluation.results.select_related("question__end_user", "question__golden_set").order_by("question"))
    return {
        "lead": summary_of(evaluation, comparison),
        "notice": alert and notice_of(alert),
        "baseline": baseline,
        "baselines": list(dict.fromkeys([*others[:BASELINES_OFFERED], *filter(None, [baseline])])),
        "compared": len(comparison.pairs) if comparison else 0,
        "scores": scores_of(evaluation, comparison),
        "sets": _figures_by_set(evaluation, results),
        **_question_tabs(request, results, comparison),
    }


def _as_id(text: str) -> UUID:
    with suppress(ValueError):
        return UUID(text)
    raise Http404


def _question_tabs(request: HttpRequest, results: list[Result], comparison: RunComparison | None) -> dict[str, Any]:
    """The tabs that sort a run's questions by result, and one page of the chosen tab."""
    tabs = {"failing": (gettext("Failing"), list(filter(has_failed, results))), "all": (gettext("All"), results)}
    if comparison:
        worse, better = ([pair.after for pair in pairs] for pairs in (comparison.worse, comparison.better))
        tabs = {"worse": (gettext("Got worse"), worse), "better": (gettext("Got better"), better)} | tabs
    if (shown := request.GET.get("show", "")) not in tabs:
        shown = next((name for name in ("worse", "failing") if name in tabs and tabs[name][1]), "all")
    page = Paginator(tabs[shown][1], QUESTIONS_A_PAGE).get_page(request.GET.get("p"))
    earlier = {pair.question.pk: pair.before for pair in comparison.pairs} if comparison else {}
    return {
        "tabs": [(name, label, len(rows)) for name, (label, rows) in tabs.items()],
        "shown": shown,
        "page": page,
        "outcomes": outcomes_of(list(page), earlier),
    }


def _figures_by_set(evaluation: Evaluation, results: list[Result]) -> list[dict[str, Any]]:
    """The figures of each golden set. Empty if there is only one, since the run's own figures are then that set's."""
    scores = defaultdict(list)
    for result in results:
        scores[result.question.golden_set.name].append(result.scores)
    return [
        {
            "name": name,
            "url": list_url(GoldenQuestion, evaluation.workspace_id, set=name),
            "count": len(scores[name]),
            "figures": [(metric.label, figures[metric].value if metric in figures else None) for metric in BY_SET],
        }
        for name in (sorted(scores) if len(scores) > 1 else ())
        for figures in [summarise(scores[name])]
    ]


# --- The list

KINDS = {
    "live": (_("Under the live policy"), Q(trial=False)),
    "trial": (_("Trial"), Q(trial=True)),
    "alert": (_("Raised an alert"), Q(alert__isnull=False)),
}
LEADING = (Metric.IN_PROMPT, Metric.RECALL_AT_10, Metric.MRR, Metric.TOKENS)


@admin.register(Evaluation, site=console)
class EvaluationAdmin(ScopedAdmin[Evaluation]):
    slug = "evaluations"
    purpose = _("Does recall still find what it should? The golden questions are asked again every week.")
    when_empty = _("An evaluation asks every golden question, and scores what comes back. Agents notice nothing.")
    change_list_template = "console/evaluation/home.html"
    detail_template = "console/evaluation/run.html"
    list_display = ["at", "standing", "questions", "in_prompt", "recall", "mrr", "tokens", "policy", "trigger"]
    ordering = ["-at", "-id"]
    search_fields = ["actor"]
    search_help_text = _("Who started it, or its id")
    filters = [lists.cases("kind", _("Kind"), KINDS), *lists.days("at")]
    facts = ["at", "finished_at", "trigger", "started_by", "policy", "depth", "questions", "job", "identifier"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Evaluation]:
        return super().get_queryset(request).select_related("job", "alert")

    def get_urls(self) -> list[URLPattern]:
        return [self.route("run/", require_POST(self.run_view), "run"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        workspace = access.workspace_of(request)
        latest = runs.live_runs(workspace).first()
        context = {
            "notices": alerts.open_alerts(workspace),
            "has_questions": GoldenQuestion.objects.filter(workspace=workspace).exists(),
            "latest": latest,
            "leading": [score for score in scores_of(latest) if score.metric in LEADING] if latest else [],
            "chart": scores.chart_of(workspace),
        }
        return super().changelist_view(request, context | spot_checks.chart_context(workspace))

    def detail_context(self, request: HttpRequest, row: Evaluation) -> dict[str, Any]:
        title = {"title": gettext("Evaluation of %(time)s") % {"time": row}}
        return title | (report_context(request, row) if row.finished_at else progress_of(row))

    def run_view(self, request: HttpRequest) -> HttpResponse:
        workspace = access.workspace_of(request)
        try:
            return redirect(url_of(runs.ensure_evaluation(workspace=workspace, actor=access.actor_of(request))))
        except InvalidInput as error:
            messages.warning(request, str(error))
            return redirect(list_url(GoldenQuestion, workspace.pk))

    @admin.display(description=_("State"))
    def standing(self, run: Evaluation) -> str:
        marks = [badge("candidate", gettext("Trial"))] if run.trial else []
        if not run.finished_at and run.job:
            marks.append(badge(run.job.state, run.job.get_state_display()))
        elif hasattr(run, "alert"):
            marks.append(badge("failed", gettext("Alert")))
        return format_html_join(" ", "{}", ([mark] for mark in marks or [badge("done", gettext("Done"))]))

    @admin.display(description=Metric.IN_PROMPT.label)
    def in_prompt(self, run: Evaluation) -> float | None:
        return _value(run, Metric.IN_PROMPT)

    @admin.display(description=Metric.RECALL_AT_10.label)
    def recall(self, run: Evaluation) -> float | None:
        return _value(run, Metric.RECALL_AT_10)

    @admin.display(description=Metric.MRR.label)
    def mrr(self, run: Evaluation) -> float | None:
        return _value(run, Metric.MRR)

    @admin.display(description=Metric.TOKENS.label)
    def tokens(self, run: Evaluation) -> int | None:
        return None if (tokens := _value(run, Metric.TOKENS)) is None else round(tokens)

    @admin.display(description=_("Policy"))
    def policy(self, run: Evaluation) -> str:
        return f"v{run.policy_version}" if run.draft_policy is None else gettext("A draft")

    @admin.display(description=_("actor"))
    def started_by(self, run: Evaluation) -> str:
        return actor_label(run.actor)

    @admin.display(description=_("id"))
    def identifier(self, run: Evaluation) -> str:
        return code(run.pk)


@console.page("evaluations/alerts/<uuid:pk>/acknowledge/", name="evaluation_acknowledge")
@require_POST
def acknowledge_view(request: HttpRequest, pk: UUID) -> HttpResponse:
    """Acknowledge an alert, and return to `next`, or else to the alert's run."""
    alert = get_object_or_404(Alert, pk=pk)
    access.enter(request, alert.workspace)
    alerts.acknowledge(alert=alert, actor=access.actor_of(request))
    messages.success(request, gettext("The alert is acknowledged."))
    back = request.POST.get("next", "")
    is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None)
    return redirect(back if is_ours else url_of(alert.evaluation))


def _value(run: Evaluation, metric: Metric) -> float | None:
    return float(run.figures[metric]["value"]) if metric in run.figures else None
