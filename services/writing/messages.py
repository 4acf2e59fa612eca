"""A message's way to its memories: `receive` stores it with a job, and that job calls `remember` for each batch."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from django.db.models import F, Q, TextField
from django.db.models.functions import Cast, Length

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.jobs import WORKER_DIED, Lease, open_jobs
from layers.core.models import EndUser, Job
from layers.core.policy import policy_of
from layers.core.workspaces import lock_owner
from layers.episodic.episodes import EpisodeDrafts, draft_episodes, note_readings, store_episodes
from layers.language.encoders import PendingSentences
from layers.language.noise import strip_noise
from layers.language.smalltalk import sift
from layers.language.statements.claim import Act, Reading
from layers.semantic import forget_requests
from layers.semantic.extraction import UserMessage, make_statements, note_role_play, readings_of
from layers.semantic.learning import learn
from layers.semantic.memory_requests import MemoryRequest, first_requests, still_remembered, take_back
from layers.semantic.models import Card, ForgetRequest
from layers.semantic.rulings import apply_to_new
from layers.working.models import OFF_RECORD, Message, Role
from layers.working.off_record import withhold_off_record
from layers.working.posting import Incoming, Receipt, Unread, post_messages, unread_in
from services.llm import llm_tasks
from services.media.models import Attachment
from services.media.posting import is_media, post_with_media

BATCH_MESSAGES = 64
BATCH_CHARACTERS = 20_000
MOST_TRIES = 3

Outcome = Message.Outcome


def receive(*, messages: Sequence[Incoming], **post: Any) -> "Posted":
    """Store a post's new messages, and queue the job that will remember them. It takes what `post_messages` takes."""
    if any(message.has_attachments for message in messages):
        return Posted(*post_with_media(messages=messages, **post))
    return Posted(post_messages(messages=messages, **post), unread_in(messages))


def remember(lease: Lease, messages: Sequence[Message]) -> None:
    """Turn consecutive messages of one conversation into episodes and cards.

    The slow reading comes first and stores no memory. All that follows is one transaction, under the user's lock.
    """
    work = _prepare(lease, messages)
    episodes = _make_episodes(work, messages)
    batch = _read_claims(work, episodes)
    batch = _set_requests_aside(work, batch)
    statements = make_statements(work.end_user, batch.user_messages, batch.readings, work.embeddings)

    with lease.commit():
        lock_owner(work.end_user.workspace_id, work.end_user.pk)
        _store_episodes(work, batch)
        _forget_what_was_asked(work, batch)
        cards = learn(end_user=work.end_user, statements=statements, embeddings=work.embeddings, actor=work.actor)
        _take_back_what_was_retracted(work, batch)
        _apply_rulings(work, batch, cards)
        _queue_llm_work(work, batch, cards)
        _count(work, batch, cards)


@dataclass(frozen=True)
class Posted:
    """What became of a post."""

    receipt: Receipt
    unread: list[Unread]
    attachments: list[Attachment] = field(default_factory=list)
    """When nothing is new, those of the first post."""

    @property
    def skipped_media(self) -> list[Unread]:
        """The images and clips among what is not read."""
        return [one for one in self.unread if is_media({"type": one.type})]


# --- The steps of `remember`, in their order


@dataclass(frozen=True)
class _Work:
    """What every step needs."""

    lease: Lease
    end_user: EndUser
    embeddings: Embeddings
    earlier_requests: list[ForgetRequest]
    """The user's requests to forget whose words have not been deleted yet."""

    @property
    def actor(self) -> str:
        return self.lease.job.actor


@dataclass(frozen=True)
class _Batch:
    """Messages, with their unsaved episodes and what the reader found in the user's own."""

    draft: EpisodeDrafts
    user_messages: list[UserMessage]
    readings: list[Reading]
    """One for each of `user_messages`."""
    to_forget: list[MemoryRequest] = field(default_factory=list)
    """The requests to forget something, or to keep it off the record."""
    retractions: list[MemoryRequest] = field(default_factory=list)

    def of_first(self, count: int) -> "_Batch":
        """Return the batch of its first few messages."""
        draft = self.draft.of_first(count)
        own = sum(said.message in draft.messages for said in self.user_messages)
        return _Batch(draft, self.user_messages[:own], self.readings[:own])


def _prepare(lease: Lease, messages: Sequence[Message]) -> _Work:
    """Load the user and the models. A missing or wrong model must show here, or the messages would be blamed for it."""
    end_user = EndUser.objects.select_related("workspace").get(pk=messages[0].conversation.end_user_id)
    embeddings = _embeddings_for(lease, messages)
    inference.embedder()
    inference.domain_head()
    inference.reader()
    inference.judge()
    lease.input_in_hand = True
    return _Work(lease, end_user, embeddings, forget_requests.waiting_requests(end_user))


def _make_episodes(work: _Work, messages: Sequence[Message]) -> EpisodeDrafts:
    """Draft and embed the messages' episodes, leaving out any reply to a request to forget."""
    forget_requests.mark_replies(messages, work.earlier_requests)
    draft = draft_episodes(end_user=work.end_user, messages=messages, embeddings=work.embeddings)
    if not messages[0].tries and messages[-1].outcome != Outcome.PENDING:
        _begin_embedding_next(work.lease, messages, work.embeddings)
    return draft


def _read_claims(work: _Work, draft: EpisodeDrafts) -> _Batch:
    """Run the reader on the episodes that are in the user's own words, and note on each how it was read."""
    user_messages = [
        UserMessage(episode.memory, part.message, part.asked, part.follows)
        for episode, part in draft.episodes
        if episode.role == Role.USER and part.message.own_words
    ]
    readings = readings_of(work.end_user, user_messages)
    note_readings(work.end_user, [said.episode for said in user_messages], readings)
    return _Batch(draft, user_messages, readings)


def _set_requests_aside(work: _Work, batch: _Batch) -> _Batch:
    """Make a message that asks to forget or takes something back a batch of its own, so it meets all said before it.

    Return the messages before the first such one or, if it comes first, that one alone with its requests.
    """
    least_odds = policy_of(work.end_user.workspace).cards.forget_last_at
    asks = first_requests(batch.user_messages, batch.readings, least_unnamed=least_odds)
    if not asks:
        return batch
    if place := batch.draft.messages.index(asks[0].message):
        return batch.of_first(place)
    to_forget = [ask for ask in asks if ask.request.act != Act.RETRACT]
    retractions = [ask for ask in asks if ask.request.act == Act.RETRACT]
    if not to_forget:
        return replace(batch.of_first(1), retractions=retractions)
    rest = copy(asks[0].message)
    rest.text, rest.parts_done = still_remembered(asks, batch.user_messages, batch.readings), 0
    rest.tool_calls = []
    draft = draft_episodes(end_user=work.end_user, messages=[rest], embeddings=work.embeddings)
    is_secret = all(ask.is_off_the_record for ask in to_forget)
    rest.outcome = Outcome.OFF_THE_RECORD if is_secret else Outcome.FORGET_REQUEST
    return replace(_read_claims(work, draft), to_forget=to_forget, retractions=retractions)


def _store_episodes(work: _Work, batch: _Batch) -> None:
    store_episodes(end_user=work.end_user, draft=batch.draft, actor=work.actor)
    note_role_play(batch.user_messages, batch.readings)


def _forget_what_was_asked(work: _Work, batch: _Batch) -> None:
    forget_requests.forget(end_user=work.end_user, asks=batch.to_forget, embeddings=work.embeddings, actor=work.actor)


def _take_back_what_was_retracted(work: _Work, batch: _Batch) -> None:
    """Carry out an "only joking". Several in one message mean the same statement."""
    if batch.retractions:
        ask = batch.retractions[0]
        ended = take_back(end_user=work.end_user, ask=ask, embeddings=work.embeddings, actor=work.actor)
        work.lease.count(taken_back=ended)


def _apply_rulings(work: _Work, batch: _Batch, cards: Sequence[Card]) -> None:
    """Withhold from the new messages and memories whatever the user or a reviewer has ruled out."""
    made = [*(episode.pk for episode, _ in batch.draft.episodes), *(card.pk for card in cards)]
    forget_requests.forget_late_arrivals(
        end_user=work.end_user,
        waiting=work.earlier_requests,
        user_messages=batch.user_messages,
        made=made,
        embeddings=work.embeddings,
        actor=work.actor,
    )
    apply_to_new(work.end_user.pk, Q(pk__in=made), batch.draft.messages, actor=work.actor)
    if work.earlier_requests or batch.to_forget:
        withhold_off_record(batch.draft.messages[0].conversation)


def _queue_llm_work(work: _Work, batch: _Batch, cards: Sequence[Card]) -> None:
    on_the_record = [message for message in batch.draft.messages if message.outcome not in OFF_RECORD]
    llm_tasks.after_remembering(work.end_user, batch.user_messages, on_the_record)
    if cards:
        llm_tasks.after_cards(work.end_user)


def _count(work: _Work, batch: _Batch, cards: Sequence[Card]) -> None:
    work.lease.count(
        messages=sum(message.outcome != Outcome.PENDING for message in batch.draft.messages),
        episodes=len(batch.draft.episodes),
        statements=len(cards),
        embeddings_computed=work.embeddings.computed,
        embeddings_cached=work.embeddings.cached,
    )


# --- The job


def step(lease: Lease) -> None:
    """Remember the job's next batch, or finish. The messages' outcomes are the job's cursor.

    A try counts when the work raises or its worker dies, and never when a deletion interrupts it. A message that has
    failed is tried alone, then given up on, and the rest go on without it.
    """
    ids = _next_batch(lease.job)
    batch = list(Message.objects.filter(pk__in=ids).order_by("position").select_related("conversation"))
    if not batch:
        lease.finish(_report_of_failures(lease.job))
    elif batch[0].tries >= MOST_TRIES:
        with lease.commit():
            Message.objects.filter(pk=batch[0].pk).update(outcome=Outcome.FAILED, error=batch[0].error or WORKER_DIED)
    else:
        remember(lease, batch)


def reset(job: Job) -> None:
    """Give the messages that were not remembered their tries back, for a retry of the job."""
    job.messages.filter(outcome__in=[Outcome.PENDING, Outcome.FAILED]).update(
        outcome=Outcome.PENDING, tries=0, error=""
    )


def blame(job: Job, error: str) -> None:
    """Count a try against the next batch. The error is a message's own only if it was tried alone."""
    ids = _next_batch(job)
    Message.objects.filter(pk__in=ids).update(tries=F("tries") + 1, error=error if len(ids) == 1 else "")


def _next_batch(job: Job) -> list[int]:
    """Return the ids of the next pending messages that fit one batch. One that has failed goes alone."""
    pending = job.messages.filter(outcome=Outcome.PENDING).order_by("position")
    ids: list[int] = []
    characters = 0
    for pk, tries, length in pending.values_list(
        "pk", "tries", Length("text") + Length(Cast("tool_calls", TextField()))
    )[:BATCH_MESSAGES]:
        characters += length
        if ids and (tries or characters > BATCH_CHARACTERS):
            break
        ids.append(pk)
        if tries:
            break
    return ids


def _report_of_failures(job: Job) -> str:
    errors = list(job.messages.filter(outcome=Outcome.FAILED).values_list("error", flat=True))
    if not errors:
        return ""
    return (
        f"{len(errors)} of {job.messages.count()} messages could not be remembered; the others were. "
        f"They are still stored, and a retry of this job reads them again. {errors[0]}"
    )


# --- Embedding a user's next messages while their last ones are being stored, so that no core waits for another

# More are begun before the last lot is used up: texts run by length, so its first message may need its last run.
MESSAGES_AT_ONCE = 64
LONGEST_MESSAGE = 2000
JOBS_AHEAD = 16
MOST_USERS = 16

_begun: dict[tuple[int | None, str, int], dict[int, PendingSentences]] = {}
"""By user, lane and embedding space, and then by message. It holds vectors and hashes, and no text."""


def _embeddings_for(lease: Lease, batch: Sequence[Message]) -> Embeddings:
    """Return the batch's embeddings, with whatever was begun for these messages."""
    job = lease.job
    embeddings = Embeddings(job.workspace_id, job.end_user_id, lease.keep_alive)
    key = (job.end_user_id, job.lane, embeddings.space_id)
    ahead = _begun.pop(key, {})
    for message in batch:
        embeddings.sentences |= ahead.get(message.pk, {})
    if later := {pk: begun for pk, begun in ahead.items() if pk > batch[-1].pk}:
        _begun[key] = later
    return embeddings


def _begin_embedding_next(lease: Lease, batch: Sequence[Message], current: Embeddings) -> None:
    """Start embedding the sentences of the messages that come after this batch.

    That is a guess at what will be needed. A wrong one costs time, and changes nothing.
    """
    key = (lease.job.end_user_id, lease.job.lane, current.space_id)
    # Short posts wait until half of those in view are used up, or each would be run by itself.
    if len(ahead := _begun.get(key, {})) >= min(MESSAGES_AT_ONCE, len(batch) * JOBS_AHEAD // 2):
        return
    texts: dict[int, str] = {}
    with suppress(Exception):  # a message that cannot be read fails, and is reported, in its own batch
        waiting = {pk: strip_noise(text) for pk, text in _next_texts(lease.job, max([batch[-1].pk, *ahead]))}
        texts = {pk: text for pk, text in waiting.items() if sift(text).said}
    if not texts:
        return
    ahead |= zip(texts, current.start_sentences(list(texts.values())), strict=True)
    if len(_begun) >= MOST_USERS:
        _begun.clear()
    _begun[key] = ahead


def _next_texts(job: Job, after: int) -> Iterable[tuple[int, str]]:
    """Return the ids and texts of the short messages that wait in the user's next jobs."""
    jobs = open_jobs(job.workspace_id, job.end_user_id, job.lane).values("pk")[:JOBS_AHEAD]
    waiting = Message.objects.filter(job__in=jobs, pk__gt=after, tries=0, role__in=[Role.USER, Role.ASSISTANT])
    short = waiting.alias(length=Length("text")).filter(length__lte=LONGEST_MESSAGE, outcome=Message.Outcome.PENDING)
    return short.order_by("pk").values_list("pk", "text")[:MESSAGES_AT_ONCE]
