"""Embedding an owner's texts, and keeping the vectors of different embedders apart."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from django.db import connection, transaction

from layers.core import inference
from layers.core.errors import EmbedderMismatch
from layers.core.models import EmbeddingSpace, Passage
from layers.core.models.owners import owned_by
from layers.core.sql import columns, fetch, instance
from layers.language.encoders import PendingPassage, PendingSentences
from layers.language.model_io import Vector


def current_space() -> int:
    """Return the id of the embedding space in force. Raise `EmbedderMismatch` unless it is this process's."""
    mine = inference.embedder_identity()
    space = _latest()
    if space is None or (space.fingerprint != mine.fingerprint and not Passage.objects.exists()):
        space = open_space()
    if space.fingerprint != mine.fingerprint:
        raise EmbedderMismatch(
            f"The stored memories were embedded with {space.name} ({space.fingerprint[:8]}), but this hub is set to "
            f"{mine.name} ({mine.fingerprint[:8]}). Set MEMORYHUB_EMBEDDER back, or run `memoryhub reembed`."
        )
    if not space.complete:
        raise EmbedderMismatch(f"The move to {space.name} is unfinished. Run `memoryhub reembed` to resume it.")
    return space.pk


@transaction.atomic
def open_space() -> EmbeddingSpace:
    """Put this process's embedder in force. The space is complete only if there is nothing to move into it."""
    with connection.cursor() as cursor:
        cursor.execute("LOCK TABLE core_embeddingspace IN SHARE ROW EXCLUSIVE MODE")
    mine = inference.embedder_identity()
    space = _latest()
    if space and space.fingerprint == mine.fingerprint:
        return space
    return EmbeddingSpace.objects.create(
        name=mine.name, fingerprint=mine.fingerprint, dimensions=mine.dimensions, complete=not Passage.objects.exists()
    )


def _latest() -> EmbeddingSpace | None:
    rows = fetch(f"SELECT {columns(EmbeddingSpace)} FROM core_embeddingspace ORDER BY id DESC LIMIT 1", {})
    return instance(EmbeddingSpace, rows[0]) if rows else None


def text_digest(text: str) -> int:
    """Hash a text to the number by which its vector is found again."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


@dataclass
class Embeddings:
    """Makes the vectors of one owner's texts. What the owner has already stored is not embedded again."""

    workspace_id: int
    end_user_id: int | None
    keep_alive: Callable[[], None] = lambda: None
    space_id: int = field(default_factory=current_space)
    sentences: PendingSentences = field(default_factory=dict)
    computed: int = 0
    cached: int = 0
    _ready: dict[int, Vector] = field(default_factory=dict)
    _coming: dict[int, PendingPassage] = field(default_factory=dict)

    def start(self, texts: Sequence[str]) -> None:
        """Begin embedding in the background, so that the caller's own work overlaps with it."""
        given = {text_digest(text): text for text in texts}
        wanted = {key: text for key, text in given.items() if key not in self._ready and key not in self._coming}
        if not wanted:
            return
        for digest, vector in self._stored(wanted):
            self._ready[digest] = np.asarray(vector, dtype=np.float32)
            self.cached += 1
            del wanted[digest]
        self.computed += len(wanted)
        self._coming |= zip(wanted, inference.embedder().start_passages(wanted.values(), self.sentences), strict=True)

    def start_sentences(self, texts: Sequence[str]) -> list[PendingSentences]:
        """Begin to embed each text's sentences, for another `Embeddings` to take over as its `sentences`.

        None is begun for a text that is stored.
        """
        stored = {digest for digest, _ in self._stored(list(map(text_digest, texts)))}
        new = [text for text in texts if text_digest(text) not in stored]
        blends = dict(zip(new, inference.embedder().start_passages(new, self.sentences, whole=True), strict=True))
        return [blends[text].sentences if text in blends else {} for text in texts]

    def of(self, texts: Sequence[str]) -> list[Vector]:
        """Return each text's vector, waiting for those that are still being made."""
        self.start(texts)
        digests = list(map(text_digest, texts))
        for digest in digests:
            if coming := self._coming.pop(digest, None):
                self._ready[digest] = coming.vector()
                self.keep_alive()
        return [self._ready[digest] for digest in digests]

    def _stored(self, digests: Collection[int]) -> Iterable[tuple[int, Any]]:
        stored = Passage.objects.filter(owned_by(self.workspace_id, self.end_user_id), space=self.space_id)
        return stored.filter(digest__in=digests).distinct("digest").values_list("digest", "vector")
