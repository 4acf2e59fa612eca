"""Importing skills as candidates. One that cannot be read does not stop the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from uuid import UUID

from django.db import transaction
from django.utils.text import Truncator
from django.utils.translation import gettext

from layers.core.errors import AlreadyDecided
from layers.core.models import Workspace
from layers.core.workspaces import lock_owner
from layers.language.text import storable
from layers.procedural.content import Content
from layers.procedural.folders import document, finding
from layers.procedural.folders.decoding import text_of
from layers.procedural.folders.document import Document
from layers.procedural.folders.faults import Unreadable
from layers.procedural.folders.finding import Found
from layers.procedural.folders.slugs import is_same_name
from layers.procedural.models import Skill
from layers.procedural.skills import write_skill

MOST_CAUSES, LONGEST_LIST = 5, 300


@dataclass
class Report:
    skills: list[Skill] = field(default_factory=list)
    """The new candidates."""
    notes: list[str] = field(default_factory=list)
    """What was skipped or left out, and why."""
    refused: int = 0
    """How many were skipped for another reason than being here already."""


def import_upload(*, workspace: Workspace, name: str, data: bytes, actor: str) -> Report:
    """From a SKILL.md, or a zip of one or more folders. Raise `InvalidInput` if no skill can be read."""
    return _import(workspace, finding.in_upload(name, data), actor)


def import_path(*, workspace: Workspace, path: Path, actor: str) -> Report:
    """From a SKILL.md, a zip, a skill's folder or a folder of them. Raise `InvalidInput` if no skill can be read."""
    return _import(workspace, finding.under_path(path), actor)


def _import(workspace: Workspace, files: Sequence[Found], actor: str) -> Report:
    report = Report()
    documents = _read(files, report)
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


def _read(files: Sequence[Found], report: Report) -> list[tuple[Found, Document]]:
    documents, causes = [], []
    for file in files:
        try:
            folder = file.path.parent.name if file.path.name.lower() in finding.SKILL_FILES else ""
            documents.append((file, document.read(text_of(file.read()), folder=folder)))
        except Unreadable as error:
            causes.append(_about(file, str(error)))
    if not documents:
        raise Unreadable(" ".join(causes[:MOST_CAUSES]))
    report.notes += causes
    report.refused += len(causes)
    return documents


def _twin(content: Content, skills: Sequence[Skill]) -> Skill | None:
    return next((skill for skill in skills if skill.fields == content.model_dump(mode="json")), None)


def _namesake(one: Document, skills: Sequence[Skill], spoken_for: set[UUID]) -> Skill | None:
    """Of several, the one that the file was exported from, or else one in use, or else the newest."""
    named = [skill for skill in skills if is_same_name(skill.name, one.content.name)]
    free = [skill for skill in named if skill.family not in spoken_for or str(skill.family) == one.family]
    return max(free, key=lambda skill: (str(skill.family) == one.family, skill.state in Skill.RELEASED), default=None)


def _left_out(file: Found, one: Document) -> list[str]:
    lists = [
        (gettext("Left out, because only SKILL.md is kept: %(names)s"), file.beside),
        (gettext("Left out of the front matter, because a skill has no such field: %(names)s"), one.unkept),
    ]
    return [_about(file, words % {"names": _shown(", ".join(names))}) for words, names in lists if names]


def _about(file: Found, message: str) -> str:
    return f"{_shown(str(file.path))}: {message}"


def _shown(names: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in storable(names[: 2 * LONGEST_LIST]))
    return Truncator(printable).chars(LONGEST_LIST)
