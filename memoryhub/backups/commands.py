"""Taking a backup, and restoring one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from layers.core.models import EmbeddingSpace, EndUser, Memory, UserKey, Workspace, encryption
from layers.working.models import Message
from memoryhub.backups import database
from memoryhub.backups.archive import (
    DUMP,
    FILES,
    MANIFEST,
    MASTER_KEY,
    SECRET_KEY,
    ArchiveManifest,
    extract_files,
    master_keys_after,
    require_no_override,
)
from memoryhub.backups.child import carry_over_in
from memoryhub.backups.ledger import Ledger
from memoryhub.database import database_settings
from memoryhub.environment import Environment, StartupError, read_environment
from memoryhub.home import Home, make_folder
from memoryhub.local.postgres import PrivatePostgres, announce, exclusive, running_database
from memoryhub.local.up import hub_lock
from memoryhub.roles.preparing import prepare_database
from services.transfer.exporting import snapshot
from services.transfer.models import ImportKey

# --- Taking a backup

COUNTED = {"workspaces": Workspace, "users": EndUser, "memories": Memory, "messages": Message}


def back_up(*, path: Path, with_master_key: bool) -> ArchiveManifest:
    """Write the whole hub to a new archive. The hub may keep running."""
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


def _fill(archive: ZipFile, home: Home, with_master_key: bool) -> ArchiveManifest:
    """Write the files, the dump, the keys and the manifest.

    Files and keys are read before and after the snapshot, so that none which it needs goes or comes unseen.
    """
    keys = encryption.keys()
    _add_files(archive, home.files)
    with snapshot(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_export_snapshot()")
        (moment,) = cursor.fetchone()
        manifest = _describe()
        keys = list(dict.fromkeys([*encryption.keys(), *keys]))
        manifest.counts["files"] = _add_files(archive, home.files)
        with archive.open(DUMP, "w", force_zip64=True) as output:
            database.dump(output, snapshot=moment, manifest=manifest)
    archive.writestr(SECRET_KEY, settings.SECRET_KEY)
    if keys and with_master_key:
        archive.writestr(MASTER_KEY, "\n".join(keys) + "\n")
    archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


def _describe() -> ArchiveManifest:
    """Build the manifest. It asks only for what every release has had, so that an unmigrated hub can be backed up."""
    tables = connection.introspection.table_names()
    keys = [
        model._default_manager.exclude(wrapped="") for model in (UserKey, ImportKey) if model._meta.db_table in tables
    ]
    return ArchiveManifest(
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
    """Add the files that the archive lacks, and return how many it has."""
    added = set(archive.namelist())
    for parent, _, names in os.walk(folder, onerror=_raise_unless_gone, followlinks=True):
        for path in (Path(parent, name) for name in names):
            if (name := FILES + path.relative_to(folder).as_posix()) not in added:
                with suppress(FileNotFoundError):  # the hub has just deleted it
                    archive.write(path, name)
    return sum(name.startswith(FILES) for name in archive.namelist())


def _raise_unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


@contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a private file, which gets its name only once all of it is on the disk."""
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


# --- Restoring one


@dataclass(frozen=True)
class Restored:
    """What a restore has to tell its operator."""

    aside: Path | None
    """The folder that holds what was replaced, if anything was."""
    unread: str
    """Why the hub that was here could not be read, or that there was none. Empty if it was read."""
    carried: dict[str, int]
    """Empty if the ledger was."""


def restore(*, archive: ZipFile, manifest: ArchiveManifest, environment: Environment, replace: bool) -> Restored:
    """Replace this home, and its database, with a backup's, and carry erasures and revoked access over.

    The new home is made beside the old one, which need not be in working order.
    """
    home = Home(environment.home)
    require_no_override(archive, manifest, environment)
    with hub_lock(home):
        is_used = _holds_data(home, environment)
        if is_used and not replace:
            place = "The database in DATABASE_URL, or the home," if environment.database_url else home.path
            raise StartupError(f"{place} holds a hub's data. Add --replace, or restore into an empty one.")
        with _draft_home(home) as draft:
            announce("Unpacking")
            extract_files(archive, draft.files)
            _write_keys(archive, draft, environment)
            dump = Path(archive.extract(DUMP, draft.lock("")))
            ledger = Ledger.of(home)
            unread = _read_old_hub(ledger, home, environment)
            if not ledger.is_empty:
                ledger.save(home)
            announce("Loading the database")
            with _loaded(dump, manifest, draft, environment):
                carried = _carry_over(ledger, manifest, draft)
            with _postgres_stopped(home, environment):
                aside = _swap(home, draft)
            if environment.database_url:
                database.finish_restore()
    if not is_used:
        shutil.rmtree(aside)  # a secret key that was never used
    return Restored(aside=aside if is_used else None, unread=unread, carried=carried)


def _read_old_hub(ledger: Ledger, home: Home, environment: Environment) -> str:
    """Add to the ledger what the hub that is being replaced knows. Return what stood in the way, if anything did."""
    no_hub = "There is no hub here to carry erasures and revoked keys over from."
    if not environment.database_url and not home.cluster.exists():
        return no_hub
    # A key in MEMORYHUB_SECRET_KEY stays off the disk. It is the backup's too, so the child has it anyway.
    ledger.secret_keys.add(home.secret_key())
    try:
        with running_database():
            if not database.holds_a_hub():
                return no_hub
            ledger.add_from_database()
    except (StartupError, DatabaseError, OSError) as error:
        cause = str(error).strip().partition("\n")[0].removesuffix(" ends with:")
        return f"The old database could not be read, to carry erasures and revoked keys over from it ({cause})."
    return ""


def _carry_over(ledger: Ledger, manifest: ArchiveManifest, draft: Home) -> dict[str, int]:
    if ledger.is_empty:
        return {}
    announce("Carrying over erasures and revoked keys")
    return carry_over_in(draft, ledger, taken_at=manifest.at)


def _holds_data(home: Home, environment: Environment) -> bool:
    has_files = home.files.is_dir() and any(home.files.iterdir())
    if not environment.database_url:
        return has_files or home.cluster.exists()
    with running_database():
        return has_files or database.holds_a_hub()


@contextmanager
def _draft_home(home: Home) -> Iterator[Home]:
    """Make the folder in which the new home is built, and remove it afterwards."""
    draft = Home(home.path / "restoring")
    if draft.path.exists():  # a restore was killed
        _stop_if_unused(PrivatePostgres(home=draft, cache=draft.path))
        shutil.rmtree(draft.path)
    draft.prepare()
    try:
        yield draft
    finally:
        shutil.rmtree(draft.path)


def _write_keys(archive: ZipFile, draft: Home, environment: Environment) -> None:
    """Write the backup's keys into the new home. Those that the operator gives in variables stay off the disk."""
    if not environment.secret_key:
        (draft.path / SECRET_KEY).write_bytes(archive.read(SECRET_KEY))
    if not environment.master_key and (known := master_keys_after(archive, environment)):
        (draft.path / MASTER_KEY).touch(mode=0o600)
        (draft.path / MASTER_KEY).write_text("\n".join(known) + "\n")


@contextmanager
def _loaded(dump: Path, manifest: ArchiveManifest, draft: Home, environment: Environment) -> Iterator[None]:
    """Load the dump, and keep its database running."""
    if not environment.database_url:
        _require_schema("public", manifest)
        with PrivatePostgres(home=draft, cache=environment.cache).in_use():
            database.load(dump, database_settings(url="", home=draft), manifest)
            yield
        return
    _require_schema(database.current_schema(), manifest)
    prepare_database()
    connection.close()
    # Unlike a draft's cluster, this database is the hub's at once, before anything is carried over.
    database.load(dump, connection.settings_dict, manifest, as_unfinished=True)
    yield


def _require_schema(schema: str, manifest: ArchiveManifest) -> None:
    if schema != manifest.database_schema:
        raise StartupError(
            f"The backup's tables are in the schema {manifest.database_schema}, and this database uses {schema}. "
            "Set DATABASE_URL to one that has the backup's schema first in its search_path."
        )


@contextmanager
def _postgres_stopped(home: Home, environment: Environment) -> Iterator[None]:
    """Keep the home's Postgres stopped during the block, since none may run in a cluster that is being moved."""
    postgres = PrivatePostgres(home=home, cache=environment.cache)
    _stop_if_unused(postgres)
    with exclusive(home.lock("postgres")):
        if postgres.is_running():
            raise StartupError(f"Another command is using the database in {home.path}. Let it end, and try again.")
        yield


def _stop_if_unused(postgres: PrivatePostgres) -> None:
    """Stop a Postgres that a killed process left running, by entering and leaving: the last to leave stops it."""
    if postgres.is_running():
        with postgres.in_use():
            pass


def _swap(home: Home, draft: Home) -> Path:
    """Move the new home's contents into place, and return the folder that the old ones went to. An error undoes it."""
    aside = home.path / f"replaced-{timezone.now():%Y%m%d-%H%M%S-%f}"
    make_folder(aside, 0o700)
    os.sync()
    # The cluster last: without it, the home does not pass for a restored one.
    names = [
        name for name in (SECRET_KEY, MASTER_KEY, home.files.name, home.cluster.name) if (draft.path / name).exists()
    ]
    out = [(home.path / name, aside / name) for name in reversed(names) if os.path.lexists(home.path / name)]
    with ExitStack() as undoing:
        for source, target in [*out, *((draft.path / name, home.path / name) for name in names)]:
            source.rename(target)
            undoing.callback(target.rename, source)
        undoing.pop_all()
    return aside
