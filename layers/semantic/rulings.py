"""Rulings: what people have ruled out of a user's memory, and keeping it from agents wherever it stands.

A person rules a statement out by rejecting its card in review, by archiving it, or by correcting it. A user's request
to forget archives it too. Rulings are read from the memories' own histories, and stored nowhere else.

No stored text changes. A message or memory that holds such a statement gets a `served` text without it, which is worked
out afresh from all of the user's rulings. So taking a ruling back needs nothing but another pass.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import groupby, pairwise, takewhile
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Prefetch, Q, QuerySet

from layers.core import memories
from layers.core.embeddings import Embeddings
from layers.core.memories import revise_memory
from layers.core.models import EndUser, Layer, Memory, Revision, State
from layers.core.models.memories import CURRENT_STATES, ITEM_KIND, VERBATIM
from layers.core.policy import policy_of
from layers.core.workspaces import lock_owner
from layers.episodic.episodes import index_again
from layers.episodic.models import EpisodeKind
from layers.episodic.summaries import summarise_again
from layers.language.entities import find_entities
from layers.language.restatements import Phrases, Words, key_of, words_of
from layers.language.sentences import sentences
from layers.language.terms import terms
from layers.semantic import bookkeeping, cards
from layers.semantic.bookkeeping import review_clashes
from layers.semantic.entities import withhold_names
from layers.semantic.footprint_finder import REPLY_MESSAGES, SAYS_NOTHING_NEW, Finder
from layers.semantic.footprints import CHUNK, Footprint, Place, places_of
from layers.semantic.models import Card, CardKind, ForgetRequest
from layers.working.digests import drop_digests
from layers.working.models import OFF_RECORD, PROMPT_ROLES, Conversation, Message, Role
from layers.working.off_record import served_off_record

# --- Reading a user's rulings

# A memory that the sweep or a ruling has archived is told from these by its `Forgotten` row or its empty `served`.
ARCHIVED_BY_A_PERSON = Q(layer=Layer.EPISODIC, state=State.ARCHIVED, forgotten=None) & ~Q(served="")


@dataclass(frozen=True)
class Ruling:
    """One statement that a person has ruled out."""

    memory: Memory
    at: datetime
    text: str
    """What was ruled out."""
    finder: Finder
    corrected_since: datetime | None = None
    """For a correction, when the memory got that text."""
    is_by_request: bool = False
    """The user asked to forget it, and `at` is when they said so."""

    @cached_property
    def telling_words(self) -> Words:
        """The words of which a text that repeats it has at least one.

        They cost no query; the footprint costs a dozen.
        """
        words = words_of(self.text)
        if self.corrected_since:
            return words - words_of(self.memory.text) or words
        wordings = {one.text for one in self.memory.revisions.all()}
        if self._card is None or len(wordings) > 1:
            return words_of(" ".join(wordings))
        return words & words_of(" ".join([self._card.value, *find_entities(self.text)])) or words

    @property
    def _card(self) -> Card | None:
        return getattr(self.memory, "card", None)

    @cached_property
    def footprint(self) -> Footprint:
        if self.corrected_since:
            found = self.finder.of_correction(self.memory, self.text, stored=(self.corrected_since, self.at))
        else:
            found = self.finder.of(self.memory, with_paraphrases=self.is_by_request)
        if self.is_by_request and self.memory.layer == Layer.EPISODIC:
            return _with_replies(found, self.memory)
        # A habit was inferred. The other episodes behind it tell of single occasions, which did happen.
        is_inferred = self._card is not None and self._card.origin == Card.Origin.DISTILLED
        return Footprint(found.memories, elsewhere=Phrases([self.text])) if is_inferred else found

    @cached_property
    def is_said_again(self) -> bool:
        """Whether the user has made the statement again since, so that the assistant is right to repeat it."""
        later = Card.objects.filter(
            memory__end_user=self.memory.end_user_id, memory__state__in=CURRENT_STATES, last_said_at__gt=self.at
        )
        texts = later.values_list("memory__text", flat=True)
        return any(one.words <= words_of(text) for text in texts for one in self.footprint.wordings)


def rulings_of(workspace_id: int, end_user_id: int) -> list[Ruling]:
    """Read all of a user's rulings from their memories' histories."""
    own = Memory.objects.filter(end_user=end_user_id).exclude(kind__in=SAYS_NOTHING_NEW)
    finder = Finder(workspace_id, end_user_id)
    rejected = own.filter(Q(card__ending=Card.Ending.REVIEWED) | ARCHIVED_BY_A_PERSON)
    reworded = Revision.objects.filter(memory=OuterRef("pk")).exclude(text=F("memory__text"))
    corrected = own.filter(Exists(reworded), version__gt=1)
    requests = ForgetRequest.objects.filter(end_user=end_user_id, deleted_at=None).order_by("said_at")
    asked_at = {pk: at for ids, at in requests.values_list("memory_ids", "said_at") for pk in ids}
    return [
        *(_rejection(memory, finder, asked_at.get(memory.pk)) for memory in _with_history(rejected)),
        *(ruling for memory in _with_history(corrected) for ruling in _corrections(memory, finder)),
    ]


def _rejection(memory: Memory, finder: Finder, asked_at: datetime | None) -> Ruling:
    at = asked_at or _in_its_state_since(memory)
    return Ruling(memory, at, memory.text, finder, is_by_request=asked_at is not None)


def _with_replies(found: Footprint, episode: Memory) -> Footprint:
    """Add the whole reply to a forgotten episode, since an episode has no value by which an echo could be told."""
    replies: list[Message] = []
    for said in Message.objects.filter(produced__memory=episode).only("conversation", "position"):
        places = (said.position + 1, said.position + REPLY_MESSAGES)
        near = Message.objects.filter(conversation=said.conversation_id, position__range=places)
        near = near.exclude(role__in=PROMPT_ROLES).only("role", "text").order_by("position")
        replies += takewhile(lambda one: one.role != Role.USER, near)
    made = Memory.objects.filter(sources__message__in=replies).exclude(kind__in=SAYS_NOTHING_NEW)
    return replace(
        found,
        memories=found.memories | set(made.values_list("pk", flat=True)),
        sources=found.sources | {one.pk for one in replies},
        said=found.said | {key_of(sentence) for one in replies for sentence in sentences(one.text)},
    )


def _with_history(memories: QuerySet[Memory]) -> QuerySet[Memory]:
    history = Prefetch("revisions", Revision.objects.order_by("version"))
    return memories.order_by("pk").select_related("card").prefetch_related(history)


def _in_its_state_since(memory: Memory) -> datetime:
    """Return the last time that it left use, or was archived by a person while it slept."""
    runs = groupby(memory.revisions.all(), key=lambda one: (one.state, one.reason == memories.REASON))
    return [next(run) for _, run in runs][-1].created_at


def _corrections(memory: Memory, finder: Finder) -> Iterator[Ruling]:
    """Yield a ruling for each text that a person replaced, unless the memory has it again."""
    firsts = [next(run) for _, run in groupby(memory.revisions.all(), key=lambda one: one.text)]
    for before, after in pairwise(firsts):
        if after.extractor == VERBATIM and before.text and key_of(before.text) != key_of(memory.text):
            yield Ruling(memory, after.created_at, before.text, finder, corrected_since=before.created_at)


# --- Withholding what is ruled out

WITHHELD, RELEASED = "a statement in it was ruled out", "served again"
# What a line of a summary begins with, such as "Settled: ".
_HEADING = re.compile(r"(?:[^\s:.]+ ?){1,3}: |")

_ruled_on: ContextVar[dict[int, str] | None] = ContextVar("ruled_on", default=None)


@contextmanager
def ruling(end_user_id: int | None = None, *, actor: str = "") -> Iterator[None]:
    """Apply the user's rulings when the block ends. Nested, each user's are applied once, by the outermost block."""
    outer = _ruled_on.get()
    users = {} if outer is None else outer
    if end_user_id:
        users[end_user_id] = actor
    token = _ruled_on.set(users)
    try:
        with transaction.atomic():
            yield
            for end_user in EndUser.objects.filter(pk__in=users).order_by("pk") if outer is None else []:
                apply_rulings(end_user, actor=users[end_user.pk])
    finally:
        _ruled_on.reset(token)


@transaction.atomic
def apply_rulings(end_user: EndUser, *, actor: str) -> None:
    """Bring all that is served of the user in line with their rulings."""
    lock_owner(end_user.workspace_id, end_user.pk)
    rulings = rulings_of(end_user.workspace_id, end_user.pk)
    # Without a ruling, only what was withheld can change.
    rows = Q() if rulings else Q(served__isnull=False)
    messages = Message.objects.filter(rows, conversation__end_user=end_user)
    _Withholding(end_user, rulings, actor).run(messages, Memory.objects.filter(rows, end_user=end_user))
    withhold_names(end_user.pk, [words_of(one.text) for one in rulings])
    EndUser.objects.filter(pk=end_user.pk).update(has_rulings=bool(rulings))


def apply_to_new(end_user_id: int | None, memories: Q, messages: Collection[Message] = (), *, actor: str) -> None:
    """Apply the user's rulings to the memories and messages that a job has just written. Call it under their lock."""
    ruled_on = EndUser.objects.filter(pk=end_user_id or 0).exclude(has_rulings=False).first()
    if ruled_on is None:
        return
    if ruled_on.has_rulings is None:
        apply_rulings(ruled_on, actor=actor)
        return
    new_messages = Message.objects.filter(pk__in=[message.pk for message in messages])
    new_memories = Memory.objects.filter(memories, end_user=ruled_on)
    texts = [text for rows in (new_messages, new_memories) for text in rows.values_list("text", flat=True)]
    texts += [call["function"]["arguments"] for message in messages for call in message.tool_calls]
    words = words_of("\n".join(texts))
    rulings = rulings_of(ruled_on.workspace_id, ruled_on.pk)
    in_play = [one for one in rulings if not one.telling_words.isdisjoint(words)]
    _Withholding(ruled_on, in_play, actor).run(new_messages, new_memories)


def rulings_withholding(memory: Memory) -> list[Ruling]:
    """Return the rulings that keep all or some of a memory from agents."""
    if memory.served is None or memory.end_user is None:
        return []
    place = places_of(Memory.objects.filter(pk=memory.pk)).get(memory.pk)
    every = rulings_of(memory.workspace_id, memory.end_user.pk)
    return [one for one in every if _Withholding(memory.end_user, [one], "").served_of(memory, place) is not None]


@dataclass(frozen=True)
class _Text:
    """What decides whether a ruling reaches a text."""

    words: Words
    at: datetime
    agent_id: str
    place: Place | None


class _Withholding:
    """One pass that gives messages and memories the `served` text that these rulings leave of them."""

    def __init__(self, end_user: EndUser, rulings: list[Ruling], actor: str) -> None:
        self.end_user, self.rulings, self.actor = end_user, rulings, actor
        self.is_shared = policy_of(end_user.workspace).agents_share_memories
        self.embeddings = Embeddings(end_user.workspace_id, end_user.pk)

    def run(self, messages: QuerySet[Message], memories: QuerySet[Memory]) -> None:
        self._serve_messages(messages.exclude(role__in=PROMPT_ROLES).select_related("conversation"))
        memories = memories.exclude(kind=ITEM_KIND)
        places = places_of(memories)
        changed = []
        for memory in memories.select_related("card", "forgotten").iterator(CHUNK):
            if memory.was_archived_itself:
                continue
            served = self.served_of(memory, places.get(memory.pk))
            if served != memory.served:
                changed.append((memory, served))
        moved = [memory.pk for memory, served in changed if "" in (memory.served, served)]
        for memory, served in changed:
            self._serve(memory, served)
        for card in cards.cards_of(self.end_user.workspace_id, self.end_user.pk).filter(pk__in=moved):
            if card.memory.state in CURRENT_STATES:
                review_clashes(card, self.embeddings, self.actor)
            else:
                bookkeeping.refresh([card], actor=self.actor)

    def _serve_messages(self, messages: QuerySet[Message]) -> None:
        changed, released = [], set()
        for message in messages.defer("gist", "attachments", "metadata").iterator(CHUNK):
            if (served := self._served_words(message)) != message.served:
                released |= {message.conversation_id} if message.served else set()
                message.served = served
                message.save(update_fields=["served"])
                changed.append((message.conversation_id, message.position))
        drop_digests(changed)
        # A summary that was written meanwhile lacks what is back.
        for conversation in Conversation.objects.filter(pk__in=released).exclude(summary=None):
            summarise_again(conversation)

    def _served_words(self, message: Message) -> dict[str, Any] | None:
        if message.outcome in OFF_RECORD:
            return served_off_record(message)

        def cut(text: str) -> str:
            at = min(message.at, message.created_at)
            return self._cut(text, _Text(words_of(text), at, message.agent_id, Place.of(message)), self.rulings)

        def without_it(call: dict[str, Any]) -> dict[str, Any]:
            """Arguments must stay JSON, so they go whole."""
            arguments = call["function"]["arguments"]
            return call if cut(arguments) == arguments else call | {"function": call["function"] | {"arguments": "{}"}}

        served = {"text": cut(message.text), "tool_calls": list(map(without_it, message.tool_calls))}
        return None if served == {"text": message.text, "tool_calls": message.tool_calls} else served

    def served_of(self, memory: Memory, place: Place | None) -> str | None:
        """Return what the rulings leave of a memory's text: None if all of it, and "" if nothing."""
        at = _last_stood_by(memory)
        if any(memory.pk in one.footprint.memories and (at <= one.at or one.memory == memory) for one in self.rulings):
            return ""
        text = _Text(words_of(memory.text), at, memory.agent_id, place)
        rulings = [one for one in self.rulings if one.memory != memory and memory.pk not in one.footprint.namesakes]
        if memory.kind in (EpisodeKind.SUMMARY, CardKind.PORTRAIT):
            left = "\n".join(filter(None, map(partial(self._cut_quotes, text, rulings), memory.text.splitlines())))
            left = memory.text if left.split() == memory.text.split() else left
        else:
            left = self._cut(memory.text, text, rulings)
        if left == memory.text:
            return None
        return left if terms(left) and memory.kind != EpisodeKind.ACTION else ""

    def _cut(self, said: str, text: _Text, rulings: list[Ruling]) -> str:
        """Cut the rulings' statements out of a text.

        Whoever speaks after a ruling may speak of the same things again. Only an echo is then withheld.
        """
        place = text.place
        for one in self._reaching(text, rulings):
            if text.at <= one.at or (place and place.message in one.footprint.sources):
                said = one.footprint.cut(said, place)
            elif place and place.role == Role.ASSISTANT and not one.is_said_again:
                said = one.footprint.out_of_view().cut_repeats(said, place)
        return said

    def _cut_quotes(self, text: _Text, rulings: list[Ruling], line: str) -> str:
        heading = found[0] if (found := _HEADING.match(line)) else ""
        quotes = line[len(heading) :]
        for one in self._reaching(text, rulings):
            # A request may be posted after a summary that is dated later than it.
            if text.at <= one.at or (one.is_by_request and not one.is_said_again):
                quotes = one.footprint.cut_quotes(quotes)
        return quotes and heading + quotes

    def _reaching(self, text: _Text, rulings: list[Ruling]) -> Iterator[Ruling]:
        for one in rulings:
            is_apart = not self.is_shared and one.memory.agent_id and text.agent_id not in ("", one.memory.agent_id)
            if not is_apart and one.footprint.is_possible_in(text.words, text.place):
                yield one

    def _serve(self, memory: Memory, served: str | None) -> None:
        """Store what is served of a memory. One of which nothing is left is archived for as long as that is so."""
        card: Card | None = getattr(memory, "card", None)
        changes: dict[str, Any] = {"served": served}
        if served == "" and memory.state != State.SUPERSEDED:
            changes |= {"state": State.ARCHIVED, "to_ask": False}
        elif memory.served == "" and not (card and card.ending):
            changes["state"] = State.ACTIVE
        is_reworded = (served or memory.text) != memory.served_text
        memory.served = served
        if is_reworded and card:
            changes["passages"] = cards.passages_of(card, self.embeddings)
        elif is_reworded and memory.layer == Layer.EPISODIC:
            changes |= index_again(memory, self.embeddings)
        revise_memory(memory=memory, actor=self.actor, reason=RELEASED if served is None else WITHHELD, **changes)


def _last_stood_by(memory: Memory) -> datetime:
    """Return the time before which no ruling binds a memory.

    That is when it was last said or, if a person has decided about its card, last dealt with.
    """
    card: Card | None = getattr(memory, "card", None)
    if card is None:
        return min(memory.at, memory.created_at)
    if card.curated and card.ending != Card.Ending.REVIEWED:
        return memory.revisions.exclude(reason__in=[WITHHELD, RELEASED]).latest("version").created_at
    return memory.created_at if memory.kind == CardKind.PORTRAIT else card.last_said_at
