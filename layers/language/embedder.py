"""Text to unit vectors."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from layers.language.manifest import Manifest
from layers.language.runtime import Runtime, Vector
from layers.language.tokens import load_tokenizer


class Embedder:
    def __init__(self, folder: Path, threads: int) -> None:
        self.manifest = Manifest.read(folder)
        self.tokenizer = load_tokenizer(folder, self.manifest.max_tokens)
        self._runtime = Runtime(folder, threads)
        # Apart from the runtime's threads, where a query would wait behind a long text's sentences.
        self._queries = ThreadPoolExecutor(threads, thread_name_prefix="query")

    def start_query(self, text: str) -> Future[Vector]:
        return self._queries.submit(self.embed_query, text)

    def embed_query(self, text: str) -> Vector:
        return _unit(self._runtime.run(self.tokenizer.encode(self.manifest.query_prefix + text)))

    def embed_passage(self, text: str) -> Vector:
        return _unit(self._runtime.run(self.tokenizer.encode(self.manifest.passage_prefix + text)))

    def start_passage(self, text: str) -> Future[Vector]:
        return self._runtime.pool.submit(self.embed_passage, text)

    def embed_passages(self, texts: Iterable[str]) -> Iterator[Vector]:
        return self._runtime.pool.map(self.embed_passage, texts)


def _unit(vector: Vector) -> Vector:
    """At unit length the inner product is the cosine, and unlike pgvector's cosine it is never NaN."""
    return vector / np.float32(max(float(np.linalg.norm(vector)), 1e-12))
