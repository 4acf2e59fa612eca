"""The job that reads one post's attachments, one at each step, in a lane and a worker of its own.

A try counts when the work raises or its worker dies, so such a file is given up on and the rest go on.
"""

from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db.models import F

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.jobs.lease import Lease
from layers.core.jobs.runner import describe
from layers.core.models import Job, Sensitivity
from layers.core.workspaces import lock_owner
from layers.media import files
from layers.media.episodes import draft_episodes, store_episodes
from layers.media.formats import Media, Unreadable, format_of
from layers.media.models import Attachment
from layers.media.reading import Reading, read
from layers.working.models import OFF_RECORD, Message

TASK = "read_media"
MOST_TRIES = 3
# For loading a model, or for one image, on a busy machine.
SLOWEST_PIECE_SECONDS = 120
GIVEN_UP = f"Reading it went wrong {MOST_TRIES} times. The worker's log says why."

State, Outcome = Attachment.State, Message.Outcome


def step(lease: Lease) -> None:
    pending = lease.job.files.filter(state=State.PENDING).select_related("message__job", "workspace")
    if not (attachment := pending.order_by("pk").first()):
        lease.finish(_report_of_failures(lease.job))
    elif attachment.message.job and attachment.message.job.state in Job.OPEN_STATES:
        # That job would overwrite the outcome that this one gives the message.
        lease.postpone(timedelta(seconds=0.5), "")
    elif attachment.message.outcome in OFF_RECORD:
        with lease.commit():
            pending.filter(pk=attachment.pk).update(state=State.NO_TEXT)
    elif attachment.tries >= MOST_TRIES:
        with lease.commit():
            pending.filter(pk=attachment.pk).update(state=State.FAILED, error=GIVEN_UP)
    else:
        _remember(lease, attachment)


def reset(job: Job) -> None:
    job.files.filter(state__in=[State.PENDING, State.FAILED]).update(state=State.PENDING, tries=0, error="")


def blame(job: Job, error: str) -> None:
    """Count a try against the next file."""
    first = job.files.filter(state=State.PENDING).order_by("pk").values("pk")[:1]
    Attachment.objects.filter(pk__in=first).update(tries=F("tries") + 1)


def _remember(lease: Lease, attachment: Attachment) -> None:
    job, row = lease.job, Attachment.objects.filter(pk=attachment.pk)
    # A missing or wrong embedder is no fault of the file, so it must show before that is in hand.
    embeddings = Embeddings(job.workspace_id, job.subject_id, keep_alive=lease.keep_alive)
    inference.embedder()
    lease.input_in_hand = True
    reading = _read(lease, attachment)
    draft = draft_episodes(attachment, reading, embeddings)
    with lease.commit():
        lock_owner(job.workspace_id, job.subject_id)
        has_text = bool(draft.extracts) or attachment.extracts.exists()
        state = State.FAILED if reading.faults else State.READ if has_text else State.NO_TEXT
        if not row.update(state=state, tries=0, error=" ".join(map(describe, reading.faults))):
            return  # it passed its retention period meanwhile
        if reading.sensitivity == Sensitivity.HIGH:
            row.update(fingerprint="")
        store_episodes(attachment, draft, actor=job.actor)
        _settle_outcome(attachment.message, has_text=has_text)
        lease.count(files=1, episodes=len(draft.episodes))


def _read(lease: Lease, attachment: Attachment) -> Reading:
    workspace, sensitivity = attachment.workspace, attachment.message.sensitivity
    try:
        data = files.read(attachment)
        media = Media(data, format_of(data), attachment.caption)
    except (files.FileMissing, Unreadable) as fault:
        return Reading(workspace, sensitivity, faults=[fault])
    hold = partial(lease.hold_for, max(SLOWEST_PIECE_SECONDS, settings.MEMORYHUB_LLM_TIMEOUT))
    return read(media, workspace=workspace, sensitivity=sensitivity, keep_alive=hold)


def _settle_outcome(message: Message, *, has_text: bool) -> None:
    """A message with no words of its own has been skipped by now."""
    row = Message.objects.filter(pk=message.pk)
    if has_text:
        row.filter(outcome__in=[Outcome.BLOB, Outcome.NO_TEXT, Outcome.SMALL_TALK]).update(outcome=Outcome.REMEMBERED)
    else:
        row.filter(outcome=Outcome.BLOB).update(outcome=Outcome.NO_TEXT)


def _report_of_failures(job: Job) -> str:
    if not (errors := list(job.files.filter(state=State.FAILED).values_list("error", flat=True))):
        return ""
    return (
        f"{len(errors)} of {job.files.count()} files could not be fully read. "
        f"They are still stored, and a retry of this job reads them again. {errors[0]}"
    )
