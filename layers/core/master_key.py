"""The keys under which users' own keys are stored. They live outside the database; the first is the one in force."""

import os
import tempfile
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from filelock import FileLock

from layers.core.errors import MasterKeyMissing


def wrap(key: bytes) -> str:
    if not keys():
        with _lock():
            if not keys():
                _write([Fernet.generate_key().decode()])
    return _cipher().encrypt(key).decode()


def unwrap(wrapped: str) -> bytes:
    try:
        return _cipher().decrypt(wrapped)
    except InvalidToken:
        raise MasterKeyMissing from None


def keys() -> list[str]:
    """The file is read each time, so that a rotation needs no restart."""
    if settings.MEMORYHUB_MASTER_KEY:
        return list(settings.MEMORYHUB_MASTER_KEY)
    return file().read_text().split() if file().exists() else []


def file() -> Path:
    return Path(settings.MEMORYHUB_HOME) / "master_key"


def put_new_first() -> None:
    with _lock():
        _write([Fernet.generate_key().decode(), *keys()])


def drop_older() -> None:
    with _lock():
        _write(keys()[:1])


def _cipher() -> MultiFernet:
    if not (known := keys()):
        raise MasterKeyMissing
    return MultiFernet([Fernet(key) for key in known])


def _lock() -> FileLock:
    return FileLock(file().with_suffix(".lock"))


def _write(known: list[str]) -> None:
    """Whole or not at all, and for its owner's eyes only."""
    with tempfile.NamedTemporaryFile("w", dir=file().parent, delete=False) as draft:
        draft.write("\n".join(known) + "\n")
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(file())
