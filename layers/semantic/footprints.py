"""A statement's footprint: the words that say or repeat it, by which it is cut out of a text."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from pgvector import HalfVector
from pgvector.django import CosineDistance

from layers.core.embeddings import Embeddings
from layers.core.models import Layer, Memory, Passage
from layers.core.models.owners import owned_by
from layers.episodic.models import EpisodeKind
from layers.language import restatements
from layers.language.noise import strip_recalled
from layers.language.queries import has_third_person
from layers.language.restatements import Phrases, Wording, Words, has_any, key_of, words_of
from layers.language.sentences import is_question, sentence_spans
from layers.language.statements.claim import Claim
from layers.language.statements.own_words import voice_of
from layers.language.statements.subjects import role_in
from layers.semantic.card_text import WHO_IS_MEANT, claim_in, clauses, clauses_and_reasons, has_reason
from layers.semantic.cards import rules_for
from layers.semantic.comparison import Link, Rules, adds_a_detail, differ_in_small_words, verdicts
from layers.semantic.models import Card, CardKind
from layers.semantic.statements import bare_statement
from layers.working.models import Message, Role, Source

CHUNK = 500


class Place(NamedTuple):
    """The message that a text is, or was made from."""

    message: int
    role: str
    conversation: int
    position: int

    @classmethod
    def of(cls, message: Message) -> "Place":
        return cls(message.pk, message.role, message.conversation_id, message.position)


def places_of(memories: QuerySet[Memory]) -> dict[UUID, Place]:
    """Return the place of each of these memories that is the episode of one message."""
    episodes = memories.filter(layer=Layer.EPISODIC).exclude(kind=EpisodeKind.SUMMARY)
    rows = Source.objects.filter(memory__in=episodes).values_list(
        "memory", "message", "message__role", "message__conversation", "message__position"
    )
    return {row[0]: Place(*row[1:]) for row in rows}


@dataclass(frozen=True)
class Footprint:
    """Where and in which words a statement stands. `footprint_finder.Finder` makes one.

    A deletion stores what is left of a text once the statement is cut out. A ruling only serves it.
    """

    memories: set[UUID]
    """The memories that are nothing but the statement."""
    sources: set[int] = field(default_factory=set)
    """The messages in which it was said."""
    first_said: dict[int, int] = field(default_factory=dict)
    """Its first position in each conversation to which it was news."""
    replies: set[int] = field(default_factory=set)
    """The messages that asked for it, answered it, or had it in their prompt."""
    said: set[str] = field(default_factory=set)
    """The keys of the sentences and clauses that say it in its sources, however short."""
    in_sources: Phrases = field(default_factory=lambda: Phrases([]))
    elsewhere: Phrases = field(default_factory=lambda: Phrases([]))
    wordings: list[Wording] = field(default_factory=list)
    """Those of its cards, by which a paraphrase is known."""
    names: list[Words] = field(default_factory=list)
    """The names in it that no other card has."""
    namesakes: set[UUID] = field(default_factory=set)
    """The cards that say the very same words of someone else, as when two speakers each say "I live in York"."""
    namesakes_sources: set[int] = field(default_factory=set)
    ticked: Collection[int] = ()
    """The messages in which a reviewer has seen it."""

    @cached_property
    def gists(self) -> list[Words]:
        """The terms that a text about it would have."""
        return [*(one.value for one in self.wordings if one.value), *self.names]

    def cut(self, text: str, place: Place | None = None) -> str:
        """Return the text without the statement. Of a text that is no message's, no paraphrase goes."""
        if place and place.message in self.namesakes_sources and place.message not in self.ticked:
            return text
        if (own := strip_recalled(text)) != text and (self.is_echoed_in(text) or self.elsewhere.cut(text) != text):
            text = own.strip()  # a prompt block of ours that was posted back
        is_source = place is not None and place.message in self.sources
        phrases = self.in_sources if is_source else self.elsewhere
        if is_source or phrases.cut(text) != text:
            text = restatements.rewrite_sentences(text, lambda sentence: self._other_clauses(sentence, is_source))
        text = phrases.cut(text)
        if place:
            return self.cut_repeats(text, place)
        if not self.is_possible_in(words_of(text), None):
            return text
        return restatements.rewrite_sentences(self._unnamed(text), self._unless_a_reason)

    def cut_repeats(self, text: str, place: Place) -> str:
        """Return the text without the sentences that put the statement in other words."""
        if not self.is_possible_in(words_of(text), place):
            return text
        return restatements.rewrite_sentences(text, lambda sentence: self._unless_repeating(sentence, place))

    def cut_quotes(self, text: str) -> str:
        """Cut it from a summary or a short profile, with any sentence that names it and so may be a reply to it."""
        return restatements.rewrite_sentences(self.cut(text), lambda one: "" if self._is_named_in(one) else one)

    def cut_loosely(self, text: str) -> str:
        """Cut every sentence that echoes it.

        It is for texts that are no memory, where cutting too much loses little.
        """
        return restatements.rewrite_sentences(self.cut(text), lambda one: "" if self.is_echoed_in(one) else one)

    def is_echoed_in(self, text: str) -> bool:
        return has_any(text, self.gists)

    def is_possible_in(self, words: Words, place: Place | None) -> bool:
        """A quick test that passes every text of which anything would be cut."""
        return (
            (place is not None and place.message in self.sources)
            or any(one.is_possible_in(words) for one in self.wordings)
            or any(sought <= words for sought in (*self.names, *self._phrase_words))
        )

    def out_of_view(self) -> "Footprint":
        """Return the footprint for when the assistant is no longer shown the statement, and a mention is no echo."""
        return replace(self, first_said={})

    @cached_property
    def _phrase_words(self) -> list[Words]:
        return [words_of(phrase) for phrase in self.elsewhere.telling]

    @cached_property
    def _own_gists(self) -> list[Words]:
        telling = [one.value for one in self.wordings if one.value and not (one.lookalikes or one.is_a_count)]
        return [*telling, *self.names]

    def _unnamed(self, text: str) -> str:
        """Remove a name that this statement gave from a card that says who "she" is: "(sister Mira) She skis"."""
        meant = WHO_IS_MEANT.fullmatch(text)
        given = [one.value for one in self.wordings if meant and words_of(meant["who"]) <= one.words]
        if not meant or not has_any(meant["who"], list(filter(None, given))):
            return text
        who = [word for word in meant["who"].split() if not any(words_of(word) & value for value in given)]
        return f"({' '.join(who)}) {meant['said']}" if who else meant["said"]

    def _unless_a_reason(self, sentence: str) -> str:
        """Cut it where another card gives it as its reason: "I sold the farm because I have asthma"."""
        return self._users_other_clauses(sentence) if has_reason(sentence) else sentence

    def _unless_repeating(self, sentence: str, place: Place) -> str:
        if place.message in self.ticked and self.is_echoed_in(sentence):
            return ""
        if place.role == Role.USER:
            return self._users_other_clauses(sentence)
        is_repeat = place.message in self.replies and self._is_named_in(sentence)
        if place.role == Role.ASSISTANT and not is_repeat:
            # For the rest of its conversation the assistant had it in view, so a gist will do.
            is_in_view = place.position > self.first_said.get(place.conversation, place.position)
            is_repeat = is_in_view and has_any(sentence, self._own_gists)
            is_repeat = is_repeat or any(one.is_told_to_the_user_in(sentence) for one in self.wordings)
        return "" if is_repeat else sentence

    def _is_named_in(self, sentence: str) -> bool:
        return has_any(sentence, self.names) or any(
            one.is_named_in(sentence) or one.is_told_to_the_user_in(sentence) for one in self.wordings
        )

    def _users_other_clauses(self, sentence: str) -> str:
        def states_it(text: str) -> bool:
            return any(one.is_told_by_the_user_in(text) for one in self.wordings)

        if not states_it(sentence):
            return sentence
        parts = clauses_and_reasons(sentence)
        others = [one for one in parts if not states_it(one)]
        return sentence if len(others) == len(parts) else restatements.as_sentences(others)

    def _other_clauses(self, sentence: str, is_source: bool) -> str:
        """Return a sentence's other clauses as sentences, since "and work at Acme" would not bear its card out."""
        if is_source and key_of(sentence) in self.said:
            return ""
        if not is_source and self.elsewhere.cut(sentence) == sentence:
            return sentence
        parts = clauses(sentence) if is_source else clauses_and_reasons(sentence)
        others = [one for one in parts if not (is_source and key_of(one) in self.said) and self.elsewhere.cut(one)]
        return sentence if len(others) == len(parts) else restatements.as_sentences(others)


# --- Finding what says the same in other words

# The bounds of one search: the passages that are looked at, and the cards and clauses that the judge is asked about.
MOST_PASSAGES, MOST_CARDS, MOST_CLAUSES = 16, 3, 10
LEAST_COSINE = 0.45


def say_the_same(pairs: Sequence[tuple[str, str]], rules: Rules) -> list[bool]:
    """Tell for each pair of texts about one subject whether one can stand for the other.

    The judge must find that each repeats the other, and the reader must file them alike. A wrong match loses a fact, so
    any doubt counts against.
    """
    said = {text: bare_statement(text) for pair in pairs for text in pair}

    def repeated(asked: list[tuple[str, str]]) -> list[tuple[str, str]]:
        found = verdicts([(said[one], said[other]) for one, other in asked], rules)
        return [pair for pair, verdict in zip(asked, found, strict=True) if verdict.link is Link.SAME]

    alike = [(one, other) for one, other in pairs if not _differ_in_a_detail(said[one].claim, said[other].claim)]
    one_way = repeated(alike)
    both_ways = repeated([(other, one) for one, other in one_way])
    return [(other, one) in both_ways and _are_filed_alike(one, other) for one, other in pairs]


def _differ_in_a_detail(one: Claim, other: Claim) -> bool:
    return adds_a_detail(one, other) or adds_a_detail(other, one) or differ_in_small_words(one, other)


def _are_filed_alike(one: str, other: str) -> bool:
    if key_of(one) == key_of(other):
        return True
    if has_third_person(one) != has_third_person(other):
        return False
    first, second = claim_in(one), claim_in(other)
    return (first.about, first.attribute, first.stance) == (second.about, second.attribute, second.stance)


class Paraphrases:
    """The search for one card's statement among what its speaker has said."""

    def __init__(self, card: Card) -> None:
        self.card, self.memory = card, card.memory
        self.embeddings = Embeddings(self.memory.workspace_id, self.memory.end_user_id)
        self.rules = rules_for(self.memory.workspace, self.embeddings)
        (self.vector,) = self.embeddings.of([self.memory.text])
        self.own = Memory.objects.filter(end_user=self.memory.end_user_id, speaker=self.memory.speaker)

    def cards(self) -> list[Card]:
        """Return its duplicates, but for those that a person or an app has vouched for."""
        others = self.own.filter(layer=Layer.SEMANTIC, card__curated=False).exclude(kind=CardKind.PORTRAIT)
        others = others.exclude(pk=self.card.pk).exclude(card__origin=Card.Origin.APP)
        near = self._nearest(others)
        cards = Card.objects.select_related("memory", "entity").in_bulk(near)
        alike = [cards[pk] for pk in near if _must_share(cards[pk]) == _must_share(self.card)][:MOST_CARDS]
        same = say_the_same([(self.memory.text, one.memory.text) for one in alike], self.rules)
        return [one for one, is_same in zip(alike, same, strict=True) if is_same]

    def clauses(self) -> list[tuple[UUID, str]]:
        """Return the speaker's clauses that say the same, each with the id of its episode."""
        episodes = self.own.filter(layer=Layer.EPISODIC, episode__role=Role.USER)
        texts = dict(episodes.filter(pk__in=self._nearest(episodes)).values_list("pk", "text"))
        said = [(pk, sentence) for pk, text in texts.items() for sentence in _own_sentences(text)]
        likely = self._most_alike([sentence for _, sentence in said], least=0)
        parts = [(pk, clause) for pk, sentence in said if sentence in likely for clause in clauses(sentence)]
        role = role_in(self.memory.text)
        told = [clause for _, clause in parts if not is_question(clause) and role_in(clause) == role]
        asked = self._most_alike(told, least=LEAST_COSINE)
        same = dict(zip(asked, say_the_same([(self.memory.text, one) for one in asked], self.rules), strict=True))
        return [(pk, clause) for pk, clause in parts if same.get(clause)]

    def _nearest(self, memories: QuerySet[Memory]) -> list[UUID]:
        passages = Passage.objects.filter(
            owned_by(self.memory.workspace_id, self.memory.end_user_id),
            memory__in=memories,
            space=self.embeddings.space_id,
        )
        ranked = passages.order_by(CosineDistance("vector", HalfVector(self.vector)), "pk")
        return list(dict.fromkeys(ranked.values_list("memory", flat=True)[:MOST_PASSAGES]))

    def _most_alike(self, texts: list[str], *, least: float) -> list[str]:
        texts = list(dict.fromkeys(texts))
        cosines = {text: float(one @ self.vector) for text, one in zip(texts, self.embeddings.of(texts), strict=True)}
        ranked = sorted(texts, key=cosines.__getitem__, reverse=True)
        return [text for text in ranked[:MOST_CLAUSES] if cosines[text] >= least]


def _must_share(card: Card) -> tuple[object, ...]:
    return card.about_id, card.stance, card.context, card.memory.happened_on


def _own_sentences(text: str) -> list[str]:
    voice = voice_of(text)
    return [span.of(text) for span in sentence_spans(voice.text) if not voice.is_quoted(span)]
