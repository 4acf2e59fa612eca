"""Embedding a user's next messages while their last ones are being stored, so that no core waits for another."""

from collections.abc import Sequence
from contextlib import suppress

from django.db.models.functions import Length

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.jobs.lease import Lease
from layers.core.jobs.queue import open_jobs
from layers.language.embedder import Begun
from layers.language.noise import strip_noise
from layers.language.sentences import sentences
from layers.working.models import Message, Role

MESSAGES_AHEAD = 64
LONGEST_MESSAGE = 2000
JOBS_AHEAD = 8
MOST_USERS = 16

_begun: dict[tuple[int | None, int], Begun] = {}
"""By user and embedding space. It holds vectors and hashes, and no text beyond the moment of embedding it."""


def embeddings_for(lease: Lease) -> Embeddings:
    """With whatever was begun for this user's messages."""
    embeddings = Embeddings(lease.job.workspace_id, lease.job.subject_id, lease.keep_alive)
    embeddings.sentences = _begun.pop((embeddings.subject_id, embeddings.space_id), {})
    return embeddings


def begin_next(lease: Lease, batch: Sequence[Message], current: Embeddings) -> None:
    """It is only a guess at the sentences that will be needed. A wrong one costs time, and changes nothing."""
    job = lease.job
    jobs = open_jobs(job.workspace_id, job.subject_id, job.lane).values("pk")[:JOBS_AHEAD]
    waiting = Message.objects.filter(job__in=jobs, outcome=Message.Outcome.PENDING, tries=0)
    short = waiting.alias(length=Length("text")).filter(
        length__lte=LONGEST_MESSAGE, role__in=[Role.USER, Role.ASSISTANT]
    )
    coming = short.exclude(pk__in=[message.pk for message in batch]).order_by("pk").values_list("text", flat=True)
    texts: list[str] = []
    with suppress(Exception):  # a message that cannot be read fails, and is reported, when its own turn comes
        texts.extend(sentence for text in coming[:MESSAGES_AHEAD] for sentence in sentences(strip_noise(text)))
    if texts:
        if len(_begun) >= MOST_USERS:
            _begun.clear()
        blends = inference.embedder().start_passages(texts, current.sentences)
        _begun[current.subject_id, current.space_id] = {
            key: sentence for blend in blends for key, sentence in blend.sentences.items()
        }
