"""The list of conversations, and the page of one."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import F, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext, pgettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST
from django_stubs_ext import StrOrPromise

from dashboard import access, lists
from dashboard.admin.base import ScopedAdmin
from dashboard.display import anchor, badge, list_url, url_of
from dashboard.site import console
from dashboard.turns.prompt import FATES, Share, fates_of, shares_of
from layers.core.models import Job, Trace
from layers.core.policy import policy_of
from layers.episodic.models import Episode
from layers.working.digests import (
    STAGE_MESSAGES,
    Digest,
    DigestedMessage,
    Noted,
    Point,
    PointKind,
    by_weight,
    digested_messages,
)
from layers.working.models import Conversation, Message
from layers.working.summaries import entities_in_play, stages, summarise
from layers.working.window import MessageFate
from services.recall.context import standing_points
from services.writing.closing import close_conversation

MESSAGES_A_PAGE = 5 * STAGE_MESSAGES

# --- The conversation as one turn saw it


@dataclass(frozen=True)
class Lens:
    """A conversation as one `/context` call saw it: what became of each message in that prompt."""

    trace: Trace
    fates: dict[int, MessageFate]
    shares: list[Share]
    only: MessageFate | None

    @property
    def positions(self) -> list[int]:
        """The positions of the messages whose fate is `only`."""
        return [position for position, fate in self.fates.items() if fate is self.only]


def lens_of(conversation: Conversation, query: QueryDict) -> Lens | None:
    """The lens that the URL's `turn` and `fate` ask for, or None if it names no turn."""
    if not query.get("turn"):
        return None
    own = Trace.objects.filter(end_user=conversation.end_user_id, conversation_id=conversation.external_id)
    try:
        trace = own.exclude(window={}).defer("candidates").get(pk=str(query["turn"]))
        only = MessageFate(str(query["fate"])) if query.get("fate") else None
    except (Trace.DoesNotExist, ValidationError, ValueError) as error:
        raise Http404 from error
    fates = fates_of(trace, conversation)
    return Lens(trace, fates, shares_of(trace, conversation, fates), only)


# --- Where the conversation stands

POINTS_IN_VIEW, MOST_POINTS = 8, 200
KINDS = {
    PointKind.CONSTRAINT: _("Constraint"),
    PointKind.DECISION: _("Decision"),
    PointKind.OPEN: _("Open item"),
    PointKind.PROMISE: _("Promise"),
    PointKind.GOAL: _("Goal"),
    PointKind.STATE: _("Progress"),
    PointKind.FACT: _("Fact"),
}


@dataclass(frozen=True)
class ShownPoint:
    """A goal, decision or other point that a message made, and whether it still stands."""

    message: DigestedMessage
    point: Point
    url: str = ""
    stands: bool = True

    @property
    def label(self) -> StrOrPromise:
        return KINDS[self.point.kind]


class ConversationState:
    """Where a conversation stands: the points that still hold, and the entities in play."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.messages = digested_messages(conversation)
        self.standing: list[Noted] = standing_points(conversation, self.messages)
        self.entities = entities_in_play(self.messages)

    @cached_property
    def points(self) -> list[ShownPoint]:
        """The standing points, the weightiest first, each with the address of its message in the timeline."""
        url = url_of(self.conversation)
        return [
            ShownPoint(
                one.message, one.point, f"{url}?p={one.message.position // MESSAGES_A_PAGE + 1}#m{one.message.number}"
            )
            for one in by_weight(self.standing)[:MOST_POINTS]
        ]

    @property
    def points_in_view(self) -> list[ShownPoint]:
        return self.points[:POINTS_IN_VIEW]

    @property
    def points_folded(self) -> list[ShownPoint]:
        return self.points[POINTS_IN_VIEW:]

    @property
    def points_unshown(self) -> int:
        return len(self.standing) - len(self.points)

    def points_of(self, message: DigestedMessage) -> list[ShownPoint]:
        """A message's points: those of its digest, standing or not, and then those that its cards add."""
        standing = [one.point for one in self.standing if one.message.pk == message.pk]
        return [
            ShownPoint(message, one, stands=one in standing)
            for one in dict.fromkeys([*message.digest.points, *standing])
        ]


# --- The timeline

MOST_RECALLS = 150
SECTIONS = {
    "goals": _("Goals"),
    "settled": _("Settled"),
    "open": _("Still open"),
    "also": _("Also said"),
    "summary": _("Written by the LLM"),
}


@dataclass(frozen=True)
class MessageEntry:
    template: ClassVar = "console/conversation/message.html"
    message: Message
    digest: Digest | None
    """None for a system prompt, and for a message too old for working memory."""
    points: list[ShownPoint]
    fate: StrOrPromise

    @property
    def emotion(self) -> StrOrPromise:
        return Episode.Emotion(self.digest.emotion).label if self.digest else ""


@dataclass(frozen=True)
class StageEntry:
    """The summary of the messages numbered `first` to `last`."""

    template: ClassVar = "console/conversation/stage.html"
    first: int
    last: int
    sections: list[tuple[StrOrPromise, list[str]]]


@dataclass(frozen=True)
class RecallEntry:
    template: ClassVar = "console/conversation/recall.html"
    trace: Trace


@dataclass(frozen=True)
class Timeline:
    entries: list[MessageEntry | StageEntry | RecallEntry]
    has_more_recalls: bool = False


def timeline_of(state: ConversationState, positions: Sequence[int], lens: Lens | None) -> Timeline:
    """One page of a conversation: its messages, a summary after every ten, and the recalls made between them.

    Narrowed to one fate it has gaps, and so holds only messages.
    """
    messages = list(state.conversation.messages.filter(position__in=positions).defer("gist").order_by("position"))
    digested = {one.pk: one for one in state.messages}
    said = [_message_entry(state, message, digested.get(message.pk), lens) for message in messages]
    if lens and lens.only:
        return Timeline([*said])
    recalls = list(_recalls_among(state.conversation, messages)[: MOST_RECALLS + 1])
    return Timeline(list(_interleaved(state, said, deque(recalls[:MOST_RECALLS]))), len(recalls) > MOST_RECALLS)


def recalls_in(conversation: Conversation) -> QuerySet[Trace]:
    return Trace.objects.filter(end_user=conversation.end_user_id, conversation_id=conversation.external_id)


def _message_entry(
    state: ConversationState, message: Message, digested: DigestedMessage | None, lens: Lens | None
) -> MessageEntry:
    fate = FATES[lens.fates[message.position]][0] if lens and message.position in lens.fates else ""
    if digested is None:
        return MessageEntry(message, None, [], fate)
    return MessageEntry(message, digested.digest, state.points_of(digested), fate)


def _recalls_among(conversation: Conversation, messages: Sequence[Message]) -> QuerySet[Trace]:
    """The recalls that belong on a page of messages. Each is on the page of the next message to arrive.

    Both go by the hub's clock, not the times that they claim.
    """
    recalls = recalls_in(conversation)
    if messages and (before := conversation.messages.filter(position=messages[0].position - 1).first()):
        recalls = recalls.filter(created_at__gte=before.created_at)
    if messages and messages[-1].position < conversation.length - 1:
        recalls = recalls.filter(created_at__lt=messages[-1].created_at)
    return recalls.only("query", "origin", "loaded", "tokens", "window", "created_at").order_by("created_at", "pk")


def _interleaved(
    state: ConversationState, said: Sequence[MessageEntry], recalls: deque[Trace]
) -> Iterator[MessageEntry | StageEntry | RecallEntry]:
    """The messages, with recalls and stage summaries in their places between them."""
    by_end = {(stage[0].position // STAGE_MESSAGES + 1) * STAGE_MESSAGES: stage for stage in stages(state.messages)}
    for one in said:
        while recalls and recalls[0].created_at < one.message.created_at:
            yield RecallEntry(recalls.popleft())
        yield one
        number = one.message.position + 1
        if stage := by_end.get(number):
            sections = summarise(stage, state.standing).sections
            yield StageEntry(number - STAGE_MESSAGES + 1, number, [(SECTIONS[key], texts) for key, texts in sections])
    yield from map(RecallEntry, recalls)


# --- The pages


@admin.register(Conversation, site=console)
class ConversationAdmin(ScopedAdmin[Conversation]):
    slug = "conversations"
    workspace_path = "end_user__workspace"
    purpose = _("Each end user's conversations, the most recently active first.")
    when_empty = _("A conversation begins with the first message that names it.")
    example = "messages"
    detail_template = "console/conversation.html"
    list_display = ["external_id", "end_user", "standing", "messages_link", "created_at", "last_message_at"]
    list_select_related = ["end_user"]
    ordering = [F("last_message_at").desc(nulls_last=True)]
    sortable_by = ["messages_link", "created_at", "last_message_at"]
    search_fields = ["external_id"]
    search_help_text = _("Part of a conversation id")
    filters = [lists.end_user(), *lists.days("last_message_at")]
    facts = ["end_user", "standing", "messages_link", "turns_link", "created_at", "last_message_at"]

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<pk>/close/", require_POST(self.close_view), "close"), *super().get_urls()]

    def detail_context(self, request: HttpRequest, row: Conversation) -> dict[str, Any]:
        lens, state, workspace = lens_of(row, request.GET), ConversationState(row), row.end_user.workspace
        positions = lens.positions if lens and lens.only else range(row.length)
        page = Paginator(positions, MESSAGES_A_PAGE).get_page(request.GET.get("p"))
        return {
            "lens": lens,
            "state": state,
            "page": page,
            "timeline": timeline_of(state, list(page), lens),
            "idle_minutes": policy_of(workspace).window.idle_minutes,
            "recalls_url": _recalls_url(row),
            "jobs_url": list_url(Job, workspace.pk, user=row.end_user),
        }

    def close_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        conversation = self.find(request, pk)
        if conversation.closed_at:
            messages.warning(request, gettext("This conversation was closed already."))
        else:
            close_conversation(conversation=conversation, actor=access.actor_of(request))
            messages.success(request, gettext("The conversation is closed, and its summary is queued."))
        return redirect(url_of(conversation))

    @admin.display(description=_("state"))
    def standing(self, row: Conversation) -> str:
        if row.closed_at:
            return badge("", gettext("Closed"))
        return badge("active", pgettext("of a conversation", "Open"))

    @admin.display(description=_("messages"), ordering="length")
    def messages_link(self, row: Conversation) -> str:
        url = list_url(Message, row.end_user.workspace_id, user=row.end_user, conversation=row)
        return anchor(url, f"{row.length:,}")

    @admin.display(description=_("turns"))
    def turns_link(self, row: Conversation) -> str:
        return anchor(_recalls_url(row), f"{recalls_in(row).count():,}")


def _recalls_url(row: Conversation) -> str:
    return list_url(Trace, row.end_user.workspace_id, user=row.end_user, conversation=row)
