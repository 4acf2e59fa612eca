"""Cutting a statement out of a user's messages and memories. Call it under their lock."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import Q

from layers.core.embeddings import Embeddings
from layers.core.models import Layer, Memory, ReviewItem, Revision, Subject
from layers.core.models.memories import ITEM_KIND
from layers.episodic.episodes import correct_episode
from layers.episodic.models import Kind as EpisodeKind
from layers.episodic.summaries import summarise_again
from layers.language.cutting import cut_within, unescaped
from layers.language.llm.grounding import support
from layers.language.terms import terms
from layers.language.text import storable
from layers.lifecycle.removing import WORDLESS
from layers.semantic import editing
from layers.semantic.footprint_finder import REPLY_TURNS, RESULT
from layers.semantic.footprints import CHUNK, Footprint, Place, places_of
from layers.semantic.models import Kind
from layers.store.writing import cut_items
from layers.working.models import Conversation, Message
from layers.working.turns import drop_digests

# The share of an episode's terms that a tool call must have for the episode to be that call, or a piece of it.
SAME_CALL = 0.8
# How far after a message "she" or a bare answer may lean on it.
LEANING_TURNS = 2
REASON = "cut"
_WORDS = ["text", "tool_calls", "attachments", "metadata"]

Call = dict[str, Any]


@dataclass(frozen=True)
class Cut:
    row: Message | Memory
    before: str
    after: str


@dataclass
class Redaction:
    memory: Memory
    statement: Footprint
    actor: str
    doomed: set[UUID] = field(default_factory=set)
    """The memories of which nothing is left. They are for the caller to remove."""
    counts: Counter[str] = field(default_factory=Counter)
    cuts: list[Cut] = field(default_factory=list)
    holding: set[UUID] = field(default_factory=set)
    """The other memories that had the statement in some version."""
    _touched: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The conversation and position of each message that said it or was cut."""
    _headings: dict[UUID, str] = field(default_factory=dict)
    """For each result of a call whose arguments have gone, and each text of an image or a clip."""

    def cut_all(self, subject: Subject) -> None:
        self.doomed |= self.statement.memories
        self._cut_messages(subject)
        self._drop_digests_and_summaries()
        for memory, before in cut_items(subject, self.statement.cut, actor=self.actor, reason=REASON):
            self.cuts.append(Cut(memory, before, memory.text))
            self.counts["items_cut"] += 1
        self._cut_memories(subject)

    def episodes_near(self) -> list[Memory]:
        """Those that may read otherwise now."""
        near = Q(pk__in=[])
        for conversation, position in self._touched.values():
            near |= Q(conversation=conversation, position__range=(position, position + LEANING_TURNS))
        return list(Memory.objects.filter(layer=Layer.EPISODIC, sources__message__in=Message.objects.filter(near)))

    def _cut_messages(self, subject: Subject) -> None:
        messages = Message.objects.filter(conversation__subject=subject).select_related("conversation").defer("gist")
        for message in messages.order_by("at", "pk").iterator(CHUNK):
            before, shown = [getattr(message, name) for name in _WORDS], _shown(message)
            message.text = self.statement.cut(message.text, Place.of(message))
            message.tool_calls = [self._cut_call(call, message) for call in message.tool_calls]
            message.attachments = cut_within(message.attachments, self.statement.elsewhere.cut)
            message.metadata = cut_within(message.metadata, self.statement.elsewhere.cut)
            is_cut = [getattr(message, name) for name in _WORDS] != before
            if is_cut or message.pk in self.statement.sources:
                self._touched[message.pk] = message.conversation_id, message.position
            if not is_cut:
                continue
            if message.text or message.tool_calls or not before[0]:
                message.save(update_fields=_WORDS)
            else:
                Message.objects.filter(pk=message.pk).update(**WORDLESS, outcome=Message.Outcome.DELETED)
            self.cuts.append(Cut(message, shown, _shown(message)))
            self.counts["messages"] += 1

    def _cut_call(self, call: Call, message: Message) -> Call:
        """Arguments must stay JSON, so those that hold the statement go whole, with the episodes that quote them."""
        arguments, described = call["function"]["arguments"], _described(call)
        is_the_memory = self.memory.kind == EpisodeKind.ACTION and message.pk in self.statement.sources
        is_the_memory = is_the_memory and support(self.memory.text, described) > SAME_CALL
        if not is_the_memory and self.statement.cut(arguments, Place.of(message)) == arguments:
            return call
        actions = Memory.objects.filter(sources__message=message, kind=EpisodeKind.ACTION)
        self.doomed |= {one.pk for one in actions if support(one.text, described) > SAME_CALL}
        if call["id"]:
            results = Message.objects.filter(
                conversation=message.conversation_id,
                position__range=(message.position, message.position + REPLY_TURNS + len(message.tool_calls)),
                tool_call_id=call["id"],
            )
            observed = Memory.objects.filter(sources__message__in=results, kind=EpisodeKind.OBSERVATION)
            self._headings |= dict.fromkeys(observed.values_list("pk", flat=True), f"{call['function']['name']}()")
        return call | {"function": call["function"] | {"arguments": "{}"}}

    def _drop_digests_and_summaries(self) -> None:
        drop_digests(self._touched.values())
        conversations = {conversation for conversation, _ in self._touched.values()}
        summarised = Conversation.objects.filter(pk__in=conversations).exclude(summary=None)
        for one in summarised.select_related("subject"):
            self.doomed |= {one.summary_id} if one.summary_id else set()
            summarise_again(one)
        proposed = ReviewItem.objects.filter(memory__sources__message__in=self._touched, proposal__isnull=False)
        ReviewItem.objects.filter(pk__in=proposed.values("pk")).delete()

    def _cut_memories(self, subject: Subject) -> None:
        """An episode or a card keeps what else it says. A summary or a short profile that has the statement goes."""
        places = places_of(Memory.objects.filter(subject=subject))
        for pk, text in Memory.objects.filter(subject=subject, extract__isnull=False).values_list("pk", "text"):
            self._headings[pk] = text.partition(RESULT)[0]

        def cut(pk: UUID, text: str) -> str:
            _, arrow, result = text.partition(RESULT)
            if pk in self._headings and arrow:
                left = self.statement.cut(result, places.get(pk))
                return left and f"{self._headings[pk]}{RESULT}{left}"
            return self.statement.cut(text, places.get(pk))

        revisions = Revision.objects.filter(memory__subject=subject)
        revisions = revisions.exclude(memory__in=self.doomed | self.statement.namesakes)
        self.holding = {
            pk for pk, text in revisions.values_list("memory", "text").iterator(CHUNK) if cut(pk, text) != text
        }
        for memory in Memory.objects.filter(pk__in=self.holding):
            self._cut_memory(memory, partial(cut, memory.pk))

    def _cut_memory(self, memory: Memory, cut: Callable[[str], str]) -> None:
        before = memory.text
        left = before if memory.kind == ITEM_KIND else cut(before)  # an item's text has followed its value
        if left != before and (memory.kind in (EpisodeKind.SUMMARY, Kind.PORTRAIT) or not terms(left)):
            self.doomed.add(memory.pk)
            return
        for revision in memory.revisions.all():
            revision.text, revision.served = cut(revision.text), revision.served and cut(revision.served)
            revision.save(update_fields=["text", "served"])
        if left == before:
            return
        if memory.layer == Layer.SEMANTIC:
            editing.correct(memory=memory, text=left, actor=self.actor, reason=REASON)
            self.cuts.append(Cut(memory, before, left))
            self.counts["cards_cut"] += 1
        else:
            embeddings = Embeddings(memory.workspace_id, memory.subject_id)
            correct_episode(memory=memory, text=left, embeddings=embeddings, actor=self.actor, reason=REASON)
            self.counts["episodes_cut"] += 1


def _described(call: Call) -> str:
    return f"{call['function']['name']}({storable(unescaped(call['function']['arguments']))})"


def _shown(message: Message) -> str:
    return "\n".join(filter(None, [message.text, *map(_described, message.tool_calls)]))
