"""Encrypting sensitive text under its user's own key, which is itself stored under the hub's master key.

The cipher is AES-SIV. One user's equal texts are stored alike, so SQL can still tell whether a version changed a text.
"""

import json
import os
import tempfile
from base64 import b64decode, b64encode
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar
from uuid import UUID, uuid4

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from django.conf import settings
from django.db import connection, models
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _
from filelock import FileLock

from layers.core.errors import MasterKeyMissing
from layers.core.models.owners import EndUser

# --- Master keys, which live outside the database


def wrap(key: bytes) -> str:
    """Encrypt a key under the master key in force, making one if there is none."""
    if not keys():
        with _lock():
            if not keys():
                _write([Fernet.generate_key().decode()])
    return _master_cipher().encrypt(key).decode()


def unwrap(wrapped: str) -> bytes:
    """Decrypt a key that was stored under any of the master keys."""
    try:
        return _master_cipher().decrypt(wrapped)
    except InvalidToken:
        raise MasterKeyMissing from None


def keys() -> list[str]:
    """List the master keys, the one in force first. The file is read each time, so that a rotation needs no restart."""
    if settings.MEMORYHUB_MASTER_KEY:
        return list(settings.MEMORYHUB_MASTER_KEY)
    return file().read_text().split() if file().exists() else []


def file() -> Path:
    """Return the path of the file of master keys."""
    return Path(settings.MEMORYHUB_HOME) / "master_key"


def put_new_first() -> None:
    """Put a new master key in force, and keep the older ones for reading."""
    with _lock():
        _write([Fernet.generate_key().decode(), *keys()])


def drop_older() -> None:
    """Delete every master key but the one in force."""
    with _lock():
        _write(keys()[:1])


def _master_cipher() -> MultiFernet:
    if not (known := keys()):
        raise MasterKeyMissing
    return MultiFernet([Fernet(key) for key in known])


def _lock() -> FileLock:
    return FileLock(file().with_suffix(".lock"))


def _write(known: list[str]) -> None:
    """Write the file of master keys, whole or not at all, and readable by its owner alone."""
    with tempfile.NamedTemporaryFile("w", dir=file().parent, delete=False) as draft:
        draft.write("\n".join(known) + "\n")
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(file())


# --- Users' keys, and the text that is encrypted under them

# A noncharacter. Encrypted text is this, a key's id, a colon and a token; text that begins with it has no id.
MARK = "\ufdd0"
_Set = TypeVar("_Set", contravariant=True)
_Get = TypeVar("_Get", covariant=True)


class Sensitivity(models.TextChoices):
    """How a text is protected, the lowest level first."""

    NORMAL = "normal", _("Normal")
    MEDIUM = "medium", _("Medium: identifiers masked")
    HIGH = "high", _("High: encrypted")


def highest(*levels: str) -> Sensitivity:
    return Sensitivity(max(levels, key=Sensitivity.values.index))


class UserKey(models.Model):
    """A user's own key, encrypted under the master key. It is made at first need, and goes with the user."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    end_user = models.OneToOneField(EndUser, models.CASCADE, db_column="subject_id")
    wrapped = models.TextField()

    def __str__(self) -> str:
        return str(self.pk)


class Sensitive(models.Model):
    """A row with a sensitivity, which decides whether its encrypted fields are encrypted."""

    sensitivity = models.CharField(_("sensitivity"), max_length=8, choices=Sensitivity, default=Sensitivity.NORMAL)

    class Meta:
        abstract = True

    @property
    def is_encrypted(self) -> bool:
        return self.sensitivity == Sensitivity.HIGH


class EncryptedTextField(models.TextField[_Set, _Get]):
    """Text that is stored encrypted if its row `is_encrypted`, and is read like any other.

    Its model has `is_encrypted` and `end_user_id`. Inserts and `save` encrypt it; `update` and lookups do not.
    """

    def pre_save(self, instance: Any, add: bool) -> Any:
        text = super().pre_save(instance, add)
        return _stored(instance, text) if isinstance(text, str) and text else text

    def from_db_value(self, value: str | None, *_: object) -> str | None:
        return decrypt(value) if value else value


class EncryptedJSONField(models.JSONField):
    """A list or an object that is stored, if its row `is_encrypted`, as one encrypted string."""

    def pre_save(self, instance: Any, add: bool) -> Any:
        value = super().pre_save(instance, add)
        return _stored(instance, json.dumps(value)) if value and instance.is_encrypted else value

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        return decrypt_json(super().from_db_value(value, expression, connection))


def decrypt(stored: str) -> str:
    """Decrypt a text that plain SQL has read. One that is not encrypted comes back as it was given."""
    if not stored.startswith(MARK):
        return stored
    key_id, _, token = stored[1:].partition(":")
    return _cipher(UUID(key_id)).decrypt(b64decode(token), None).decode() if key_id else token


def decrypt_json(stored: Any) -> Any:
    """Decrypt the value of an `EncryptedJSONField` that plain SQL has read."""
    return json.loads(decrypt(stored)) if isinstance(stored, str) and stored.startswith(MARK) else stored


def encrypt_bytes(data: bytes, end_user_id: int) -> bytes:
    return _cipher(_key_of(end_user_id)).encrypt(data, None)


def decrypt_bytes(stored: bytes, end_user_id: int) -> bytes:
    return _cipher(UserKey.objects.get(end_user=end_user_id).pk).decrypt(stored, None)


def keyed_digest(digest: int, end_user_id: int | None) -> int:
    """Key an encrypted text's digest, so that nobody without the hub's secret key can test a guess against it."""
    mac = salted_hmac(f"sealed/{end_user_id}", str(digest), algorithm="sha256")
    return int.from_bytes(mac.digest()[:8], signed=True)


def _stored(instance: Any, text: str) -> str:
    """Return a text as its row stores it: encrypted, or plain with a leading `MARK` escaped."""
    if not instance.is_encrypted:
        return f"{MARK}:{text}" if text.startswith(MARK) else text
    key_id = _key_of(instance.end_user_id)
    return f"{MARK}{key_id.hex}:{b64encode(_cipher(key_id).encrypt(text.encode(), None)).decode()}"


def wrap_new_key(key: bytes) -> str:
    """Encrypt a key under the master key. Store it in the same transaction."""
    with connection.cursor() as cursor:  # a rotation and this wait for each other, so that it misses no key
        cursor.execute("LOCK TABLE core_userkey IN ROW EXCLUSIVE MODE")
    if known := UserKey.objects.first():  # a second master key must not come into use beside the first
        unwrap(known.wrapped)
    return wrap(key)


def _key_of(end_user_id: int) -> UUID:
    """Return the id of the user's key, making the key if they have none."""
    made_at_need: dict[str, Any] = {"wrapped": lambda: wrap_new_key(AESSIV.generate_key(512))}
    return UserKey.objects.get_or_create(end_user_id=end_user_id, defaults=made_at_need)[0].pk


@lru_cache(maxsize=4096)
def _cipher(key_id: UUID) -> AESSIV:
    return AESSIV(unwrap(UserKey.objects.get(pk=key_id).wrapped))
