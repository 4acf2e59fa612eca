"""An evaluation's figures as the pages show them: by run, by question and by week."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard.display import NOTHING, Chart, as_text
from layers.core.models import Memory, Workspace
from layers.working.models import Message
from services.evaluation.comparing import MetricDifference, RunComparison
from services.evaluation.models import Alert, Evaluation, Expectation, Result
from services.evaluation.runs import figures_of, live_runs
from services.evaluation.scores import ExpectationResult, MeanScore, Metric, findings_of
from services.metrics.figures import Figures
from services.metrics.rollups import daily

# --- By run

DEFINITIONS = {
    Metric.IN_PROMPT: _("The share of a question's answers that a recall loaded."),
    Metric.RECALL_AT_1: _("The share of its answers that ranked first."),
    Metric.RECALL_AT_5: _("The share of its answers in the first five places."),
    Metric.RECALL_AT_10: _("The share of its answers in the first ten places."),
    Metric.MRR: _("One over the place of its first answer, or 0 beyond the tenth."),
    Metric.NDCG: _("How near its first ten places are to the ideal order."),
    Metric.PRECISION: _("The share of the loaded memories that are among its answers."),
    Metric.KEPT_OUT: _("Of the questions that forbid a memory, the share that loaded none."),
    Metric.TOKENS: _("The size of the prompt block."),
}


@dataclass(frozen=True)
class Score:
    """One metric of a run, with its difference from the baseline, written for a page."""

    metric: Metric
    figure: MeanScore
    difference: MetricDifference | None = None

    @property
    def definition(self) -> StrOrPromise:
        return DEFINITIONS[self.metric]

    @property
    def value(self) -> str:
        return self._written(self.figure.value)

    @property
    def interval(self) -> str:
        return f"{self._written(self.figure.low)} – {self._written(self.figure.high)}"

    @property
    def change(self) -> str:
        return self._signed(self.difference.change) if self.difference else NOTHING

    @property
    def change_interval(self) -> str:
        if (one := self.difference) is None or one.low == one.high:
            return ""
        return gettext("%(low)s to %(high)s") % {"low": self._signed(one.low), "high": self._signed(one.high)}

    @property
    def tone(self) -> str:
        if self.difference is None or not self.difference.is_clear:
            return "neutral"
        if self.metric is Metric.TOKENS:
            return "accent"
        return "good" if self.difference.is_gain else "bad"

    def _written(self, number: float) -> str:
        return f"{number:,.0f}" if self.metric is Metric.TOKENS else f"{number:.2f}"

    def _signed(self, number: float) -> str:
        size = self._written(abs(number))
        return size if size == self._written(0) else f"{'+' if number > 0 else '−'}{size}"


def scores_of(evaluation: Evaluation, comparison: RunComparison | None = None) -> list[Score]:
    differences = comparison.differences if comparison else {}
    return [Score(Metric(name), figure, differences.get(name)) for name, figure in figures_of(evaluation).items()]


def summary_of(evaluation: Evaluation, comparison: RunComparison | None) -> str:
    """What a run comes to, in a sentence or two."""
    said = []
    if figure := figures_of(evaluation).get(Metric.IN_PROMPT):
        reached = ngettext(
            "On %(count)d question, %(share)s of the answers reached the prompt.",
            "On %(count)d questions, %(share)s of the answers reached the prompt.",
            figure.count,
        )
        said.append(reached % {"count": figure.count, "share": f"{figure.value:.0%}"})
    if comparison is None:
        said.append(gettext("There is no earlier run to compare with."))
    elif not comparison.pairs:
        said.append(gettext("It shares no unchanged question with its baseline."))
    elif comparison.worse or comparison.better:
        moved = {"worse": len(comparison.worse), "better": len(comparison.better)}
        said.append(gettext("Against its baseline, %(worse)d got worse and %(better)d better.") % moved)
    else:
        said.append(gettext("No question did better or worse than in its baseline."))
    return " ".join(said)


# --- By question


@dataclass(frozen=True)
class AnswerOutcome:
    """What became of one expected answer, in this run and in the baseline."""

    row: Memory | Message | None
    """None if it has been deleted, or is no longer expected."""
    now: ExpectationResult
    before: ExpectationResult | None
    culprit: Memory | None
    """The memory that the diagnosis is about, if it says something else than `row`."""

    @property
    def is_lost(self) -> bool:
        return bool(self.before and self.before.loaded and not self.now.loaded)

    @property
    def is_gained(self) -> bool:
        return bool(self.before and not self.before.loaded and self.now.loaded)


@dataclass(frozen=True)
class QuestionOutcome:
    result: Result
    answers: list[AnswerOutcome]
    leaked: list[Memory]


def has_failed(result: Result) -> bool:
    """Whether a question missed an answer, or loaded a memory that it forbids."""
    return bool(result.leaked) or result.scores.get(Metric.IN_PROMPT, 1) < 1


def outcomes_of(results: Sequence[Result], earlier: Mapping[UUID, Result]) -> list[QuestionOutcome]:
    """What became of each question, with the memories and messages that its result names only by id.

    `earlier` has the baseline's results, by question.
    """
    findings = {result.pk: findings_of(result) for result in results}
    expected = Expectation.objects.filter(question__in=[result.question_id for result in results])
    rows = {one.pk: one.memory or one.message for one in expected.select_related("memory", "message")}
    blamed = [one.miss.memory_id for some in findings.values() for one in some if one.miss and one.miss.memory_id]
    memories = Memory.objects.in_bulk([*blamed, *(pk for result in results for pk in result.leaked)])

    def answer(now: ExpectationResult, before: Result | None) -> AnswerOutcome:
        row = rows.get(now.expectation)
        was = next((one for one in findings_of(before) if one.expectation == now.expectation), None) if before else None
        culprit = memories.get(now.miss.memory_id) if now.miss and now.miss.memory_id else None
        return AnswerOutcome(row, now, was, None if row and culprit and row.text == culprit.text else culprit)

    return [
        QuestionOutcome(
            result,
            [answer(finding, earlier.get(result.question_id)) for finding in findings[result.pk]],
            [memories[pk] for pk in result.leaked if pk in memories],
        )
        for result in results
    ]


# --- By week

MOST_WEEKS, LEAST_WEEKS = 26, 6
LINES = {
    Metric.IN_PROMPT: "var(--accent)",
    Metric.RECALL_AT_10: "var(--good)",
    Metric.MRR: "var(--warning)",
    Metric.PRECISION: "var(--muted)",
}
DAY_MILLISECONDS = 24 * 3600 * 1000


def chart_of(workspace: Workspace) -> Chart | None:
    """Chart each week's last run above what happened to memory in that week. None without a recent run."""
    this_week = _monday(timezone.localdate(timezone=workspace.zone))
    earliest = this_week - timedelta(weeks=MOST_WEEKS - 1)
    recent = live_runs(workspace).filter(at__date__gte=earliest).reverse()
    runs = {_monday(timezone.localdate(run.at, workspace.zone)): run for run in recent}
    if not runs:
        return None
    first = min(*runs, this_week - timedelta(weeks=LEAST_WEEKS - 1))
    mondays = [first + timedelta(weeks=week) for week in range((this_week - first).days // 7 + 1)]
    days = daily(workspace, first, this_week + timedelta(days=6))
    weeks = [Figures.of(days[monday + timedelta(day)].counts for day in range(7)) for monday in mondays]
    activity: dict[str, Sequence[int | None]] = {
        gettext("Tokens in a prompt block"): [_tokens(runs.get(monday)) for monday in mondays],
        gettext("Writes"): [week.writes for week in weeks],
        gettext("Archivings"): [week.archivings for week in weeks],
        gettext("Recalls"): [week.recalls for week in weeks],
    }
    data = [*(_line(metric, runs) for metric in LINES), *_alerts(workspace, runs)]
    data += [_bars(name, mondays, counts, row) for row, (name, counts) in enumerate(activity.items(), start=2)]
    description = gettext(
        "Each week's scores on the golden questions, and their tokens, above its writes, archivings and recalls."
    )
    return Chart(description, data, _layout(mondays, activity))


def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())


def _tokens(run: Evaluation | None) -> int | None:
    return round(run.figures[Metric.TOKENS]["value"]) if run and Metric.TOKENS in run.figures else None


def _line(metric: Metric, runs: dict[date, Evaluation]) -> dict[str, Any]:
    figures = {monday: run.figures[metric] for monday, run in runs.items() if metric in run.figures}
    interval = {
        "array": [one["high"] - one["value"] for one in figures.values()],
        "arrayminus": [one["value"] - one["low"] for one in figures.values()],
        "thickness": 1,
        "width": 3,
    }
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": as_text(metric.label),
        "x": list(figures),
        "y": [one["value"] for one in figures.values()],
        "text": [f"{one['low']:.2f} – {one['high']:.2f}" for one in figures.values()],
        "hovertemplate": "%{y:.2f} (%{text})",
        "line": {"color": LINES[metric], "width": 2.5 if metric is Metric.IN_PROMPT else 1.5},
        "cliponaxis": False,
        **({"error_y": interval, "zorder": 1} if metric is Metric.IN_PROMPT else {}),
    }


def _alerts(workspace: Workspace, runs: dict[date, Evaluation]) -> list[dict[str, Any]]:
    """Mark each alert at the score of the run that raised it, which a later run of that week may have bettered."""
    alerts = Alert.objects.filter(workspace=workspace, created_at__date__gte=min(runs)).select_related("evaluation")
    marks = [(alert.created_at, one) for alert in alerts if (one := alert.evaluation.figures.get(Metric.IN_PROMPT))]
    ring = {
        "type": "scatter",
        "mode": "markers",
        "name": gettext("Alert"),
        "x": [_monday(timezone.localdate(at, workspace.zone)) for at, _ in marks],
        "y": [figure["value"] for _, figure in marks],
        "marker": {"symbol": "circle-open", "size": 16, "color": "var(--bad)", "line": {"width": 2}},
        "hovertemplate": "%{y:.2f}",
        "cliponaxis": False,
    }
    return [ring] if marks else []


def _bars(name: str, mondays: list[date], counts: Sequence[int | None], row: int) -> dict[str, Any]:
    return {
        "type": "bar",
        "name": as_text(name),
        "x": mondays,
        "y": counts,
        "yaxis": f"y{row}",
        "width": 2.5 * DAY_MILLISECONDS,
        "marker": {"color": "var(--edge)"},
        "hovertemplate": "%{y:,}",
        "showlegend": False,
    }


def _layout(mondays: list[date], activity: dict[str, Sequence[int | None]]) -> dict[str, Any]:
    """Put the scores above a row of bars for each count.

    Each count has a scale of its own: three archivings would vanish beside ten thousand recalls.
    """
    bottoms = [0.39, 0.26, 0.13, 0]
    highest = [max(filter(None, counts), default=0) for counts in activity.values()]
    rows = {
        f"yaxis{row}": {"domain": [bottom, bottom + 0.075], "range": [0, most or 1], "tickvals": [most] if most else []}
        for row, (bottom, most) in enumerate(zip(bottoms, highest, strict=True), start=2)
    }
    label = {"xref": "paper", "yref": "paper", "x": 0, "xanchor": "left", "yanchor": "bottom", "showarrow": False}
    return {
        "hovermode": "x unified",
        "hoversubplots": "axis",
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "annotations": [
            label | {"text": as_text(name), "y": bottom + 0.075} for name, bottom in zip(activity, bottoms, strict=True)
        ],
        "xaxis": {
            "type": "date",
            "anchor": "y5",
            "range": [mondays[0] - timedelta(days=3), mondays[-1] + timedelta(days=3)],
            "tickvals": mondays[:: -1 - len(mondays) // 8],
            "tickformat": "%m-%d",
            "hoverformat": "%Y-%m-%d",
            "showgrid": False,
        },
        "yaxis": {
            "domain": [0.55, 1],
            "range": [0, 1.03],
            "dtick": 0.25,
            "tickformat": ".2f",
            "zeroline": True,
            "zerolinecolor": "var(--line)",
        },
        **{
            name: axis | {"showline": False, "zeroline": True, "zerolinecolor": "var(--edge)"}
            for name, axis in rows.items()
        },
    }
