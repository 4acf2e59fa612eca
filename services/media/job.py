"""The job that turns one post's attachments into episodes, in a lane and a worker of its own."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db.models import F

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.jobs import Lease, describe
from layers.core.memories import store_memories
from layers.core.models import Job, Layer, Memory, Passage, Sensitivity
from layers.core.passages import Indexing, build_passages
from layers.core.workspaces import lock_owner
from layers.episodic.message_parts import PART_TOKENS
from layers.episodic.models import Episode, EpisodeKind
from layers.language import traits
from layers.language.dates import first_period_in
from layers.language.entities import find_entities
from layers.language.lexicon import count_chinese
from layers.language.sentences import split
from layers.working.models import OFF_RECORD, Message, Role, Source
from services.media import files
from services.media.file_types import Media, UnreadableMedia, format_of
from services.media.models import Attachment, Extract
from services.media.transcribing import Method, TranscribedText, Transcription, read

# --- The job's steps

TASK = "read_media"
MOST_TRIES = 3
# For loading a model, or for one image, on a busy machine.
SLOWEST_PIECE_SECONDS = 120
GIVEN_UP = f"Reading it went wrong {MOST_TRIES} times. The worker's log says why."

State, Outcome = Attachment.State, Message.Outcome


def step(lease: Lease) -> None:
    """Read the job's next attachment, or finish the job.

    A try counts when the work raises or its worker dies, so such a file is given up on and the rest go on.
    """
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
    """Give each unread file its tries again, for a retry of the job."""
    job.files.filter(state__in=[State.PENDING, State.FAILED]).update(state=State.PENDING, tries=0, error="")


def blame(job: Job, error: str) -> None:
    """Count a try against the next file."""
    first = job.files.filter(state=State.PENDING).order_by("pk").values("pk")[:1]
    Attachment.objects.filter(pk__in=first).update(tries=F("tries") + 1)


def _remember(lease: Lease, attachment: Attachment) -> None:
    """Read one attachment, and store its texts as episodes."""
    job, row = lease.job, Attachment.objects.filter(pk=attachment.pk)
    # A missing or wrong embedder is no fault of the file, so it must show before that is in hand.
    embeddings = Embeddings(job.workspace_id, job.end_user_id, keep_alive=lease.keep_alive)
    inference.embedder()
    lease.input_in_hand = True
    reading = _read(lease, attachment)
    draft = draft_episodes(attachment, reading, embeddings)
    with lease.commit():
        lock_owner(job.workspace_id, job.end_user_id)
        has_text = bool(draft.extracts) or attachment.extracts.exists()
        state = State.FAILED if reading.faults else State.READ if has_text else State.NO_TEXT
        if not row.update(state=state, tries=0, error=" ".join(map(describe, reading.faults))):
            return  # it passed its retention period meanwhile
        if reading.sensitivity == Sensitivity.HIGH:
            row.update(fingerprint="")
        store_episodes(attachment, draft, actor=job.actor)
        _settle_outcome(attachment.message, has_text=has_text)
        lease.count(files=1, episodes=len(draft.episodes))


def _read(lease: Lease, attachment: Attachment) -> Transcription:
    workspace, sensitivity = attachment.workspace, attachment.message.sensitivity
    try:
        data = files.read(attachment)
        media = Media(data, format_of(data), attachment.caption)
    except (files.FileMissing, UnreadableMedia) as fault:
        return Transcription(workspace, sensitivity, faults=[fault])
    hold = partial(lease.hold_for, max(SLOWEST_PIECE_SECONDS, settings.MEMORYHUB_LLM_TIMEOUT))
    return read(media, workspace=workspace, sensitivity=sensitivity, keep_alive=hold)


def _settle_outcome(message: Message, *, has_text: bool) -> None:
    """Correct the outcome of a message that was skipped for having no words, now that its file has been read."""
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


# --- An attachment's texts as episodes

# They tell the agent's model that nobody typed this. In English, and in Chinese.
HEADINGS = {
    ("image", Method.CAPTION): ("Image", "图片"),
    ("image", Method.OCR): ("Text in an image", "图片中的文字"),
    ("image", Method.DESCRIPTION): ("Image", "图片"),
    ("audio", Method.CAPTION): ("Audio", "音频"),
    ("audio", Method.TRANSCRIPT): ("Audio transcript", "音频转写"),
}
SHORT_CAPTION = 100
ARROW = " → "


@dataclass(frozen=True)
class AttachmentDraft:
    """The rows to be stored for one attachment."""

    extracts: list[Extract]
    episodes: list[Episode]
    passages: list[Passage]


def draft_episodes(attachment: Attachment, reading: Transcription, embeddings: Embeddings) -> AttachmentDraft:
    """Build episodes from an attachment's texts, but for those that an earlier try stored. Nothing is written.

    They are observations, from which no card is drawn: a screenshot or a recording need not be its sender's own words.
    """
    done = set(attachment.extracts.values_list("method", flat=True))
    caption = next((text.words for text in reading.texts if text.method == Method.CAPTION), "")
    extracts = [
        Extract(attachment=attachment, method=text.method, memory=_memory(attachment, text, piece, reading.sensitivity))
        for text in reading.texts
        if text.method not in done
        for piece in _pieces(attachment, text, caption)
    ]
    episodes = [_episode(attachment, extract.memory) for extract in extracts]
    indexed = [(episode.memory, Indexing(entities=episode.entities, by_sentence=True)) for episode in episodes]
    return AttachmentDraft(extracts, episodes, build_passages(indexed, embeddings))


def store_episodes(attachment: Attachment, draft: AttachmentDraft, *, actor: str) -> None:
    memories = [extract.memory for extract in draft.extracts]
    sources = [Source(memory=memory, message=attachment.message) for memory in memories]
    parts = [*draft.episodes, *draft.extracts, *sources]
    store_memories(memories=memories, passages=draft.passages, parts=parts, actor=actor, reason="said")


def without_heading(text: str) -> str:
    """Return an episode's text without its heading, such as "Text in an image"."""
    return text.partition(ARROW)[2] or text


def _pieces(attachment: Attachment, text: TranscribedText, caption: str) -> list[str]:
    """Split one text into episode-sized pieces, each under a heading.

    A short caption goes before the other texts: "Dinner with Grace" is how a bill's total will be asked for.
    """
    is_led = text.method != Method.CAPTION and 0 < len(caption) <= SHORT_CAPTION
    words = f"{caption}\n\n{text.words}" if is_led else text.words
    is_chinese = 5 * count_chinese(text.words) > len(text.words)
    heading = HEADINGS[attachment.kind, text.method][is_chinese] + ARROW
    spans = split(words, inference.count_tokens, PART_TOKENS - inference.count_tokens(heading))
    return [heading + span.of(words) for span in spans]


def _memory(attachment: Attachment, text: TranscribedText, piece: str, sensitivity: str) -> Memory:
    message = attachment.message
    first_day, last_day = first_period_in(piece, message.said_on)
    return Memory(
        workspace_id=attachment.workspace_id,
        end_user_id=attachment.end_user_id,
        layer=Layer.EPISODIC,
        kind=EpisodeKind.OBSERVATION,
        text=piece,
        extractor=text.extractor,
        speaker=message.speaker,
        importance=traits.importance(piece),
        confidence=traits.confidence(""),
        at=message.at,
        said_on=message.said_on,
        happened_on=first_day,
        happened_until=last_day,
        agent_id=message.agent_id,
        metadata=message.metadata | {"media_id": str(attachment.pk)},
        sensitivity=sensitivity,
    )


def _episode(attachment: Attachment, memory: Memory) -> Episode:
    """Build a memory's episode.

    It has no position: those are given out in the main lane, which does not wait for this.
    """
    return Episode(
        memory=memory,
        conversation_id=attachment.message.conversation_id,
        role=Role.TOOL,
        entities=find_entities(without_heading(memory.text)),
        emotion=Episode.Emotion.NEUTRAL,
    ).discreet()
