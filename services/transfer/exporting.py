"""Exporting a user or a workspace as JSON Lines: a header, an object for each row, and a line with a checksum."""

import hashlib
import json
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from datetime import date, timedelta
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Model, Q
from django.utils import timezone

from layers.core import audit
from layers.core.models import EndUser, Feedback, Memory, Revision, Trace, Usage, Workspace, encryption
from layers.core.models.encryption import UserKey
from services.media.models import Attachment
from services.store.models import Item
from services.store.owners import unassigned_of
from services.transfer import tables
from services.transfer.tables import FORMAT, TABLES, VERSION

MEDIA_TYPE = "application/x-ndjson"
# Rows held at a time. A message may be megabytes.
CHUNK = 100


def export(*, workspace: Workspace, end_user: EndUser | None, actor: str) -> Generator[bytes, None, None]:
    """Return the lines of an export. It is audited at once, so that a download which is broken off is too."""
    _require_master_key(workspace, end_user)
    action = "user.export" if end_user else "workspace.export"
    audit.record(workspace_id=workspace.pk, actor=actor, action=action, target=end_user or workspace)
    return export_lines(workspace, end_user)


def file_name(end_user: EndUser | None) -> str:
    """Return a name for the download. Browsers and proxies keep it, so it names nobody."""
    return f"memoryhub-{'user' if end_user else 'workspace'}-{timezone.now():%Y%m%d-%H%M%S}.jsonl"


def export_lines(workspace: Workspace, end_user: EndUser | None = None) -> Generator[bytes, None, None]:
    """Give an export's lines. It holds a transaction on this thread's connection until it ends or is closed."""
    counts, checksum = Counter[str](), hashlib.sha256()
    with closing(_header_and_rows(workspace, end_user, counts)) as lines:
        for line in lines:
            checksum.update(line)
            yield line
    yield _line("end", counts=counts, sha256=checksum.hexdigest())


def _header_and_rows(
    workspace: Workspace, end_user: EndUser | None, counts: Counter[str]
) -> Generator[bytes, None, None]:
    with snapshot():
        settings = Workspace.objects.values("name", "time_zone", "policy_version").get(pk=workspace.pk)
        scope = "user" if end_user else "workspace"
        yield _line("header", format=FORMAT, version=VERSION, scope=scope, at=timezone.now(), workspace=settings)
        unassigned = unassigned_rows(end_user) if end_user else {}
        for table in TABLES:
            columns = table.columns()
            names = [column.attname for column in columns.values()]
            rows = table.rows(workspace, end_user, unassigned.get(table.model))
            for row in rows.values_list(*names, *table.hints.values()).iterator(CHUNK):
                counts[table.type] += 1
                values = dict(zip([*columns, *table.hints], row, strict=True))
                if end_user and table.model in unassigned and "user" in values:
                    values["user"] = end_user.pk
                if table.model is Attachment:
                    values[tables.KEY] = tables.content_of(values["id"], values["user"])
                yield _line(table.type, **values)


def unassigned_rows(end_user: EndUser) -> dict[type[Model], Q]:
    """Return, by model, the rows of the store's stand-in that can only be this user's, for their export.

    A user has one item at an address, so the stand-in's is left out where the user has one too.
    """
    theirs = unassigned_of(end_user.workspace, end_user.external_id, beyond_doubt=True)
    taken = Item.objects.filter(end_user=end_user).values("address")
    items = Item.objects.filter(pk__in=theirs.memory_ids).exclude(address__in=taken).values("pk")
    return {
        Memory: Q(pk__in=items),
        Item: Q(pk__in=items),
        Revision: Q(memory__in=items),
        Usage: Q(memory__in=items),
        Trace: Q(pk__in=theirs.trace_ids),
        Feedback: Q(memory__in=items) | Q(trace__in=theirs.trace_ids),
    }


def _require_master_key(workspace: Workspace, end_user: EndUser | None) -> None:
    """Fail now if encrypted text cannot be read. Once the first line is sent, it is too late for an error."""
    keys = (
        UserKey.objects.filter(end_user=end_user) if end_user else UserKey.objects.filter(end_user__workspace=workspace)
    )
    if key := keys.first():
        encryption.unwrap(key.wrapped)


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the database as it is at one moment. Within a caller's transaction, it is theirs that counts."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic():
        if is_outermost:
            with connection.cursor() as sql:
                sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield


def _line(kind: str, /, **values: Any) -> bytes:
    # Not orjson, which refuses the integers beyond 64 bits that metadata may hold.
    return json.dumps({"type": kind, **values}, ensure_ascii=False, default=_plain).encode() + b"\n"


def _plain(value: object) -> str | int:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return int(value.total_seconds())
    if isinstance(value, UUID):
        return str(value)
    raise TypeError(f"An export has no form for {type(value).__name__}.")
