"""The bytes of attachments.

Each is encrypted under its user's key whatever its sensitivity, because the guard can mask nothing in a picture.
"""

from functools import partial

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from layers.core.errors import HubError
from layers.core.models.sealing import seal_bytes, unseal_bytes
from layers.media.models import Attachment

FOLDER = "media"


class FileMissing(HubError):
    def __init__(self) -> None:
        super().__init__("Its file is not in the folder `files` of MEMORYHUB_HOME. Restore that folder from a backup.")


def write(attachment: Attachment, data: bytes) -> None:
    default_storage.save(_name(attachment), ContentFile(seal_bytes(data, attachment.subject_id)))


def read(attachment: Attachment) -> bytes:
    try:
        with default_storage.open(_name(attachment)) as stored:
            return unseal_bytes(stored.read(), attachment.subject_id)
    except FileNotFoundError:
        raise FileMissing from None


def remove(attachment: Attachment) -> None:
    """For a file whose row was never committed. Deleting a row removes its file."""
    default_storage.delete(_name(attachment))


def remove_on_commit(instance: Attachment, **_: object) -> None:
    name = _name(instance)  # now, since a deleted row loses its id
    transaction.on_commit(partial(default_storage.delete, name))


def _name(attachment: Attachment) -> str:
    return f"{FOLDER}/{attachment.pk.hex[-2:]}/{attachment.pk.hex}"
