"""What deleting a memory has to take out: its statement, in each wording and place that it has."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile
from uuid import UUID

from django.db.models import Q

from layers.core.models import Layer, Memory, Revision, Trace
from layers.core.models.memories import ITEM_KIND
from layers.core.models.owners import owned_by
from layers.episodic.models import Episode
from layers.episodic.models import Kind as EpisodeKind
from layers.language import cutting
from layers.language.cutting import Phrases, key_of
from layers.language.entities import find_entities
from layers.language.noise import strip_recalled
from layers.language.sentences import sentences
from layers.language.terms import terms
from layers.semantic.comparison import value_key
from layers.semantic.models import Card, Evidence, Kind
from layers.working.models import Message, Role, Source

CHUNK = 500
# How far after a message its reply may end.
REPLY_TURNS = 6
# Between the call that an observation answers and its result.
RESULT = " → "
# A card that ended so is its successor in other words, or with another detail.
SAME_STATEMENT = (Card.Ending.MERGED, Card.Ending.PARTIAL, Card.Ending.CORRECTION)
_TURN = ("pk", "conversation", "position", "text", "tool_calls")


@dataclass(frozen=True)
class Statement:
    memories: set[UUID]
    """The memory, and the cards that are nothing but it."""
    sources: set[int]
    """The messages in which it was said."""
    replies: set[int]
    """The assistant's messages that asked for it, answered it, had it in their prompt or repeat it later."""
    said: set[str]
    """The keys of the sentences and clauses that say it in its sources, however short."""
    in_sources: Phrases
    elsewhere: Phrases
    gists: list[frozenset[str]]
    """The terms by which a paraphrase is known: its cards' values, and the names that no other card has."""

    def cut(self, text: str, *messages: int) -> str:
        """From a text of these messages or, with none, from any other."""
        if (own := strip_recalled(text)) != text and (self.is_echoed_in(text) or self.elsewhere.cut(text) != text):
            text = own.strip()  # a prompt block of ours that was posted back
        is_source = not self.sources.isdisjoint(messages)
        phrases = self.in_sources if is_source else self.elsewhere
        if is_source or phrases.cut(text) != text:
            text = cutting.rewrite_sentences(text, lambda sentence: self._other_clauses(sentence, is_source))
        text = phrases.cut(text)
        return text if self.replies.isdisjoint(messages) else self._cut_paraphrases(text)

    def cut_loosely(self, text: str) -> str:
        """For texts that are no memory, where cutting too much loses little."""
        return self._cut_paraphrases(self.cut(text))

    def is_echoed_in(self, text: str) -> bool:
        return cutting.has_any(text, self.gists)

    def _cut_paraphrases(self, text: str) -> str:
        return cutting.rewrite_sentences(text, lambda sentence: "" if self.is_echoed_in(sentence) else sentence)

    def _other_clauses(self, sentence: str, is_source: bool) -> str:
        """They become sentences, since "and work at Acme" would no longer bear its card out."""
        if is_source and key_of(sentence) in self.said:
            return ""
        if not is_source and self.elsewhere.cut(sentence) == sentence:
            return sentence
        clauses = cutting.clauses(sentence)
        others = [one for one in clauses if not (is_source and key_of(one) in self.said) and self.elsewhere.cut(one)]
        return sentence if others == clauses else cutting.as_sentences(others)


def statement_of(memory: Memory) -> Statement:
    """A summary or a short profile only repeats others, and an item was never said: each stands for itself alone."""
    if memory.kind in (EpisodeKind.SUMMARY, Kind.PORTRAIT, ITEM_KIND) or memory.subject_id is None:
        return Statement({memory.pk}, set(), set(), set(), Phrases([]), Phrases([]), [])
    cards = _cards_of(memory)
    ids = {memory.pk, *(card.pk for card in cards)}
    own = Memory.objects.filter(owned_by(memory.workspace_id, memory.subject_id), layer=Layer.SEMANTIC)
    own = own.exclude(kind__in=[Kind.PORTRAIT, ITEM_KIND])
    others = _wordings(own.exclude(pk__in=ids).values_list("pk", flat=True))
    wordings = _wordings(ids)
    written, known = (set[str]().union(*texts.values()) for texts in (wordings, others))
    if memory.layer == Layer.SEMANTIC:
        said, shared = _clauses_of(wordings, others={key_of(text) for text in known - written}), set[str]()
    else:
        said, shared = _sentences_of(memory, wordings[memory.pk], others)
        written = set[str]().union(*(wordings[card.pk] for card in cards))
    everywhere = Phrases(phrases := written | {one for one in said if shared.isdisjoint(cutting.clauses(one))})
    longer = {text for text in known if _says_more(text, everywhere)}
    sources = set(Source.objects.filter(memory__in=ids).values_list("message", flat=True))
    is_users = bool(cards) or Episode.objects.filter(memory=memory, role=Role.USER).exists()
    gists = [*map(_gist, cards), *_names(phrases if is_users else [], known), *_parts_of_names(cards, known)]
    echoes = _later_echoes(memory, sources, _unshared(gists, known), _unshared(_wholes(cards), known))
    return Statement(
        memories=ids,
        sources=sources,
        replies=_replies(memory, ids, sources) | echoes,
        said={key_of(one) for one in said},
        in_sources=Phrases(written | said, sparing=longer, within_runs=True),
        elsewhere=Phrases(phrases, sparing=longer),
        gists=gists,
    )


def _cards_of(memory: Memory) -> list[Card]:
    """A card, or those that rest on an episode alone; and the cards that these took in, amended or corrected."""
    every = Card.objects.select_related("memory")
    drawn = every.filter(evidence__episode=memory)
    said_elsewhere = Evidence.objects.filter(card__in=drawn).exclude(episode=memory)
    if memory.layer != Layer.SEMANTIC:  # what an amendment changed was said in another episode, which stays
        return list(drawn.exclude(pk__in=said_elsewhere.values("card")).distinct())
    cards = list(every.filter(pk=memory.pk))
    for card in cards:
        cards += [one for one in every.filter(replaced_by=card, ending__in=SAME_STATEMENT) if one not in cards]
    by_llm = every.filter(origin=Card.Origin.LLM, curated=False, evidence__episode__supports__card__in=cards)
    gists = [_gist(card) for card in cards]
    return cards + [one for one in by_llm.distinct() if one not in cards and cutting.has_any(one.memory.text, gists)]


def _wordings(ids: Collection[UUID]) -> dict[UUID, set[str]]:
    found = defaultdict(set)
    for pk, text in Revision.objects.filter(memory__in=ids).values_list("memory", "text"):
        found[pk].add(text)
    return found


def _clauses_of(cards: dict[UUID, set[str]], others: set[str]) -> set[str]:
    """The user's own words for these cards."""
    pairs = list(Evidence.objects.filter(card__in=cards).exclude(episode=None).values_list("card", "episode"))
    episodes = _wordings([episode for _, episode in pairs])
    return {
        clause
        for card, episode in pairs
        for text in episodes[episode]
        for clause in cutting.clauses_stating(cards[card], text, others=others)
    }


def _sentences_of(episode: Memory, texts: set[str], others: dict[UUID, set[str]]) -> tuple[set[str], set[str]]:
    """Its sentences, and those of its clauses whose cards stay because they were said elsewhere too."""
    if episode.kind == EpisodeKind.OBSERVATION:
        texts = {text.partition(RESULT)[2] or text for text in texts}
    staying = set(episode.supports.values_list("card", flat=True)) & others.keys()
    shared = {one for card in staying for text in texts for one in cutting.clauses_stating(others[card], text)}
    return {one for text in texts for one in sentences(text)}, shared


def _says_more(text: str, phrases: Phrases) -> bool:
    """ "I work at Acme Robotics" has the words of "I work at Acme", and is another statement."""
    parts = (clause for sentence in sentences(text) for clause in cutting.clauses(sentence))
    return phrases.cut(text) != text and all(terms(phrases.cut(one)) for one in parts)


def _gist(card: Card) -> frozenset[str]:
    key = value_key(card.value or card.memory.text)
    return key & set(terms(card.memory.text)) or key


def _names(texts: Collection[str], other_cards: Collection[str]) -> list[frozenset[str]]:
    return _unshared({frozenset(terms(name)) for text in texts for name in find_entities(text)}, other_cards)


def _parts_of_names(cards: list[Card], other_cards: Collection[str]) -> list[frozenset[str]]:
    """Someone who gave their full name is addressed by a part of it."""
    parts = {frozenset(terms(part)) for card in cards if card.attribute == "name" for part in card.value.split()}
    return _unshared(parts, other_cards)


def _unshared(gists: Collection[frozenset[str]], other_cards: Collection[str]) -> list[frozenset[str]]:
    known = [set(terms(text)) for text in other_cards] if gists else []
    return [gist for gist in gists if gist and not any(gist <= words for words in known)]


def _replies(memory: Memory, ids: set[UUID], sources: set[int]) -> set[int]:
    holders = Memory.objects.filter(Q(pk__in=ids) | Q(supports__card__in=ids), subject=memory.subject_id)
    prompted = Trace.objects.filter(
        subject=memory.subject_id, loaded__overlap=list(holders.values_list("pk", flat=True))
    )
    found = set(Message.objects.filter(trace__in=prompted, role=Role.ASSISTANT).values_list("pk", flat=True))
    for conversation, position in Message.objects.filter(pk__in=sources).values_list("conversation", "position"):
        near = Message.objects.filter(conversation=conversation).order_by("position")
        turns = near.filter(position__gt=position).values_list("pk", "role")[:REPLY_TURNS]
        found |= {pk for pk, _ in takewhile(lambda turn: turn[1] != Role.USER, turns)}
        found |= set(near.filter(position=position - 1, role=Role.ASSISTANT).values_list("pk", flat=True))
    return found


def _wholes(cards: list[Card]) -> list[frozenset[str]]:
    """All of each card's terms but those with 我, which an echo turns into 你."""
    wholes = (frozenset(term for term in terms(card.memory.text) if "我" not in term) for card in cards)
    return [whole for whole in wholes if len(whole) >= cutting.FEWEST_TERMS]


def _later_echoes(
    memory: Memory, sources: set[int], gists: list[frozenset[str]], wholes: list[frozenset[str]]
) -> set[int]:
    """For the rest of its conversation the assistant had it in view, so a gist will do. Elsewhere, only a whole."""
    places = Message.objects.filter(pk__in=sources).order_by("-position").values_list("conversation", "position")
    first_said = dict(places)
    turns = Message.objects.filter(conversation__subject=memory.subject_id, role=Role.ASSISTANT)
    found = set()
    for pk, conversation, position, text, calls in turns.values_list(*_TURN).iterator(CHUNK):
        sought = gists + wholes if position > first_said.get(conversation, position) else wholes
        parts = [*sentences(text), *(call["function"]["arguments"] for call in calls)] if sought else []
        if any(cutting.has_any(part, sought) for part in parts):
            found.add(pk)
    return found
