"""A page of a conversation: its messages, a summary after every ten, and the recalls made between them."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard.conversations.lens import Lens
from dashboard.conversations.state import Shown, State
from dashboard.turns.window import FATES
from layers.core.models import Trace
from layers.episodic.models import Episode
from layers.working.digests import Digest
from layers.working.models import Conversation, Message
from layers.working.summaries import stages, summarise
from layers.working.turns import STAGE_TURNS, Turn

MOST_RECALLS = 150
SECTIONS = {
    "goals": _("Goals"),
    "settled": _("Settled"),
    "open": _("Still open"),
    "also": _("Also said"),
    "summary": _("Written by the LLM"),
}


@dataclass(frozen=True)
class Said:
    template: ClassVar = "console/conversation/message.html"
    message: Message
    digest: Digest | None
    """None for a system prompt, and for a message too old for working memory."""
    points: list[Shown]
    fate: StrOrPromise

    @property
    def emotion(self) -> StrOrPromise:
        return Episode.Emotion(self.digest.emotion).label if self.digest else ""


@dataclass(frozen=True)
class Stage:
    template: ClassVar = "console/conversation/stage.html"
    first: int
    last: int
    sections: list[tuple[StrOrPromise, list[str]]]


@dataclass(frozen=True)
class Recall:
    template: ClassVar = "console/conversation/recall.html"
    trace: Trace


@dataclass(frozen=True)
class Timeline:
    entries: list[Said | Stage | Recall]
    has_more_recalls: bool = False


def timeline_of(state: State, positions: Sequence[int], lens: Lens | None) -> Timeline:
    """Narrowed to one fate it has gaps, and so holds only messages."""
    messages = list(state.conversation.messages.filter(position__in=positions).defer("gist").order_by("position"))
    turns = {turn.pk: turn for turn in state.turns}
    said = [_said(state, message, turns.get(message.pk), lens) for message in messages]
    if lens and lens.only:
        return Timeline([*said])
    recalls = list(_recalls(state.conversation, messages)[: MOST_RECALLS + 1])
    return Timeline(list(_woven(state, said, deque(recalls[:MOST_RECALLS]))), len(recalls) > MOST_RECALLS)


def recalls_in(conversation: Conversation) -> QuerySet[Trace]:
    return Trace.objects.filter(subject=conversation.subject_id, conversation_id=conversation.external_id)


def _said(state: State, message: Message, turn: Turn | None, lens: Lens | None) -> Said:
    fate = FATES[lens.fates[message.position]][0] if lens and message.position in lens.fates else ""
    return Said(message, turn.digest, state.points_of(turn), fate) if turn else Said(message, None, [], fate)


def _recalls(conversation: Conversation, messages: Sequence[Message]) -> QuerySet[Trace]:
    """Each is on the page of the next message to arrive. Both go by the hub's clock, not the times that they claim."""
    recalls = recalls_in(conversation)
    if messages and (before := conversation.messages.filter(position=messages[0].position - 1).first()):
        recalls = recalls.filter(created_at__gte=before.created_at)
    if messages and messages[-1].position < conversation.length - 1:
        recalls = recalls.filter(created_at__lt=messages[-1].created_at)
    return recalls.only("query", "origin", "loaded", "tokens", "window", "created_at").order_by("created_at", "pk")


def _woven(state: State, said: Sequence[Said], recalls: deque[Trace]) -> Iterator[Said | Stage | Recall]:
    by_end = {(stage[0].position // STAGE_TURNS + 1) * STAGE_TURNS: stage for stage in stages(state.turns)}
    for one in said:
        while recalls and recalls[0].created_at < one.message.created_at:
            yield Recall(recalls.popleft())
        yield one
        if stage := by_end.get(number := one.message.position + 1):
            sections = summarise(stage, state.standing).sections
            yield Stage(number - STAGE_TURNS + 1, number, [(SECTIONS[key], texts) for key, texts in sections])
    yield from map(Recall, recalls)
