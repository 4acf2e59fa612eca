"""This process's models, loaded at first use and so after any fork."""

import logging
import threading
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import TypeVar

from django.conf import settings

from layers.language.encoders import Embedder, QueryEncoder, Reranker
from layers.language.heads import DOMAIN, PLEASANTRY, Head, load_head
from layers.language.model_cache import BASES, ModelManifest, ModelPurpose, ModelUnavailable, obtain
from layers.language.statements.judge import Judge
from layers.language.statements.reader import Reader
from layers.language.tokens import load_tokenizer

logger = logging.getLogger(__name__)
T = TypeVar("T")

MOST_COUNTS = 50_000
_counts: dict[int, int] = {}


def prepare(announce: Callable[[str], None]) -> None:
    """Fill the machine's cache, so that no request has to wait for a download."""
    _folder(ModelPurpose.EMBEDDER, settings.MEMORYHUB_EMBEDDER, announce)
    for purpose, base in BASES.items():
        _folder(purpose, base, announce)
    domain_head()


def prepare_deep(announce: Callable[[str], None]) -> None:
    """Fetch the reranker. Few hubs use deep recall, so it is otherwise fetched when it is first asked for."""
    if settings.MEMORYHUB_RERANKER:
        _folder(ModelPurpose.RERANKER, settings.MEMORYHUB_RERANKER, announce)


def warm_up() -> None:
    """Load and run the models of a recall once, so that the first request is not slow."""
    embedder().embed_query("ready")
    query_encoder().need_of("ready")
    domain_head()


def embedder() -> Embedder:
    return _embedder(settings.MEMORYHUB_EMBEDDER)


def embedder_identity() -> ModelManifest:
    """Which embedder this process uses, without loading it."""
    return _manifest(settings.MEMORYHUB_EMBEDDER)


def domain_head() -> Head:
    return _heads(settings.MEMORYHUB_EMBEDDER)[DOMAIN]


def pleasantry_head() -> Head:
    return _heads(settings.MEMORYHUB_EMBEDDER)[PLEASANTRY]


def reader() -> Reader:
    return _reader(BASES[ModelPurpose.READER])


def judge() -> Judge:
    return _judge(BASES[ModelPurpose.JUDGE])


def query_encoder() -> QueryEncoder:
    return _query_encoder(BASES[ModelPurpose.QUERY_ENCODER])


def finds_by_need() -> bool:
    """Whether recall can use the query encoder's vectors, which lie in the default embedder's space alone."""
    return bool(BASES[ModelPurpose.QUERY_ENCODER] == settings.MEMORYHUB_EMBEDDER)


def reranker() -> Reranker:
    if not settings.MEMORYHUB_RERANKER:
        raise ModelUnavailable("Deep recall is turned off on this hub: MEMORYHUB_RERANKER is empty.")
    return _reranker(settings.MEMORYHUB_RERANKER)


def count_tokens(text: str) -> int:
    """Count a text's tokens. The same memories recur, so counts are cached, by hash so that no text is kept."""
    key = hash((settings.MEMORYHUB_EMBEDDER, text))
    if (count := _counts.get(key)) is None:
        if len(_counts) >= MOST_COUNTS:
            _counts.clear()
        count = _counts[key] = embedder().tokenizer.count(text)
    return count


def _once(load: Callable[[str], T]) -> Callable[[str], T]:
    """Like `cache`, but threads that arrive together share one load."""
    cached, lock = cache(load), threading.Lock()

    @wraps(load)
    def loaded(name: str) -> T:
        with lock:
            return cached(name)

    return loaded


@_once
def _embedder(name: str) -> Embedder:
    return Embedder(_folder(ModelPurpose.EMBEDDER, name), settings.MEMORYHUB_THREADS)


@_once
def _heads(name: str) -> dict[str, Head]:
    identity, cache = _manifest(name), settings.MEMORYHUB_CACHE
    return {head: load_head(head, identity, lambda: _embedder(name), cache) for head in (DOMAIN, PLEASANTRY)}


@_once
def _manifest(name: str) -> ModelManifest:
    return ModelManifest.read(_folder(ModelPurpose.EMBEDDER, name))


@_once
def _reranker(name: str) -> Reranker:
    return Reranker(_folder(ModelPurpose.RERANKER, name), settings.MEMORYHUB_THREADS)


@_once
def _reader(name: str) -> Reader:
    return Reader(_folder(ModelPurpose.READER, name), settings.MEMORYHUB_THREADS)


@_once
def _judge(name: str) -> Judge:
    return Judge(_folder(ModelPurpose.JUDGE, name), settings.MEMORYHUB_THREADS)


@_once
def _query_encoder(name: str) -> QueryEncoder:
    folder = _folder(ModelPurpose.QUERY_ENCODER, name)
    tokenizer = (
        embedder().tokenizer if finds_by_need() else load_tokenizer(folder, ModelManifest.read(folder).max_tokens)
    )
    return QueryEncoder(folder, tokenizer, settings.MEMORYHUB_THREADS)


def _folder(purpose: ModelPurpose, name: str, announce: Callable[[str], None] = logger.warning) -> Path:
    """Return a model's folder in the machine's cache, fetching the model if it is not there."""
    return obtain(settings.MEMORYHUB_CACHE, purpose, name, announce)
