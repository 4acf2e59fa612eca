"""`memoryhub backup`, which may run beside the hub."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from django.conf import settings
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from layers.core import master_key
from layers.core.models import EmbeddingSpace, Memory, Subject, UserKey, Workspace
from layers.transfer.exporting import snapshot
from layers.transfer.models import ImportKey
from layers.working.models import Message
from memoryhub.backups import database
from memoryhub.backups.archive import DUMP, FILES, MANIFEST, MASTER_KEY, SECRET_KEY, Manifest
from memoryhub.environment import read_environment
from memoryhub.errors import StartupError
from memoryhub.home import Home
from memoryhub.local.connection import running_database

COUNTED = {"workspaces": Workspace, "users": Subject, "memories": Memory, "messages": Message}


def back_up(*, path: Path, with_master_key: bool) -> Manifest:
    environment = read_environment()
    home = Home(environment.home)
    # A scheduled backup with the wrong variables must not succeed, night after night, with nothing in it.
    nothing = StartupError(f"There is no hub to back up. Is MEMORYHUB_HOME ({home.path}) or DATABASE_URL the hub's?")
    if not environment.database_url and not home.cluster.exists():
        raise nothing
    with running_database():
        if not database.holds_a_hub():
            raise nothing
        database.require_no_unfinished_restore()
        with _new_file(path) as file, ZipFile(file, "w", strict_timestamps=False) as archive:
            return _fill(archive, home, with_master_key)


def _fill(archive: ZipFile, home: Home, with_master_key: bool) -> Manifest:
    """Files and keys are read before and after the snapshot, so that none which it needs goes or comes unseen."""
    keys = master_key.keys()
    _add_files(archive, home.files)
    with snapshot(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_export_snapshot()")
        (moment,) = cursor.fetchone()
        manifest = _describe()
        keys = list(dict.fromkeys([*master_key.keys(), *keys]))
        manifest.counts["files"] = _add_files(archive, home.files)
        with archive.open(DUMP, "w", force_zip64=True) as output:
            database.dump(output, snapshot=moment, manifest=manifest)
    archive.writestr(SECRET_KEY, settings.SECRET_KEY)
    if keys and with_master_key:
        archive.writestr(MASTER_KEY, "\n".join(keys) + "\n")
    archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


def _describe() -> Manifest:
    """It asks only for what every release has had, so that a hub can be backed up before it is migrated."""
    tables = connection.introspection.table_names()
    keys = [
        model._default_manager.exclude(wrapped="") for model in (UserKey, ImportKey) if model._meta.db_table in tables
    ]
    return Manifest(
        release=version("memoryhub-server"),
        at=timezone.now(),
        postgres=connection.connection.info.server_version // 10_000,
        database_schema=database.current_schema(),
        migrations=list(MigrationRecorder(connection).applied_migrations()),
        embedder=EmbeddingSpace.objects.order_by("pk").values_list("name", flat=True).last() or "",
        wrapped_key=next((key for rows in keys for key in rows.values_list("wrapped", flat=True)[:1]), ""),
        counts={name: model._default_manager.count() for name, model in COUNTED.items()},
    )


def _add_files(archive: ZipFile, folder: Path) -> int:
    """Add those that it lacks, and say how many it has."""
    added = set(archive.namelist())
    for parent, _, names in os.walk(folder, onerror=_unless_gone, followlinks=True):
        for path in (Path(parent, name) for name in names):
            if (name := FILES + path.relative_to(folder).as_posix()) not in added:
                with suppress(FileNotFoundError):  # the hub has just deleted it
                    archive.write(path, name)
    return sum(name.startswith(FILES) for name in archive.namelist())


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


@contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """Private, and under its name only once all of it is on the disk."""
    if path.exists():
        raise StartupError(f"{path} exists. Give a new name, or a folder.")
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".part")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        Path(draft).rename(path)
    finally:
        Path(draft).unlink(missing_ok=True)
