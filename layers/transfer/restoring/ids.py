"""What each id in an export stands for here. The answer is never a row of another workspace."""

import json
import re
import sqlite3
from collections.abc import Collection, Iterator
from enum import IntEnum
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Model, UUIDField
from django.utils.crypto import salted_hmac
from uuid6 import uuid7

from layers.core.models import Workspace
from layers.transfer.tables import TABLES

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WITH_UUIDS = [table for table in TABLES if isinstance(table.model._meta.pk, UUIDField)]
# A UUID's time and version stay as they are, and so does the order of rows.
_KEPT_BYTES = 9
_ANY = "uuid"


class Fate(IntEnum):
    FREE = 0
    """No row has this id, so far."""
    ADDED = 1
    HELD = 2
    """The workspace had the row already, and it stays as it is."""
    PASSED = 3
    """The row is part of what is held, but has no id here: it was deleted, or nothing tells which it is."""


class Known(NamedTuple):
    id: Any
    fate: Fate


class Ids:
    """A UUID is kept unless another workspace has it; a number is always new. They are on disk, being many."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._store = sqlite3.connect("")
        self._store.execute("CREATE TABLE ids (kind, old, new, fate, PRIMARY KEY (kind, old)) WITHOUT ROWID")

    def close(self) -> None:
        self._store.close()

    def get(self, model: type[Model], old: object) -> Known:
        return self._get(_kind(model), old) or Known(None, Fate.FREE)

    def put(self, model: type[Model], old: object, new: object, fate: Fate) -> None:
        self._put(_kind(model), old, new, fate)

    def added(self, model: type[Model]) -> Iterator[int]:
        """Of a model whose ids are numbers."""
        asked = "SELECT new FROM ids WHERE kind = ? AND fate = ? ORDER BY new"
        return (new for (new,) in self._store.execute(asked, [_kind(model), Fate.ADDED]))

    def meet(self, values: Any) -> None:
        """Settle every UUID in these values that has not been met before."""
        unmet = {old for old in set(_UUID.findall(json.dumps(values))) if not self._get(_ANY, old)}
        twins = {old: self._twin(old) for old in unmet}
        homes = _homes([*twins, *twins.values()])
        for old, twin in twins.items():
            if held := next((one for one in (twin, old) if homes.get(one) == self._workspace.pk), None):
                self._put(_ANY, old, held, Fate.HELD)
            else:
                self._put(_ANY, old, next((one for one in (old, twin) if one not in homes), uuid7()), Fate.FREE)

    def renamed(self, value: Any) -> Any:
        """A JSON value whose UUIDs have been met, with each as it is here."""
        return json.loads(_UUID.sub(lambda found: (self._get(_ANY, found[0]) or found)[0], json.dumps(value)))

    def _twin(self, old: str) -> str:
        """The same each time, so that a second import finds the first one's rows."""
        mac = salted_hmac(f"restore/{self._workspace.pk}", old, algorithm="sha256").digest()
        return str(UUID(bytes=UUID(old).bytes[:_KEPT_BYTES] + mac[_KEPT_BYTES:16]))

    def _get(self, kind: str, old: object) -> Known | None:
        found = self._store.execute("SELECT new, fate FROM ids WHERE kind = ? AND old = ?", [kind, str(old)]).fetchone()
        return Known(found[0], Fate(found[1])) if found else None

    def _put(self, kind: str, old: object, new: object, fate: Fate) -> None:
        stored = str(new) if isinstance(new, UUID) else new
        self._store.execute("REPLACE INTO ids VALUES (?, ?, ?, ?)", [kind, str(old), stored, fate])


def has_uuid(model: type[Model]) -> bool:
    """Its own, or that of the row which it extends."""
    key = model._meta.pk
    return has_uuid(key.related_model) if isinstance(key.related_model, type) else isinstance(key, UUIDField)


def _kind(model: type[Model]) -> str:
    return _ANY if has_uuid(model) else model._meta.label


def _homes(ids: Collection[str]) -> dict[str, int]:
    """The workspace of each that is some row's id."""
    return {
        str(pk): workspace
        for table in _WITH_UUIDS
        for pk, workspace in table.model._default_manager.filter(pk__in=ids).values_list("pk", table.to_workspace)
    }
