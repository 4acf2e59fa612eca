"""A run's figures as the pages show them, and what it comes to in a sentence."""

from dataclasses import dataclass

from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard.display import NOTHING
from layers.evaluation.comparing import Comparison, Difference
from layers.evaluation.metrics import Figure, Metric
from layers.evaluation.models import Evaluation
from layers.evaluation.runs import figures_of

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
    metric: Metric
    figure: Figure
    difference: Difference | None = None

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


def scores_of(evaluation: Evaluation, comparison: Comparison | None = None) -> list[Score]:
    differences = comparison.differences if comparison else {}
    return [Score(Metric(name), figure, differences.get(name)) for name, figure in figures_of(evaluation).items()]


def summary_of(evaluation: Evaluation, comparison: Comparison | None) -> str:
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
