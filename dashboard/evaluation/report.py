"""One run's page."""

from collections import defaultdict
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest
from django.utils.translation import gettext

from dashboard.evaluation.outcomes import has_failed, outcomes_of
from dashboard.evaluation.scores import scores_of, summary_of
from dashboard.links import list_url
from layers.evaluation.comparing import Comparison, compare
from layers.evaluation.metrics import Metric, summarise
from layers.evaluation.models import Alert, Evaluation, GoldenQuestion, Result
from layers.evaluation.notices import notice_of

QUESTIONS_A_PAGE = 25
BASELINES_OFFERED = 30
BY_SET = (Metric.IN_PROMPT, Metric.RECALL_AT_10, Metric.MRR)


def progress_of(evaluation: Evaluation) -> dict[str, int]:
    total = GoldenQuestion.objects.filter(workspace=evaluation.workspace_id).count()
    return {"asked": evaluation.results.count(), "total": total}


def report_context(request: HttpRequest, evaluation: Evaluation) -> dict[str, Any]:
    alert = Alert.objects.filter(evaluation=evaluation).select_related("delivery", "baseline").first()
    others = Evaluation.objects.filter(workspace=evaluation.workspace_id).exclude(finished_at=None)
    others = others.exclude(pk=evaluation.pk).order_by("-at")
    baseline = alert.baseline if alert else evaluation.baseline
    if (named := request.GET.get("against")) and (baseline := others.filter(pk=_as_id(named)).first()) is None:
        raise Http404
    comparison = compare(baseline, evaluation) if baseline else None
    results = list(evaluation.results.select_related("question__subject", "question__golden_set").order_by("question"))
    return {
        "lead": summary_of(evaluation, comparison),
        "notice": alert and notice_of(alert),
        "baseline": baseline,
        "baselines": list(dict.fromkeys([*others[:BASELINES_OFFERED], *filter(None, [baseline])])),
        "compared": len(comparison.pairs) if comparison else 0,
        "scores": scores_of(evaluation, comparison),
        "sets": _sets(evaluation, results),
        **_questions(request, results, comparison),
    }


def _as_id(text: str) -> UUID:
    with suppress(ValueError):
        return UUID(text)
    raise Http404


def _questions(request: HttpRequest, results: list[Result], comparison: Comparison | None) -> dict[str, Any]:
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


def _sets(evaluation: Evaluation, results: list[Result]) -> list[dict[str, Any]]:
    """Empty if there is only one, since the run's own figures are then that set's."""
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
