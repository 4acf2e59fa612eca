"""A cross-encoder, which reads a query and a text together."""

from pathlib import Path

from layers.language.manifest import Manifest
from layers.language.runtime import load_runtime
from layers.language.tokens import load_tokenizer


class Reranker:
    def __init__(self, folder: Path, threads: int) -> None:
        self._tokenizer = load_tokenizer(folder, Manifest.read(folder).max_tokens)
        self._run = load_runtime(folder, threads)

    def relevance(self, query: str, text: str) -> float:
        """A logit: above zero, the text more likely answers the query than not."""
        return float(self._run(self._tokenizer.encode(query, text))[0])
