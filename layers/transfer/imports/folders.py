"""An import's private folder, which holds users' words for as long as the import is open."""

import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction

from layers.transfer.models import Import

ROOT = "imports"


def folder_of(run: Import) -> Path:
    return Path(default_storage.path(f"{ROOT}/{run.pk}"))


def upload_of(run: Import) -> Path:
    return folder_of(run) / "upload"


def pieces_of(run: Import) -> Path:
    return folder_of(run) / "pieces"


def save(run: Import, path: Path, content: "File[Any]") -> None:
    """Through the storage, which makes the file and its folders private."""
    default_storage.save(f"{ROOT}/{run.pk}/{path.name}", content)


def all_folders() -> list[Path]:
    return list(Path(default_storage.path(ROOT)).glob("*/"))


def remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


def remove_on_commit(instance: Import, **_: Any) -> None:
    transaction.on_commit(partial(remove, folder_of(instance)), robust=True)
