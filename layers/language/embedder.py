"""Text to unit vectors."""

from pathlib import Path

import numpy as np

from layers.language.manifest import Manifest
from layers.language.runtime import Vector, load_runtime
from layers.language.tokens import load_tokenizer


class Embedder:
    def __init__(self, folder: Path, threads: int) -> None:
        self.manifest = Manifest.read(folder)
        self.tokenizer = load_tokenizer(folder, self.manifest.max_tokens)
        self._run = load_runtime(folder, threads)

    def embed_query(self, text: str) -> Vector:
        return self._embed(self.manifest.query_prefix + text)

    def embed_passage(self, text: str) -> Vector:
        return self._embed(self.manifest.passage_prefix + text)

    def _embed(self, text: str) -> Vector:
        """At unit length the inner product is the cosine, and unlike pgvector's cosine it is never NaN."""
        vector = self._run(self.tokenizer.encode(text))
        return vector / np.float32(max(float(np.linalg.norm(vector)), 1e-12))
