"""The list of memories, and the page of one. `dashboard.memories` has that page's parts and its edits."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.contrib import admin
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from dashboard import access, lists
from dashboard.admin.base import ScopedAdmin
from dashboard.diagnosis.feedback import feedback_on, reached_url
from dashboard.display import anchor, badge, code
from dashboard.forgetting.outlook import of_memory
from dashboard.labels import DOMAINS, KINDS, extractor_label, kind_label, speaker_label
from dashboard.memories import edits
from dashboard.memories.details import (
    cards_drawn_from,
    cards_portrayed_in,
    lineage_of,
    marked_diff,
    reading_of,
    stored_as,
    versions_of,
)
from dashboard.memories.edits import delete_view
from dashboard.site import console
from dashboard.transcripts import excerpts
from layers.core.models import Layer, Memory, Sensitivity, State, Trace
from layers.core.models.memories import CURRENT_STATES, ITEM_KIND
from layers.episodic.models import Episode
from layers.procedural.models import Run, Skill
from layers.semantic.models import Card, CardKind, ForgetRequest
from layers.semantic.rulings import rulings_withholding
from layers.working.models import Conversation, Message

SHOWN_TURNS = 10
SHOWN_SOURCES = 10
_FORGET_REQUESTS = ForgetRequest.objects.filter(end_user=OuterRef("end_user"), memory_ids__contains=[OuterRef("pk")])
STATES = {
    "current": (_("Holds now"), Q(state__in=CURRENT_STATES)),
    **{state.value: (state.label, Q(state=state)) for state in State},
    "forgotten": (_("Forgotten"), Q(forgotten__isnull=False)),
    "asked": (_("The user asked to forget it"), Q(Exists(_FORGET_REQUESTS.filter(deleted_at=None)))),
}
FACTS_OF_A_SKILL = {"layer", "kind_name", "worded_by", "loads", "last_loaded", "created_at", "identifier"}
MARKS = {
    "pinned": (_("Pinned"), Q(pinned=True)),
    "tentative": (_("Tentative"), Q(card__confirmed=False)),
    "confirmed": (_("Confirmed"), Q(card__confirmed=True)),
    "flipping": (Card.Stability.FLIPPING.label, Q(card__stability=Card.Stability.FLIPPING)),
    "outdated": (_("Outdated"), Q(outdated=True)),
}


@admin.register(Memory, site=console)
class MemoryAdmin(ScopedAdmin[Memory]):
    slug = "memories"
    purpose = _("What the hub remembers, newest first.")
    when_empty = _("Memories are made from the messages that an agent posts.")
    example = "messages"
    detail_template = "console/memory.html"
    list_display = ["words", "end_user", "layer", "kind_name", "status", "importance", "loads", "at"]
    list_select_related = ["end_user", "usage", "forgotten"]
    ordering = ["-at", "-id"]
    sortable_by = ["importance", "at"]
    search_fields = ["text"]
    search_help_text = _("Words of the memory, or its id")
    filters = [
        lists.end_user(),
        lists.exact("agent", _("Agent"), "agent_id"),
        lists.choice("layer", _("Layer"), Layer.choices),
        lists.choice("kind", _("Kind"), KINDS),
        lists.cases("state", _("State"), STATES),
        lists.cases("mark", _("Marked as"), MARKS),
        lists.cases(
            "domain",
            _("Life domain"),
            {key: (label, Q(card__domains__contains=[key])) for key, label in DOMAINS.items()},
        ),
        lists.choice("sensitivity", _("Sensitivity"), Sensitivity.choices),
        lists.exact("attribute", _("Attribute"), "card__attribute"),
        lists.choice("emotion", _("Emotion"), Episode.Emotion.choices, "episode__emotion"),
        *lists.days("at"),
        *lists.stored_days(),
        lists.no_agent(),
    ]
    facts = [
        "end_user",
        "layer",
        "kind_name",
        "status",
        "outdated",
        "pinned",
        "version",
        "said_by",
        "worded_by",
        "agent_id",
        "at",
        "said_on",
        "happened_on",
        "happened_until",
        "entities",
        "emotion",
        "importance",
        "confidence",
        "loads",
        "last_loaded",
        "created_at",
        "metadata",
        "identifier",
    ]

    def get_urls(self) -> list[URLPattern]:
        writes = [
            self.route(f"<pk>/{edit.name}/", partial(self.edit_view, edit=edit), edit.name) for edit in edits.EDITS
        ]
        delete = self.route(
            "<pk>/delete/", lambda request, pk: delete_view(request, self.find(request, pk)), "delete", access.REVIEWERS
        )
        return [*writes, delete, *super().get_urls()]

    def edit_view(self, request: HttpRequest, pk: str, edit: edits.MemoryEdit) -> HttpResponse:
        return edits.carry_out(request, self.find(request, pk), edit)

    def facts_of(self, row: Memory) -> Sequence[str]:
        left_out = {"outdated", "entities", "emotion", "confidence"} if row.layer == Layer.SEMANTIC else set()
        if row.kind in (CardKind.PORTRAIT, ITEM_KIND):
            left_out |= {"said_by", "agent_id", "said_on", "happened_on", "happened_until"}
        if row.layer == Layer.PROCEDURAL:
            left_out = set(self.facts) - FACTS_OF_A_SKILL
        return [name for name in self.facts if name not in left_out]

    def detail_context(self, request: HttpRequest, row: Memory) -> dict[str, Any]:
        sources = Message.objects.filter(produced__memory=row).select_related("conversation").order_by("at", "pk")
        layer: dict[str, Any] = (
            {"card": row.card, "reading": reading_of(row.card), "lineage": lineage_of(row.card)}
            if hasattr(row, "card")
            else {"drawn": cards_drawn_from(row)}
        )
        summarised = Conversation.objects.filter(summary=row).first()
        return layer | {
            "portrayed": cards_portrayed_in(row.card) if row.kind == CardKind.PORTRAIT and "card" in layer else [],
            "summarised": summarised,
            "stored": stored_as(row),
            "withheld_for": [one.memory for one in rulings_withholding(row) if one.memory != row],
            "served_difference": row.served and marked_diff(row.text, row.served),
            "quoted": list(sources) if summarised else [],
            "skill": Skill.objects.filter(memory=row).first(),
            "run": Run.objects.filter(episode=row).only("task", "outcome", "at").first(),
            "edits": edits.offered(row),
            "editor_url": edits.has_fields(row) and edits.editor_url(row),
            "excerpts": [] if summarised else excerpts(list(sources[:SHOWN_SOURCES])),
            "unshown_sources": 0 if summarised else max(sources.count() - SHOWN_SOURCES, 0),
            "versions": versions_of(row),
            "turns": list(_turns_that_loaded(row)[:SHOWN_TURNS]),
            "turns_url": reached_url(row),
            "feedback": feedback_on(row),
            **of_memory(row),
        }

    @admin.display(description=_("text"))
    def words(self, memory: Memory) -> str:
        return Truncator(memory.text).chars(160)

    @admin.display(description=_("kind"))
    def kind_name(self, memory: Memory) -> str:
        return kind_label(memory.kind)

    @admin.display(description=_("state"))
    def status(self, memory: Memory) -> str:
        if memory.state == State.ARCHIVED and memory.served == "":
            return badge(memory.state, _("Withheld"))
        return badge(memory.state, _("Forgotten") if hasattr(memory, "forgotten") else memory.get_state_display())

    @admin.display(description=_("speaker"))
    def said_by(self, memory: Memory) -> str:
        return speaker_label(memory.speaker)

    @admin.display(description=_("Worded by"))
    def worded_by(self, memory: Memory) -> str:
        return extractor_label(memory.extractor)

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
        return anchor(reached_url(memory, origin=Trace.Origin.API), f"{memory.usage.loads:,}")

    @admin.display(description=_("last loaded"))
    def last_loaded(self, memory: Memory) -> object:
        return memory.usage.last_loaded_at if hasattr(memory, "usage") else None

    @admin.display(description=_("id"))
    def identifier(self, memory: Memory) -> str:
        return code(memory.pk)


def _turns_that_loaded(memory: Memory) -> QuerySet[Trace]:
    turns = Trace.objects.filter(workspace=memory.workspace_id, loaded__contains=[memory.pk])
    # No index covers `loaded`, so the owner's is what keeps this quick.
    owned = turns.filter(end_user=memory.end_user_id) if memory.end_user_id else turns
    return owned.only("query", "origin", "conversation_id", "created_at").order_by("-created_at")
