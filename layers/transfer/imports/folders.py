"""An import's private folder, which holds users' words for as long as the import is open, under a key of its own."""

import errno
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from layers.core.master_key import unwrap
from layers.core.models.sealing import wrap_new_key
from layers.transfer.formats import encrypted
from layers.transfer.models import Import, ImportKey

ROOT = "imports"
UPLOAD, PIECES, QUESTIONS, ANSWERS = "upload", "pieces", "questions", "answers"
_ENCRYPTED_COPY = ".encrypted"


@dataclass(frozen=True)
class Folder:
    run: Import
    key: bytes | None = field(repr=False)
    """None for the files of a release that did not encrypt them, until `encrypt_plain_folders` has run."""

    @classmethod
    def make(cls, run: Import) -> "Folder":
        """Make it through the storage, which keeps it private. Its key is lost unless `keep_key` is called."""
        default_storage.save(f"{ROOT}/{run.pk}/{PIECES}", ContentFile(b""))
        return cls(run, encrypted.new_key())

    @classmethod
    def of(cls, run: Import) -> "Folder":
        if (kept := ImportKey.objects.filter(run=run).first()) is None:  # it has just ended
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        return cls(run, unwrap(kept.wrapped) if kept.wrapped else None)

    def keep_key(self) -> None:
        assert self.key
        ImportKey.objects.create(run=self.run, wrapped=wrap_new_key(self.key))

    def has(self, name: str) -> bool:
        return (folder_of(self.run) / name).exists()

    def read(self, name: str) -> IO[bytes]:
        stored = (folder_of(self.run) / name).open("rb")
        return encrypted.reading(stored, self.key) if self.key else stored

    def write(self, name: str) -> IO[bytes]:
        (path := folder_of(self.run) / name).touch(mode=0o600)
        return encrypted.writing(path.open("wb"), self.key) if self.key else path.open("wb")


def encrypt_plain_folders() -> None:
    """Encrypt the files that an earlier release left waiting. Call it while no job runs.

    A copy takes its original's place only once its key is stored, so the next call finishes one that was killed.
    """
    for kept in ImportKey.objects.select_related("run"):
        path = folder_of(kept.run)
        if not kept.wrapped and path.is_dir():
            _make_encrypted_copies(kept)
        for copy in list(path.glob(f"*{_ENCRYPTED_COPY}")):
            copy.replace(copy.with_suffix(""))


@transaction.atomic
def _make_encrypted_copies(kept: ImportKey) -> None:
    key = encrypted.new_key()
    ImportKey.objects.filter(pk=kept.pk).update(wrapped=wrap_new_key(key))
    plain, sealed = Folder(kept.run, None), Folder(kept.run, key)
    for name in filter(plain.has, (UPLOAD, PIECES, QUESTIONS, ANSWERS)):
        with plain.read(name) as original, sealed.write(name + _ENCRYPTED_COPY) as copy:
            shutil.copyfileobj(original, copy)
    os.sync()  # the copies must outlast a power cut if their key does


def folder_of(run: Import) -> Path:
    return Path(default_storage.path(f"{ROOT}/{run.pk}"))


def all_folders() -> list[Path]:
    return list(Path(default_storage.path(ROOT)).glob("*/"))


def remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


def remove_on_commit(instance: Import, **_: Any) -> None:
    transaction.on_commit(partial(remove, folder_of(instance)), robust=True)


def remove_upload_on_commit(run: Import) -> None:
    transaction.on_commit(partial((folder_of(run) / UPLOAD).unlink, missing_ok=True), robust=True)
