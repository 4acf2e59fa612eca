"""The evaluations' list, under the weekly chart, and what can be done from it."""

from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.html import format_html_join
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import filters, scope, spot_checks
from dashboard.admin.base import ScopedAdmin
from dashboard.display import badge, code
from dashboard.evaluation import report, weeks
from dashboard.evaluation.scores import scores_of
from dashboard.labels import actor_label
from dashboard.links import list_url, url_of
from dashboard.site import console
from layers.core.errors import InvalidInput
from layers.evaluation import alerts, runs
from layers.evaluation.metrics import Metric
from layers.evaluation.models import Alert, Evaluation, GoldenQuestion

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
    filters = [filters.cases("kind", _("Kind"), KINDS), *filters.days("at")]
    facts = ["at", "finished_at", "trigger", "started_by", "policy", "depth", "questions", "job", "identifier"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Evaluation]:
        return super().get_queryset(request).select_related("job", "alert")

    def get_urls(self) -> list[URLPattern]:
        return [self.route("run/", require_POST(self.run_view), "run"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        workspace = scope.workspace_of(request)
        latest = runs.live_runs(workspace).first()
        context = {
            "notices": alerts.open_alerts(workspace),
            "has_questions": GoldenQuestion.objects.filter(workspace=workspace).exists(),
            "latest": latest,
            "leading": [score for score in scores_of(latest) if score.metric in LEADING] if latest else [],
            "chart": weeks.chart_of(workspace),
        }
        return super().changelist_view(request, context | spot_checks.chart_context(workspace))

    def detail_context(self, request: HttpRequest, row: Evaluation) -> dict[str, Any]:
        title = {"title": gettext("Evaluation of %(time)s") % {"time": row}}
        return title | (report.report_context(request, row) if row.finished_at else report.progress_of(row))

    def run_view(self, request: HttpRequest) -> HttpResponse:
        workspace = scope.workspace_of(request)
        try:
            return redirect(url_of(runs.ensure_evaluation(workspace=workspace, actor=scope.actor_of(request))))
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
    """It returns to `next`, or else to the alert's run."""
    alert = get_object_or_404(Alert, pk=pk)
    scope.enter(request, alert.workspace)
    alerts.acknowledge(alert=alert, actor=scope.actor_of(request))
    messages.success(request, gettext("The alert is acknowledged."))
    back = request.POST.get("next", "")
    is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None)
    return redirect(back if is_ours else url_of(alert.evaluation))


def _value(run: Evaluation, metric: Metric) -> float | None:
    return float(run.figures[metric]["value"]) if metric in run.figures else None
