"""Keeping vectors from different embedders apart."""

from django.db import connection, transaction

from layers.core import inference
from layers.core.errors import EmbedderMismatch
from layers.core.models import EmbeddingSpace, Passage
from layers.core.sql import columns, fetch, instance


def current_space() -> int:
    """The id of the space in force, provided that it is this process's embedder's."""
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
    if (space := _latest()) and space.fingerprint == mine.fingerprint:
        return space
    return EmbeddingSpace.objects.create(
        name=mine.name, fingerprint=mine.fingerprint, dimensions=mine.dimensions, complete=not Passage.objects.exists()
    )


def _latest() -> EmbeddingSpace | None:
    rows = fetch(f"SELECT {columns(EmbeddingSpace)} FROM core_embeddingspace ORDER BY id DESC LIMIT 1", {})
    return instance(EmbeddingSpace, rows[0]) if rows else None
