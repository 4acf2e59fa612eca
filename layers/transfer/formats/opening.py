"""The way in: a file's format, and its records."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Protocol

from layers.transfer.formats.records import Record


class OpenFile(Protocol):
    format: str
    """chatgpt, claude, openai, sharegpt, csv, mem0, deerflow, mcp, locomo, or memoryhub (which gives no records)."""

    @property
    def share_read(self) -> float: ...

    def __iter__(self) -> Iterator[Record]: ...


def open_file(path: Path, *, zone: tzinfo = UTC) -> AbstractContextManager[OpenFile]:
    """`zone` is for times that name none. Opening, and iterating too, may raise `Unreadable`."""
    raise NotImplementedError
