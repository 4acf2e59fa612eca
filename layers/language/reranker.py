"""A cross-encoder, which reads a query and a text together."""

from collections.abc import Iterable
from pathlib import Path

from layers.language.manifest import Manifest
from layers.language.runtime import Runtime
from layers.language.tokens import load_tokenizer


class Reranker:
    def __init__(self, folder: Path, threads: int) -> None:
        self._max_tokens = Manifest.read(folder).max_tokens
        self._tokenizer = load_tokenizer(folder, self._max_tokens)
        self._runtime = Runtime(folder, threads)

    def room_beside(self, query: str) -> int:
        """How many of a text's tokens are read."""
        return self._max_tokens - len(self._tokenizer.encode(query, "").ids)

    def logits(self, query: str, texts: Iterable[str]) -> list[float]:
        """Above zero, a text more likely answers the query than not."""
        pairs = [self._tokenizer.encode(query, text) for text in texts]
        return [float(coming()[0]) for coming in self._runtime.start(pairs)]
