"""File locks. The kernel drops them with their process, so a kill leaves none behind."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    with path.open("a") as file:
        wait_for_exclusive(file)
        yield


def wait_for_exclusive(file: IO[str]) -> None:
    fcntl.flock(file, fcntl.LOCK_EX)


def try_exclusive(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def share(file: IO[str]) -> None:
    fcntl.flock(file, fcntl.LOCK_SH)
