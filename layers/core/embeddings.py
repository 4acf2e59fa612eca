"""Vectors for one owner's texts. What the owner has already stored is not embedded again."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from layers.core import inference
from layers.core.models import Passage
from layers.core.models.owners import owned_by
from layers.core.spaces import current_space
from layers.language.runtime import Vector


def text_digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


@dataclass
class Embeddings:
    workspace_id: int
    subject_id: int | None
    keep_alive: Callable[[], None] = lambda: None
    space_id: int = field(default_factory=current_space)
    computed: int = 0
    cached: int = 0
    _asked: set[int] = field(default_factory=set)
    _ready: dict[int, Vector] = field(default_factory=dict)
    _coming: list[Iterator[tuple[int, Vector]]] = field(default_factory=list)

    def start(self, texts: Sequence[str]) -> None:
        """Begin embedding in the background, so that the caller's own work overlaps with it."""
        wanted = {digest: text for text in texts if (digest := text_digest(text)) not in self._asked}
        self._asked.update(wanted)
        stored = Passage.objects.filter(owned_by(self.workspace_id, self.subject_id), space=self.space_id)
        for digest, vector in stored.filter(digest__in=wanted).distinct("digest").values_list("digest", "vector"):
            self._ready[digest] = np.asarray(vector, dtype=np.float32)
            self.cached += 1
            del wanted[digest]
        self.computed += len(wanted)
        self._coming.append(zip(wanted, inference.embedder().embed_passages(wanted.values()), strict=True))

    def of(self, texts: Sequence[str]) -> list[Vector]:
        self.start(texts)
        while self._coming:
            for digest, vector in self._coming.pop(0):
                self._ready[digest] = vector
                self.keep_alive()
        return [self._ready[text_digest(text)] for text in texts]
