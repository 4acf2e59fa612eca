"""Importing and exporting skills as folders, in a zip or on disk."""

import io
import os
import stat
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from uuid import UUID

from django.db import transaction
from django.utils.text import Truncator
from django.utils.translation import gettext

from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.models import Workspace
from layers.core.workspaces import lock_owner
from layers.language.text import storable
from layers.language.text_files import UnreadableFile, encoding_notes, text_of
from layers.procedural import skill_file
from layers.procedural.content import SkillContent
from layers.procedural.models import Skill
from layers.procedural.skill_file import SkillFile, is_same_name, unique_slugs
from layers.procedural.skill_steps import UnreadableSkill
from layers.procedural.skills import write_skill

# --- Finding the SKILL.md files. Nothing is unpacked to disk, and no other file is read.

MEGABYTE = 1024 * 1024
LARGEST_FILE, LARGEST_ZIP, MOST_UNPACKED = 1 * MEGABYTE, 20 * MEGABYTE, 20 * MEGABYTE
MOST_FILES, MOST_SKILLS = 5000, 500
# Notepad adds .txt unasked.
SKILL_FILES = ("skill.md", "skill.md.txt")
_LITTER = {"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", ".git", "__pycache__", "node_modules"}
_ENCRYPTED, _NAMED_IN_UTF8 = 0x1, 0x800
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


@dataclass(frozen=True)
class FoundFile:
    """A file in an upload or under a path, which has not been read yet."""

    path: PurePosixPath
    size: int
    load: Callable[[], bytes]
    beside: list[str] = field(default_factory=list)
    """The other files and folders in its folder."""

    def read(self) -> bytes:
        if self.size > LARGEST_FILE:
            raise UnreadableSkill(
                gettext("A SKILL.md may be %(most)d MB at most.") % {"most": LARGEST_FILE // MEGABYTE}
            )
        return self.load()


def in_upload(name: str, data: bytes) -> list[FoundFile]:
    """Find the SKILL.md files in an upload, which is one of them or a zip."""
    if data.startswith(b"PK") or name.lower().endswith(".zip"):
        return _skills_among(_members(data))
    return [FoundFile(PurePosixPath(storable(name)), len(data), lambda: data)]


def under_path(path: Path) -> list[FoundFile]:
    """Find the SKILL.md files at a path, which is one of them, a zip or a folder."""
    try:
        if path.is_dir():
            return _skills_among(list(islice(_walk(path.resolve()), MOST_FILES + 1)))
        if not path.is_file():
            raise UnreadableSkill(gettext("There is no file or folder at %(path)s.") % {"path": storable(str(path))})
        return in_upload(f"{path.absolute().parent.name or '.'}/{path.name}", _start_of(path, LARGEST_ZIP))
    except OSError as error:
        raise UnreadableSkill(f"{storable(str(error.filename))}: {error.strerror}.") from None


def _skills_among(files: list[FoundFile]) -> list[FoundFile]:
    """Pick out the SKILL.md files, each with the names of what lies beside it."""
    _check_count(len(files))
    files = [one for one in files if _LITTER.isdisjoint(one.path.parts) and not one.path.name.startswith("._")]
    skills = sorted((one for one in files if one.path.name.lower() in SKILL_FILES), key=lambda one: one.path)
    if not skills:
        raise UnreadableSkill(gettext("There is no SKILL.md in it. Each skill is a folder with a file of that name."))
    if len(skills) > MOST_SKILLS:
        raise UnreadableSkill(gettext("Import at most %(most)d skills at a time.") % {"most": MOST_SKILLS})
    if sum(one.size for one in skills if one.size <= LARGEST_FILE) > MOST_UNPACKED:
        words = gettext("Its SKILL.md files come to more than %(most)d MB. Import fewer at a time.")
        raise UnreadableSkill(words % {"most": MOST_UNPACKED // MEGABYTE})
    folders = {one.path.parent.parts for one in skills}
    beside = defaultdict(set)
    for one in files:
        parts = one.path.parts
        depth = next((depth for depth in reversed(range(len(parts))) if parts[:depth] in folders), None)
        if depth is not None and one.path.name.lower() not in SKILL_FILES:
            beside[parts[:depth]].add(parts[depth] + "/" * (depth < len(parts) - 1))
    return [FoundFile(one.path, one.size, one.load, sorted(beside[one.path.parent.parts])) for one in skills]


def _check_count(files: int) -> None:
    if files > MOST_FILES:
        raise UnreadableSkill(
            gettext("It holds more than %(most)d files. Give just the skills.") % {"most": MOST_FILES}
        )


def _members(data: bytes) -> list[FoundFile]:
    if len(data) > LARGEST_ZIP:
        raise UnreadableSkill(gettext("A zip may be %(most)d MB at most.") % {"most": LARGEST_ZIP // MEGABYTE})
    # Counting the entries' signatures is quick, and parsing a few hundred thousand of them is not.
    _check_count(data.count(b"PK\x01\x02"))
    try:
        encoding = _encoding_of_names(zipfile.ZipFile(io.BytesIO(data)))
        archive = zipfile.ZipFile(io.BytesIO(data), metadata_encoding=encoding)
    except (*_DAMAGE, UnreadableFile):
        raise UnreadableSkill(gettext("This is no zip, or it is damaged or cut short.")) from None
    named = ((member.filename.replace("\\", "/"), member) for member in archive.infolist())
    return [
        FoundFile(PurePosixPath(name[-1000:]), member.file_size, partial(_unpacked, archive, member))
        for name, member in named
        if not name.endswith("/")
    ]


def _encoding_of_names(archive: zipfile.ZipFile) -> str:
    """Guess the encoding of the names that macOS and Windows put in a zip without saying which it is."""
    unmarked = [member.orig_filename for member in archive.infolist() if not member.flag_bits & _NAMED_IN_UTF8]
    # zipfile has read them as cp437, which keeps every byte.
    _, encoding = text_of("\n".join(name for name in unmarked if not name.isascii()).encode("cp437"))
    return encoding


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.flag_bits & _ENCRYPTED:
        raise UnreadableSkill(gettext("The zip has a password. Make one without."))
    # Only these two are unpacked a piece at a time, so that a false size cannot fill the memory.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnreadableSkill(gettext("The zip uses an unusual compression. Make one with Deflate."))
    try:
        with archive.open(member) as file:
            return file.read(LARGEST_FILE)
    except _DAMAGE:
        raise UnreadableSkill(gettext("This is no zip, or it is damaged or cut short.")) from None


def _walk(root: Path) -> Iterator[FoundFile]:
    """Give the files under a folder. Links are followed, since one skill is often installed for several agents so."""
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True, onerror=_raise):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(set(folders) - _LITTER)
        for path in filter(Path.is_file, (Path(folder, name) for name in names)):
            shown = PurePosixPath(storable(path.relative_to(root.parent).as_posix()))
            yield FoundFile(shown, path.stat().st_size, partial(_start_of, path, LARGEST_FILE))


def _raise(error: OSError) -> None:
    raise error


def _start_of(path: Path, most: int) -> bytes:
    """Read a file up to one byte more than `most`, which shows whether it is too long."""
    try:
        with path.open("rb") as file:
            return file.read(most + 1)
    except OSError as error:
        raise UnreadableSkill(f"{error.strerror}.") from None


# --- Importing

MOST_CAUSES, LONGEST_LIST = 5, 300


@dataclass
class SkillImportReport:
    skills: list[Skill] = field(default_factory=list)
    """The new candidates."""
    notes: list[str] = field(default_factory=list)
    """What was skipped or left out, and why, and which files were not in UTF-8."""
    refused: int = 0
    """How many were skipped for another reason than being here already."""


def import_upload(*, workspace: Workspace, name: str, data: bytes, actor: str, encoding: str = "") -> SkillImportReport:
    """Import a SKILL.md, or a zip of skill folders, as candidates. Without an `encoding` it is guessed.

    One that cannot be read does not stop the others. Raise `InvalidInput` if none can.
    """
    return _import(workspace, in_upload(name, data), actor, encoding)


def import_path(*, workspace: Workspace, path: Path, actor: str, encoding: str = "") -> SkillImportReport:
    """Import a SKILL.md, a zip, a skill's folder or a folder of them, as `import_upload` does."""
    return _import(workspace, under_path(path), actor, encoding)


def _import(workspace: Workspace, files: Sequence[FoundFile], actor: str, encoding: str) -> SkillImportReport:
    report = SkillImportReport()
    documents = _read(files, report, encoding)
    with transaction.atomic():
        lock_owner(workspace.pk, None)
        known = list(Skill.objects.filter(workspace=workspace).order_by("-created_at"))
        # Two skills may share a name. Each file stands for a skill of its own, and unchanged files choose first.
        spoken_for = {twin.family for _, one in documents if (twin := _twin(one.content, known))}
        for file, one in documents:
            if twin := _twin(one.content, [*known, *report.skills]):
                words = gettext("Skipped: it is already here, as version %(version)d (%(state)s).")
                report.notes.append(_about(file, words % {"version": twin.version, "state": twin.get_state_display()}))
                continue
            if after := _namesake(one, known, spoken_for):
                spoken_for.add(after.family)
            try:
                report.skills.append(
                    write_skill(
                        workspace=workspace, content=one.content, actor=actor, origin=Skill.Origin.IMPORTED, after=after
                    )
                )
            except AlreadyDecided as error:
                report.notes.append(_about(file, str(error)))
                report.refused += 1
            else:
                report.notes += _left_out(file, one)
    return report


def _read(files: Sequence[FoundFile], report: SkillImportReport, encoding: str) -> list[tuple[FoundFile, SkillFile]]:
    documents, causes = [], []
    for file in files:
        try:
            folder = file.path.parent.name if file.path.name.lower() in SKILL_FILES else ""
            text, read_as = text_of(file.read(), encoding)
            documents.append((file, skill_file.read(text, folder=folder)))
        except (UnreadableSkill, UnreadableFile) as error:
            causes.append(_about(file, str(error)))
        else:
            report.notes += [_about(file, note) for note in encoding_notes(read_as)]
    if not documents:
        raise UnreadableSkill(" ".join(causes[:MOST_CAUSES]))
    report.notes += causes
    report.refused += len(causes)
    return documents


def _twin(content: SkillContent, skills: Sequence[Skill]) -> Skill | None:
    """Find a skill with exactly this content."""
    return next((skill for skill in skills if skill.fields == content.model_dump(mode="json")), None)


def _namesake(one: SkillFile, skills: Sequence[Skill], spoken_for: set[UUID]) -> Skill | None:
    """Find the skill that a file is the next version of: the one it was exported from, one in use, or the newest."""
    named = [skill for skill in skills if is_same_name(skill.name, one.content.name)]
    free = [skill for skill in named if skill.family not in spoken_for or str(skill.family) == one.family]
    return max(free, key=lambda skill: (str(skill.family) == one.family, skill.state in Skill.RELEASED), default=None)


def _left_out(file: FoundFile, one: SkillFile) -> list[str]:
    """Return notes on the files and fields that were not imported with a skill."""
    lists = [
        (gettext("Left out, because only SKILL.md is kept: %(names)s"), file.beside),
        (gettext("Left out of the front matter, because a skill has no such field: %(names)s"), one.unkept),
    ]
    return [_about(file, words % {"names": _shown(", ".join(names))}) for words, names in lists if names]


def _about(file: FoundFile, message: str) -> str:
    return f"{_shown(str(file.path))}: {message}"


def _shown(names: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in storable(names[: 2 * LONGEST_LIST]))
    return Truncator(printable).chars(LONGEST_LIST)


# --- Exporting

FILE_NAME = "SKILL.md"


def as_zip(skills: Sequence[Skill]) -> bytes:
    """Return a zip with a folder for each skill. The same skills always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for slug, data in _files(skills).items():
            member = zipfile.ZipInfo(f"{slug}/{FILE_NAME}")
            member.external_attr = (stat.S_IFREG | 0o644) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def write_folders(skills: Sequence[Skill], directory: Path, *, overwrite: bool = False) -> list[Path]:
    """Write a folder for each skill, and return them.

    Without `overwrite`, nothing is written if any of them holds a different SKILL.md.
    """
    files = {_file_in(directory / slug): data for slug, data in _files(skills).items()}
    changed = [path for path, data in files.items() if path.exists() and path.read_bytes() != data]
    if changed and not overwrite:
        words = gettext("Nothing was written, because these files exist and say something else: %(paths)s.")
        raise InvalidInput("directory", words % {"paths": ", ".join(map(str, changed))})
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    for path, data in files.items():
        path.write_bytes(data)
    return [path.parent for path in files]


def _files(skills: Sequence[Skill]) -> dict[str, bytes]:
    """Return each SKILL.md by folder. The oldest comes first, so that a newer namesake does not take its folder."""
    ordered = sorted(skills, key=lambda skill: (skill.family, skill.version))
    return {
        slug: skill_file.write(skill.content, slug=slug, family=str(skill.family)).encode()
        for slug, skill in zip(unique_slugs(skill.name for skill in ordered), ordered, strict=True)
    }


def _file_in(folder: Path) -> Path:
    """Return the path to write in a folder. Someone's skill.md must not be hidden by a SKILL.md beside it."""
    return min((path for path in folder.glob("*") if path.name.lower() == SKILL_FILES[0]), default=folder / FILE_NAME)
