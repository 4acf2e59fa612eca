"""A user's stored episodes, as the turns that they were when they arrived."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from django.db.models import Exists, OuterRef, Q, QuerySet

from layers.core.models import Layer, Memory, State, Subject
from layers.core.models.memories import VERBATIM
from layers.core.models.owners import owned_by
from layers.core.policy import policy_of
from layers.episodic.reading import end_of, question_put
from layers.language.noise import strip_markup
from layers.language.queries import has_third_person
from layers.language.statements.claim import Reading
from layers.semantic.extraction import OPENING, PRONOUN_REACH, Turn, read_turns, role_play_in
from layers.semantic.models import Evidence
from layers.working.models import Conversation, Message, Role, Source

# One "she" may follow another for a few turns before the name is reached.
MESSAGES_BACK, MOST_EARLIER = 12, 8


def own_words(subject: Subject) -> QuerySet[Memory]:
    """The episodes that cards may be drawn from."""
    episodes = Memory.objects.filter(owned_by(subject.workspace_id, subject.pk), layer=Layer.EPISODIC)
    relayed = Exists(Source.objects.filter(memory=OuterRef("pk"), message__own_words=False))
    return episodes.filter(~relayed, episode__role=Role.USER).exclude(state=State.ARCHIVED)


def turns_of(episodes: Iterable[Memory]) -> list[Turn]:
    """In the order given, and without the questions that they follow."""
    episodes = list(episodes)
    sources = Source.objects.filter(memory__in=episodes).select_related("message").defer("message__attachments")
    messages = {source.memory_id: source.message for source in sources}
    return [Turn(episode, messages[episode.pk]) for episode in episodes if episode.pk in messages]


def posts_of(subject: Subject, holding: Memory | None = None) -> Iterator[list[Turn]]:
    """All of the user's turns with their questions, in the batches in which they were posted.

    With `holding`, only the batch of that episode.
    """
    messages = Message.objects.filter(conversation__subject=subject, role=Role.USER)
    if holding:
        messages = messages.filter(pk__in=Source.objects.filter(memory=holding).values("message"))
    else:  # the questions that expired messages answered are gone, so they would be misread
        messages = messages.exclude(outcome=Message.Outcome.EXPIRED)
    posts = messages.values_list("conversation", "job")
    for conversation, job in posts.distinct().order_by("job", "conversation"):
        posted = own_words(subject).filter(episode__conversation=conversation, sources__message__job=job)
        if turns := turns_of(posted.order_by("episode__position")):
            yield _with_questions(turns, conversation)


def readings_of(subject: Subject, turns: Sequence[Turn]) -> list[Reading]:
    """For consecutive turns of one conversation, each read in the light of those before it."""
    if not turns:
        return []
    least = policy_of(subject.workspace).cards.least_probability
    return read_turns(
        turns, least=least, earlier=_leading_up_to(subject, turns), role_play=_role_play(turns[0].message)
    )


def note_role_play(turns: Sequence[Turn], readings: Sequence[Reading]) -> None:
    """So that the conversation's later posts are read as part of it."""
    for turn, reading in zip(turns, readings, strict=True):
        if role_play_in(turn, reading):
            Conversation.objects.filter(pk=turn.message.conversation_id).update(role_play_from=turn.message.position)


def _role_play(message: Message) -> str:
    """The opening of the one that the message may be part of."""
    start = message.conversation.role_play_from
    if start is None or start >= message.position:
        return ""
    opening = message.conversation.messages.filter(position=start).first()
    return strip_markup(opening.text)[:OPENING] if opening else ""


def _leading_up_to(subject: Subject, turns: Sequence[Turn]) -> list[Turn]:
    """The user's last turns before these, if a "she" at their start may mean someone who was named there."""
    first = turns[0].message
    opening = (turn for turn in turns if turn.message.position < first.position + PRONOUN_REACH)
    if not any(has_third_person(turn.episode.text) for turn in opening):
        return []
    earlier = own_words(subject).filter(
        agent_id=first.agent_id,
        episode__conversation=first.conversation_id,
        sources__message__conversation=first.conversation_id,
        sources__message__position__range=(first.position - MESSAGES_BACK, first.position - 1),
    )
    # A name that a person has corrected or put away must not come back.
    overruled = Q(card__memory__extractor=VERBATIM) | Q(card__memory__state=State.ARCHIVED)
    earlier = earlier.exclude(Exists(Evidence.objects.filter(overruled, episode=OuterRef("pk"), card__curated=True)))
    latest = earlier.order_by("-episode__position")[:MOST_EARLIER]
    return _with_questions(turns_of(reversed(latest)), first.conversation_id)


def _with_questions(turns: list[Turn], conversation: int) -> list[Turn]:
    """Only the first episode of a message answers the question before it."""
    places = [turn.message.position - 1 for turn in turns]
    before = Message.objects.filter(conversation=conversation, position__in=places).defer("attachments")
    previous = {message.position + 1: message for message in before}
    turns = [replace(turn, follows=end_of(previous.get(turn.message.position))) for turn in turns]
    return [
        replace(turn, asked=question_put(previous.pop(turn.message.position, None), turn.message)) for turn in turns
    ]
