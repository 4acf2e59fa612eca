"""Moving every passage into the space of this process's embedder."""

from collections.abc import Iterator
from itertools import groupby

from django.db.models import QuerySet

from layers.core.embeddings import Embeddings
from layers.core.models import EmbeddingSpace, Passage

BATCH = 128


def left_to_move(space: EmbeddingSpace) -> QuerySet[Passage]:
    return Passage.objects.exclude(space=space)


def reembed(space: EmbeddingSpace) -> Iterator[int]:
    """Yield the size of each batch once it is committed. A passage names its space, so a new run resumes."""
    while left_to_move(space).exists():  # again, for what a job in flight wrote behind us
        last = 0
        while batch := _next_batch(space, after=last):
            _move(batch, space)
            last = batch[-1].pk
            yield len(batch)
    EmbeddingSpace.objects.filter(pk=space.pk).update(complete=True)


def _next_batch(space: EmbeddingSpace, after: int) -> list[Passage]:
    passages = left_to_move(space).filter(pk__gt=after).select_related("memory").defer("vector", "terms")
    return list(passages.order_by("pk")[:BATCH])


def _move(batch: list[Passage], space: EmbeddingSpace) -> None:
    for (workspace_id, subject_id), group in groupby(batch, key=lambda one: (one.workspace_id, one.subject_id)):
        passages = list(group)
        texts = [passage.memory.served_text[passage.start : passage.end] for passage in passages]
        vectors = Embeddings(workspace_id, subject_id, space_id=space.pk).of(texts)
        for passage, vector in zip(passages, vectors, strict=True):
            passage.vector, passage.space = vector, space
    Passage.objects.bulk_update(batch, ["vector", "space"])
