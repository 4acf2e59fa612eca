"""Logistic regressions from an embedding to labels: shipped for the default embedder, fitted for any other.

After a change to a head's examples in data/, run `python -m layers.language.heads FOLDER`.
"""

import hashlib
import json
from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from layers.language import lexicon
from layers.language.encoders import Embedder
from layers.language.model_cache import ModelManifest
from layers.language.model_io import Vector

DOMAIN, PLEASANTRY = "domain", "pleasantry"
PENALTY = 0.03


@dataclass(frozen=True, eq=False)
class Head:
    """A classifier on top of an embedding, with independent odds for each label."""

    labels: tuple[str, ...]
    weights: Vector
    """A column for each label. The last row is the bias."""

    def probabilities(self, vector: Vector) -> dict[str, float]:
        logits = vector @ self.weights[:-1] + self.weights[-1]
        return dict(zip(self.labels, ((1 + np.tanh(logits / 2)) / 2).tolist(), strict=True))


def load_head(name: str, identity: ModelManifest, embedder: Callable[[], Embedder], cache: Path) -> Head:
    """Load a head's shipped or cached weights, or fit them. The embedder is called for only to fit them."""
    wanted = stamp(name, identity)
    if stamp_of(shipped(name)) == wanted:
        return _read(shipped(name))
    path = cache / "heads" / f"{wanted}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            refit(name, embedder(), path)
    return _read(path)


def shipped(name: str) -> Path:
    """Return the path of the weights that come with the package."""
    return Path(__file__).parent / "data" / f"{name}_head.npz"


def examples(name: str) -> list[tuple[str, list[str]]]:
    """Return a head's training sentences, each with its labels."""
    parts = (line.partition("|") for line in lexicon.lines(f"{name}_examples"))
    own = [(text, labels.split()) for text, _, labels in parts]
    return own + [(text, []) for text, labels in examples(DOMAIN) if labels] if name == PLEASANTRY else own


def stamp(name: str, embedder: ModelManifest) -> str:
    """A hash of what the weights depend on."""
    return hashlib.sha256(json.dumps([embedder.fingerprint, examples(name)]).encode()).hexdigest()[:16]


def stamp_of(path: Path) -> str:
    with np.load(path) as arrays:
        return str(arrays["stamp"])


def refit(name: str, embedder: Embedder, path: Path) -> None:
    """Fit a head to its examples, and save the weights at `path`."""
    head = _fit(name, embedder)
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        np.savez_compressed(file, stamp=stamp(name, embedder.manifest), labels=head.labels, weights=head.weights)
    draft.replace(path)


def _fit(name: str, embedder: Embedder) -> Head:
    # scipy is slow to import, and most hubs never refit.
    from scipy.optimize import minimize
    from scipy.special import expit

    texts, labelled = zip(*examples(name), strict=True)
    labels = tuple(sorted({label for given in labelled for label in given}))
    inputs = np.array([np.append(vector, 1.0) for vector in embedder.embed_passages(texts)])
    targets = np.array([[label in given for label in labels] for given in labelled], dtype=np.float64)
    shape = (inputs.shape[1], len(labels))

    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = flat.reshape(shape)
        logits = inputs @ weights
        penalised = np.vstack([weights[:-1], np.zeros(len(labels))])
        loss = (np.logaddexp(0, logits) - targets * logits).sum() + PENALTY / 2 * np.square(penalised).sum()
        return float(loss), (inputs.T @ (expit(logits) - targets) + PENALTY * penalised).ravel()

    best = minimize(loss_and_gradient, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
    return Head(labels, best.x.reshape(shape).astype(np.float32))


def _read(path: Path) -> Head:
    with np.load(path) as arrays:
        return Head(tuple(arrays["labels"].tolist()), arrays["weights"])


if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m layers.language.heads", description="Refit the shipped weights.")
    parser.add_argument("embedder", type=Path, help="the default embedder's folder, under models/ in MEMORYHUB_CACHE")
    default = Embedder(parser.parse_args().embedder, threads=1)
    for one in (DOMAIN, PLEASANTRY):
        refit(one, default, shipped(one))
