"""Exporting skills as folders, in a zip or on disk."""

import io
import stat
import zipfile
from collections.abc import Sequence
from pathlib import Path

from django.utils.translation import gettext

from layers.core.errors import InvalidInput
from layers.procedural.folders import document
from layers.procedural.folders.finding import SKILL_FILES
from layers.procedural.folders.slugs import unique_slugs
from layers.procedural.models import Skill

FILE_NAME = "SKILL.md"


def as_zip(skills: Sequence[Skill]) -> bytes:
    """A folder for each. The same skills always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for slug, data in _files(skills).items():
            member = zipfile.ZipInfo(f"{slug}/{FILE_NAME}")
            member.external_attr = (stat.S_IFREG | 0o644) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def write_folders(skills: Sequence[Skill], directory: Path, *, overwrite: bool = False) -> list[Path]:
    """Return the folders. Without `overwrite`, nothing is written if any of them holds a different SKILL.md."""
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
    """By folder. Oldest first, so that a newer skill of the same name does not take an older one's folder."""
    ordered = sorted(skills, key=lambda skill: (skill.family, skill.version))
    return {
        slug: document.write(skill.content, slug=slug, family=str(skill.family)).encode()
        for slug, skill in zip(unique_slugs(skill.name for skill in ordered), ordered, strict=True)
    }


def _file_in(folder: Path) -> Path:
    """Someone's skill.md must not be hidden by a SKILL.md beside it."""
    return min((path for path in folder.glob("*") if path.name.lower() == SKILL_FILES[0]), default=folder / FILE_NAME)
