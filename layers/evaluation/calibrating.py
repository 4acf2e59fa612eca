"""Fitting the odds of being of use to the candidates whose use is known. No database is involved."""

from collections.abc import Sequence

import numpy as np
import scipy  # its slow submodules load at first use

from layers.core.policy import Odds
from layers.evaluation.fitting import Example, Mask
from layers.recall import odds
from layers.recall.keywords import Floats
from layers.recall.service import SHORTLIST

FACTORS = list(Odds.model_fields)
# What moving a factor's weight by one costs, in log-likelihood. A handful of verdicts moves little.
CAUTION = 2.0


def calibrate(examples: Sequence[Example], weights: Floats, start: Floats, *, caution: float = CAUTION) -> Floats:
    """Return the weights of the factors. `weights` are the ranking's."""
    known = [one for example in examples if (one := _labelled(example, weights))]
    if not known:
        return start
    factors, helped = np.vstack([rows for rows, _ in known]), np.concatenate([labels for _, labels in known])
    return regress(factors, helped, start, caution=caution)


def regress(factors: Floats, helped: Mask, start: Floats, *, caution: float) -> Floats:
    """A logistic regression that stays near `start`."""

    def loss(point: Floats) -> tuple[float, Floats]:
        logits, move = factors @ point, point - start
        misfit = float((np.logaddexp(0, logits) - helped * logits).sum())
        return misfit + caution * float(move @ move), (
            scipy.special.expit(logits) - helped
        ) @ factors + 2 * caution * move

    return np.asarray(scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x.round(2))


def is_labelled(example: Example) -> bool:
    """A golden question names its answers, and says nothing of what else would help."""
    return bool(len(example.signals)) and (example.useful is not None or (example.judged_only and example.is_telling))


def accuracy(example: Example, weights: Floats, of_factors: Floats) -> float:
    """One minus the mean squared error of the odds, which is Brier's score."""
    if not (known := _labelled(example, weights)):
        return 1.0
    return 1 - float(np.square(scipy.special.expit(known[0] @ of_factors) - known[1]).mean())


def _labelled(example: Example, weights: Floats) -> tuple[Floats, Mask] | None:
    if not is_labelled(example):
        return None
    scores, factors = example.signals @ weights, example.factors.copy()
    for name, column in odds.of_scores(scores).items():
        factors[:, FACTORS.index(name)] = column
    helped = example.helping
    rows = np.flatnonzero(helped | example.unwanted) if example.judged_only else np.argsort(-scores)[:SHORTLIST]
    return factors[rows], helped[rows]
