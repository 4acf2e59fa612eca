"""Carrying out a user's request to forget something, or to keep it off the record.

What is meant is archived, which withholds its statement everywhere. `services.forgetting.sweep` deletes it later.
"""

import re
from collections.abc import Collection, Sequence
from uuid import UUID

import numpy as np
from django.db.models import Q

from layers.core import audit, inference
from layers.core.embeddings import Embeddings
from layers.core.models import EndUser, Layer, Memory, State
from layers.core.policy import policy_of
from layers.episodic.models import EpisodeKind
from layers.language.lexicon import fold, has_chinese
from layers.language.restatements import Wording, Words, words_of
from layers.language.sentences import Span, sentences
from layers.language.statements.attributes import attribute_named
from layers.language.statements.claim import Act, Claim
from layers.language.statements.subjects import role_in
from layers.language.traits import Trait, read_traits
from layers.semantic import cards, editing
from layers.semantic.cards import changeable_by
from layers.semantic.extraction import UserMessage, read_messages, statement_of, user_messages_of
from layers.semantic.footprint_finder import SAME_STATEMENT
from layers.semantic.memory_requests import MemoryRequest, first_requests, message_before, speaker_of
from layers.semantic.models import Card, CardKind, Entity, ForgetRequest
from layers.semantic.rulings import ruling
from layers.semantic.statements import as_statement
from layers.working.models import OFF_RECORD, PROMPT_ROLES, Message, Role

# --- Finding the memories that a request means

# How many of the nearest cards the judge is asked about.
MOST_JUDGED = 8
# Words that more memories than this have do not tell which is meant.
MOST_BY_WORDS = 25
_OWNER_ENDS = re.compile(r"^my |'s |的|^我")


class TargetSearch:
    """The search for the memories that a request means. Taking a wrong one is worse than finding none.

    It looks among what the speaker said before the request, and its agent may change. `among` narrows that.
    """

    def __init__(self, end_user: EndUser, ask: MemoryRequest, embeddings: Embeddings, among: Q) -> None:
        self.end_user, self.ask, self.embeddings = end_user, ask, embeddings
        self.policy = policy_of(end_user.workspace)
        self.what, self.words = ask.request.what, _telling_words(ask.request.what)
        self.is_of_the_speaker = Trait.FIRST_PERSON in read_traits(self.what)
        self.own = Memory.objects.filter(among, end_user=end_user, at__lte=ask.message.at)

    def memories(self) -> list[Memory]:
        """Return the cards that are meant or, if there are none, the episodes."""
        if not self.what:
            return self._last_message()
        if not self.words:
            return []
        held = self._cards()
        found = self._named(held) or self._judged(held)
        return [card.memory for card in found] or self._episodes()

    def sentences_in(self, episode: Memory) -> list[str]:
        """Return the episode's sentences that have all the words of what is to be forgotten."""
        holding = [one for one in sentences(episode.served_text) if self.words <= words_of(one)]
        return [one for one in holding if not self._is_someone_elses(role_in(one))]

    def _last_message(self) -> list[Memory]:
        last = message_before(self.end_user, self.ask)
        episodes = self.own.filter(layer=Layer.EPISODIC, episode__role=Role.USER).order_by("pk")
        return list(episodes.filter(sources__message=last)) if last else []

    def _cards(self) -> list[Card]:
        said = cards.cards_of(self.end_user.workspace_id, self.end_user.pk).filter(
            memory__in=self.own.filter(speaker=self.ask.speaker), last_said_at__lte=self.ask.message.at
        )
        said = said.exclude(memory__kind=CardKind.PORTRAIT).exclude(ending=Card.Ending.MERGED).order_by("pk")
        within_reach = changeable_by(self.ask.message.agent_id, said, self.policy)
        return [card for card in within_reach if not self._is_someone_elses(_person_in(card))]

    def _named(self, held: list[Card]) -> list[Card]:
        """Return the cards that say the same, and those that fill the attribute named or else have all of its words."""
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
        """Return the cards that the request ends, though it names them in other words.

        "Forget that I live in York" does not mean a card about Leeds, which "I live in York" would end by itself.
        """
        near, limits = self._nearest(held), self.policy.cards
        by_request = inference.judge().odds((card.memory.text, self.ask.words) for card in near)
        by_what = inference.judge().odds((card.memory.text, self.what) for card in near)
        return [
            card
            for card, asked, alone in zip(near, by_request, by_what, strict=True)
            if asked.replaces >= max(limits.replace_at, limits.end_vital_at if as_statement(card).is_vital else 0)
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
        """Whether the request is about the speaker, and this is another person.

        "My birthday" is not my sister's, though her card has the word.
        """
        return self.is_of_the_speaker and self._is_unnamed(person)

    def _is_unnamed(self, person: str) -> bool:
        named = words_of(f"{self.what} {role_in(self.what)}")
        return bool(person) and named.isdisjoint(words_of(person))


def _telling_words(text: str) -> Words:
    """Return a text's words, without the pairs of Chinese characters of which one, such as 的, tells nothing."""
    words = words_of(text)
    return frozenset(word for word in words if not has_chinese(word) or words.issuperset(word))


def _words_for(card: Card) -> Words:
    return words_of(f"{card.memory.text} {_person_in(card)}")


def _person_in(card: Card) -> str:
    """Return the name and roles of whom the card is about, unless that is its speaker or a thing."""
    entity = card.entity
    if entity is None:
        return role_in(card.memory.text)
    is_someone = entity.type in (Entity.Type.PERSON, Entity.Type.PET)
    is_another = is_someone and not entity.is_user and entity.name != card.memory.speaker
    return " ".join([entity.name, *entity.aliases]) if is_another else ""


# --- Forgetting, and keeping words off the record

REASON = "the user asked to forget it"
_CLAUSE_ENDS = re.compile(r"[,;:，；：—]")


def waiting_requests(end_user: EndUser) -> list[ForgetRequest]:
    """Return the user's requests whose words have not been deleted yet."""
    waiting = ForgetRequest.objects.filter(end_user=end_user, deleted_at=None).order_by("pk")
    return list(waiting.select_related("message__conversation"))


def mark_replies(batch: Sequence[Message], waiting: Sequence[ForgetRequest]) -> None:
    """Give the outcome "off the record", unsaved, to each message that answers a request or repeats its secret.

    A reply goes whole, since "Congratulations! Avoid soft cheese." gives a secret away without a word of it.
    """
    first = batch[0]
    here = [one for one in waiting if one.message and one.message.conversation_id == first.conversation_id]
    if not here:
        return
    secrets = [wording for one in here for wording in secrets_of(one)]
    before = first.conversation.messages.filter(position__lt=first.position).exclude(role__in=PROMPT_ROLES)
    is_reply = before.order_by("position").values_list("outcome", flat=True).last() in OFF_RECORD
    for message in batch:
        if message.role in PROMPT_ROLES:
            continue
        is_reply = message.role != Role.USER and (is_reply or _repeats_any(message, secrets))
        if is_reply:
            message.outcome = Message.Outcome.OFF_THE_RECORD


def secrets_of(request: ForgetRequest) -> list[Wording]:
    """Return the clauses in which the user told something of themselves off the record."""
    if not (request.off_the_record and request.message):
        return []
    said = sentences(request.message.text[request.start : request.end])
    clauses = [clause for sentence in said for clause in _CLAUSE_ENDS.split(sentence)]
    telling = [words_of(clause) for clause in clauses if Trait.FIRST_PERSON in read_traits(clause)]
    return [Wording(words, words) for words in telling if words]


def forget(*, end_user: EndUser, asks: Sequence[MemoryRequest], embeddings: Embeddings, actor: str) -> None:
    """Record one message's requests to forget, or to keep it off the record, and withhold what they mean.

    Call it under the user's lock.
    """
    secret = [ask for ask in asks if ask.is_off_the_record]
    if secret:
        start = secret[0].span.start if secret[0].request.act == Act.PRIVATE else 0
        request = _record(end_user, secret[0], Span(start, secret[-1].span.end))
        # The first parts of a very long message are stored before its last are read.
        stored = Memory.objects.filter(sources__message=secret[0].message, kind__in=EpisodeKind.values)
        _withhold(request, list(stored), actor)
    for ask in asks:
        if ask not in secret:
            _withhold(
                _record(end_user, ask, ask.span), _meant(TargetSearch(end_user, ask, embeddings, Q()), actor), actor
            )


def forget_late_arrivals(
    *,
    end_user: EndUser,
    waiting: Sequence[ForgetRequest],
    user_messages: Sequence[UserMessage],
    made: Collection[UUID],
    embeddings: Embeddings,
    actor: str,
) -> None:
    """Apply earlier requests to the memories just `made`, if those were said before them and only posted later.

    Call it under the user's lock.
    """
    for request in waiting:
        is_in_force = not (request.off_the_record or request.restored_ids)
        if not (is_in_force and any(said.message.at < request.said_at for said in user_messages)):
            continue
        for ask in _read_again(request, end_user):
            if ask.request.what or not request.memory_ids:
                _withhold(request, _meant(TargetSearch(end_user, ask, embeddings, Q(pk__in=made)), actor), actor)


def _record(end_user: EndUser, ask: MemoryRequest, span: Span) -> ForgetRequest:
    return ForgetRequest.objects.create(
        end_user=end_user,
        message=ask.message,
        off_the_record=ask.is_off_the_record,
        speaker=ask.speaker,
        said_at=ask.message.at,
        start=span.start,
        end=span.end,
    )


def _repeats_any(message: Message, secrets: Sequence[Wording]) -> bool:
    said = sentences(message.text) if secrets and message.role == Role.ASSISTANT else []
    return any(secret.is_told_to_the_user_in(sentence) for sentence in said for secret in secrets)


def _read_again(request: ForgetRequest, end_user: EndUser) -> list[MemoryRequest]:
    """Read a stored request from its message.

    A request keeps no words of its own, so that there is no second copy of them to encrypt or delete.
    """
    if not (request.message and request.message.text):
        return []
    said = UserMessage(Memory(text=Span(request.start, request.end).of(request.message.text)), request.message)
    readings = read_messages([said], least=policy_of(end_user.workspace).cards.least_probability)
    return [ask for ask in first_requests([said], readings) if ask.request.act == Act.FORGET]


def _meant(search: TargetSearch, actor: str) -> list[Memory]:
    return [part for memory in search.memories() for part in _narrowed(memory, search, actor)]


def _narrowed(memory: Memory, search: TargetSearch, actor: str) -> list[Memory]:
    """Return what to forget of a memory.

    An episode that also states other facts stays. Each sentence that is meant gets a card, to be forgotten alone.
    """
    if memory.layer != Layer.EPISODIC or not search.what or not memory.supports.exists():
        return [memory]
    meant = search.sentences_in(memory)
    if len(meant) == len(sentences(memory.served_text)):
        return [memory]
    claims = [Claim(sentence, value=search.what) for sentence in meant]
    statements = [
        statement_of(said, one, CardKind.PROFILE, search.embeddings)
        for said in user_messages_of([memory])
        for one in claims
    ]
    return [
        cards.create_card(statement=one, entity=None, embeddings=search.embeddings, actor=actor).memory
        for one in statements
    ]


def _withhold(request: ForgetRequest, found: Sequence[Memory], actor: str) -> None:
    """Archive the memories, and note them on the request so that it can be undone."""
    ids = [memory.pk for memory in found]
    if not ids:
        return
    with ruling():
        request.memory_ids = list(dict.fromkeys([*request.memory_ids, *ids]))
        # Archiving overwrites how a card had ended, which an undo must put back.
        for card in Card.objects.filter(pk__in=ids, memory__state=State.SUPERSEDED):
            successor = card.replaced_by_id and str(card.replaced_by_id)
            request.endings[str(card.pk)] = {"ending": card.ending, "replaced_by": successor}
        request.save(update_fields=["memory_ids", "endings"])
        # What a forgotten change had ended stays ended, which a rebuild could not tell once the change has gone.
        ended = Card.objects.filter(Q(replaced_by__in=ids) | Q(replaced_by__evidence__episode__in=ids))
        ended.exclude(ending__in=SAME_STATEMENT).update(curated=True)
        for memory in found:
            editing.archive(memory=memory, actor=actor, reason=REASON)
        audit.record(
            workspace_id=found[0].workspace_id,
            actor=actor,
            action="memory.forget",
            target=found[0],
            ids=list(map(str, ids)),
        )
