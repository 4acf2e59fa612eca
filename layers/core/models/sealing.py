"""Text that is stored encrypted under its user's own key, and is read like any other."""

import json
from functools import lru_cache
from typing import Any
from uuid import UUID, uuid4

from cryptography.fernet import Fernet
from django.db import models
from django.utils.translation import gettext_lazy as _

from layers.core import master_key
from layers.core.models.owners import Subject

# A noncharacter. Sealed text is this, a key's id, a colon and a token; text that begins with it has no id.
MARK = "\ufdd0"


class Sensitivity(models.TextChoices):
    """The lowest first."""

    NORMAL = "normal", _("Normal")
    MEDIUM = "medium", _("Medium: identifiers masked")
    HIGH = "high", _("High: encrypted")


class UserKey(models.Model):
    """A user's own key, encrypted under the master key. It is made at first need, and goes with the user."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    subject = models.OneToOneField(Subject, models.CASCADE)
    wrapped = models.TextField()

    def __str__(self) -> str:
        return str(self.pk)


class Sensitive(models.Model):
    sensitivity = models.CharField(_("sensitivity"), max_length=8, choices=Sensitivity, default=Sensitivity.NORMAL)

    class Meta:
        abstract = True

    @property
    def is_sealed(self) -> bool:
        return self.sensitivity == Sensitivity.HIGH


class SealedTextField(models.TextField):  # type: ignore[type-arg]
    """Its model has `is_sealed` and `subject_id`. `save` and `bulk_create` seal it; `update` and lookups do not."""

    def pre_save(self, instance: Any, add: bool) -> Any:
        text = super().pre_save(instance, add)
        return _stored(instance, text) if isinstance(text, str) and text else text

    def from_db_value(self, value: str | None, *_: object) -> str | None:
        return unseal(value) if value else value


class SealedJSONField(models.JSONField):  # type: ignore[type-arg]
    """For a list or an object. Sealed, it is one string."""

    def pre_save(self, instance: Any, add: bool) -> Any:
        value = super().pre_save(instance, add)
        return _stored(instance, json.dumps(value)) if value and instance.is_sealed else value

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        value = super().from_db_value(value, expression, connection)
        return json.loads(unseal(value)) if isinstance(value, str) and value.startswith(MARK) else value


def unseal(stored: str) -> str:
    """For what plain SQL has read."""
    if not stored.startswith(MARK):
        return stored
    key_id, _, token = stored[1:].partition(":")
    return _cipher(UUID(key_id)).decrypt(token).decode() if key_id else token


def _stored(instance: Any, text: str) -> str:
    if not instance.is_sealed:
        return f"{MARK}:{text}" if text.startswith(MARK) else text
    key_id = _key_of(instance.subject_id)
    return f"{MARK}{key_id.hex}:{_cipher(key_id).encrypt(text.encode()).decode()}"


def _key_of(subject_id: int) -> UUID:
    def wrapped() -> str:
        if known := UserKey.objects.first():  # a second master key must not come into use beside the first
            _cipher(known.pk)
        return master_key.wrap(Fernet.generate_key())

    return UserKey.objects.get_or_create(subject_id=subject_id, defaults={"wrapped": wrapped})[0].pk


@lru_cache(maxsize=4096)
def _cipher(key_id: UUID) -> Fernet:
    return Fernet(master_key.unwrap(UserKey.objects.get(pk=key_id).wrapped))
