"""What people have ruled out of a user's memory. It is read from the memories' own histories, and stored nowhere else.

A person rules a statement out by rejecting its card in review, by archiving it, or by correcting it. A user's
request to forget archives it too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import groupby, pairwise, takewhile

from django.db.models import Exists, F, OuterRef, Prefetch, Q, QuerySet

from layers.core import dormancy
from layers.core.models import Layer, Memory, Revision, State
from layers.core.models.memories import CURRENT_STATES, VERBATIM
from layers.language.cutting import Phrases, key_of
from layers.language.entities import find_entities
from layers.language.restatements import Words, words_of
from layers.language.sentences import sentences
from layers.semantic.footprint_finder import REPLY_TURNS, SAYS_NOTHING_NEW, Finder
from layers.semantic.footprints import Footprint
from layers.semantic.models import Card, ForgetRequest
from layers.working.models import PROMPT_ROLES, Message, Role

# A memory that the sweep or a ruling has archived is told from these by its `Forgotten` row or its empty `served`.
ARCHIVED_BY_A_PERSON = Q(layer=Layer.EPISODIC, state=State.ARCHIVED, forgotten=None) & ~Q(served="")


@dataclass(frozen=True)
class Ruling:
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
        """A text that repeats it has one of these. They cost no query, where the footprint costs a dozen."""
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
            memory__subject=self.memory.subject_id, memory__state__in=CURRENT_STATES, last_said_at__gt=self.at
        )
        texts = later.values_list("memory__text", flat=True)
        return any(one.words <= words_of(text) for text in texts for one in self.footprint.wordings)


def rulings_of(workspace_id: int, subject_id: int) -> list[Ruling]:
    own = Memory.objects.filter(subject=subject_id).exclude(kind__in=SAYS_NOTHING_NEW)
    finder = Finder(workspace_id, subject_id)
    rejected = own.filter(Q(card__ending=Card.Ending.REVIEWED) | ARCHIVED_BY_A_PERSON)
    reworded = Revision.objects.filter(memory=OuterRef("pk")).exclude(text=F("memory__text"))
    corrected = own.filter(Exists(reworded), version__gt=1)
    requests = ForgetRequest.objects.filter(subject=subject_id, deleted_at=None).order_by("said_at")
    asked_at = {pk: at for ids, at in requests.values_list("memory_ids", "said_at") for pk in ids}
    return [
        *(_rejection(memory, finder, asked_at.get(memory.pk)) for memory in _with_history(rejected)),
        *(ruling for memory in _with_history(corrected) for ruling in _corrections(memory, finder)),
    ]


def _rejection(memory: Memory, finder: Finder, asked_at: datetime | None) -> Ruling:
    at = asked_at or _in_its_state_since(memory)
    return Ruling(memory, at, memory.text, finder, is_by_request=asked_at is not None)


def _with_replies(found: Footprint, episode: Memory) -> Footprint:
    """An episode has no value by which an echo could be told, so the reply to one that is forgotten goes whole."""
    replies: list[Message] = []
    for said in Message.objects.filter(produced__memory=episode).only("conversation", "position"):
        places = (said.position + 1, said.position + REPLY_TURNS)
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
    """The last time that it left use, or was archived by a person while it slept."""
    runs = groupby(memory.revisions.all(), key=lambda one: (one.state, one.reason == dormancy.REASON))
    return [next(run) for _, run in runs][-1].created_at


def _corrections(memory: Memory, finder: Finder) -> Iterator[Ruling]:
    """One for each text that a person replaced, unless the memory has it again."""
    firsts = [next(run) for _, run in groupby(memory.revisions.all(), key=lambda one: one.text)]
    for before, after in pairwise(firsts):
        if after.extractor == VERBATIM and before.text and key_of(before.text) != key_of(memory.text):
            yield Ruling(memory, after.created_at, before.text, finder, corrected_since=before.created_at)
