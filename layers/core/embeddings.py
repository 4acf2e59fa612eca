"""Vectors for one owner's texts. What the owner has already stored is not embedded again."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from layers.core import inference
from layers.core.models import Passage
from layers.core.models.owners import owned_by
from layers.core.spaces import current_space
from layers.language.embedder import Begun, Blend
from layers.language.runtime import Vector


def text_digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


@dataclass
class Embeddings:
    workspace_id: int
    subject_id: int | None
    keep_alive: Callable[[], None] = lambda: None
    space_id: int = field(default_factory=current_space)
    sentences: Begun = field(default_factory=dict)
    computed: int = 0
    cached: int = 0
    _ready: dict[int, Vector] = field(default_factory=dict)
    _coming: dict[int, Blend] = field(default_factory=dict)

    def start(self, texts: Sequence[str]) -> None:
        """Begin embedding in the background, so that the caller's own work overlaps with it."""
        wanted = {
            digest: text
            for text in texts
            if (digest := text_digest(text)) not in self._ready and digest not in self._coming
        }
        if not wanted:
            return
        for digest, vector in self._stored(wanted):
            self._ready[digest] = np.asarray(vector, dtype=np.float32)
            self.cached += 1
            del wanted[digest]
        self.computed += len(wanted)
        self._coming |= zip(wanted, inference.embedder().start_passages(wanted.values(), self.sentences), strict=True)

    def start_sentences(self, texts: Sequence[str]) -> list[Begun]:
        """For another `Embeddings` to take over as its `sentences`. None is begun for a text that is stored."""
        stored = {digest for digest, _ in self._stored(list(map(text_digest, texts)))}
        new = [text for text in texts if text_digest(text) not in stored]
        blends = dict(zip(new, inference.embedder().start_passages(new, self.sentences, whole=True), strict=True))
        return [blends[text].sentences if text in blends else {} for text in texts]

    def of(self, texts: Sequence[str]) -> list[Vector]:
        self.start(texts)
        digests = list(map(text_digest, texts))
        for digest in digests:
            if coming := self._coming.pop(digest, None):
                self._ready[digest] = coming.vector()
                self.keep_alive()
        return [self._ready[digest] for digest in digests]

    def _stored(self, digests: Collection[int]) -> Iterable[tuple[int, Any]]:
        stored = Passage.objects.filter(owned_by(self.workspace_id, self.subject_id), space=self.space_id)
        return stored.filter(digest__in=digests).distinct("digest").values_list("digest", "vector")
