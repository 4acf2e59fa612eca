"""Taking in messages that hold images and audio: the files are kept apart, with a job that will read them."""

from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from layers.core.errors import InvalidInput
from layers.core.jobs import enqueue
from layers.core.models import Job
from layers.working.models import PROMPT_ROLES, Message
from layers.working.posting import Incoming, Receipt, Unread, post_messages, unread_in, why_unread
from services.media import files
from services.media.file_types import Media, UnreadableMedia, identify
from services.media.job import TASK
from services.media.models import Attachment

# --- Images and audio among a message's content parts, in OpenAI's and Anthropic's shapes

LONGEST_CAPTION = 2000
# For each type of part, the key of its content, and the key within that if it is an object.
_CONTENT = {
    "image_url": ("image_url", "url"),
    "input_image": ("image_url", "url"),
    "input_audio": ("input_audio", "data"),
    "audio_url": ("audio_url", "url"),
    "image": ("source", "data"),
    "audio": ("source", "data"),
}
_URL_SAFE = str.maketrans("-_", "+/")
NOT_INLINE = "The hub never fetches a link. Send the file itself, in base64."

Part = dict[str, Any]


def is_media(part: Part) -> bool:
    return isinstance(part.get("type"), str) and part["type"] in _CONTENT


def is_stand_in(part: Part) -> bool:
    return "fingerprint" in part


def stand_in(media: Media) -> Part:
    """Return the part that a message keeps in place of a file.

    It is the same for the same file, so a retry is known.
    """
    part = {"type": media.format.kind, "fingerprint": media.fingerprint}
    return part | {"caption": media.caption} if media.caption else part


def media_of(part: Part) -> Media:
    """Decode a content part. Raise `UnreadableMedia` for a link, or for anything else that is not a file of ours."""
    if not is_media(part):
        raise UnreadableMedia(f"Expected a content part whose `type` is one of: {', '.join(_CONTENT)}.")
    outer, inner = _CONTENT[part["type"]]
    content = part.get(outer)
    content = content.get(inner) if isinstance(content, dict) else content
    if not isinstance(content, str):
        raise UnreadableMedia(f"It has nothing in `{outer}.{inner}`. {NOT_INLINE}")
    caption = part.get("caption") or ""
    if not isinstance(caption, str) or len(caption) > LONGEST_CAPTION:
        raise UnreadableMedia(f"A caption is a string of at most {LONGEST_CAPTION:,} characters.")
    return identify(decoded(content), caption=caption.strip())


def decoded(content: str) -> bytes:
    """Decode a data URL, or bare base64 in either alphabet, with or without line breaks and padding."""
    if content[:5].lower() == "data:":
        content = content.partition(",")[2]
    elif ":" in content:
        raise UnreadableMedia(NOT_INLINE)
    try:
        bare = "".join(content.split()).translate(_URL_SAFE).rstrip("=")
        return b64decode(bare + "=" * (-len(bare) % 4), validate=True)
    except ValueError:
        raise UnreadableMedia("Its data is not base64.") from None


# --- Posting

MOST_FILES = 500
IN_PROMPT = "Nothing in a system prompt is remembered."


@dataclass
class _Unpacking:
    """Takes the images and clips out of one post's messages, and leaves stand-ins."""

    found: dict[str, Media] = field(default_factory=dict)
    seen: int = 0
    _refusals: dict[int, str | None] = field(default_factory=dict)
    """By the identity of each image or clip that was looked at: why it was not kept, or None."""

    def message(self, message: Incoming) -> Incoming:
        if message.role in PROMPT_ROLES:
            return message
        pieces = list(map(self.message, message.pieces))
        self.seen += 0 if pieces else sum(map(is_media, message.attachments))
        if self.seen > MOST_FILES:
            raise InvalidInput("messages", f"A post may hold {MOST_FILES} images and clips at most.")
        return replace(message, attachments=list(map(self._part, message.attachments)), pieces=pieces)

    def why_unread(self, part: Part) -> str | None:
        return self._refusals.get(id(part), IN_PROMPT) if is_media(part) else why_unread(part)

    def _part(self, part: Part) -> Part:
        """Return a part's stand-in.

        One that cannot be kept as a file stays as it came, since a refusal would lose the message's words too.
        """
        if not is_media(part):
            return part
        try:
            media = media_of(part)
        except UnreadableMedia as error:
            self._refusals[id(part)] = str(error)
            return part
        self._refusals[id(part)] = None
        self.found[media.fingerprint] = media
        return stand_in(media)


def post_with_media(*, messages: Sequence[Incoming], **post: Any) -> tuple[Receipt, list[Unread], list[Attachment]]:
    """Post messages that have attachments, and keep their images and clips as files.

    It takes what `post_messages` takes. If nothing is new, the attachments are those of the first post.
    """
    unpacking = _Unpacking()
    light = list(map(unpacking.message, messages))
    receipt, attachments = _post(light, unpacking.found, post)
    return receipt, unread_in(messages, unpacking.why_unread), attachments


def upload(*, media: Media, message: Incoming, **post: Any) -> Attachment | None:
    """Post a file in a message of its own. Return None if that message was posted before, and has no file now."""
    _post([replace(message, attachments=[stand_in(media)])], {media.fingerprint: media}, post)
    return Attachment.objects.filter(
        workspace=post["workspace"],
        end_user__external_id=post["user_id"],
        message__conversation__external_id=post["conversation_id"],
        message__external_id=message.id,
    ).first()


def _post(messages: list[Incoming], found: dict[str, Media], post: dict[str, Any]) -> tuple[Receipt, list[Attachment]]:
    """Post the messages and write their files. If either fails, neither is kept."""
    if not found:
        return post_messages(messages=messages, **post), []
    new: list[tuple[Attachment, Media]] = []
    try:
        with transaction.atomic():
            receipt = post_messages(messages=messages, **post)
            new = _attach(receipt, found) if receipt.accepted else []
            for attachment, media in new:
                files.write(attachment, media.data)
    except Exception:
        for attachment, _ in new:
            files.remove(attachment)
        raise
    posted = Attachment.objects.filter(message__job=receipt.job_id).order_by("message__position", "position")
    posted = posted.select_related("message__conversation").prefetch_related("extracts")
    return receipt, list(posted) if receipt.job_id else []


def _attach(receipt: Receipt, found: dict[str, Media]) -> list[tuple[Attachment, Media]]:
    """Store an attachment for each stand-in in the new messages, and queue the job that reads them."""
    new = [
        (_attachment(message, position, media), media)
        for message in Message.objects.filter(job=receipt.job_id).select_related("conversation__end_user")
        for position, part in enumerate(message.attachments)
        if (media := found.get(str(part.get("fingerprint"))))
    ]
    if new:
        end_user = new[0][0].end_user
        job = enqueue(workspace_id=end_user.workspace_id, end_user=end_user, task=TASK, lane=Job.Lane.MEDIA)
        for attachment, _ in new:
            attachment.job = job
        Attachment.objects.bulk_create(attachment for attachment, _ in new)
    return new


def _attachment(message: Message, position: int, media: Media) -> Attachment:
    end_user = message.conversation.end_user
    return Attachment(
        workspace_id=end_user.workspace_id,
        end_user=end_user,
        message=message,
        position=position,
        kind=media.format.kind,
        content_type=media.format.content_type,
        size=len(media.data),
        fingerprint="" if message.is_encrypted else media.fingerprint,
    )
