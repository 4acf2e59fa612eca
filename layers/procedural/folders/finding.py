"""Finding the SKILL.md files in an upload or under a path. Nothing is unpacked to disk, and no other file is read."""

import io
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath

from django.utils.translation import gettext

from layers.language.text import storable
from layers.procedural.folders.faults import Unreadable

MEGABYTE = 1024 * 1024
LARGEST_FILE, LARGEST_ZIP, MOST_UNPACKED = 1 * MEGABYTE, 20 * MEGABYTE, 20 * MEGABYTE
MOST_FILES, MOST_SKILLS = 5000, 500
# Notepad adds .txt unasked.
SKILL_FILES = ("skill.md", "skill.md.txt")
_LITTER = {"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", ".git", "__pycache__", "node_modules"}
_ENCRYPTED, _NAMED_IN_UTF8 = 0x1, 0x800
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


@dataclass(frozen=True)
class Found:
    path: PurePosixPath
    size: int
    load: Callable[[], bytes]
    beside: list[str] = field(default_factory=list)
    """The other files and folders in its folder."""

    def read(self) -> bytes:
        if self.size > LARGEST_FILE:
            raise Unreadable(gettext("A SKILL.md may be %(most)d MB at most.") % {"most": LARGEST_FILE // MEGABYTE})
        return self.load()


def in_upload(name: str, data: bytes) -> list[Found]:
    if data.startswith(b"PK") or name.lower().endswith(".zip"):
        return _skills_among(_members(data))
    return [Found(PurePosixPath(storable(name)), len(data), lambda: data)]


def under_path(path: Path) -> list[Found]:
    try:
        if path.is_dir():
            return _skills_among(list(islice(_walk(path.resolve()), MOST_FILES + 1)))
        if not path.is_file():
            raise Unreadable(gettext("There is no file or folder at %(path)s.") % {"path": storable(str(path))})
        return in_upload(f"{path.absolute().parent.name or '.'}/{path.name}", _start_of(path, LARGEST_ZIP))
    except OSError as error:
        raise Unreadable(f"{storable(str(error.filename))}: {error.strerror}.") from None


def _skills_among(files: list[Found]) -> list[Found]:
    _check_count(len(files))
    files = [one for one in files if _LITTER.isdisjoint(one.path.parts) and not one.path.name.startswith("._")]
    skills = sorted((one for one in files if one.path.name.lower() in SKILL_FILES), key=lambda one: one.path)
    if not skills:
        raise Unreadable(gettext("There is no SKILL.md in it. Each skill is a folder with a file of that name."))
    if len(skills) > MOST_SKILLS:
        raise Unreadable(gettext("Import at most %(most)d skills at a time.") % {"most": MOST_SKILLS})
    if sum(one.size for one in skills if one.size <= LARGEST_FILE) > MOST_UNPACKED:
        words = gettext("Its SKILL.md files come to more than %(most)d MB. Import fewer at a time.")
        raise Unreadable(words % {"most": MOST_UNPACKED // MEGABYTE})
    folders = {one.path.parent.parts for one in skills}
    beside = defaultdict(set)
    for one in files:
        parts = one.path.parts
        depth = next((depth for depth in reversed(range(len(parts))) if parts[:depth] in folders), None)
        if depth is not None and one.path.name.lower() not in SKILL_FILES:
            beside[parts[:depth]].add(parts[depth] + "/" * (depth < len(parts) - 1))
    return [Found(one.path, one.size, one.load, sorted(beside[one.path.parent.parts])) for one in skills]


def _check_count(files: int) -> None:
    if files > MOST_FILES:
        raise Unreadable(gettext("It holds more than %(most)d files. Give just the skills.") % {"most": MOST_FILES})


def _members(data: bytes) -> list[Found]:
    if len(data) > LARGEST_ZIP:
        raise Unreadable(gettext("A zip may be %(most)d MB at most.") % {"most": LARGEST_ZIP // MEGABYTE})
    # Counting the entries' signatures is quick, and parsing a few hundred thousand of them is not.
    _check_count(data.count(b"PK\x01\x02"))
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except _DAMAGE:
        raise Unreadable(gettext("This is no zip, or it is damaged or cut short.")) from None
    named = ((_name_of(member), member) for member in archive.infolist())
    return [
        Found(PurePosixPath(name[-1000:]), member.file_size, partial(_unpacked, archive, member))
        for name, member in named
        if not name.endswith("/")
    ]


def _name_of(member: zipfile.ZipInfo) -> str:
    """macOS and Chinese Windows write names in their own encodings without saying so."""
    if not member.flag_bits & _NAMED_IN_UTF8:
        for encoding in ("utf-8", "gb18030"):
            with suppress(UnicodeError):
                return member.filename.encode("cp437").decode(encoding).replace("\\", "/")
    return member.filename.replace("\\", "/")


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.flag_bits & _ENCRYPTED:
        raise Unreadable(gettext("The zip has a password. Make one without."))
    # Only these two are unpacked a piece at a time, so that a false size cannot fill the memory.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Unreadable(gettext("The zip uses an unusual compression. Make one with Deflate."))
    try:
        with archive.open(member) as file:
            return file.read(LARGEST_FILE)
    except _DAMAGE:
        raise Unreadable(gettext("This is no zip, or it is damaged or cut short.")) from None


def _walk(root: Path) -> Iterator[Found]:
    """Links are followed, since that is how one skill is often installed for several agents."""
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True, onerror=_raise):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(set(folders) - _LITTER)
        for path in filter(Path.is_file, (Path(folder, name) for name in names)):
            shown = PurePosixPath(storable(path.relative_to(root.parent).as_posix()))
            yield Found(shown, path.stat().st_size, partial(_start_of, path, LARGEST_FILE))


def _raise(error: OSError) -> None:
    raise error


def _start_of(path: Path, most: int) -> bytes:
    """One byte more than `most`, if it has that many."""
    try:
        with path.open("rb") as file:
            return file.read(most + 1)
    except OSError as error:
        raise Unreadable(f"{error.strerror}.") from None
