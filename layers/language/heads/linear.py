"""A head is one logistic regression for each of its labels."""

from dataclasses import dataclass

import numpy as np

from layers.language.runtime import Vector


@dataclass(frozen=True, eq=False)
class Head:
    labels: tuple[str, ...]
    weights: Vector
    """A column for each label. The last row is the bias."""

    def probabilities(self, features: Vector) -> dict[str, float]:
        logits = features @ self.weights[:-1] + self.weights[-1]
        return dict(zip(self.labels, ((1 + np.tanh(logits / 2)) / 2).tolist(), strict=True))

    def probability(self, features: Vector) -> float:
        """Of the only label."""
        (only,) = self.probabilities(features).values()
        return only

    def ranked(self, features: Vector) -> list[str]:
        probabilities = self.probabilities(features)
        return sorted(probabilities, key=probabilities.__getitem__, reverse=True)


@dataclass(frozen=True)
class Heads:
    lasting: Head
    answer: Head
    """Whether a reply to a question about oneself does answer it."""
    kind: Head
    domain: Head
    """Reads the embedding alone; the others read cues as well."""
