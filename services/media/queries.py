"""An image or a clip as a query: its text is what is searched for."""

import threading
from dataclasses import dataclass

from layers.core.errors import InvalidInput
from layers.core.memories import current_or_asleep
from layers.core.models import Memory, Workspace
from layers.language.model_cache import ModelUnavailable
from services.media.file_types import Media
from services.media.job import without_heading
from services.media.transcribing import read

LONGEST_QUERY_SECONDS = 60
MOST_KNOWN_PIECES = 3
# So that most of a web process's threads stay free for text.
_readers = threading.BoundedSemaphore(3)


@dataclass(frozen=True)
class MediaAsQuery:
    """The text of an image or a clip, to be searched for."""

    words: str
    sensitivity: str
    error: str = ""
    """Why some of its text is missing."""


def query_of(media: Media, *, workspace: Workspace, user_id: str, agent_id: str, sensitivity: str) -> MediaAsQuery:
    """Read an image or a clip for a query. The file is not kept."""
    if known := _known(media, workspace, user_id, agent_id):
        return MediaAsQuery("\n".join(filter(None, [media.caption, *known])), sensitivity)
    if not _readers.acquire(blocking=False):
        raise ModelUnavailable("The hub is busy reading other queries' images or clips. Send this one again shortly.")
    try:
        reading = read(media, workspace=workspace, sensitivity=sensitivity, most_seconds=LONGEST_QUERY_SECONDS)
    finally:
        _readers.release()
    error = " ".join(map(str, reading.faults))
    if reading.is_unreadable:
        raise InvalidInput("media", error)
    if error and not reading.texts:
        raise ModelUnavailable(error)
    return MediaAsQuery("\n".join(text.words for text in reading.texts), reading.sensitivity, error)


def _known(media: Media, workspace: Workspace, user_id: str, agent_id: str) -> list[str]:
    """Return the texts that the hub has of this very file.

    That takes no model, and finds a photo with only a caption.
    """
    memories = Memory.objects.filter(
        current_or_asleep(),
        extract__attachment__end_user__workspace=workspace,
        extract__attachment__end_user__external_id=user_id,
        extract__attachment__fingerprint=media.fingerprint,
        agent_id__in=["", agent_id],  # the query goes into a trace, which must not show another agent's words
    )
    texts = [without_heading(one.text) for one in memories.order_by("pk")[:MOST_KNOWN_PIECES] if not one.is_encrypted]
    return list(dict.fromkeys(texts))
