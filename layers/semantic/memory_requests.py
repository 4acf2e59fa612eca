"""Finding a user's requests about their memory in their messages, and taking back what they have just said."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.memories import put_away
from layers.core.models import EndUser, Layer, Memory, ReviewItem, State
from layers.core.policy import policy_of
from layers.language.noise import strip_markup
from layers.language.restatements import words_of
from layers.language.sentences import Span
from layers.language.smalltalk import is_small_talk
from layers.language.statements.claim import Act, ClaimKind, Reading, ReadSentence, Request
from layers.language.statements.own_words import voice_of
from layers.language.traits import Trait, read_traits
from layers.semantic import bookkeeping, cards
from layers.semantic.bookkeeping import review_clashes
from layers.semantic.cards import cards_of
from layers.semantic.extraction import UserMessage
from layers.semantic.models import Card, Evidence
from layers.working.models import Message, Role

# How far back in a group's conversation the same speaker is looked for.
MESSAGES_BACK = 20
# "That" reaches past a "thanks" only to what was said this recently.
PAST_SMALL_TALK = timedelta(hours=1)


@dataclass(frozen=True)
class MemoryRequest:
    """A request, with the message that makes it."""

    user_message: UserMessage
    reading: Reading
    request: Request

    @property
    def message(self) -> Message:
        return self.user_message.message

    @property
    def speaker(self) -> str:
        return speaker_of(self.message.speaker, self.message.text)

    @property
    def words(self) -> str:
        return self.request.span.of(self.user_message.episode.text)

    @property
    def span(self) -> Span:
        """Where it stands in the whole message."""
        start = max(self.message.text.find(self.words), 0)
        return Span(start, start + len(self.words))

    @property
    def said_before(self) -> str:
        whole = strip_markup(self.message.text)
        offset = max(whole.find(self.user_message.episode.text), 0)
        return voice_of(whole).text[: offset + self.request.span.start].strip()

    @property
    def means_its_own_message(self) -> bool:
        """Whether "that" is something said in the same breath, as in "I sold the boat. Forget that."."""
        if self.request.what or is_small_talk(self.said_before):
            return False
        earlier = [one for one in self.reading.sentences if one.span.end <= self.request.span.start]
        return any(map(_states_something, earlier)) or Trait.LEANS_BACK not in read_traits(self.said_before)

    @property
    def forgets_the_last_message(self) -> bool:
        return self.request.act == Act.FORGET and not (self.request.what or self.means_its_own_message)

    @property
    def is_off_the_record(self) -> bool:
        return self.request.act == Act.PRIVATE or (self.request.act == Act.FORGET and self.means_its_own_message)


def first_requests(
    user_messages: Sequence[UserMessage], readings: Sequence[Reading], *, least_unnamed: float = 0
) -> list[MemoryRequest]:
    """Return the requests of the first message that has any.

    A request to forget that names nothing needs the odds `least_unnamed`, since "oh, forget it" looks much like one.
    """
    every = [
        _with_its_object(MemoryRequest(said, reading, request))
        for said, reading in zip(user_messages, readings, strict=True)
        for request in reading.requests
        if request.act != Act.PRETEND
    ]
    every = [one for one in every if one.request.odds >= least_unnamed or not one.forgets_the_last_message]
    own = [one for one in every if one.message is every[0].message]
    # In "Forget my address. Just delete it.", the second sentence only repeats the first.
    forgetting = [one for one in own if one.request.act == Act.FORGET]
    meant = [one for one in forgetting if one.request.what] or forgetting[:1]
    return [one for one in own if one.request.act != Act.FORGET or one in meant]


def still_remembered(
    asks: Sequence[MemoryRequest], user_messages: Sequence[UserMessage], readings: Sequence[Reading]
) -> str:
    """Return what is safe to keep of a message that asks to forget: its later statements about other things."""
    if not all(one.request.act == Act.FORGET and one.request.what for one in asks):
        return ""
    named, last = words_of(" ".join(one.request.what for one in asks)), asks[-1]
    place = user_messages.index(last.user_message)
    later = [
        sentence.span.of(said.episode.text)
        for said, reading in zip(user_messages[place:], readings[place:], strict=True)
        for sentence in reading.sentences
        if said.message is last.message
        and (said is not last.user_message or sentence.span.start >= last.request.span.end)
        and _states_something(sentence)
    ]
    return " ".join(one for one in later if named.isdisjoint(words_of(one)))


def message_before(end_user: EndUser, ask: MemoryRequest) -> Message | None:
    """Return the same speaker's last message in the conversation, by when it was said, if the request may mean it."""
    message, policy = ask.message, policy_of(end_user.workspace)
    earlier = Q(at__lt=message.at) | Q(at=message.at, position__lt=message.position)
    said = message.conversation.messages.filter(earlier, role=Role.USER, own_words=True, name=message.name)
    latest = said.defer("attachments").order_by("-at", "-position")[:MESSAGES_BACK]
    theirs = [one for one in latest if speaker_of(one.speaker, one.text) == ask.speaker]
    last = next((one for one in theirs if one.outcome != Message.Outcome.SMALL_TALK), None)
    if last is None or (last is not theirs[0] and message.at - last.at > PAST_SMALL_TALK):
        return None
    is_within_reach = policy.agents_share_memories or last.agent_id == message.agent_id
    return last if is_within_reach and not _names_another(end_user, ask, last) else None


def speaker_of(given: str, text: str) -> str:
    """Return the speaker that the caller named, or else the one whose name stands before the text."""
    return given if given != Role.USER else voice_of(strip_markup(text)).speaker or given


def _with_its_object(ask: MemoryRequest) -> MemoryRequest:
    """Read a request to forget that seems to name nothing once more, alone: a missed name takes the wrong message."""
    if ask.request.act != Act.FORGET or words_of(ask.request.what):
        return ask
    (begun,) = inference.reader().start([(ask.words, voice_of(ask.words), "")])
    named = (one.what for one in begun.reading(ask.request.odds / 2).requests if one.act == Act.FORGET)
    return replace(ask, request=replace(ask.request, what=next(named, ask.request.what)))


def _names_another(end_user: EndUser, ask: MemoryRequest, last: Message) -> bool:
    """Whether it names an earlier card, as "I was joking about the yacht" may, and nothing in the last message."""
    named = words_of(ask.words)
    if not named.isdisjoint(words_of(last.text)):
        return False
    earlier = cards_of(end_user.workspace_id, end_user.pk).filter(memory__at__lt=last.at)
    return any(value and value <= named for value in map(words_of, earlier.values_list("value", flat=True)))


def _states_something(sentence: ReadSentence) -> bool:
    return any(kind in tuple(ClaimKind) for kind in sentence.kinds)


# --- Taking back what was just said: "only joking", "scratch that"

# Nobody takes back with "only joking" what they said longer ago.
FRESH = timedelta(days=2)
REASON, REVIVED = "the user took it back", "what had replaced it was taken back"
Ending = Card.Ending


def take_back(*, end_user: EndUser, ask: MemoryRequest, embeddings: Embeddings, actor: str) -> int:
    """End the cards that the speaker's last statement made, revive what they replaced, and return how many ended.

    Call it under the user's lock, after the message's own claims are learned: a card that those have replaced is left
    be.
    """
    taken = _cards_meant(end_user, ask)
    if not taken:
        return 0
    replaced = Card.objects.filter(replaced_by__in=taken, memory__state=State.SUPERSEDED).select_related("memory")
    revived = list(replaced.exclude(pk__in=[card.pk for card in taken]).exclude(ending=Ending.REVIEWED))
    for card in taken:  # it ends where it began, since it never held
        cards.end_card(card=card, ending=Ending.CORRECTION, at=card.memory.at, actor=actor, reason=REASON)
    for card in revived:
        cards.revive_card(card=card, until=cards.own_end(card), actor=actor, reason=REVIVED)
    # A rebuild reads statements, and would take these for current and replaced again.
    Card.objects.filter(pk__in=[card.pk for card in (*taken, *revived)]).update(curated=True)
    notices = ReviewItem.objects.filter(kind=bookkeeping.REPLACEMENT, state=ReviewItem.State.NOTICE)
    notices.filter(other__card__in=taken).update(
        state=ReviewItem.State.MOOT, decided_by=actor, decided_at=timezone.now()
    )
    bookkeeping.refresh([*taken, *revived], actor=actor)
    for card in cards.cards_of(end_user.workspace_id, end_user.pk).filter(pk__in=[one.pk for one in revived]):
        review_clashes(card, embeddings, actor)
    return len(taken)


def _cards_meant(end_user: EndUser, ask: MemoryRequest) -> list[Card]:
    if ask.means_its_own_message:
        before = words_of(ask.said_before)
        return [card for card in _made_by(end_user, ask.message) if words_of(card.value) <= before]
    last = message_before(end_user, ask)
    if last is None or ask.message.at - last.at > FRESH:
        return []
    return _made_by(end_user, last)


def _made_by(end_user: EndUser, message: Message) -> list[Card]:
    """Return the cards that rest on this message alone: none that it only confirmed, or that was said again since."""
    episodes = Memory.objects.filter(sources__message=message, layer=Layer.EPISODIC)
    evidence = Evidence.objects.filter(card=OuterRef("pk"))
    made = cards.cards_of(end_user.workspace_id, end_user.pk).filter(
        Exists(evidence.filter(episode__in=episodes)), ~Exists(evidence.exclude(episode__in=episodes))
    )
    return list(made.filter(ending__in=["", Ending.PAST, Ending.EXPIRED]).exclude(put_away("memory")).order_by("pk"))
