"""Finding where a statement stands: its cards, its clause in messages and episodes, and the replies to it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet

from layers.core.embeddings import Embeddings
from layers.core.models import Layer, Memory, Revision, Trace
from layers.core.models.memories import ITEM_KIND
from layers.core.models.owners import owned_by
from layers.episodic.models import Episode, EpisodeKind
from layers.language.entities import find_entities
from layers.language.restatements import Lookalike, Phrases, Wording, Words, has_any, key_of, value_words, words_of
from layers.language.sentences import is_question, sentences
from layers.language.terms import terms
from layers.semantic.card_text import (
    WHO_IS_MEANT,
    as_said,
    claim_in,
    clauses,
    clauses_and_reasons,
    clauses_stating,
    every_clause,
)
from layers.semantic.footprints import Footprint, Paraphrases
from layers.semantic.models import Card, CardKind, Evidence
from layers.working.models import Message, Role, Source

# Of an episode's cards, so many are looked for in other words.
MOST_SEARCHES = 3
# How far after a message its reply may end.
REPLY_MESSAGES = 6
# Between the call that an observation answers and its result.
RESULT = " → "
# A card that ended so is its successor in other words, or with another detail.
SAME_STATEMENT = (Card.Ending.MERGED, Card.Ending.PARTIAL, Card.Ending.CORRECTION)
# A summary or a short profile only repeats others, and an item was never said.
SAYS_NOTHING_NEW = (EpisodeKind.SUMMARY, CardKind.PORTRAIT, ITEM_KIND)
# An email address, or more digits than a date has.
_UNIQUE = re.compile(r"\S+@\w\S*|(?:\d[ ()-]*){9,}")


class _CardText(NamedTuple):
    """A text of one of the user's cards."""

    card: UUID
    about: UUID | None
    text: str
    words: Words
    speaker: str = Role.USER

    def is_namesake_of(self, other: "_CardText") -> bool:
        """Whether the two say the same words of different people.

        Both must say whom they mean, by a speaker's name or as "(sister Mira) She…" does.
        """
        if self.about == other.about:
            return False
        (who, said), (others_who, others_said) = self._who_and_words(), other._who_and_words()
        return said == others_said and who != others_who and Role.USER not in (who, others_who)

    def _who_and_words(self) -> tuple[str, str]:
        meant = WHO_IS_MEANT.fullmatch(self.text)
        return (meant["who"], key_of(meant["said"])) if meant else (self.speaker, key_of(self.text))


class Finder:
    """Finds the footprints of one user's statements, and reads their cards only once for all of them."""

    def __init__(self, workspace_id: int, end_user_id: int | None, among: Q | None = None) -> None:
        cards = Memory.objects.filter(owned_by(workspace_id, end_user_id), among or Q(), layer=Layer.SEMANTIC)
        revisions = Revision.objects.filter(memory__in=cards.exclude(kind__in=SAYS_NOTHING_NEW))
        self._versions = revisions.values_list("memory", "memory__card__entity", "text", "memory__speaker").distinct()
        self._owner = workspace_id, end_user_id

    def of(self, memory: Memory, *, with_paraphrases: bool = False) -> Footprint:
        """Return the footprint of all that a memory says or has said.

        `with_paraphrases` asks the judge too, which is too slow for lasting rulings: they are worked out often.
        """
        if memory.kind in SAYS_NOTHING_NEW or memory.end_user_id is None:
            return Footprint({memory.pk})
        if twin := _twin_said_elsewhere(memory):
            of_card = self.of(twin, with_paraphrases=with_paraphrases)
            return replace(of_card, memories=of_card.memories | {memory.pk})
        cards = _cards_of(memory)
        searches = [Paraphrases(card) for card in _latest(cards)] if with_paraphrases else []
        if memory.layer == Layer.SEMANTIC:
            duplicates = [one for search in searches for one in search.cards()]
            cards = list(dict.fromkeys([*cards, *(card for one in duplicates for card in _cards_of(one.memory))]))
        ids = {memory.pk, *(card.pk for card in cards)}
        others = [one for one in self._card_texts if one.card not in ids]
        texts = _texts_of(ids)
        written = set[str]().union(*(texts[card.pk] for card in cards))
        if memory.layer == Layer.SEMANTIC:
            evidence = Evidence.objects.filter(card__in=ids)
            said, shared = self._clauses_of(texts, evidence, {one.text for one in others} - written), set[str]()
        else:
            said, shared = self._sentences_of(memory, texts[memory.pk], others)
        phrases = written | {one for one in said if shared.isdisjoint(clauses(one))}
        is_users = bool(cards) or Episode.objects.filter(memory=memory, role=Role.USER).exists()
        wordings = [
            _wording(text, card.value if text == card.memory.text else claim_in(text).value, card.entity_id, others)
            for card in cards
            for text in texts[card.pk]
        ]
        names = [*_names(phrases if is_users else []), *_parts_of_names(cards)]
        repeats = [one for search in searches for one in search.clauses() if not _is_a_card(one[1], others)]
        sources = Source.objects.filter(memory__in=ids | {episode for episode, _ in repeats})
        said |= {clause for _, clause in repeats}
        found = _footprint(memory, ids, sources, said, phrases, wordings, names, others)
        return self._sparing_namesakes(found, [(card.pk, card.memory.text) for card in cards])

    def of_correction(self, memory: Memory, before: str, *, stored: tuple[datetime, datetime]) -> Footprint:
        """Return the footprint of what a memory said until a person corrected it. `stored` is when it had that text."""
        kept = every_clause(memory.text)
        struck = {one for one in every_clause(before) if key_of(one) not in map(key_of, kept)}
        if not struck:
            return Footprint(set())
        about = Card.objects.filter(pk=memory.pk).values_list("entity", flat=True).first()
        others = [
            one for one in self._card_texts if one.card != memory.pk and key_of(one.text) not in map(key_of, struck)
        ]
        others += [_CardText(memory.pk, about, one, words_of(one)) for one in kept]
        ids, said, sources = set[UUID](), struck, Source.objects.filter(memory=memory)
        if memory.layer == Layer.SEMANTIC:
            evidence = Evidence.objects.filter(card=memory.pk, episode__created_at__lte=stored[1])
            if memory.revisions.get(version=1).text != before:  # or else its first evidence is older than it
                evidence = evidence.filter(episode__created_at__gte=stored[0])
            said = self._clauses_of({memory.pk: struck}, evidence, {one.text for one in others})
            sources = Source.objects.filter(memory__in=evidence.values("episode"))
        wordings = [_wording(one, claim_in(one).value, about, others, unlike=words_of(memory.text)) for one in struck]
        if memory.layer == Layer.SEMANTIC:
            ids = {card.pk for card in _cards_of(memory, [one.value for one in wordings])} - {memory.pk}
        found = _footprint(memory, ids, sources, said, struck | said, wordings, _names(struck), others)
        return self._sparing_namesakes(found, [(memory.pk, before)])

    def _clauses_of(self, texts: dict[UUID, set[str]], evidence: QuerySet[Evidence], other_cards: set[str]) -> set[str]:
        """Return the user's own words for the cards that have these texts."""
        pairs = list(evidence.exclude(episode=None).values_list("card", "episode"))
        episodes = _texts_of([episode for _, episode in pairs])
        return {
            clause
            for card, episode in pairs
            for text in episodes[episode]
            for clause in clauses_stating(texts[card], text, self._embeddings, others=other_cards)
        }

    def _sentences_of(self, episode: Memory, texts: set[str], others: list[_CardText]) -> tuple[set[str], set[str]]:
        """Return an episode's sentences, and those of its clauses whose cards stay as they were said elsewhere too."""
        if episode.kind == EpisodeKind.OBSERVATION:
            texts = {text.partition(RESULT)[2] or text for text in texts}
        supported = set(episode.supports.values_list("card", flat=True))
        staying = [one.text for one in others if one.card in supported]
        shared = {one for card in staying for text in texts for one in clauses_stating([card], text, self._embeddings)}
        return {one for text in texts for one in sentences(text)}, shared

    def _sparing_namesakes(self, found: Footprint, cards: list[tuple[UUID, str]]) -> Footprint:
        own = [one for one in self._card_texts if (one.card, one.text) in cards]
        namesakes = {
            other.card for one in own for other in self._card_texts if one.is_namesake_of(other)
        } - found.memories
        theirs = Source.objects.filter(memory__in=namesakes).values_list("message", flat=True)
        return replace(found, namesakes=namesakes, namesakes_sources=set(theirs) - found.sources)

    @cached_property
    def _embeddings(self) -> Embeddings:
        return Embeddings(*self._owner)

    @cached_property
    def _card_texts(self) -> list[_CardText]:
        return [_CardText(card, about, text, words_of(text), speaker) for card, about, text, speaker in self._versions]


def _footprint(
    memory: Memory,
    ids: set[UUID],
    sources: QuerySet[Source],
    said: set[str],
    phrases: set[str],
    wordings: list[Wording],
    names: list[Words],
    others: list[_CardText],
) -> Footprint:
    everywhere = Phrases(phrases)
    longer = {one.text for one in others if _says_more(one.text, everywhere)}
    places = list(
        sources.order_by("-message__position").values_list("message", "message__conversation", "message__position")
    )
    found = Footprint(
        memories=ids,
        sources={message for message, _, _ in places},
        replies=_prompted_by(memory, ids | {memory.pk}) | _replies_to([place[1:] for place in places]),
        said={key_of(one) for one in said},
        in_sources=Phrases(phrases | said, sparing=longer, within_runs=True),
        elsewhere=Phrases(phrases, sparing=longer),
        wordings=[one for one in wordings if one.words],
        names=[name for name in names if name and not any(name <= one.words for one in others)],
    )
    first_said = {conversation: position for _, conversation, position in places}
    return replace(found, first_said={pk: at for pk, at in first_said.items() if not _was_raised(found, pk, at)})


def _was_raised(footprint: Footprint, conversation: int, position: int) -> bool:
    """Whether the assistant spoke of the same thing first, so that its later mentions are no echo."""
    before = Message.objects.filter(conversation=conversation, role=Role.ASSISTANT, position__lt=position)
    texts = before.order_by("-position").values_list("text", flat=True)[:REPLY_MESSAGES]
    return any(footprint.is_echoed_in(one) and not is_question(one) for text in texts for one in sentences(text))


def _cards_of(memory: Memory, gists: Collection[Words] | None = None) -> list[Card]:
    """Return a card, or an episode's own; and the cards that these took in, amended or corrected."""
    every = Card.objects.select_related("memory")
    if memory.layer != Layer.SEMANTIC:  # what an amendment changed was said in another episode, which stays
        drawn = every.filter(evidence__episode=memory)
        said_elsewhere = Evidence.objects.filter(card__in=drawn).exclude(episode=memory)
        return list(drawn.exclude(pk__in=said_elsewhere.values("card")).distinct())
    cards = list(every.filter(pk=memory.pk))
    for card in cards:
        cards += [one for one in every.filter(replaced_by=card, ending__in=SAME_STATEMENT) if one not in cards]
    by_llm = every.filter(origin=Card.Origin.LLM, curated=False, evidence__episode__supports__card__in=cards)
    gists = [_gist(card.memory.text, card.value) for card in cards] if gists is None else list(filter(None, gists))
    return cards + [one for one in by_llm.distinct() if one not in cards and has_any(one.memory.text, gists)]


def _twin_said_elsewhere(episode: Memory) -> Memory | None:
    """Return the card that is all that this episode says, if other episodes say it too."""
    drawn = list(Memory.objects.filter(card__evidence__episode=episode).distinct())
    if len(drawn) != 1 or len(every_clause(episode.text)) != 1:
        return None
    return drawn[0] if Evidence.objects.filter(card=drawn[0].pk).exclude(episode=episode).exists() else None


def _texts_of(ids: Collection[UUID]) -> dict[UUID, set[str]]:
    found = defaultdict(set)
    for pk, text in Revision.objects.filter(memory__in=ids).values_list("memory", "text"):
        found[pk].add(text)
    return found


def _latest(cards: list[Card]) -> list[Card]:
    """Return the first few cards, without those that another of them has taken in."""
    ids = {card.pk for card in cards}
    return [card for card in cards if card.replaced_by_id not in ids][:MOST_SEARCHES]


def _is_a_card(clause: str, staying: list[_CardText]) -> bool:
    """Whether the hub holds it as a fact of its own."""
    key = key_of(clause)
    return any(key_of(as_said(one.text)) in key for one in staying if one.words)


def _says_more(text: str, phrases: Phrases) -> bool:
    """Whether a text has the phrases and is another statement, as "I work at Acme Robotics" is of "I work at Acme"."""
    parts = (clause for sentence in sentences(text) for clause in clauses_and_reasons(sentence))
    return phrases.cut(text) != text and all(terms(phrases.cut(one)) for one in parts)


def _gist(text: str, value: str) -> Words:
    key = value_words(value or text)
    return key & words_of(text) or key


def _wording(
    text: str, value: str, about: UUID | None, others: list[_CardText], unlike: Words = frozenset()
) -> Wording:
    """Describe a card's text so that a paraphrase of it can be known.

    `unlike` are the words that a correction has kept, which tell nothing of what it struck.
    """
    words, gist = words_of(text), _gist(text, value)
    alike = [one for one in others if gist - unlike <= one.words or words <= one.words]
    is_a_name = any(name & gist for name in _names([text])) or any(map(str.isdigit, "".join(gist)))
    lookalikes = [Lookalike(one.words, one.about != about) for one in alike]
    is_unique = any(not words_of(one) <= unlike for one in _UNIQUE.findall(value))
    return Wording(words, gist - unlike, lookalikes, is_a_name, is_unique)


def _names(texts: Iterable[str]) -> list[Words]:
    return list({words_of(name) for text in texts for name in find_entities(text)})


def _parts_of_names(cards: list[Card]) -> list[Words]:
    """Return each part of a name that the cards give. Someone who gave their full name is addressed by a part of it."""
    return [words_of(part) for card in cards if card.attribute == "name" for part in card.value.split()]


def _prompted_by(memory: Memory, ids: set[UUID]) -> set[int]:
    """Return the assistant's messages that had one of these memories in their prompt."""
    holders = Memory.objects.filter(Q(pk__in=ids) | Q(supports__card__in=ids), end_user=memory.end_user_id)
    loading = Trace.objects.filter(
        end_user=memory.end_user_id, loaded__overlap=list(holders.values_list("pk", flat=True))
    )
    return set(Message.objects.filter(trace__in=loading, role=Role.ASSISTANT).values_list("pk", flat=True))


def _replies_to(places: list[tuple[int, int]]) -> set[int]:
    """Return the messages from each place up to the user's next, and the assistant's just before it."""
    found = set()
    for conversation, position in places:
        near = Message.objects.filter(
            conversation=conversation, position__range=(position - 1, position + REPLY_MESSAGES)
        )
        rows = list(near.order_by("position").values_list("pk", "role", "position"))
        later = [(pk, role) for pk, role, at in rows if at > position]
        found |= {pk for pk, _ in takewhile(lambda one: one[1] != Role.USER, later)}
        found |= {pk for pk, role, at in rows if at < position and role == Role.ASSISTANT}
    return found
