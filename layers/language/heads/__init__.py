"""Small linear classifiers over sentence embeddings: whether a sentence lasts, its kind, and its life domains."""

from layers.language.heads.linear import Heads
from layers.language.heads.store import load_heads

__all__ = ["Heads", "load_heads"]
