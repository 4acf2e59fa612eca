"""Reading an upload once into its private folder, and the preview that a person gets before anything is stored."""

import errno
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils.translation import gettext
from pydantic import TypeAdapter

from layers.core.errors import InvalidInput
from layers.core.models.encryption import unwrap, wrap_new_key
from layers.core.sensitive_data import in_the_clear
from layers.language.text import one_line
from layers.language.text_files import UnreadableFile
from services.formats import encrypted_files
from services.formats.detection import OpenFile, open_file
from services.formats.records import ImportAnswers, Questions, Record, as_dict, as_text
from services.formats.sources import Opener
from services.transfer.imports.pieces import Contents, Piece, as_line, erased_since, read_pieces
from services.transfer.models import Import, ImportKey

# --- The folder

ROOT = "imports"
UPLOAD, PIECES, QUESTIONS, ANSWERS = "upload", "pieces", "questions", "answers"
_ENCRYPTED_COPY = ".encrypted"


@dataclass(frozen=True)
class Folder:
    """An import's private folder, which holds users' words while the import is open, under a key of its own."""

    run: Import
    key: bytes | None = field(repr=False)
    """None for the files of a release that did not encrypt them, until `encrypt_plain_folders` has run."""

    @classmethod
    def make(cls, run: Import) -> "Folder":
        """Make a folder through the storage, which keeps it private. Its key is lost unless `keep_key` is called."""
        default_storage.save(f"{ROOT}/{run.pk}/{PIECES}", ContentFile(b""))
        return cls(run, encrypted_files.new_key())

    @classmethod
    def of(cls, run: Import) -> "Folder":
        """Open the folder of an open import, or raise `FileNotFoundError`."""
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
        return encrypted_files.reading(stored, self.key) if self.key else stored

    def write(self, name: str) -> IO[bytes]:
        (path := folder_of(self.run) / name).touch(mode=0o600)
        return encrypted_files.writing(path.open("wb"), self.key) if self.key else path.open("wb")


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
    key = encrypted_files.new_key()
    ImportKey.objects.filter(pk=kept.pk).update(wrapped=wrap_new_key(key))
    plain, encrypted = Folder(kept.run, None), Folder(kept.run, key)
    for name in filter(plain.has, (UPLOAD, PIECES, QUESTIONS, ANSWERS)):
        with plain.read(name) as original, encrypted.write(name + _ENCRYPTED_COPY) as copy:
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


# --- Questions and answers, which may name people and so are kept in the folder

_QUESTIONS, _ANSWERS = TypeAdapter(Questions), TypeAdapter(ImportAnswers)


def open_questions(run: Import) -> Questions:
    """Return what a waiting import asks, without the speakers of users who have been erased."""
    if run.state != Import.State.READY or not run.found.get("unclear"):
        return Questions()
    with Folder.of(run).read(QUESTIONS) as file:
        questions = _QUESTIONS.validate_json(file.read())
    for key, speaker in list(questions.speakers.items()):
        if any(erased_since(run, user_id) for user_id in (speaker.user_id, speaker.label) if user_id):
            del questions.speakers[key]
    return questions


def keep_questions(folder: Folder, questions: Questions) -> None:
    with folder.write(QUESTIONS) as file:
        file.write(_QUESTIONS.dump_json(questions))


def answers_in(folder: Folder) -> ImportAnswers:
    if not folder.has(ANSWERS):
        return ImportAnswers()
    with folder.read(ANSWERS) as file:
        return _ANSWERS.validate_json(file.read())


def add_answers(folder: Folder, answers: ImportAnswers) -> None:
    merged = answers_in(folder) | answers
    with folder.write(ANSWERS) as file:
        file.write(_ANSWERS.dump_json(merged))


# --- Reading and previewing

REPORT_EVERY_SECONDS = 0.5
SAMPLES, SAMPLED_PIECES, SAMPLE_LINES, SAMPLE_CHARACTERS = 4, 200, 2, 240

Progress = Callable[[float], None]


@dataclass(frozen=True)
class PreviewSample:
    title: str
    user_id: str
    at: datetime | None
    lines: list[tuple[str, str]]
    """Who spoke, which for a note is nobody, and the start of what they said."""


def detect(source: Path | Opener, answers: ImportAnswers | None) -> str:
    """Return a file's format, going by its start. Raise `InvalidInput` if it has none that can be imported."""
    with refusing_unreadable(), open_file(source, answers=answers) as file:
        return file.format


def survey(
    source: Path | Opener,
    zone: tzinfo,
    progress: Progress,
    keep: Callable[[Piece], object] = lambda _: None,
    *,
    dates: str = "",
    answers: ImportAnswers | None = None,
) -> Contents:
    """Read a whole file and count what it holds. `keep` is given each piece."""
    day_first = dates == Import.Dates.DAY_FIRST if dates else None
    with refusing_unreadable(), open_file(source, zone=zone, day_first=day_first, answers=answers) as file:
        contents = Contents(questions=file.questions, unnamed_at=file.unnamed_at)
        for piece in contents.pieces(_reporting(file, progress)):
            keep(piece)
    # Or a chosen user could stand in for the one user whose rows happened to be readable.
    contents.users |= file.skipped_users
    contents.encodings = file.encodings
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


def samples(run: Import) -> list[PreviewSample]:
    """Show how the first few conversations or notes begin, without their credentials."""
    found: list[PreviewSample] = []
    is_first = True
    for piece in _first_pieces(run):
        if is_first and _may_be_shown(run, piece):
            found.append(_sample(run, piece))
        if len(found) == SAMPLES:
            break
        is_first = piece.is_last
    return found


def text_beyond_ascii(run: Import) -> str:
    """Return the first words that a wrong encoding would garble, without credentials. The samples may have none."""
    for piece in _first_pieces(run):
        texts = (
            [message.text for message in piece.talk.turns] if piece.talk else [piece.note.text if piece.note else ""]
        )
        text = next((text for text in texts if not text.isascii()), "")
        if text and _may_be_shown(run, piece):
            shown = in_the_clear(text, run.workspace)
            first = next((place for place, letter in enumerate(shown) if not letter.isascii()), 0)
            start = max(first - SAMPLE_CHARACTERS // 2, 0)
            return "…" * bool(start) + one_line(shown[start:], SAMPLE_CHARACTERS)
    return ""


def can_be_read_again(run: Import) -> bool:
    """Say whether an import still waits with its upload, so that it can take answers or another encoding."""
    return run.state == Import.State.READY and not run.is_export and (folder_of(run) / UPLOAD).exists()


def _first_pieces(run: Import) -> Iterator[Piece]:
    with refusing_unreadable(), Folder.of(run).read(PIECES) as lines:
        for piece, _ in islice(read_pieces(lines), SAMPLED_PIECES):
            yield piece


def _may_be_shown(run: Import, piece: Piece) -> bool:
    """Say whether a piece is surely not an erased user's. What names nobody may be, once the file's name is gone."""
    owner = piece.user_id or (piece.note and piece.note.stand_in)
    return not erased_since(run, owner) if owner else bool(run.name)


def _sample(run: Import, piece: Piece) -> PreviewSample:
    def shown(text: str) -> str:
        return one_line(in_the_clear(text, run.workspace), SAMPLE_CHARACTERS)

    if piece.note:
        return PreviewSample("", piece.user_id, piece.note.at, [("", shown(piece.note.text))])
    assert piece.talk
    said = [message for message in piece.talk.turns if message.text and message.role in ("user", "assistant")]
    lines = [(message.name or message.role, shown(message.text)) for message in said[:SAMPLE_LINES]]
    return PreviewSample(shown(piece.talk.title), piece.user_id, piece.talk.turns[0].at, lines)


def _reporting(file: OpenFile, progress: Progress) -> Iterator[Record]:
    reported = time.monotonic()
    for record in file:
        yield record
        if time.monotonic() - reported > REPORT_EVERY_SECONDS:
            progress(file.share_read)
            reported = time.monotonic()


@contextmanager
def refusing_unreadable() -> Iterator[None]:
    """Report `UnreadableFile` as `InvalidInput`."""
    try:
        yield
    except UnreadableFile as error:
        raise InvalidInput("file", gettext("This file cannot be imported. %(why)s") % {"why": error}) from error
