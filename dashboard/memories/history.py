"""A memory's versions, each with what it changed."""

from dataclasses import dataclass

from django.utils.text import capfirst

from dashboard.display import show
from dashboard.memories.diff import marked_diff
from layers.core.models import Memory, Revision

COMPARED = ["state", "pinned", "outdated", "to_ask", "confidence", "valid_until", "happened_on"]


@dataclass(frozen=True)
class Change:
    label: str
    before: str
    after: str


@dataclass(frozen=True)
class Version:
    revision: Revision
    words: str
    """Empty where the text is that of the version before."""
    changes: list[Change]


def versions_of(memory: Memory) -> list[Version]:
    """The newest first."""
    revisions = list(memory.revisions.order_by("-version"))
    return [_version(one, before) for one, before in zip(revisions, [*revisions[1:], None], strict=True)]


def _version(revision: Revision, before: Revision | None) -> Version:
    if before is None:
        return Version(revision, revision.text, [])
    labels = {field.name: capfirst(str(field.verbose_name)) for field in Revision._meta.fields}
    changes = [Change(labels[name], _shown(before, name), _shown(revision, name)) for name in COMPARED]
    words = "" if before.text == revision.text else marked_diff(before.text, revision.text)
    return Version(revision, words, [change for change in changes if change.before != change.after])


def _shown(revision: Revision, name: str) -> str:
    return show(revision.get_state_display() if name == "state" else getattr(revision, name))
