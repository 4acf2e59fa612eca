"""From examples and a policy to the settings that should change, and what that would gain. No database is involved."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean

import numpy as np
import scipy  # its slow submodules load at first use

from layers.core.drafts import nested
from layers.core.policy import HEAVIEST_WEIGHT, Odds, Policy, Weights, changed_policy
from layers.evaluation.calibrating import accuracy, calibrate, is_labelled
from layers.evaluation.examples import SIGNALS
from layers.evaluation.fitting import Example, fit, merit
from layers.recall.keywords import Floats

FOLDS = 5
# Labels come from turns, and a turn adds to the use of what it loads. That would pass for a sign of relevance.
UNFITTED = [SIGNALS.index("use")]
LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Gain:
    """In the mean of a score from 0 to 1, with a 95% interval for the difference."""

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
    """The ranking's weights that change, by dotted name."""
    return _changes("weights", policy.weights, _fit(examples, policy))


def refit_odds(examples: Sequence[Example], policy: Policy) -> dict[str, float]:
    """The same for the factors of the odds, under this policy's ranking."""
    return _changes("odds", policy.odds, calibrate(examples, vector_of(policy.weights), vector_of(policy.odds)))


def held_out(
    examples: Sequence[Example], policy: Policy, *, between_fits: Callable[[], None] = lambda: None
) -> dict[str, Floats]:
    """For each group, weights that were fitted without it."""
    weights: dict[str, Floats] = {}
    for left_out, others in _folds(examples):
        weights |= dict.fromkeys(left_out, _fit(others, policy))
        between_fits()
    return weights


def gain_of(examples: Sequence[Example], policy: Policy, unseen: dict[str, Floats]) -> Gain:
    """In `merit`."""
    start = vector_of(policy.weights)
    return _gain(examples, [merit(one, start) for one in examples], [merit(one, unseen[one.group]) for one in examples])


def gain_of_odds(examples: Sequence[Example], policy: Policy) -> Gain | None:
    """In `accuracy`, on groups that the fit left out. None if no example says which memories were of use."""
    if not (known := [example for example in examples if is_labelled(example)]):
        return None
    weights, start, unseen = vector_of(policy.weights), vector_of(policy.odds), dict[str, Floats]()
    for left_out, others in _folds(known):
        unseen |= dict.fromkeys(left_out, calibrate(others, weights, start))
    before = [accuracy(one, weights, start) for one in known]
    return _gain(known, before, [accuracy(one, weights, unseen[one.group]) for one in known])


def with_odds(
    examples: Sequence[Example], policy: Policy, changes: dict[str, float], gain: Gain
) -> tuple[dict[str, float], Gain | None]:
    """Add the odds' changes to the ranking's if they are a real gain. A ranking that is none then stays as it is."""
    sound = changes if gain.is_real else {}
    ranked = changed_policy(policy, nested(sound))
    of_odds = gain_of_odds(examples, ranked)
    return sound | refit_odds(examples, ranked) if of_odds and of_odds.is_real else changes, of_odds


def vector_of(section: Weights | Odds) -> Floats:
    return np.array(list(section.model_dump().values()))


def _folds(examples: Sequence[Example]) -> Iterator[tuple[set[str], list[Example]]]:
    groups = [group for group, _ in Counter(example.group for example in examples).most_common()]
    for left_out in (set(groups[fold::FOLDS]) for fold in range(min(FOLDS, len(groups)))):
        yield left_out, [one for one in examples if one.group not in left_out]


def _gain(examples: Sequence[Example], before: Sequence[float], after: Sequence[float]) -> Gain:
    """A group's questions tend to move together, so the interval counts groups. With one, it says nothing."""
    changes = [new - old for old, new in zip(before, after, strict=True)]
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


def _fit(examples: Sequence[Example], policy: Policy) -> Floats:
    return fit(examples, vector_of(policy.weights), vector_of(Weights()), unfitted=UNFITTED)


def _changes(prefix: str, section: Weights | Odds, fitted: Floats) -> dict[str, float]:
    return {
        f"{prefix}.{name}": float(np.clip(new, -HEAVIEST_WEIGHT, HEAVIEST_WEIGHT))
        for (name, old), new in zip(section, fitted, strict=True)
        if new != old
    }
