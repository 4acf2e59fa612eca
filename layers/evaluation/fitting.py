"""Fitting the ranking's weights to labelled questions. No database is involved."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from layers.recall.keywords import Floats

# How hard a weight is held to its old value. One for which the questions say nothing does not move at all.
CAUTION = 0.1


@dataclass(frozen=True)
class Example:
    """One question's candidates."""

    group: str
    """Questions about one history are held out together."""
    signals: Floats
    """A row for each candidate and a column for each signal."""
    messages: Sequence[str]
    """The message behind each candidate. A long message has several candidates."""
    evidence: frozenset[str]

    def masks(self) -> list[NDArray[np.bool_]]:
        """For each piece of evidence among the candidates, which of them hold it."""
        return [np.array(self.messages) == message for message in sorted(self.evidence.intersection(self.messages))]


def recall_at(limit: int, example: Example, weights: Floats) -> float:
    """The share of the evidence that is among the first messages of the ranking."""
    order = np.argsort(-example.signals @ weights, kind="stable")
    first = list(dict.fromkeys(example.messages[place] for place in order))[:limit]
    return len(example.evidence.intersection(first)) / len(example.evidence)


def fit(examples: Sequence[Example], start: Floats) -> Floats:
    """The weights under which a softmax over each question's candidates makes its evidence likeliest."""
    labelled = [(example.signals, masks) for example in examples if (masks := example.masks())]
    if not labelled:
        return start
    everything = _Groups([signals for signals, _ in labelled], [1.0] * len(labelled))
    evidence = _Groups(
        [signals[mask] for signals, masks in labelled for mask in masks],
        [1 / len(masks) for _, masks in labelled for _ in masks],
    )

    def loss(weights: Floats) -> tuple[float, Floats]:
        (of_all, slope_of_all), (of_evidence, slope_of_evidence) = everything.mass(weights), evidence.mass(weights)
        drift = weights - start
        return of_all - of_evidence + CAUTION * float(
            drift @ drift
        ), slope_of_all - slope_of_evidence + 2 * CAUTION * drift

    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x)


def held_out_weights(examples: Sequence[Example], start: Floats, folds: int = 3) -> dict[str, Floats]:
    """For each group, weights that were fitted without it. Empty if there is only one group."""
    groups = list(dict.fromkeys(example.group for example in examples))
    weights: dict[str, Floats] = {}
    for fold in range(min(folds, len(groups)) if len(groups) > 1 else 0):
        left_out = groups[fold::folds]
        weights |= dict.fromkeys(left_out, fit([one for one in examples if one.group not in left_out], start))
    return weights


class _Groups:
    """Groups of candidates, stacked so that all their softmaxes are one calculation."""

    def __init__(self, groups: Sequence[Floats], shares: Sequence[float]) -> None:
        self._signals, self._shares = np.vstack(groups), np.array(shares)
        self._sizes = np.array([len(group) for group in groups])
        self._starts = np.cumsum(self._sizes) - self._sizes

    def mass(self, weights: Floats) -> tuple[float, Floats]:
        """The sum over groups of log(sum(exp(score))), and its gradient."""
        scores = self._signals @ weights
        totals = np.logaddexp.reduceat(scores, self._starts)
        chances = np.exp(scores - np.repeat(totals, self._sizes)) * np.repeat(self._shares, self._sizes)
        return float(totals @ self._shares), chances @ self._signals
