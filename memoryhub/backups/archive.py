"""A backup's archive and the keys in it. It is a plain zip, so that it can be opened without us."""

import re
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile, ZipFile

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.db.migrations.loader import MigrationLoader
from pydantic import BaseModel, ValidationError

from memoryhub.environment import FERNET_KEY, Environment, StartupError

VERSION = 1
MANIFEST, DUMP, SECRET_KEY, MASTER_KEY, FILES = "manifest.json", "database.dump", "secret_key", "master_key", "files/"
CHUNK = 2**20


class ArchiveManifest(BaseModel):
    """What an archive says about itself: when and from what it was taken, and what it holds."""

    format: Literal["memoryhub-backup"] = "memoryhub-backup"
    version: int = VERSION
    release: str
    at: datetime
    postgres: int
    database_schema: str
    migrations: list[tuple[str, str]]
    embedder: str
    wrapped_key: str
    """One user's, if any has one. It tells whether a master key is the right one."""
    counts: dict[str, int]

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{name} {count:,}" for name, count in self.counts.items())
        return f"Taken {self.at:%Y-%m-%d %H:%M} UTC by MemoryHub {self.release}: {counts}."


@contextmanager
def verified(path: Path) -> Iterator[tuple[ZipFile, ArchiveManifest]]:
    """Open an archive and its manifest. Every byte is checked first, so that nothing is touched for a damaged one."""
    try:
        archive = ZipFile(path)
    except OSError as error:
        raise StartupError(f"Cannot read {path}: {error.strerror}.") from None
    except BadZipFile:
        raise StartupError(
            f"{path} is not a backup, or is cut short. An export is opened with `memoryhub import`."
        ) from None
    with archive:
        if not {MANIFEST, DUMP, SECRET_KEY} <= set(archive.namelist()):
            raise StartupError(f"{path} is a zip, but not one that `memoryhub backup` wrote.")
        _require_intact(archive)
        yield archive, _manifest(archive)


def extract_files(archive: ZipFile, folder: Path) -> None:
    """Unpack the stored files into a new folder that only its owner can read."""
    folder.mkdir(mode=0o700)
    for name in archive.namelist():
        if name.startswith(FILES) and not name.endswith("/"):
            target = (folder / name.removeprefix(FILES)).resolve()
            if not target.is_relative_to(folder):
                raise StartupError(
                    "The archive names a file outside its folder, so `memoryhub backup` did not write it."
                )
            for parent in reversed(target.relative_to(folder).parents):
                (folder / parent).mkdir(mode=0o700, exist_ok=True)
            target.touch(mode=0o600)
            with archive.open(name) as stored, target.open("wb") as copy:
                shutil.copyfileobj(stored, copy, CHUNK)


def _require_intact(archive: ZipFile) -> None:
    try:
        damaged = archive.testzip()
    except (zlib.error, EOFError, OSError, NotImplementedError, RuntimeError) as error:
        damaged = str(error)
    if damaged:
        raise StartupError(f"{archive.filename} is damaged ({damaged}). Use another copy, or an earlier backup.")


def _manifest(archive: ZipFile) -> ArchiveManifest:
    """Read the manifest, and refuse one from a later release."""
    try:
        manifest = ArchiveManifest.model_validate_json(archive.read(MANIFEST))
    except ValidationError:
        raise StartupError(f"This release cannot read the manifest of {archive.filename}. Upgrade MemoryHub.") from None
    known = MigrationLoader(None).disk_migrations
    if manifest.version > VERSION or not set(manifest.migrations) <= known.keys():
        raise StartupError(f"The backup is from a later MemoryHub ({manifest.release}). Upgrade, and then restore it.")
    return manifest


# --- The keys, and whether the restored hub will use them


def can_decrypt(keys: Sequence[str], manifest: ArchiveManifest) -> bool:
    """Whether these master keys open the backup's encrypted text. True if it has none."""
    if not manifest.wrapped_key or not keys:
        return not manifest.wrapped_key
    try:
        MultiFernet([Fernet(key) for key in keys]).decrypt(manifest.wrapped_key)
    except InvalidToken:
        return False
    return True


def master_keys_in(archive: ZipFile) -> list[str]:
    return archive.read(MASTER_KEY).decode().split() if MASTER_KEY in archive.namelist() else []


def master_keys_after(archive: ZipFile, environment: Environment) -> list[str]:
    """Return the master keys that the hub will have once it is restored.

    A key that the home has is never dropped: other backups may need it. The home's file may be damaged.
    """
    file = environment.home / MASTER_KEY
    own = re.findall(FERNET_KEY, file.read_text(errors="replace")) if file.exists() else []
    return environment.master_key or list(dict.fromkeys([*master_keys_in(archive), *own]))


def require_no_override(archive: ZipFile, manifest: ArchiveManifest, environment: Environment) -> None:
    """Refuse a restore whose keys a variable would override with the wrong ones."""
    if environment.secret_key.strip() not in ("", archive.read(SECRET_KEY).decode().strip()):
        raise StartupError(
            "MEMORYHUB_SECRET_KEY is not the backup's. Unset it, or set it to what "
            f"`unzip -p {archive.filename} {SECRET_KEY}` prints."
        )
    if can_decrypt(master_keys_in(archive), manifest) and not can_decrypt(
        master_keys_after(archive, environment), manifest
    ):
        raise StartupError(
            "MEMORYHUB_MASTER_KEY does not open the backup's encrypted text. Unset it, or add what "
            f"`unzip -p {archive.filename} {MASTER_KEY}` prints."
        )
