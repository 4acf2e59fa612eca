"""What a reviewer holds a memory against."""

from dataclasses import dataclass

from django.db.models import F, Max

from dashboard.transcripts import Excerpt, excerpts
from layers.core.models import Memory, Revision
from layers.working.models import Message

SHOWN = 3


@dataclass(frozen=True)
class Sources:
    excerpts: list[Excerpt]
    """The latest first."""
    unshown: int
    correction: Revision | None
    """The version that gave it its present words, if those are not the ones that it was stored with."""
    first_words: str


def sources_of(memory: Memory) -> Sources:
    messages = Message.objects.filter(produced__memory=memory).select_related("conversation").order_by("-at", "-pk")
    first = memory.revisions.earliest("version")
    correction = None
    if first.text != memory.text:
        last_unlike = memory.revisions.exclude(text=F("memory__text")).aggregate(version=Max("version"))["version"]
        correction = memory.revisions.filter(version__gt=last_unlike).order_by("version").first()
    return Sources(excerpts(list(messages[:SHOWN])), max(messages.count() - SHOWN, 0), correction, first.text)
