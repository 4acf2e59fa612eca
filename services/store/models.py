"""The store's one table: an item's namespace, key and value, beside its memory."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.utils import timezone

from layers.core.models import EndUser, Memory
from layers.core.models.encryption import EncryptedTextField
from layers.core.models.owners import ID_LENGTH


def address_of(namespace: Sequence[str], key: str) -> str:
    """Hash a namespace and a key into the value by which an item is looked up."""
    return hashlib.sha256(json.dumps([*namespace, key]).encode()).hexdigest()


class Item(models.Model):
    """One JSON document of the store. Its memory has no card, so nothing merges, disputes or replaces it."""

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="item")
    end_user = models.ForeignKey(EndUser, models.CASCADE, db_index=False, db_column="subject_id")
    namespace = ArrayField(models.CharField(max_length=ID_LENGTH, db_collation="C"))
    key = models.CharField(max_length=ID_LENGTH)
    address = models.CharField(max_length=64, help_text="A hash of the two, which may be too long for an index.")
    document = EncryptedTextField(
        help_text="JSON as text, since jsonb reorders keys, respells numbers and refuses NUL."
    )
    paths = ArrayField(models.CharField(max_length=ID_LENGTH), help_text="The parts by which it is found.")
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["end_user", "address"], name="item_unique")]
        indexes = [
            GinIndex(fields=["namespace"], fastupdate=False, name="item_by_label"),
            models.Index(fields=["address"], name="item_by_address"),
        ]

    def __str__(self) -> str:
        return self.key

    @property
    def is_encrypted(self) -> bool:
        return self.memory.is_encrypted

    @property
    def value(self) -> dict[str, Any]:
        value: dict[str, Any] = json.loads(self.document)
        return value
