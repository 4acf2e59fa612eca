"""Fitting the ranking's weights and the odds to labelled questions. No database is involved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
import scipy  # its slow submodules load at first use
from numpy.typing import NDArray

from layers.core.policy import OddsWeights
from services.recall import odds
from services.recall.keyword_search import Floats
from services.recall.pipeline import SHORTLIST

# --- The ranking's weights

Mask = NDArray[np.bool_]

# What moving a weight costs, in log-likelihood. One question pulls with about 1 at most, so it moves nothing.
FRICTION = 1.0
CAUTION = 0.05
# How much likelier its default must make the labels before a weight that somebody set goes back to it.
LOYALTY = 1.0
SHARPNESS = np.geomspace(0.25, 4, 9)


@dataclass(frozen=True)
class Example:
    """One question's candidates."""

    group: str
    """The questions of a group are held out together."""
    signals: Floats
    """A row for each candidate and a column for each signal."""
    wanted: Sequence[Mask]
    """For each thing that should be found, the candidates that hold it. There may be none."""
    unwanted: Mask
    """The candidates that should not be."""
    judged_only: bool = False
    """Nothing is known of the candidates that have no label."""
    factors: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """The same as `signals`, for the odds. The columns that depend on the scores are zero."""
    useful: Mask | None = None
    """The candidates that would help beside the wanted ones. If it is given, no other would."""

    @property
    def helping(self) -> Mask:
        """The candidates that are wanted or useful."""
        return np.asarray(
            np.any([np.zeros_like(self.unwanted) if self.useful is None else self.useful, *self.wanted], axis=0)
        )

    def contests(self) -> Iterator[tuple[Mask, Mask, float]]:
        """Yield what the labels claim: a field of candidates, those who should win in it, and how much that counts."""
        found = [mask for mask in self.wanted if mask.any()]
        others = ~self.helping
        rivals = [self.unwanted] if self.judged_only else [others, self.unwanted]
        for mask in found:
            yield from ((mask | some, mask, 1 / len(found)) for some in rivals if some.any())
        if not (found or self.judged_only) and self.unwanted.any() and not self.unwanted.all():
            yield others, ~self.unwanted, 1.0

    @property
    def is_telling(self) -> bool:
        """Whether its labels say anything about the weights."""
        return next(self.contests(), None) is not None


def merit(example: Example, weights: Floats) -> float:
    """Score weights from 0 to 1: the mean reciprocal rank of the wanted, averaged with how far down the unwanted come.

    Wanted candidates take no places from each other, and a tie counts against the weights.
    """
    scores = example.signals @ weights
    others = ~example.helping
    rivals = scores[example.unwanted if example.judged_only else others]
    ranks = [1 + np.sum(rivals >= scores[mask].max()) if mask.any() else np.inf for mask in example.wanted]
    parts = [fmean(1 / rank for rank in ranks)] if ranks else []
    if example.unwanted.any() and not example.judged_only:
        parts.append(1 - 1 / (1 + int(np.sum(scores > scores[example.unwanted].max()))))
    return fmean(parts) if parts else 1.0


def fit(examples: Sequence[Example], start: Floats, defaults: Floats, *, unfitted: Sequence[int] = ()) -> Floats:
    """Find the weights nearest to `start` under which a softmax over each question's candidates best fits its labels.

    A weight that the labels clearly reject sets out from its default instead, so a bad one need not be walked back.
    That is all that can happen to the `unfitted` ones.
    """
    telling = [example for example in examples if example.is_telling]
    if not telling:
        return start
    labels = _Labels(telling)
    anchor = _anchor(labels, start, defaults)
    weights = _refined(labels, anchor, unfitted)
    return np.where(np.abs(weights - anchor) < 0.01, anchor, weights.round(2))


def _anchor(labels: "_Labels", start: Floats, defaults: Floats) -> Floats:
    """Choose where the fit sets out: the defaults, with each starting weight that the labels have nothing against."""
    anchor, least = defaults, labels.least_loss(defaults)
    for place in np.flatnonzero(start != defaults):
        trial = np.where(np.arange(len(start)) == place, start, anchor)
        if (loss := labels.least_loss(trial)) < least + LOYALTY:
            anchor, least = trial, loss
    return anchor if least + LOYALTY < labels.least_loss(start) else start


def _refined(labels: "_Labels", anchor: Floats, unfitted: Sequence[int]) -> Floats:
    """Move the weights from the anchor as far as the labels pay for.

    The softmax has a sharpness of its own, so that clean or noisy labels do not swell or shrink all the weights.

    A move is split into a rise and a fall, which makes its absolute size smooth.
    """

    def loss(point: Floats) -> tuple[float, Floats]:
        rise, fall = point[1:].reshape(2, -1)
        move = rise - fall
        value, slope = labels.loss(point[0] * anchor + move)
        pull = slope + 2 * CAUTION * move
        cost = FRICTION * float(point[1:].sum()) + CAUTION * float(move @ move)
        return value + cost, np.concatenate([[slope @ anchor], FRICTION + pull, FRICTION - pull])

    moves = [(0.0, 0.0 if place in unfitted else np.inf) for place in range(len(anchor))]
    bounds = [(SHARPNESS[0], SHARPNESS[-1]), *moves, *moves]
    point = scipy.optimize.minimize(
        loss, np.eye(len(bounds))[0], jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}
    ).x
    rise, fall = point[1:].reshape(2, -1)
    return np.asarray(anchor + (rise - fall) / point[0])


class _Labels:
    """The contests of all examples, as one loss over the weights."""

    def __init__(self, examples: Sequence[Example]) -> None:
        firsts = np.cumsum([0, *(len(example.signals) for example in examples)])
        fields, winners, shares = zip(
            *(
                (np.flatnonzero(contest) + first, np.flatnonzero(won) + first, share)
                for example, first in zip(examples, firsts, strict=False)
                for contest, won, share in example.contests()
            ),
            strict=True,
        )
        self._signals = np.vstack([example.signals for example in examples])
        self._fields, self._winners = _Groups(fields, shares), _Groups(winners, shares)

    def loss(self, weights: Floats) -> tuple[float, Floats]:
        """Minus the log-likelihood, and its gradient."""
        scores = self._signals @ weights
        (of_all, chances), (of_winners, deserved) = self._fields.mass(scores), self._winners.mass(scores)
        return of_all - of_winners, (chances - deserved) @ self._signals

    def least_loss(self, weights: Floats) -> float:
        """The loss at the sharpness that suits these weights best."""
        scores = self._signals @ weights
        return min(self._fields.mass(scores * by)[0] - self._winners.mass(scores * by)[0] for by in SHARPNESS)


class _Groups:
    """Groups of candidates, stacked so that all their softmaxes are one calculation."""

    def __init__(self, groups: Sequence[NDArray[np.intp]], shares: Sequence[float]) -> None:
        self._rows, self._shares = np.concatenate(groups), np.array(shares)
        self._sizes = np.array([len(group) for group in groups])
        self._starts = np.cumsum(self._sizes) - self._sizes

    def mass(self, all_scores: Floats) -> tuple[float, Floats]:
        """The sum over groups of log(sum(exp(score))), and its gradient by each score."""
        scores = all_scores[self._rows]
        tops = np.maximum.reduceat(scores, self._starts)
        odds = np.exp(scores - np.repeat(tops, self._sizes))
        sums = np.add.reduceat(odds, self._starts)
        chances = odds * np.repeat(self._shares / sums, self._sizes)
        slope = np.asarray(np.bincount(self._rows, chances, len(all_scores)), dtype=np.float64)
        return float((tops + np.log(sums)) @ self._shares), slope


# --- The odds of being of use

FACTORS = list(OddsWeights.model_fields)
# What moving a factor's weight by one costs, in log-likelihood. A handful of verdicts moves little.
ODDS_CAUTION = 2.0


def calibrate(examples: Sequence[Example], weights: Floats, start: Floats, *, caution: float = ODDS_CAUTION) -> Floats:
    """Fit the weights of the odds' factors to the candidates whose use is known. `weights` are the ranking's."""
    known = [one for example in examples if (one := _labelled(example, weights))]
    if not known:
        return start
    factors, helped = np.vstack([rows for rows, _ in known]), np.concatenate([labels for _, labels in known])
    return regress(factors, helped, start, caution=caution)


def regress(factors: Floats, helped: Mask, start: Floats, *, caution: float) -> Floats:
    """Fit a logistic regression that stays near `start`."""

    def loss(point: Floats) -> tuple[float, Floats]:
        logits, move = factors @ point, point - start
        misfit = float((np.logaddexp(0, logits) - helped * logits).sum())
        return misfit + caution * float(move @ move), (
            scipy.special.expit(logits) - helped
        ) @ factors + 2 * caution * move

    return np.asarray(scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x.round(2))


def is_labelled(example: Example) -> bool:
    """Whether an example says which candidates are of no use. A golden question names only its answers."""
    return bool(len(example.signals)) and (example.useful is not None or (example.judged_only and example.is_telling))


def accuracy(example: Example, weights: Floats, of_factors: Floats) -> float:
    """One minus the mean squared error of the odds, which is Brier's score."""
    if not (known := _labelled(example, weights)):
        return 1.0
    return 1 - float(np.square(scipy.special.expit(known[0] @ of_factors) - known[1]).mean())


def _labelled(example: Example, weights: Floats) -> tuple[Floats, Mask] | None:
    """Return the factors of the candidates whose use is known, and whether each helped."""
    if not is_labelled(example):
        return None
    scores, factors = example.signals @ weights, example.factors.copy()
    for name, column in odds.of_scores(scores).items():
        factors[:, FACTORS.index(name)] = column
    helped = example.helping
    rows = np.flatnonzero(helped | example.unwanted) if example.judged_only else np.argsort(-scores)[:SHORTLIST]
    return factors[rows], helped[rows]
