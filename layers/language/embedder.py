"""Text to unit vectors."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from layers.language.manifest import Manifest
from layers.language.runtime import Coming, Runtime, Vector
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
        return _unit(self._runtime.run([self.tokenizer.encode(self.manifest.query_prefix + text)])[0])

    def start_passages(self, texts: Iterable[str]) -> list[Callable[[], Vector]]:
        """Each gives its text's vector, and waits for that if it has to."""
        encoded = [self.tokenizer.encode(self.manifest.passage_prefix + text) for text in texts]
        return [partial(_finished, coming) for coming in self._runtime.start(encoded)]

    def embed_passages(self, texts: Iterable[str]) -> list[Vector]:
        return [vector() for vector in self.start_passages(texts)]


def _finished(coming: Coming) -> Vector:
    return _unit(coming.result())


def _unit(vector: Vector) -> Vector:
    """At unit length the inner product is the cosine, and unlike pgvector's cosine it is never NaN."""
    return vector / np.float32(max(float(np.linalg.norm(vector)), 1e-12))
