"""Embedding a user's next messages while their last ones are being stored, so that no core waits for another."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from django.db.models.functions import Length

from layers.core.embeddings import Embeddings
from layers.core.jobs.lease import Lease
from layers.core.jobs.queue import open_jobs
from layers.core.models import Job
from layers.language.embedder import Begun
from layers.language.noise import strip_noise
from layers.language.sifting import sift
from layers.working.models import Message, Role

# More are begun before the last lot is used up: texts run by length, so its first message may need its last run.
MESSAGES_AT_ONCE = 64
LONGEST_MESSAGE = 2000
JOBS_AHEAD = 16
MOST_USERS = 16

_begun: dict[tuple[int | None, str, int], dict[int, Begun]] = {}
"""By user, lane and embedding space, and then by message. It holds vectors and hashes, and no text."""


def embeddings_for(lease: Lease, batch: Sequence[Message]) -> Embeddings:
    """With whatever was begun for these messages."""
    job = lease.job
    embeddings = Embeddings(job.workspace_id, job.subject_id, lease.keep_alive)
    key = (job.subject_id, job.lane, embeddings.space_id)
    ahead = _begun.pop(key, {})
    for message in batch:
        embeddings.sentences |= ahead.get(message.pk, {})
    if later := {pk: begun for pk, begun in ahead.items() if pk > batch[-1].pk}:
        _begun[key] = later
    return embeddings


def begin_next(lease: Lease, batch: Sequence[Message], current: Embeddings) -> None:
    """It is only a guess at the sentences that will be needed. A wrong one costs time, and changes nothing."""
    key = (lease.job.subject_id, lease.job.lane, current.space_id)
    # Short posts wait until half of those in view are used up, or each would be run by itself.
    if len(ahead := _begun.get(key, {})) >= min(MESSAGES_AT_ONCE, len(batch) * JOBS_AHEAD // 2):
        return
    texts: dict[int, str] = {}
    with suppress(Exception):  # a message that cannot be read fails, and is reported, when its own turn comes
        waiting = {pk: strip_noise(text) for pk, text in _waiting(lease.job, max([batch[-1].pk, *ahead]))}
        texts = {pk: text for pk, text in waiting.items() if sift(text).said}
    if not texts:
        return
    ahead |= zip(texts, current.start_sentences(list(texts.values())), strict=True)
    if len(_begun) >= MOST_USERS:
        _begun.clear()
    _begun[key] = ahead


def _waiting(job: Job, after: int) -> Iterable[tuple[int, str]]:
    jobs = open_jobs(job.workspace_id, job.subject_id, job.lane).values("pk")[:JOBS_AHEAD]
    waiting = Message.objects.filter(job__in=jobs, pk__gt=after, tries=0, role__in=[Role.USER, Role.ASSISTANT])
    short = waiting.alias(length=Length("text")).filter(length__lte=LONGEST_MESSAGE, outcome=Message.Outcome.PENDING)
    return short.order_by("pk").values_list("pk", "text")[:MESSAGES_AT_ONCE]
