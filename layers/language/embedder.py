"""Text to unit vectors."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from layers.language.manifest import Manifest
from layers.language.runtime import Coming, Runtime, Vector
from layers.language.sifting import telling
from layers.language.tokens import Encoded, load_tokenizer

STRESS = 2


class Sentence(NamedTuple):
    tokens: int
    coming: Coming


Begun = dict[int, Sentence]
"""By a hash of their tokens."""


@dataclass(frozen=True)
class Blend:
    """A passage's vector is the mean of its sentences', by length. Most of those are needed anyway."""

    sentences: Begun

    def vector(self) -> Vector:
        parts = [np.float32(tokens) * unit(coming()) for tokens, coming in self.sentences.values()]
        return unit(sum(parts[1:], parts[0]))


class Embedder:
    def __init__(self, folder: Path, threads: int) -> None:
        self.manifest = Manifest.read(folder)
        self.tokenizer = load_tokenizer(folder, self.manifest.max_tokens)
        self._runtime = Runtime(folder, threads)
        self._marks = len(self.tokenizer.encode(self.manifest.passage_prefix).ids)
        # Apart from the runtime's threads, where a query would wait behind a long text's sentences.
        self._queries = ThreadPoolExecutor(threads, thread_name_prefix="query")

    def start_query(self, text: str, stressed: str = "") -> Future[Vector]:
        return self._queries.submit(self.embed_query, text, stressed)

    def embed_query(self, text: str, stressed: str = "") -> Vector:
        """A `stressed` part of the text outweighs the rest, however long that is."""
        vector = unit(self._runtime.run([self.tokenizer.encode(self.manifest.query_prefix + text)])[0])
        return unit(vector + np.float32(STRESS) * self.embed_query(stressed)) if stressed else vector

    def start_passages(self, texts: Iterable[str], begun: Begun, *, whole: bool = False) -> list[Blend]:
        """Sentences that are among `begun` are not run again, and the others are added to it.

        Unless it is wanted `whole`, about as much of a text is read as the model would read at once.
        """
        room = math.inf if whole else self.manifest.max_tokens
        passages = [{hash(tuple(one.ids)): one for one in self._sentences(text, room)} for text in texts]
        new = {key: one for passage in passages for key, one in passage.items() if key not in begun}
        for key, coming in zip(new, self._runtime.start(list(new.values())), strict=True):
            begun[key] = Sentence(self._tokens(new[key]), coming)
        return [Blend({key: begun[key] for key in passage}) for passage in passages]

    def embed_passages(self, texts: Iterable[str]) -> list[Vector]:
        return [blend.vector() for blend in self.start_passages(texts, {})]

    def _sentences(self, text: str, room: float) -> Iterator[Encoded]:
        for sentence in telling(text):
            yield (encoded := self.tokenizer.encode(self.manifest.passage_prefix + sentence))
            if (room := room - self._tokens(encoded)) <= 0:
                return

    def _tokens(self, sentence: Encoded) -> int:
        return max(len(sentence.ids) - self._marks, 1)


def unit(vector: Vector) -> Vector:
    """At unit length the inner product is the cosine, and unlike pgvector's cosine it is never NaN."""
    return vector / np.float32(max(float(vector @ vector) ** 0.5, 1e-12))
