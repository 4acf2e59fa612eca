"""Whether a run is really worse than an earlier one.

Recall is deterministic: the same question of the same memory gives the same answer, so no change is an error of
measurement. The noise is churn, as new memories nudge answers over and under the line in both directions. Churn needs
statistics. An answer that was taken out of recall is no churn, and one is enough.
"""

from collections import Counter
from enum import StrEnum
from uuid import UUID

import scipy  # its slow submodules load at first use
from pydantic import BaseModel, ConfigDict

from layers.evaluation.comparing import Comparison
from layers.evaluation.metrics import Metric
from layers.recall.diagnosis.verdicts import Verdict

WATCHED = (Metric.IN_PROMPT, Metric.RECALL_AT_10)
# No competitor can cause these. Expiry is left out, since it is meant to happen.
TAKEN_OUT = (Verdict.FORGOTTEN, Verdict.SUPERSEDED, Verdict.FILTERED_OUT, Verdict.GATED)
LEAST_FALL, MOST_CHANCE = 0.02, 0.025
# Five questions can never pass the sign test, however far they fall.
STEEP_FALL = 0.25


class Reason(StrEnum):
    TAKEN_OUT = "taken_out"
    LEAKED = "leaked"
    FELL = "fell"


class Drop(BaseModel):
    model_config = ConfigDict(frozen=True)

    reasons: list[Reason]
    metric: Metric
    before: float
    after: float
    compared: int
    questions: list[UUID]
    """Those that lost an answer or loaded something forbidden."""
    causes: dict[Verdict, int]
    """How many answers each stage lost."""
    leaks: int
    policies: tuple[int, int]


def find_drop(comparison: Comparison) -> Drop | None:
    causes = Counter(one.miss.verdict for pair in comparison.pairs for one in pair.lost if one.miss)
    leaking = [pair for pair in comparison.pairs if pair.after.leaked and not pair.before.leaked]
    fallen = [metric for metric in WATCHED if _has_fallen(comparison, metric)]
    found = {Reason.TAKEN_OUT: causes.keys() & TAKEN_OUT, Reason.LEAKED: leaking, Reason.FELL: fallen}
    if not (reasons := [reason for reason, grounds in found.items() if grounds]):
        return None
    metric = fallen[0] if fallen else Metric.IN_PROMPT if Reason.TAKEN_OUT in reasons else Metric.KEPT_OUT
    hurt = [pair for pair in comparison.worse if pair.lost or pair.change(metric) < 0]
    difference = comparison.differences.get(metric)
    return Drop(
        reasons=reasons,
        metric=metric,
        before=difference.before if difference else 1,
        after=difference.after if difference else 0,
        compared=len(comparison.pairs),
        questions=list(dict.fromkeys(pair.question.pk for pair in [*hurt, *leaking])),
        causes=dict(causes.most_common()),
        leaks=len(leaking),
        policies=(comparison.before.policy_version, comparison.after.policy_version),
    )


def _has_fallen(comparison: Comparison, metric: Metric) -> bool:
    """By a one-sided sign test over the questions that moved, or steeply with none that rose."""
    difference = comparison.differences.get(metric)
    if difference is None or difference.change > -LEAST_FALL:
        return False
    moves = [change for pair in comparison.pairs if (change := pair.change(metric))]
    rises = sum(change > 0 for change in moves)
    return bool(scipy.special.bdtr(rises, len(moves), 0.5) <= MOST_CHANCE) or (
        not rises and difference.change <= -STEEP_FALL
    )
