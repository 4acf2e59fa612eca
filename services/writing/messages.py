"""The job that turns one post's messages into memories, a batch at a time."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace

from django.db.models import F, Q, TextField
from django.db.models.functions import Cast, Length

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.jobs import WORKER_DIED, Lease, open_jobs
from layers.core.models import EndUser, Job
from layers.core.policy import policy_of
from layers.core.workspaces import lock_owner
from layers.episodic.episodes import EpisodeDrafts, draft_episodes, note_readings, store_episodes
from layers.language.encoders import Begun
from layers.language.noise import strip_noise
from layers.language.smalltalk import sift
from layers.language.statements.claim import Act, Reading
from layers.semantic import forget_requests
from layers.semantic.conflict_answers import statements_for
from layers.semantic.extraction import UserMessage, note_role_play, readings_of
from layers.semantic.learning import learn
from layers.semantic.memory_requests import MemoryRequest, first_asks, still_remembered, take_back
from layers.semantic.rulings import apply_to_new
from layers.working.models import OFF_RECORD, Message, Role
from layers.working.off_record import withhold_off_record
from services.llm import llm_tasks

# --- Embedding a user's next messages while their last ones are being stored, so that no core waits for another.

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
    embeddings = Embeddings(job.workspace_id, job.end_user_id, lease.keep_alive)
    key = (job.end_user_id, job.lane, embeddings.space_id)
    ahead = _begun.pop(key, {})
    for message in batch:
        embeddings.sentences |= ahead.get(message.pk, {})
    if later := {pk: begun for pk, begun in ahead.items() if pk > batch[-1].pk}:
        _begun[key] = later
    return embeddings


def begin_next(lease: Lease, batch: Sequence[Message], current: Embeddings) -> None:
    """It is only a guess at the sentences that will be needed. A wrong one costs time, and changes nothing."""
    key = (lease.job.end_user_id, lease.job.lane, current.space_id)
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
    jobs = open_jobs(job.workspace_id, job.end_user_id, job.lane).values("pk")[:JOBS_AHEAD]
    waiting = Message.objects.filter(job__in=jobs, pk__gt=after, tries=0, role__in=[Role.USER, Role.ASSISTANT])
    short = waiting.alias(length=Length("text")).filter(length__lte=LONGEST_MESSAGE, outcome=Message.Outcome.PENDING)
    return short.order_by("pk").values_list("pk", "text")[:MESSAGES_AT_ONCE]


# --- The job that remembers one post's messages, a batch at a time. A message's outcome is the job's cursor. A try
# counts when the work raises or its worker dies, and never when a deletion interrupts it. A message that has failed is
# tried alone, then given up on, and the rest go on without it. A message that asks to forget or takes something back is
# a batch of its own, so it meets all that was said before it.

BATCH_MESSAGES = 64
BATCH_CHARACTERS = 20_000
MOST_TRIES = 3

Outcome = Message.Outcome


@dataclass(frozen=True)
class _Read:
    """Messages, with their unsaved episodes and what the reader found in the user's own."""

    draft: EpisodeDrafts
    turns: list[UserMessage]
    readings: list[Reading]
    asks: list[MemoryRequest] = field(default_factory=list)

    def of_first(self, count: int) -> "_Read":
        draft = self.draft.of_first(count)
        own = sum(turn.message in draft.messages for turn in self.turns)
        return _Read(draft, self.turns[:own], self.readings[:own])


def step(lease: Lease) -> None:
    ids = _next_batch(lease.job)
    batch = list(Message.objects.filter(pk__in=ids).order_by("position").select_related("conversation"))
    if not batch:
        lease.finish(_report_of_failures(lease.job))
    elif batch[0].tries >= MOST_TRIES:
        with lease.commit():
            Message.objects.filter(pk=batch[0].pk).update(outcome=Outcome.FAILED, error=batch[0].error or WORKER_DIED)
    else:
        _remember(lease, batch)


def reset(job: Job) -> None:
    job.messages.filter(outcome__in=[Outcome.PENDING, Outcome.FAILED]).update(
        outcome=Outcome.PENDING, tries=0, error=""
    )


def blame(job: Job, error: str) -> None:
    """Count a try against the next batch. The error is a message's own only if it was tried alone."""
    ids = _next_batch(job)
    Message.objects.filter(pk__in=ids).update(tries=F("tries") + 1, error=error if len(ids) == 1 else "")


def _next_batch(job: Job) -> list[int]:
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


def _remember(lease: Lease, batch: list[Message]) -> None:
    job = lease.job
    end_user = EndUser.objects.select_related("workspace").get(pk=batch[0].conversation.end_user_id)
    # A missing or wrong embedder is no fault of the messages, so it must show before they are in hand.
    embeddings = embeddings_for(lease, batch)
    inference.embedder()
    inference.domain_head()
    inference.reader()
    inference.judge()
    lease.input_in_hand = True
    waiting = forget_requests.waiting_requests(end_user)
    forget_requests.mark_replies(batch, waiting)
    draft = draft_episodes(end_user=end_user, messages=batch, embeddings=embeddings)
    if not batch[0].tries and batch[-1].outcome != Outcome.PENDING:
        begin_next(lease, batch, embeddings)
    read = _up_to_a_request(end_user, _read(end_user, draft), embeddings)
    draft, turns, readings, batch = read.draft, read.turns, read.readings, list(read.draft.messages)
    to_forget = [ask for ask in read.asks if ask.request.act != Act.RETRACT]
    note_readings(end_user, [turn.episode for turn in turns], readings)
    statements = statements_for(end_user, turns, readings, embeddings)
    with lease.commit():
        lock_owner(job.workspace_id, job.end_user_id)
        store_episodes(end_user=end_user, draft=draft, actor=job.actor)
        note_role_play(turns, readings)
        forget_requests.forget(end_user=end_user, asks=to_forget, embeddings=embeddings, actor=job.actor)
        cards = learn(end_user=end_user, statements=statements, embeddings=embeddings, actor=job.actor)
        made = [*(episode.pk for episode, _ in draft.episodes), *(card.pk for card in cards)]
        for ask in [one for one in read.asks if one.request.act == Act.RETRACT][:1]:
            lease.count(taken_back=take_back(end_user=end_user, ask=ask, embeddings=embeddings, actor=job.actor))
        forget_requests.forget_late_arrivals(
            end_user=end_user, waiting=waiting, turns=turns, made=made, embeddings=embeddings, actor=job.actor
        )
        apply_to_new(end_user.pk, Q(pk__in=made), batch, actor=job.actor)
        if waiting or to_forget:
            withhold_off_record(batch[0].conversation)
        llm_tasks.after_remembering(end_user, turns, [one for one in batch if one.outcome not in OFF_RECORD])
        if cards:
            llm_tasks.after_cards(end_user)
        lease.count(
            messages=sum(message.outcome != Outcome.PENDING for message in batch),
            episodes=len(draft.episodes),
            statements=len(cards),
            embeddings_computed=embeddings.computed,
            embeddings_cached=embeddings.cached,
        )


def _read(end_user: EndUser, draft: EpisodeDrafts) -> _Read:
    turns = [
        UserMessage(episode.memory, said.message, said.asked, said.follows)
        for episode, said in draft.episodes
        if episode.role == Role.USER and said.message.own_words
    ]
    return _Read(draft, turns, readings_of(end_user, turns))


def _up_to_a_request(end_user: EndUser, read: _Read, embeddings: Embeddings) -> _Read:
    """Return the messages before the first that has a request, or else that one alone, with its requests."""
    asks = first_asks(read.turns, read.readings, least_unnamed=policy_of(end_user.workspace).cards.forget_last_at)
    if not asks:
        return read
    message = asks[0].message
    if place := read.draft.messages.index(message):
        return read.of_first(place)
    to_forget = [ask for ask in asks if ask.request.act != Act.RETRACT]
    if not to_forget:
        return replace(read.of_first(1), asks=asks)
    rest = copy(message)
    rest.text, rest.parts_done = still_remembered(asks, read.turns, read.readings), 0
    rest.tool_calls = []
    draft = draft_episodes(end_user=end_user, messages=[rest], embeddings=embeddings)
    is_secret = all(ask.is_off_the_record for ask in to_forget)
    rest.outcome = Outcome.OFF_THE_RECORD if is_secret else Outcome.FORGET_REQUEST
    return replace(_read(end_user, draft), asks=asks)


def _report_of_failures(job: Job) -> str:
    errors = list(job.messages.filter(outcome=Outcome.FAILED).values_list("error", flat=True))
    if not errors:
        return ""
    return (
        f"{len(errors)} of {job.messages.count()} messages could not be remembered; the others were. "
        f"They are still stored, and a retry of this job reads them again. {errors[0]}"
    )
