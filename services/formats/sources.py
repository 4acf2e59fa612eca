"""Finding the files to read: the one that was given, or those packed in it as a zip or gzip."""

import errno
import gzip
import io
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from layers.language.text_files import PIECE, UTF8, UnreadableFile, decode, gettext
from services.formats.encrypted_files import temporary_file

MOST_MEMBERS = 100_000
MOST_UNPACKED = 20 * 10**9
MOST_RATIO = 200
ALWAYS_UNPACKED = 50 * 10**6
TEXT_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv"}
_CONVERSATIONS = re.compile(r"conversations[-_ ()\d]*\.jsonl?", re.IGNORECASE)

Opener = Callable[[], IO[bytes]]
"""Opens a file at its start, each time."""


@dataclass
class SourceFile:
    """One file to read, which may be a member of an archive."""

    open: Opener
    size: int
    gzipped: bool = False
    essential: bool = True
    """If it cannot be read, the whole is refused."""
    read: int = 0
    """How many of its bytes have been read."""
    chosen_encoding: str = ""
    """If it is empty, the encoding is guessed."""
    encoding: str = UTF8
    """What it has been read in. A guess is made only where the file stops being ASCII."""

    def text(self) -> Iterator[str]:
        """Give the file's text in pieces, with Unix line ends, from the start each time."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        for piece, encoding in decode(self._pieces(), self.chosen_encoding):
            self.encoding = encoding
            yield newlines.decode(piece)
        yield newlines.decode("", final=True)

    def _pieces(self) -> Iterator[bytes]:
        with _unpacking(), self.open() as file:
            stream = gzip.GzipFile(fileobj=file) if self.gzipped else file
            while piece := stream.read(PIECE):
                self.read = file.tell()
                if self.gzipped:
                    _check_growth(stream.tell(), self.read)
                yield piece


def sources_in(opener: Opener, stack: ExitStack, encoding: str) -> tuple[list[SourceFile], int]:
    """Return the files to read, and how many others an archive holds. `stack` closes what is opened."""
    with opener() as file:
        start, size = file.read(4), file.seek(0, os.SEEK_END)
    if start == b"\xd0\xcf\x11\xe0":
        raise _workbook()
    if start not in (b"PK\x03\x04", b"PK\x05\x06"):
        return [SourceFile(opener, size, gzipped=start.startswith(b"\x1f\x8b"), chosen_encoding=encoding)], 0
    with _unpacking():
        members = _members(stack.enter_context(zipfile.ZipFile(stack.enter_context(opener()))))
        if not any(_holds_conversations(info) for _, info in members):
            members = _with_inner_archives(members, size, stack)
    wanted = _wanted(members)
    _check_growth(sum(info.file_size for _, info in wanted), size)
    sources = [
        SourceFile(
            partial(archive.open, info),
            info.file_size,
            essential=len(wanted) == 1 or _holds_conversations(info),
            chosen_encoding=encoding,
        )
        for archive, info in wanted
    ]
    return sources, len(members) - len(wanted)


Member = tuple[zipfile.ZipFile, zipfile.ZipInfo]


def _members(archive: zipfile.ZipFile) -> list[Member]:
    """List an archive's files, or refuse one that is a workbook or cannot be unpacked safely."""
    if len(archive.filelist) > MOST_MEMBERS:
        raise UnreadableFile(
            gettext("An archive may hold %(most)s files. Import its conversations.json alone.")
            % {"most": f"{MOST_MEMBERS:,}"}
        )
    if "[Content_Types].xml" in archive.NameToInfo or "content.xml" in archive.NameToInfo:
        raise _workbook()
    if "" in archive.NameToInfo:
        raise _damaged()
    files = [info for info in archive.filelist if not info.is_dir() and not _name(info).name.startswith(".")]
    if any(info.flag_bits & 1 for info in files):
        raise UnreadableFile(gettext("This archive has a password. Unpack it, and import the file in it."))
    # Python unpacks the other methods without a bound on memory.
    if any(info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in files):
        raise UnreadableFile(
            gettext("This archive is packed by an unusual method. Unpack it, and import the file in it.")
        )
    return [(archive, info) for info in sorted(files, key=lambda info: (len(info.filename), info.filename))]


def _with_inner_archives(members: list[Member], size: int, stack: ExitStack) -> list[Member]:
    """Add the files of the zips within a zip, which is how OpenAI's privacy portal sends an export."""
    inner = [member for member in members if re.fullmatch(r"(?i)conversations.*\.zip", _name(member[1]).name)]
    if len(inner) > 100:
        raise UnreadableFile(gettext("An archive may hold 100 archives. Unpack it, and import them one by one."))
    _check_growth(sum(info.file_size for _, info in inner), size)
    found = [member for member in members if member not in inner]
    for archive, info in inner:
        copy = stack.enter_context(temporary_file())
        with archive.open(info) as packed:
            shutil.copyfileobj(packed, copy)
        found += _members(stack.enter_context(zipfile.ZipFile(copy)))
    return found


def _wanted(members: list[Member]) -> list[Member]:
    """Choose the files to read. An export also holds its owner's uploads, which are not their history."""
    if export := [member for member in members if _holds_conversations(member[1])]:
        return export + [member for member in members if _name(member[1]).name == "memories.json"]
    return [member for member in members if _name(member[1]).suffix.lower() in TEXT_SUFFIXES]


def _holds_conversations(info: zipfile.ZipInfo) -> bool:
    return bool(_CONVERSATIONS.fullmatch(_name(info).name))


def _name(info: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(info.filename.replace("\\", "/"))


def _check_growth(unpacked: int, packed: int) -> None:
    """Refuse a zip bomb."""
    if unpacked > min(MOST_UNPACKED, max(ALWAYS_UNPACKED, MOST_RATIO * packed)):
        raise UnreadableFile(
            gettext("An archive may unpack to %(ratio)d times its size, and to %(most)d GB.")
            % {"ratio": MOST_RATIO, "most": MOST_UNPACKED // 10**9}
        )


@contextmanager
def _unpacking() -> Iterator[None]:
    """Report a damaged archive as `UnreadableFile`."""
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise _damaged() from error
    except OSError as error:
        if error.errno != errno.EINVAL:  # a seek to before the start; any other is the disk's fault
            raise
        raise _damaged() from error


def _workbook() -> UnreadableFile:
    return UnreadableFile(gettext("This is a workbook or a document. Save the sheet as “CSV UTF-8”."))


def _damaged() -> UnreadableFile:
    return UnreadableFile(gettext("This archive is damaged or cut off. Download it again."))
