"""An attachment's bytes travel on its line of the export, in base64."""

from base64 import b64decode, b64encode
from uuid import UUID

from layers.media import files
from layers.media.formats import identify
from layers.media.models import Attachment

KEY = "content"


def content_of(attachment_id: UUID, subject_id: int) -> str | None:
    """None if the file is gone, so that a lost file does not stop the rest from being saved."""
    try:
        return b64encode(files.read(Attachment(pk=attachment_id, subject_id=subject_id))).decode()
    except files.FileMissing:
        return None


def store_content(attachment: Attachment, content: str) -> None:
    """Its type comes from its bytes, as an upload's does."""
    media = identify(b64decode(content, validate=True))
    attachment.kind, attachment.content_type = media.format.kind, media.format.content_type
    files.remove(attachment)  # what a killed restore left
    files.write(attachment, media.data)
