"""The three models that search runs: the embedder, the query encoder and the reranker."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from layers.language.model_cache import ModelManifest
from layers.language.model_io import Vector, Wants, softmax
from layers.language.runtime import PendingVector, Runtime
from layers.language.smalltalk import telling
from layers.language.tokens import Encoded, Tokenizer, load_tokenizer

# How many times the stressed part of a query counts.
STRESS = 2


class PendingSentence(NamedTuple):
    """A sentence whose vector is being computed."""

    tokens: int
    coming: PendingVector


PendingSentences = dict[int, PendingSentence]
"""The sentences that have been started, by a hash of their tokens."""


@dataclass(frozen=True)
class PendingPassage:
    """A passage's pending vector: the mean of its sentences', weighted by length. Most of those are needed anyway."""

    sentences: PendingSentences

    def vector(self) -> Vector:
        parts = [np.float32(tokens) * unit(coming()) for tokens, coming in self.sentences.values()]
        return unit(sum(parts[1:], parts[0]))


class Embedder:
    """Turns queries and passages into unit vectors."""

    def __init__(self, folder: Path, threads: int) -> None:
        self.manifest = ModelManifest.read(folder)
        self.tokenizer = load_tokenizer(folder, self.manifest.max_tokens)
        self._runtime = Runtime(folder, threads)
        self._marks = len(self.tokenizer.encode(self.manifest.passage_prefix).ids)
        # Apart from the runtime's threads, where a query would wait behind a long text's sentences.
        self._queries = ThreadPoolExecutor(threads, thread_name_prefix="query")

    def start_query(self, text: str, stressed: str = "") -> Future[Vector]:
        return self._queries.submit(self.embed_query, text, stressed)

    def embed_query(self, text: str, stressed: str = "") -> Vector:
        """Return a query's vector. A `stressed` part of the text outweighs the rest, however long that is."""
        vector = unit(self._runtime.run([self.tokenizer.encode(self.manifest.query_prefix + text)])[0])
        return unit(vector + np.float32(STRESS) * self.embed_query(stressed)) if stressed else vector

    def start_passages(
        self, texts: Iterable[str], begun: PendingSentences, *, whole: bool = False
    ) -> list[PendingPassage]:
        """Start embedding texts in the background, sentence by sentence.

        Sentences that are among `begun` are not run again, and the others are added to it. Unless it is wanted `whole`,
        about as much of a text is read as the model would read at once.
        """
        room = math.inf if whole else self.manifest.max_tokens
        passages = [{hash(tuple(one.ids)): one for one in self._sentences(text, room)} for text in texts]
        new = {key: one for passage in passages for key, one in passage.items() if key not in begun}
        for key, coming in zip(new, self._runtime.start(list(new.values())), strict=True):
            begun[key] = PendingSentence(self._tokens(new[key]), coming)
        return [PendingPassage({key: begun[key] for key in passage}) for passage in passages]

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
    """Scale a vector to length one. The inner product is then the cosine, and unlike pgvector's it is never NaN."""
    return vector / np.float32(max(float(vector @ vector) ** 0.5, 1e-12))


class Need(NamedTuple):
    """What a request needs: a vector near the memories that would help, and the odds of each kind of request."""

    vector: Vector
    wants: Wants


class QueryEncoder:
    """Turns a request into a vector that lies near what it needs. training/ makes its model.

    The embedder finds paraphrases, but "Install lodash" is no paraphrase of "We use pnpm". Only the query's side is
    trained, so stored vectors stay as the default embedder made them.
    """

    def __init__(self, folder: Path, tokenizer: Tokenizer, threads: int) -> None:
        self._tokenizer, self._runtime = tokenizer, Runtime(folder, threads)
        self._queries = ThreadPoolExecutor(threads, thread_name_prefix="need")

    def start(self, text: str, stressed: str = "") -> Future[Need]:
        return self._queries.submit(self.need_of, text, stressed)

    def need_of(self, text: str, stressed: str = "") -> Need:
        """Encode a request. A `stressed` part of the text outweighs the rest, however long that is."""
        vector, logits = np.split(self._runtime.run([self._tokenizer.encode(text)])[0], [-len(Wants._fields)])
        if not stressed:
            return Need(unit(vector), Wants(*softmax(logits).tolist()))
        part = self.need_of(stressed)
        return Need(unit(unit(vector) + np.float32(STRESS) * part.vector), part.wants)


class Reranker:
    """A cross-encoder, which reads a query and a text together and scores how well the text answers."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._max_tokens = ModelManifest.read(folder).max_tokens
        self._tokenizer = load_tokenizer(folder, self._max_tokens)
        self._runtime = Runtime(folder, threads)

    def room_beside(self, query: str) -> int:
        """Return how many tokens of a text the model reads beside this query."""
        return self._max_tokens - len(self._tokenizer.encode(query, "").ids)

    def logits(self, query: str, texts: Iterable[str]) -> list[float]:
        """Score each text against the query. Above zero, a text more likely answers the query than not."""
        pairs = [self._tokenizer.encode(query, text) for text in texts]
        return [float(coming()[0]) for coming in self._runtime.start(pairs)]
