"""Embedding a user's next messages while their last ones are being stored, so that no core waits for another."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from django.db.models.functions import Length

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.jobs.lease import Lease
from layers.core.jobs.queue import open_jobs
from layers.core.passages import passage_texts
from layers.episodic.reading import read_message
from layers.language.statements.gate import asserted_sentences
from layers.working.models import Message, Role

MESSAGES_AHEAD = 24
LONGEST_MESSAGE = 2000
JOBS_AHEAD = 4
MOST_USERS = 16

_begun: dict[tuple[int | None, int], Embeddings] = {}
"""By user and embedding space. It holds vectors and hashes, and no text beyond the moment of embedding it."""


def embeddings_for(lease: Lease) -> Embeddings:
    """With whatever was begun for this user's messages."""
    fresh = Embeddings(lease.job.workspace_id, lease.job.subject_id)
    embeddings = _begun.pop((fresh.subject_id, fresh.space_id), fresh)
    embeddings.keep_alive = lease.keep_alive
    return embeddings


def begin_next(lease: Lease, batch: Sequence[Message], current: Embeddings) -> None:
    """It is only a guess at the texts that will be needed. A wrong one costs time, and changes nothing."""
    job = lease.job
    jobs = open_jobs(job.workspace_id, job.subject_id, job.lane).values("pk")[:JOBS_AHEAD]
    waiting = Message.objects.filter(job__in=jobs, outcome=Message.Outcome.PENDING, tries=0)
    short = waiting.alias(length=Length("text")).filter(length__lte=LONGEST_MESSAGE, tool_calls=[])
    coming = short.exclude(pk__in=[message.pk for message in batch]).order_by("pk").defer("attachments")
    texts: list[str] = []
    with suppress(Exception):  # a message that cannot be read fails, and is reported, when its own turn comes
        texts.extend(text for message in coming[:MESSAGES_AHEAD] for text in _texts(message))
    if texts:
        if len(_begun) >= MOST_USERS:
            _begun.clear()
        _begun[current.subject_id, current.space_id] = current.for_later(texts)


def _texts(message: Message) -> Iterator[str]:
    is_users = message.role == Role.USER
    for part in read_message(message, asked="", call=None, speakers=(), count=inference.count_tokens).parts:
        yield from passage_texts(part.text, by_sentence=is_users)
        yield from asserted_sentences(part.text) if is_users else []
