"""The one pass over a file, and the look at it that a person gets before anything is stored."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import islice
from pathlib import Path

from django.utils.translation import gettext

from layers.core.errors import InvalidInput
from layers.core.remarks import in_the_clear
from layers.language.text import one_line
from layers.transfer.formats.opening import OpenFile, open_file
from layers.transfer.formats.questions import Answers
from layers.transfer.formats.records import Record, Unreadable
from layers.transfer.formats.sources import Opener
from layers.transfer.formats.values import as_dict, as_text
from layers.transfer.imports.asking import answers_in, keep_questions
from layers.transfer.imports.folders import PIECES, Folder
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


def detect(source: Path | Opener, zone: tzinfo) -> str:
    with refusing_unreadable(), open_file(source, zone=zone) as file:
        return file.format


def survey(
    source: Path | Opener,
    zone: tzinfo,
    progress: Progress,
    keep: Callable[[Piece], object] = lambda _: None,
    *,
    dates: str = "",
    answers: Answers | None = None,
) -> Contents:
    day_first = dates == Import.Dates.DAY_FIRST if dates else None
    with refusing_unreadable(), open_file(source, zone=zone, day_first=day_first, answers=answers) as file:
        contents = Contents(questions=file.questions, unnamed_at=file.unnamed_at)
        for piece in contents.pieces(_reporting(file, progress)):
            keep(piece)
    # Or a chosen user could stand in for the one user whose rows happened to be readable.
    contents.users |= file.skipped_users
    return contents


def stage(run: Import, source: Path | Opener, progress: Progress) -> Contents:
    """Write the file's pieces and its questions to the import's folder, over those of an earlier pass."""
    folder = Folder.of(run)
    with refusing_unreadable(), folder.write(PIECES) as lines:
        contents = survey(
            source,
            run.workspace.zone,
            progress,
            lambda piece: lines.write(as_line(piece)),
            dates=run.dates,
            answers=answers_in(folder),
        )
    keep_questions(folder, contents.questions)
    return contents


def users_of_export(opener: Opener) -> set[str]:
    """Read the ids of the users in MemoryHub's own export, which lists them together near its start."""
    users = set[str]()
    with refusing_unreadable(), opener() as lines:
        for line in filter(bytes.strip, lines):
            with suppress(ValueError, RecursionError):  # restoring it will say what is wrong
                row = as_dict(json.loads(line))
                if row.get("type") == "user":
                    users.add(as_text(row.get("external_id")))
                elif users:
                    break
    return users


def samples(run: Import) -> list[Sample]:
    """How the first few conversations or notes begin, without their credentials."""
    found: list[Sample] = []
    is_first = True
    with refusing_unreadable(), Folder.of(run).read(PIECES) as lines:
        for piece, _ in islice(read_pieces(lines), SAMPLED_PIECES):
            owner = piece.user_id or (piece.note and piece.note.stand_in)
            # What names nobody may be the words of whoever was erased.
            if is_first and not (erased_since(run, owner) if owner else not run.name):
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
