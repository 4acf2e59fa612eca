"""Fitting the heads to the examples, in the space of a given embedder."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from layers.language.embedder import Embedder
from layers.language.heads.examples import ANSWER, EVASION, PASSING, Example, read_examples
from layers.language.heads.features import with_cues
from layers.language.heads.linear import Head, Heads
from layers.language.runtime import Vector

_PENALTY = 0.15
_DOMAIN_PENALTY = 0.03

Row = tuple[Vector, Collection[str]]


def fit_heads(embedder: Embedder) -> Heads:
    examples = read_examples()
    vectors = embedder.embed_passages(example.text for example in examples)
    embedded = list(zip(examples, vectors, strict=True))
    cued = [(example, with_cues(example.text, vector)) for example, vector in embedded]
    return Heads(
        lasting=_fit([(x, ["lasting"] * e.is_lasting) for e, x in cued if e.is_lasting or _is_idle(e)], _PENALTY),
        answer=_fit([(x, {e.label} & {ANSWER}) for e, x in cued if e.label in (ANSWER, EVASION)], _PENALTY),
        kind=_fit([(x, [e.label]) for e, x in cued if e.is_lasting], _PENALTY),
        domain=_fit([(x, e.domains) for e, x in embedded if e.domains is not None], _DOMAIN_PENALTY),
    )


def _is_idle(example: Example) -> bool:
    return example.label in (PASSING, EVASION)


def _fit(rows: Sequence[Row], penalty: float) -> Head:
    labels = tuple(sorted({label for _, given in rows for label in given}))
    inputs = np.array([np.append(features, 1.0) for features, _ in rows])
    targets = np.array([[label in given for label in labels] for _, given in rows], dtype=np.float64)
    shape = (inputs.shape[1], len(labels))

    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = flat.reshape(shape)
        logits = inputs @ weights
        penalised = np.vstack([weights[:-1], np.zeros(len(labels))])
        loss = (np.logaddexp(0, logits) - targets * logits).sum() + penalty / 2 * np.square(penalised).sum()
        return float(loss), (inputs.T @ (expit(logits) - targets) + penalty * penalised).ravel()

    best = minimize(loss_and_gradient, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
    return Head(labels, best.x.reshape(shape).astype(np.float32))
