"""The one pass over a file, and the look at it that a person gets before anything is stored."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import islice
from pathlib import Path

from django.utils.translation import gettext

from layers.core.errors import InvalidInput
from layers.core.remarks import in_the_clear
from layers.language.text import one_line
from layers.transfer.formats.opening import OpenFile, open_file
from layers.transfer.formats.records import Record, Unreadable
from layers.transfer.imports import folders
from layers.transfer.imports.owners import erased_since
from layers.transfer.imports.pieces import Contents, Piece, as_line, read_pieces
from layers.transfer.models import Import

REPORT_EVERY_SECONDS = 0.5
SAMPLES, SAMPLED_PIECES, SAMPLE_LINES, SAMPLE_CHARACTERS = 4, 200, 2, 240

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Sample:
    title: str
    user_id: str
    at: datetime | None
    lines: list[tuple[str, str]]
    """Who spoke, which for a note is nobody, and the start of what they said."""


def detect(path: Path, zone: tzinfo) -> str:
    with refusing_unreadable(), open_file(path, zone=zone) as file:
        return file.format


def survey(
    path: Path,
    zone: tzinfo,
    progress: Progress,
    keep: Callable[[Piece], object] = lambda _: None,
    *,
    dates: str = "",
) -> Contents:
    contents, day_first = Contents(), dates == Import.Dates.DAY_FIRST if dates else None
    with refusing_unreadable(), open_file(path, zone=zone, day_first=day_first) as file:
        for piece in contents.pieces(_reporting(file, progress)):
            keep(piece)
    return contents


def stage(run: Import, path: Path, progress: Progress) -> Contents:
    """Write the file's pieces to the import's folder, over those of a pass that was cut short."""
    with folders.pieces_of(run).open("wb") as lines:
        return survey(path, run.workspace.zone, progress, lambda piece: lines.write(as_line(piece)), dates=run.dates)


def samples(run: Import) -> list[Sample]:
    """How the first few conversations or notes begin, without their credentials."""
    found: list[Sample] = []
    is_first = True
    for piece, _ in islice(read_pieces(folders.pieces_of(run)), SAMPLED_PIECES):
        if is_first and not (piece.user_id and erased_since(run, piece.user_id)):
            found.append(_sample(run, piece))
        if len(found) == SAMPLES:
            break
        is_first = piece.is_last
    return found


def _sample(run: Import, piece: Piece) -> Sample:
    def shown(text: str) -> str:
        return one_line(in_the_clear(text, run.workspace), SAMPLE_CHARACTERS)

    if piece.note:
        return Sample("", piece.user_id, piece.note.at, [("", shown(piece.note.text))])
    assert piece.talk
    said = [turn for turn in piece.talk.turns if turn.text and turn.role in ("user", "assistant")]
    lines = [(turn.name or turn.role, shown(turn.text)) for turn in said[:SAMPLE_LINES]]
    return Sample(shown(piece.talk.title), piece.user_id, piece.talk.turns[0].at, lines)


def _reporting(file: OpenFile, progress: Progress) -> Iterator[Record]:
    reported = time.monotonic()
    for record in file:
        yield record
        if time.monotonic() - reported > REPORT_EVERY_SECONDS:
            progress(file.share_read)
            reported = time.monotonic()


@contextmanager
def refusing_unreadable() -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise InvalidInput("file", gettext("This file cannot be imported. %(why)s") % {"why": error}) from error
