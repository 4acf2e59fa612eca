"""Heads on disk: shipped for the default embedder, and fitted once for any other."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

import numpy as np
from filelock import FileLock

from layers.language import lexicon
from layers.language.embedder import Embedder
from layers.language.heads.examples import read_examples
from layers.language.heads.linear import Head, Heads
from layers.language.manifest import Manifest

SHIPPED = Path(__file__).parent.parent / "data" / "heads.npz"
_NAMES = [field.name for field in fields(Heads)]


def load_heads(identity: Manifest, embedder: Callable[[], Embedder], cache: Path) -> Heads:
    """The embedder is called for only if they have to be fitted."""
    wanted = stamp(identity)
    if stamp_of(SHIPPED) == wanted:
        return _read(SHIPPED)
    path = cache / "heads" / f"{wanted}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            refit(embedder(), path)
    return _read(path)


def stamp(embedder: Manifest) -> str:
    """A hash of what the weights depend on: the embedder's space, the examples and the cues."""
    examples = [(example.text, example.label, example.domains) for example in read_examples()]
    sources = json.dumps([embedder.fingerprint, examples, lexicon.table("lasting")])
    return hashlib.sha256(sources.encode()).hexdigest()[:16]


def stamp_of(path: Path) -> str:
    with np.load(path) as arrays:
        return str(arrays["stamp"])


def refit(embedder: Embedder, path: Path) -> None:
    from layers.language.heads.fitting import fit_heads  # scipy is slow to import, and most hubs never refit

    heads = fit_heads(embedder)
    weights = {name: getattr(heads, name).weights for name in _NAMES}
    labels = {f"{name}_labels": getattr(heads, name).labels for name in _NAMES}
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        np.savez_compressed(file, stamp=stamp(embedder.manifest), **weights, **labels)
    draft.replace(path)


def _read(path: Path) -> Heads:
    with np.load(path) as arrays:
        return Heads(**{name: Head(tuple(arrays[f"{name}_labels"].tolist()), arrays[name]) for name in _NAMES})
