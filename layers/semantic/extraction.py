"""Finding the statements in a user's own messages: `readings_of` runs the reader, and `make_statements` follows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import cache

from django.db.models import Exists, OuterRef, Q, QuerySet

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.models import EndUser, Layer, Memory, State
from layers.core.models.encryption import highest
from layers.core.models.memories import VERBATIM
from layers.core.models.owners import owned_by
from layers.core.policy import policy_of
from layers.episodic.message_parts import end_of, open_question
from layers.language.domains import statement_domains
from layers.language.entities import find_entities
from layers.language.noise import strip_markup
from layers.language.queries import has_third_person
from layers.language.sentences import Span, only_orders, sentences
from layers.language.statements.claim import SOMEONE, Act, Claim, Marker, Reading, Referent
from layers.language.statements.own_words import Voice, voice_of
from layers.language.statements.subjects import OPENS_WITH_I, person_in, role_in
from layers.language.traits import confidence
from layers.semantic import statements
from layers.semantic.conflict_answers import disputes_of, side_picked
from layers.semantic.models import Card, Evidence
from layers.semantic.statements import Statement, as_statement
from layers.working.models import Conversation, Message, Role, Source

# A longer message is read without the end of the message before, unless that is a question.
SHORT_MESSAGE = 60
# How much of a role-play's opening, or of a long message's, is read before a later part.
OPENING = 100
# How many messages back a "she" may point.
PRONOUN_REACH = 2


@dataclass(frozen=True)
class UserMessage:
    """An episode in a user's own words."""

    episode: Memory
    message: Message
    asked: str = ""
    """The question that it follows."""
    follows: str = ""
    """The end of the message before it, which no card may quote."""

    @property
    def at(self) -> datetime:
        return self.message.at.astimezone(timezone(self.message.utc_offset))


def readings_of(end_user: EndUser, user_messages: Sequence[UserMessage]) -> list[Reading]:
    """Run the reader on consecutive messages of one conversation, each in the light of those before it."""
    if not user_messages:
        return []
    least = policy_of(end_user.workspace).cards.least_probability
    return read_messages(
        user_messages,
        least=least,
        earlier=_leading_up_to(end_user, user_messages),
        role_play=_role_play_opening(user_messages[0].message),
    )


def make_statements(
    end_user: EndUser, user_messages: Sequence[UserMessage], readings: Sequence[Reading], embeddings: Embeddings
) -> list[Statement]:
    """Return the messages' statements, in order. An answer that picks one side of a conflict says that side again."""
    sides = _sides_picked(end_user, user_messages)
    unless_picked = [Reading() if side else reading for side, reading in zip(sides, readings, strict=True)]
    found = statements_in(user_messages, unless_picked, embeddings)
    found += [_said_again(said, side, embeddings) for said, side in zip(user_messages, sides, strict=True) if side]
    order = {said.episode.pk: place for place, said in enumerate(user_messages)}
    return sorted(found, key=lambda statement: order[statement.episode.pk] if statement.episode else 0)


def read_messages(
    user_messages: Sequence[UserMessage], *, least: float, earlier: Sequence[UserMessage] = (), role_play: str = ""
) -> list[Reading]:
    """Run the reader on messages in the order of a conversation. It is slow, so call it outside a transaction.

    The `earlier` ones are read only for whom they name. `role_play` are the words that opened one before them.
    """
    every, reader = [*earlier, *user_messages], inference.reader()
    voice_in = cache(voice_of)  # a long message has many parts
    begun = reader.start([_reader_input(said, voice_in, role_play) for said in every])
    own = {said.message.position for said in every}
    read: list[tuple[UserMessage, Reading]] = []
    for place, said in enumerate(every):
        last = _last_mentioned(read, said, follows_own=said.message.position - 1 in own)
        reading = begun[place].reading(least, asked=said.asked, last_mentioned=last)
        read.append((said, reading))
        if (opening := role_play_in(said, reading)) and not role_play:
            role_play = opening
            begun[place + 1 :] = reader.start(
                [_reader_input(later, voice_in, role_play) for later in every[place + 1 :]]
            )
    return [reading for _, reading in read[len(earlier) :]]


def role_play_in(said: UserMessage, reading: Reading) -> str:
    """Return the words with which the message opens a role-play, or "" if it opens none."""
    starts = [one.span.start for one in reading.requests if one.act == Act.PRETEND]
    return said.episode.text[starts[0] :][:OPENING] if starts else ""


def statements_in(
    user_messages: Sequence[UserMessage], readings: Sequence[Reading], embeddings: Embeddings
) -> list[Statement]:
    """Wrap each claim that was read as a statement.

    A speaker's name is stored in the clear, so encrypted words that name their own speaker make no card.
    """
    read = [
        (said, one)
        for said, one in zip(user_messages, readings, strict=True)
        if said.message.name or not (one.speaker and said.episode.is_encrypted)
    ]
    found = [(said, one, claim) for said, one in read for claim in one.claims]
    embeddings.start([claim.text for _, _, claim in found])
    return [statement_of(said, claim, claim.kind, embeddings, speaker=one.speaker) for said, one, claim in found]


def domains_of(text: str, embeddings: Embeddings) -> list[str]:
    """Return the life domains, such as work or health, that a statement's text belongs to."""
    return statement_domains(text, embeddings.of([text])[0], inference.domain_head())


def statement_of(said: UserMessage, claim: Claim, kind: str, embeddings: Embeddings, *, speaker: str = "") -> Statement:
    """Wrap a claim with who said it, when, how firmly, and until when it holds."""
    claim, kind, until = statements.timed(claim, kind, said.at)
    return Statement(
        claim=claim,
        kind=kind,
        at=said.at,
        said_on=said.message.said_on,
        firmness=confidence(claim.text),
        domains=domains_of(claim.text, embeddings),
        valid_until=until,
        speaker=said.message.name or speaker,
        episode=said.episode,
        message_id=said.message.pk,
        agent_id=said.message.agent_id,
        metadata=said.message.metadata,
        sensitivity=said.episode.sensitivity,
    )


def _sides_picked(end_user: EndUser, user_messages: Sequence[UserMessage]) -> list[Card | None]:
    """Return, for each message, the disputed card that it picks in answer to a question, or None."""
    disputes = disputes_of(end_user) if any(said.asked for said in user_messages) else []
    policy = policy_of(end_user.workspace)
    return [
        side_picked(
            disputes, question=said.asked, answer=said.episode.text, agent_id=said.message.agent_id, policy=policy
        )
        for said in user_messages
    ]


def _said_again(said: UserMessage, card: Card, embeddings: Embeddings) -> Statement:
    """Restate a card as it was filed. Its text alone may not show that, and its "I" may be another speaker."""
    claim = replace(as_statement(card).claim, marker=Marker.CLARIFICATION)
    statement = statement_of(said, claim, card.memory.kind, embeddings)
    level = highest(statement.sensitivity, card.memory.sensitivity)
    return replace(statement, entity=card.entity, about_id=card.about_id, sensitivity=level)


def _reader_input(said: UserMessage, voice_in: Callable[[str], Voice], role_play: str) -> tuple[str, Voice, str]:
    """Return an episode's text, its voice and the words before it.

    A part of a long message may lie within a quotation or a paste that began in another.
    """
    text, whole = said.episode.text, strip_markup(said.message.text)
    if text not in whole:  # an earlier release kept a gateway's wrapping in its episodes
        whole = said.message.text
    start = whole.find(text)
    voice = voice_in(whole).part(Span(start, start + len(text))) if start >= 0 else voice_of(text)
    if start > 0:
        before = voice_in(whole).text[: min(start, OPENING)].strip()
    else:
        last = "".join(sentences(said.follows)[-1:])
        before = said.asked or (last[-OPENING:] if role_play or _leans_on(text, last) else "")
    return text, voice, "\n".join(filter(None, [role_play, before]))


def _leans_on(text: str, last: str) -> bool:
    """Whether a message is read with the sentence before it.

    One with a subject of its own would only be coloured by that sentence, unless it sets a task.
    """
    sets_a_task = only_orders(last) or last.endswith((":", "："))
    return len(text) <= SHORT_MESSAGE and (sets_a_task or not OPENS_WITH_I.match(text))


def _last_mentioned(read: list[tuple[UserMessage, Reading]], said: UserMessage, *, follows_own: bool) -> Referent:
    """Return whom "she" would mean: the person whom the same speaker has just talked about, if none came up since."""
    for earlier, reading in reversed(read[-PRONOUN_REACH - 1 :]):
        back = said.message.position - earlier.message.position
        near = earlier.message.conversation_id == said.message.conversation_id and back <= PRONOUN_REACH
        near = near and (said.episode.is_encrypted or not earlier.episode.is_encrypted)
        if near and reading.claims and earlier.message.name == said.message.name:
            has_moved_on = back > 1 and (follows_own or _brings_in_another(said.follows, earlier.episode.text))
            return SOMEONE if has_moved_on else person_in(reading.claims[-1]) or SOMEONE
    return SOMEONE


def _brings_in_another(reply: str, before: str) -> bool:
    return role_in(reply) not in ("", role_in(before)) or any(name not in before for name in find_entities(reply))


# --- Stored episodes, as the messages that they were when they arrived

# One "she" may follow another for a few messages before the name is reached.
MESSAGES_BACK, MOST_EARLIER = 12, 8


def own_words(end_user: EndUser) -> QuerySet[Memory]:
    """Return the episodes that cards may be drawn from."""
    episodes = Memory.objects.filter(owned_by(end_user.workspace_id, end_user.pk), layer=Layer.EPISODIC)
    relayed = Exists(Source.objects.filter(memory=OuterRef("pk"), message__own_words=False))
    return episodes.filter(~relayed, episode__role=Role.USER).exclude(state=State.ARCHIVED)


def user_messages_of(episodes: Iterable[Memory]) -> list[UserMessage]:
    """Pair episodes with their messages, in the order given, and without the questions that they follow."""
    episodes = list(episodes)
    sources = Source.objects.filter(memory__in=episodes).select_related("message").defer("message__attachments")
    messages = {source.memory_id: source.message for source in sources}
    return [UserMessage(episode, messages[episode.pk]) for episode in episodes if episode.pk in messages]


def posts_of(end_user: EndUser, holding: Memory | None = None) -> Iterator[list[UserMessage]]:
    """Yield all of the user's messages with their questions, in the batches in which they were posted.

    With `holding`, only the batch of that episode.
    """
    messages = Message.objects.filter(conversation__end_user=end_user, role=Role.USER)
    if holding:
        messages = messages.filter(pk__in=Source.objects.filter(memory=holding).values("message"))
    else:  # the questions that expired messages answered are gone, so they would be misread
        messages = messages.exclude(outcome=Message.Outcome.EXPIRED)
    posts = messages.values_list("conversation", "job")
    for conversation, job in posts.distinct().order_by("job", "conversation"):
        posted = own_words(end_user).filter(episode__conversation=conversation, sources__message__job=job)
        if user_messages := user_messages_of(posted.order_by("episode__position")):
            yield _with_questions(user_messages, conversation)


def note_role_play(user_messages: Sequence[UserMessage], readings: Sequence[Reading]) -> None:
    """Store where a role-play opens, so that the conversation's later posts are read as part of it."""
    for said, reading in zip(user_messages, readings, strict=True):
        if role_play_in(said, reading):
            Conversation.objects.filter(pk=said.message.conversation_id).update(role_play_from=said.message.position)


def _role_play_opening(message: Message) -> str:
    """Return the opening words of the role-play that the message may be part of."""
    start = message.conversation.role_play_from
    if start is None or start >= message.position:
        return ""
    opening = message.conversation.messages.filter(position=start).first()
    return strip_markup(opening.text)[:OPENING] if opening else ""


def _leading_up_to(end_user: EndUser, user_messages: Sequence[UserMessage]) -> list[UserMessage]:
    """Return the user's last messages before these, if a "she" at their start may mean someone named there."""
    first = user_messages[0].message
    opening = (said for said in user_messages if said.message.position < first.position + PRONOUN_REACH)
    if not any(has_third_person(said.episode.text) for said in opening):
        return []
    earlier = own_words(end_user).filter(
        agent_id=first.agent_id,
        episode__conversation=first.conversation_id,
        sources__message__conversation=first.conversation_id,
        sources__message__position__range=(first.position - MESSAGES_BACK, first.position - 1),
    )
    # A name that a person has corrected or put away must not come back.
    overruled = Q(card__memory__extractor=VERBATIM) | Q(card__memory__state=State.ARCHIVED)
    earlier = earlier.exclude(Exists(Evidence.objects.filter(overruled, episode=OuterRef("pk"), card__curated=True)))
    latest = earlier.order_by("-episode__position")[:MOST_EARLIER]
    return _with_questions(user_messages_of(reversed(latest)), first.conversation_id)


def _with_questions(user_messages: list[UserMessage], conversation: int) -> list[UserMessage]:
    """Add to each message the end of the one before.

    Only the first episode of a message answers the question before it.
    """
    places = [said.message.position - 1 for said in user_messages]
    before = Message.objects.filter(conversation=conversation, position__in=places).defer("attachments")
    previous = {message.position + 1: message for message in before}
    user_messages = [replace(said, follows=end_of(previous.get(said.message.position))) for said in user_messages]
    return [
        replace(said, asked=open_question(previous.pop(said.message.position, None), said.message))
        for said in user_messages
    ]
