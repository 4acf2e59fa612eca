"""From examples and a policy to the settings that should change, and what that would gain. No database is involved."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean

import numpy as np
import scipy  # its slow submodules load at first use

from layers.core.policy import HEAVIEST_WEIGHT, Policy, Weights
from layers.evaluation.examples import SIGNALS
from layers.evaluation.fitting import Example, Fitted, fit, merit
from layers.recall.keywords import Floats

FOLDS = 5
# Labels come from turns, and a turn adds to the use of what it loads. That would pass for a sign of relevance.
UNFITTED = [SIGNALS.index("use")]
# The margin is left alone while the scores' spread changes by less than this share.
STEADY = 0.1
LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Gain:
    """In mean `merit`, with a 95% interval for the difference."""

    before: float
    after: float
    low: float
    high: float
    better: int
    worse: int

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def is_real(self) -> bool:
        return self.low > 0 and self.change >= LEAST_GAIN


def refit(examples: Sequence[Example], policy: Policy) -> dict[str, float]:
    """The settings that change, by dotted name. The margin is in score units, so it follows the scores' spread."""
    fitted = _fit(examples, policy)
    changes = {
        f"weights.{name}": float(np.clip(new, -HEAVIEST_WEIGHT, HEAVIEST_WEIGHT))
        for name, old, new in zip(SIGNALS, _vector(policy.weights), fitted.weights, strict=True)
        if new != old
    }
    if abs(fitted.stretch - 1) > STEADY and policy.threshold.margin:
        changes["threshold.margin"] = round(policy.threshold.margin * fitted.stretch, 2)
    return changes


def held_out(
    examples: Sequence[Example], policy: Policy, *, between_fits: Callable[[], None] = lambda: None
) -> dict[str, Floats]:
    """For each group, weights that were fitted without it."""
    groups = [group for group, _ in Counter(example.group for example in examples).most_common()]
    weights: dict[str, Floats] = {}
    for fold in range(min(FOLDS, len(groups))):
        left_out = set(groups[fold::FOLDS])
        weights |= dict.fromkeys(left_out, _fit([one for one in examples if one.group not in left_out], policy).weights)
        between_fits()
    return weights


def gain_of(examples: Sequence[Example], policy: Policy, unseen: dict[str, Floats]) -> Gain:
    """A group's questions tend to move together, so the interval counts groups. With one, it says nothing."""
    start = _vector(policy.weights)
    before = [merit(example, start) for example in examples]
    changes = [merit(example, unseen[example.group]) - old for example, old in zip(examples, before, strict=True)]
    mean = fmean(changes)
    surprises: dict[str, float] = defaultdict(float)
    for example, change in zip(examples, changes, strict=True):
        surprises[example.group] += change - mean
    reach = 2.0
    if (groups := len(surprises)) > 1:
        error = sqrt(groups / (groups - 1) * sum(each**2 for each in surprises.values())) / len(examples)
        reach = float(scipy.special.stdtrit(groups - 1, 0.975)) * error
    better, worse = sum(change > 0 for change in changes), sum(change < 0 for change in changes)
    return Gain(fmean(before), fmean(before) + mean, max(mean - reach, -1), min(mean + reach, 1), better, worse)


def _fit(examples: Sequence[Example], policy: Policy) -> Fitted:
    return fit(examples, _vector(policy.weights), _vector(Weights()), unfitted=UNFITTED)


def _vector(weights: Weights) -> Floats:
    return np.array([getattr(weights, name) for name in SIGNALS])
