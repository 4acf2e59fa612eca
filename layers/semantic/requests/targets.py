"""Finding the memories that a request to forget means. Taking a wrong one is worse than finding none."""

import re

import numpy as np
from django.db.models import Q

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.models import Layer, Memory, Subject
from layers.core.policy import policy_of
from layers.language.cues import fold, has_chinese
from layers.language.restatements import Words, words_of
from layers.language.sentences import sentences
from layers.language.statements.attributes import attribute_named
from layers.language.statements.subjects import role_in
from layers.language.traits import Trait, read_traits
from layers.semantic import cards
from layers.semantic.facts import fact_of
from layers.semantic.models import Card, Entity, Kind
from layers.semantic.requests.asks import Ask, message_before, speaker_of
from layers.semantic.sharing import changeable_by
from layers.working.models import Role

# How many of the nearest cards the judge is asked about.
MOST_JUDGED = 8
# Words that more memories than this have do not tell which is meant.
MOST_BY_WORDS = 25
_OWNER_ENDS = re.compile(r"^my |'s |的|^我")


class Search:
    """Looks among what the speaker said before the request, and its agent may change. `among` narrows that."""

    def __init__(self, subject: Subject, ask: Ask, embeddings: Embeddings, among: Q) -> None:
        self.subject, self.ask, self.embeddings = subject, ask, embeddings
        self.policy = policy_of(subject.workspace)
        self.what, self.words = ask.request.what, _telling_words(ask.request.what)
        self.is_of_the_speaker = Trait.FIRST_PERSON in read_traits(self.what)
        self.own = Memory.objects.filter(among, subject=subject, at__lte=ask.message.at)

    def memories(self) -> list[Memory]:
        if not self.what:
            return self._last_message()
        if not self.words:
            return []
        held = self._cards()
        found = self._named(held) or self._judged(held)
        return [card.memory for card in found] or self._episodes()

    def sentences_in(self, episode: Memory) -> list[str]:
        """Return those that have all the words of what is to be forgotten."""
        holding = [one for one in sentences(episode.served_text) if self.words <= words_of(one)]
        return [one for one in holding if not self._is_someone_elses(role_in(one))]

    def _last_message(self) -> list[Memory]:
        last = message_before(self.subject, self.ask)
        episodes = self.own.filter(layer=Layer.EPISODIC, episode__role=Role.USER).order_by("pk")
        return list(episodes.filter(sources__message=last)) if last else []

    def _cards(self) -> list[Card]:
        said = cards.cards_of(self.subject.workspace_id, self.subject.pk).filter(
            memory__in=self.own.filter(speaker=self.ask.speaker), last_said_at__lte=self.ask.message.at
        )
        said = said.exclude(memory__kind=Kind.PORTRAIT).exclude(ending=Card.Ending.MERGED).order_by("pk")
        within_reach = changeable_by(self.ask.message.agent_id, said, self.policy)
        return [card for card in within_reach if not self._is_someone_elses(_person_in(card))]

    def _named(self, held: list[Card]) -> list[Card]:
        """The cards that say the same, and those that fill the attribute named or else have all of its words."""
        *owner, head = _OWNER_ENDS.split(fold(self.what))
        attribute, whose = attribute_named(head), _telling_words(" ".join(owner))
        filling = [card for card in held if attribute and card.attribute == attribute and whose <= _words_for(card)]
        holding = [card for card in held if self.words <= _words_for(card)]
        by_words = self._closest(filling or (holding if len(holding) <= MOST_BY_WORDS else []))
        near = self._nearest([card for card in held if card not in (*filling, *holding)])
        odds = inference.judge().odds((card.memory.text, self.what) for card in near)
        sure = self.policy.cards.merge_at
        return by_words + [card for card, one in zip(near, odds, strict=True) if one.repeats >= sure]

    def _closest(self, fitting: list[Card]) -> list[Card]:
        """Prefer the cards that the request quotes, and then those about the speaker or someone whom it names."""
        asked = words_of(self.ask.words)
        quoted = [card for card in fitting if self.words < _telling_words(card.memory.text) <= asked]
        return quoted or [card for card in fitting if not self._is_unnamed(_person_in(card))] or fitting

    def _judged(self, held: list[Card]) -> list[Card]:
        """The cards that the request ends, though it names them in other words.

        "Forget that I live in York" does not mean a card about Leeds, which "I live in York" would end by itself.
        """
        near, limits = self._nearest(held), self.policy.cards
        by_request = inference.judge().odds((card.memory.text, self.ask.words) for card in near)
        by_what = inference.judge().odds((card.memory.text, self.what) for card in near)
        return [
            card
            for card, asked, alone in zip(near, by_request, by_what, strict=True)
            if asked.replaces >= max(limits.replace_at, limits.end_vital_at if fact_of(card).is_vital else 0)
            and alone.replaces + alone.conflicts < limits.dispute_at
        ]

    def _nearest(self, held: list[Card]) -> list[Card]:
        if len(held) <= MOST_JUDGED:
            return held
        own, *others = self.embeddings.of([self.what, *(card.memory.text for card in held)])
        return [held[place] for place in np.argsort(-(np.stack(others) @ own))[:MOST_JUDGED]]

    def _episodes(self) -> list[Memory]:
        message = self.ask.message
        said = self.own.filter(episode__role=Role.USER, speaker=message.speaker).exclude(served="")
        said = said if self.policy.agents_share_memories else said.filter(agent_id=message.agent_id)
        found = [
            episode
            for episode in said.order_by("pk").iterator()
            if self.sentences_in(episode) and speaker_of(episode.speaker, episode.text) == self.ask.speaker
        ]
        return found if len(found) <= MOST_BY_WORDS else []

    def _is_someone_elses(self, person: str) -> bool:
        """ "My birthday" is not my sister's, though her card has the word."""
        return self.is_of_the_speaker and self._is_unnamed(person)

    def _is_unnamed(self, person: str) -> bool:
        named = words_of(f"{self.what} {role_in(self.what)}")
        return bool(person) and named.isdisjoint(words_of(person))


def _telling_words(text: str) -> Words:
    """Without the pairs of Chinese characters of which one, such as 的, tells nothing."""
    words = words_of(text)
    return frozenset(word for word in words if not has_chinese(word) or words.issuperset(word))


def _words_for(card: Card) -> Words:
    return words_of(f"{card.memory.text} {_person_in(card)}")


def _person_in(card: Card) -> str:
    """The name and roles of whom it is about, unless that is its speaker or a thing."""
    entity = card.entity
    if entity is None:
        return role_in(card.memory.text)
    is_someone = entity.type in (Entity.Type.PERSON, Entity.Type.PET)
    is_another = is_someone and not entity.is_user and entity.name != card.memory.speaker
    return " ".join([entity.name, *entity.aliases]) if is_another else ""
