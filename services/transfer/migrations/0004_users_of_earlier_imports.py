"""Mark the files that wait unencrypted, and learn whose each earlier import is, so that an erasure finds it.

An import whose users cannot all be learnt is given none, and so loses its name at the workspace's next erasure.
"""

import json
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage
from django.db import migrations
from django.db.models import F

from layers.core.workspaces import keyed_hash

OPEN_STATES = ("reading", "ready", "running")


def learn_users(apps: Any, schema_editor: Any) -> None:
    runs, keys, users = (apps.get_model("transfer", name).objects for name in ("Import", "ImportKey", "ImportUser"))
    runs.update(erasures_seen_until=F("created_at"))
    for run in runs.select_related("workspace").iterator():
        if run.state in OPEN_STATES:
            keys.create(run=run, wrapped="")
        user_ids = _in_its_files(run) if run.state in OPEN_STATES else _stored_by(run, apps)
        rows = [users.model(run=run, user_hash=keyed_hash(run.workspace, user_id)) for user_id in user_ids]
        users.bulk_create(rows, batch_size=5000)


def _in_its_files(run: Any) -> set[str]:
    if run.state == "reading":
        return set()
    name = "upload" if run.format == "memoryhub" else "pieces"
    try:
        with Path(default_storage.path(f"imports/{run.pk}/{name}")).open("rb") as lines:
            return {user_id for line in lines if line.strip() and (user_id := _user_in(json.loads(line)))}
    except (FileNotFoundError, ValueError):  # its job will say so
        return set()


def _user_in(row: Any) -> str:
    if not isinstance(row, dict):
        return ""
    if "type" in row:
        return str(row.get("external_id", "")) if row["type"] == "user" else ""
    record = row.get("talk") or row.get("note") or {}
    return str(record.get("user_id") or record.get("stand_in") or "")


def _stored_by(run: Any, apps: Any) -> set[str]:
    """A workspace's imports ran one at a time, so what was imported meanwhile is this one's."""
    if not run.began_at or not run.found.get("users") or (run.subject_id and run.found["users"] == 1):
        return set()
    meanwhile = {"created_at__range": (run.began_at, run.finished_at), "metadata__imported_from": run.format}
    messages = apps.get_model("working", "Message").objects.filter(
        conversation__subject__workspace=run.workspace_id, **meanwhile
    )
    memories = apps.get_model("core", "Memory").objects.filter(subject__workspace=run.workspace_id, **meanwhile)
    user_ids = {
        *messages.order_by().values_list("conversation__subject__external_id", flat=True).distinct(),
        *memories.order_by().values_list("subject__external_id", flat=True).distinct(),
    }
    return user_ids if len(user_ids) == run.found["users"] else set()


class Migration(migrations.Migration):
    dependencies = [("transfer", "0003_keys_and_users"), ("working", "0004_sealing")]

    operations = [migrations.RunPython(learn_users, migrations.RunPython.noop)]
