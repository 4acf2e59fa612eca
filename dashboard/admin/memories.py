from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from dashboard import filters
from dashboard.admin.base import ScopedAdmin
from dashboard.display import code
from dashboard.labels import kind_label, speaker_label
from dashboard.links import anchor, list_url
from dashboard.site import console
from dashboard.transcripts import excerpts
from layers.core.models import Layer, Memory, State, Trace
from layers.episodic.models import Episode, Kind
from layers.working.models import Message

SHOWN_TURNS = 10
SHOWN_SOURCES = 10


@admin.register(Memory, site=console)
class MemoryAdmin(ScopedAdmin[Memory]):
    slug = "memories"
    purpose = _("What the hub remembers, newest first.")
    when_empty = _("Memories are made from the messages that an agent posts.")
    example = "messages"
    detail_template = "console/memory.html"
    list_display = ["words", "subject", "layer", "kind_name", "state", "importance", "loads", "at"]
    list_select_related = ["subject", "usage"]
    ordering = ["-at", "-id"]
    sortable_by = ["importance", "at"]
    search_fields = ["text"]
    search_help_text = _("Words of the memory, or its id")
    filters = [
        filters.end_user(),
        filters.exact("agent", _("Agent"), "agent_id"),
        filters.choice("layer", _("Layer"), Layer.choices),
        filters.choice("kind", _("Kind"), Kind.choices),
        filters.choice("state", _("State"), State.choices),
        filters.choice("emotion", _("Emotion"), Episode.Emotion.choices, "episode__emotion"),
        *filters.days("at"),
    ]
    facts = [
        *["subject", "layer", "kind_name", "state", "outdated", "version", "said_by", "agent_id"],
        *["at", "said_on", "happened_on", "happened_until", "entities", "emotion", "importance", "confidence"],
        *["loads", "last_loaded", "created_at", "metadata", "identifier"],
    ]

    def detail_context(self, request: HttpRequest, row: Memory) -> dict[str, Any]:
        sources = Message.objects.filter(produced__memory=row).select_related("conversation").order_by("at", "pk")
        turns = list(_turns_that_loaded(row)[: SHOWN_TURNS + 1])
        return {
            "excerpts": excerpts(list(sources[:SHOWN_SOURCES])),
            "unshown_sources": max(sources.count() - SHOWN_SOURCES, 0),
            "revisions": row.revisions.order_by("-version"),
            "turns": turns[:SHOWN_TURNS],
            "more_turns_url": len(turns) > SHOWN_TURNS and _turns_url(row),
        }

    @admin.display(description=_("text"))
    def words(self, memory: Memory) -> str:
        return Truncator(memory.text).chars(160)

    @admin.display(description=_("kind"))
    def kind_name(self, memory: Memory) -> str:
        return kind_label(memory.kind)

    @admin.display(description=_("speaker"))
    def said_by(self, memory: Memory) -> str:
        return speaker_label(memory.speaker)

    @admin.display(description=_("entities"))
    def entities(self, memory: Memory) -> list[str]:
        return memory.episode.entities if hasattr(memory, "episode") else []

    @admin.display(description=_("emotion"))
    def emotion(self, memory: Memory) -> str:
        return memory.episode.get_emotion_display() if hasattr(memory, "episode") else ""

    @admin.display(description=_("loads"))
    def loads(self, memory: Memory) -> str:
        if not hasattr(memory, "usage"):
            return "0"
        return anchor(_turns_url(memory, origin=Trace.Origin.API), f"{memory.usage.loads:,}")

    @admin.display(description=_("last loaded"))
    def last_loaded(self, memory: Memory) -> object:
        return memory.usage.last_loaded_at if hasattr(memory, "usage") else None

    @admin.display(description=_("id"))
    def identifier(self, memory: Memory) -> str:
        return code(memory.pk)


def _turns_that_loaded(memory: Memory) -> QuerySet[Trace]:
    turns = Trace.objects.filter(workspace=memory.workspace_id, loaded__contains=[memory.pk])
    # No index covers `loaded`, so the owner's is what keeps this quick.
    owned = turns.filter(subject=memory.subject_id) if memory.subject_id else turns
    return owned.only("query", "origin", "conversation_id", "created_at").order_by("-created_at")


def _turns_url(memory: Memory, origin: str = "") -> str:
    return list_url(Trace, memory.workspace_id, user=memory.subject, memory=memory.pk, origin=origin)
