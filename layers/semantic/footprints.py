"""A statement's footprint, which cuts it out of a text that says or repeats it. `footprint_finder.py` makes one.

A deletion stores what is left. A ruling only serves it.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from layers.core.models import Layer, Memory
from layers.episodic.models import Kind as EpisodeKind
from layers.language import cutting
from layers.language.cutting import Phrases, key_of
from layers.language.noise import strip_recalled
from layers.language.restatements import Wording, Words, has_any, words_of
from layers.semantic.clauses import clauses, clauses_and_reasons, has_reason
from layers.semantic.rereading import WHO_IS_MEANT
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
    """For those that are the episode of one message."""
    turns = memories.filter(layer=Layer.EPISODIC).exclude(kind=EpisodeKind.SUMMARY)
    rows = Source.objects.filter(memory__in=turns).values_list(
        "memory", "message", "message__role", "message__conversation", "message__position"
    )
    return {row[0]: Place(*row[1:]) for row in rows}


@dataclass(frozen=True)
class Footprint:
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
            text = cutting.rewrite_sentences(text, lambda sentence: self._other_clauses(sentence, is_source))
        text = phrases.cut(text)
        if place:
            return self.cut_repeats(text, place)
        if not self.is_possible_in(words_of(text), None):
            return text
        return cutting.rewrite_sentences(self._unnamed(text), self._unless_a_reason)

    def cut_repeats(self, text: str, place: Place) -> str:
        """Return the text without the sentences that put the statement in other words."""
        if not self.is_possible_in(words_of(text), place):
            return text
        return cutting.rewrite_sentences(text, lambda sentence: self._unless_repeating(sentence, place))

    def cut_quotes(self, text: str) -> str:
        """For a summary or a short profile, any sentence of which may be a reply to it."""
        return cutting.rewrite_sentences(self.cut(text), lambda one: "" if self._is_named_in(one) else one)

    def cut_loosely(self, text: str) -> str:
        """For texts that are no memory, where cutting too much loses little."""
        return cutting.rewrite_sentences(self.cut(text), lambda one: "" if self.is_echoed_in(one) else one)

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
        """For what the assistant says once it is no longer shown the statement, when a mere mention is no echo."""
        return replace(self, first_said={})

    @cached_property
    def _phrase_words(self) -> list[Words]:
        return [words_of(phrase) for phrase in self.elsewhere.telling]

    @cached_property
    def _own_gists(self) -> list[Words]:
        telling = [one.value for one in self.wordings if one.value and not (one.lookalikes or one.is_a_count)]
        return [*telling, *self.names]

    def _unnamed(self, text: str) -> str:
        """A card says who "she" is, as in "(sister Mira) She skis", and loses a name that this statement gave."""
        meant = WHO_IS_MEANT.fullmatch(text)
        given = [one.value for one in self.wordings if meant and words_of(meant["who"]) <= one.words]
        if not meant or not has_any(meant["who"], list(filter(None, given))):
            return text
        who = [word for word in meant["who"].split() if not any(words_of(word) & value for value in given)]
        return f"({' '.join(who)}) {meant['said']}" if who else meant["said"]

    def _unless_a_reason(self, sentence: str) -> str:
        """Another card may give it as its reason: "I sold the farm because I have asthma"."""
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
        return sentence if len(others) == len(parts) else cutting.as_sentences(others)

    def _other_clauses(self, sentence: str, is_source: bool) -> str:
        """They become sentences, since "and work at Acme" would no longer bear its card out."""
        if is_source and key_of(sentence) in self.said:
            return ""
        if not is_source and self.elsewhere.cut(sentence) == sentence:
            return sentence
        parts = clauses(sentence) if is_source else clauses_and_reasons(sentence)
        others = [one for one in parts if not (is_source and key_of(one) in self.said) and self.elsewhere.cut(one)]
        return sentence if len(others) == len(parts) else cutting.as_sentences(others)
