"""The job that remembers one post's messages, a batch at a time.

A message's outcome is the job's cursor. A try counts when the work raises or its worker dies, and never when a
deletion interrupts it. A message that has failed is tried alone, then given up on, and the rest go on without it.
"""

from django.db.models import F, Q, TextField
from django.db.models.functions import Cast, Length

from layers.consolidation import lookahead
from layers.core import inference
from layers.core.jobs.lease import Lease
from layers.core.jobs.runner import WORKER_DIED
from layers.core.models import Job, Subject
from layers.core.workspaces import lock_owner
from layers.episodic.episodes import Draft, draft_episodes, note_readings, store_episodes
from layers.refinement import errands
from layers.semantic.answers import statements_for
from layers.semantic.extraction import Turn
from layers.semantic.learning import learn
from layers.semantic.turns import note_role_play, readings_of
from layers.semantic.withholding import apply_to_new
from layers.working.models import Message, Role

BATCH_MESSAGES = 64
BATCH_CHARACTERS = 20_000
MOST_TRIES = 3

Outcome = Message.Outcome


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
    subject = Subject.objects.select_related("workspace").get(pk=batch[0].conversation.subject_id)
    # A missing or wrong embedder is no fault of the messages, so it must show before they are in hand.
    embeddings = lookahead.embeddings_for(lease, batch)
    inference.embedder()
    inference.heads()
    inference.reader()
    inference.judge()
    lease.input_in_hand = True
    draft = draft_episodes(subject=subject, messages=batch, embeddings=embeddings)
    turns = _users_turns(draft)
    if not batch[0].tries and batch[-1].outcome != Outcome.PENDING:
        lookahead.begin_next(lease, batch, embeddings)
    readings = readings_of(subject, turns)
    note_readings(subject, [turn.episode for turn in turns], readings)
    statements = statements_for(subject, turns, readings, embeddings)
    with lease.commit():
        lock_owner(job.workspace_id, job.subject_id)
        store_episodes(subject=subject, draft=draft, actor=job.actor)
        note_role_play(turns, readings)
        cards = learn(subject=subject, statements=statements, embeddings=embeddings, actor=job.actor)
        made = [*(episode.pk for episode, _ in draft.episodes), *(card.pk for card in cards)]
        apply_to_new(subject.pk, Q(pk__in=made), batch, actor=job.actor)
        errands.after_remembering(subject, turns, batch)
        if cards:
            errands.after_cards(subject)
        lease.count(
            messages=sum(message.outcome != Outcome.PENDING for message in batch),
            episodes=len(draft.episodes),
            statements=len(cards),
            embeddings_computed=embeddings.computed,
            embeddings_cached=embeddings.cached,
        )


def _users_turns(draft: Draft) -> list[Turn]:
    return [
        Turn(episode.memory, said.message, said.asked, said.follows)
        for episode, said in draft.episodes
        if episode.role == Role.USER
    ]


def _report_of_failures(job: Job) -> str:
    errors = list(job.messages.filter(outcome=Outcome.FAILED).values_list("error", flat=True))
    if not errors:
        return ""
    return (
        f"{len(errors)} of {job.messages.count()} messages could not be remembered; the others were. "
        f"They are still stored, and a retry of this job reads them again. {errors[0]}"
    )
