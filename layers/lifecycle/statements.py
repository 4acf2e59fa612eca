"""What deleting a memory has to take out: its statement, in each wording and place that it has."""

from dataclasses import dataclass
from itertools import takewhile
from uuid import UUID

from django.db.models import Q

from layers.core.models import Layer, Memory, Revision, Trace
from layers.episodic.models import Kind as EpisodeKind
from layers.language.cutting import Phrases, cut_sentences_with, sentences_stating
from layers.language.noise import strip_recalled
from layers.language.terms import terms
from layers.semantic.comparison import value_key
from layers.semantic.models import Card, Evidence
from layers.working.models import Message, Role, Source

# How far after a message its reply may end.
REPLY_TURNS = 6


@dataclass(frozen=True)
class Statement:
    memories: set[UUID]
    """The memory, and the cards that are nothing but it."""
    sources: set[int]
    """The messages in which it was said."""
    replies: set[int]
    """The assistant's messages that answered those, or that were written with it in their prompt."""
    in_sources: Phrases
    elsewhere: Phrases
    gists: list[frozenset[str]]
    """The terms by which a paraphrase of each of its cards is known."""

    def cut(self, text: str, *messages: int) -> str:
        """From a text of these messages or, with none, from any other."""
        if (own := strip_recalled(text)) != text and self.cut_paraphrases(text) != text:
            text = own.strip()  # a prompt block of ours that was posted back
        if not self.sources.isdisjoint(messages):
            text = self.in_sources.cut(text)
        text = self.elsewhere.cut(text)
        return text if self.replies.isdisjoint(messages) else self.cut_paraphrases(text)

    def cut_paraphrases(self, text: str) -> str:
        for gist in self.gists:
            text = cut_sentences_with(text, gist)
        return text


def statement_of(memory: Memory) -> Statement:
    """A summary or a short profile only repeats others, so it stands for nothing but itself."""
    is_own = memory.kind not in (EpisodeKind.SUMMARY, "portrait")
    cards = _cards_of(memory) if is_own else []
    ids = {memory.pk, *(card.pk for card in cards)}
    wordings = set(Revision.objects.filter(memory__in=ids if is_own else []).values_list("text", flat=True))
    said = set()
    if memory.layer == Layer.SEMANTIC:
        episodes = Revision.objects.filter(memory__supports__card__in=ids).values_list("text", flat=True)
        said = {one for text in episodes for wording in wordings for one in sentences_stating(wording, text)}
    elif memory.kind == EpisodeKind.OBSERVATION:  # its text begins with the call that it answers
        said = {text.partition(" → ")[2] for text in wordings}
    sources = set(Source.objects.filter(memory__in=ids if is_own else []).values_list("message", flat=True))
    return Statement(
        memories=ids,
        sources=sources,
        replies=_replies(memory, ids, sources) if is_own else set(),
        in_sources=Phrases(wordings | said, anywhere=True),
        elsewhere=Phrases(wordings | said),
        gists=[_gist(card) for card in cards],
    )


def _cards_of(memory: Memory) -> list[Card]:
    """Of a card, itself and those merged into it. Of an episode, those that rest on nothing else."""
    if memory.layer == Layer.SEMANTIC:
        own = Q(pk=memory.pk) | Q(replaced_by=memory.pk, ending=Card.Ending.MERGED)
        return list(Card.objects.filter(own).select_related("memory"))
    drawn = Card.objects.filter(evidence__episode=memory).select_related("memory").distinct()
    elsewhere = Evidence.objects.filter(card__in=drawn).exclude(episode=memory)
    return list(drawn.exclude(pk__in=elsewhere.values("card")))


def _gist(card: Card) -> frozenset[str]:
    key = value_key(card.value) if card.value else frozenset(terms(card.memory.text))
    return key & set(terms(card.memory.text)) or key


def _replies(memory: Memory, ids: set[UUID], sources: set[int]) -> set[int]:
    prompted = Trace.objects.filter(subject=memory.subject_id, loaded__overlap=list(ids))
    found = set(Message.objects.filter(trace__in=prompted, role=Role.ASSISTANT).values_list("pk", flat=True))
    for conversation, position in Message.objects.filter(pk__in=sources).values_list("conversation", "position"):
        later = Message.objects.filter(conversation=conversation, position__gt=position).order_by("position")
        turns = later.values_list("pk", "role")[:REPLY_TURNS]
        found |= {pk for pk, _ in takewhile(lambda turn: turn[1] != Role.USER, turns)}
    return found
