"""Turning a conversation's next messages into episodes."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from django.db import transaction

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.memories import store_memories
from layers.core.models import Layer, Memory, Passage, Subject
from layers.core.passages import BY_ASSISTANT, IN_LONG_REPLY, Indexing, build_passages, passage_texts
from layers.episodic.models import Episode, Kind
from layers.episodic.reading import Part, read_message
from layers.language import salience
from layers.language.dates import find_periods
from layers.language.emotion import read_emotion
from layers.language.entities import find_entities
from layers.language.questions import is_question
from layers.language.sentences import sentences
from layers.language.traits import Trait
from layers.working.models import Conversation, Message, Role, Source

MOST_SPEAKERS = 200


@dataclass(frozen=True)
class Draft:
    """Everything that a batch of messages produces, unsaved."""

    messages: Sequence[Message]
    episodes: list[tuple[Episode, Message]]
    passages: list[Passage]
    speakers: list[str]


def draft_episodes(*, subject: Subject, messages: Sequence[Message], embeddings: Embeddings) -> Draft:
    """Read and embed consecutive messages of one conversation, setting each one's outcome. Nothing is written."""
    speakers = _speakers(subject, messages)
    said = list(_parts(messages, speakers))
    embeddings.start(
        [text for part, message in said for text in passage_texts(part.text, by_sentence=message.role == Role.USER)]
    )
    episodes = [
        (_episode(subject, message, part, position), message)
        for position, (part, message) in enumerate(said, start=_next_position(messages[0].conversation))
    ]
    parts = Counter(message.pk for episode, message in episodes if episode.memory.kind != Kind.ACTION)
    indexed = [(episode.memory, _indexing(episode, parts=parts[message.pk])) for episode, message in episodes]
    passages = build_passages(indexed, embeddings)
    return Draft(messages, episodes, passages, speakers)


@transaction.atomic
def store_episodes(*, subject: Subject, draft: Draft, actor: str) -> None:
    memories = [episode.memory for episode, _ in draft.episodes]
    store_memories(memories=memories, passages=draft.passages, actor=actor, reason="said")
    Episode.objects.bulk_create(episode for episode, _ in draft.episodes)
    Source.objects.bulk_create(Source(memory=episode.memory, message=message) for episode, message in draft.episodes)
    for outcome in {message.outcome for message in draft.messages}:
        ids = [message.pk for message in draft.messages if message.outcome == outcome]
        Message.objects.filter(pk__in=ids).update(outcome=outcome, error="")
    if draft.speakers != subject.speakers:
        Subject.objects.filter(pk=subject.pk).update(speakers=draft.speakers)


def _parts(messages: Sequence[Message], speakers: list[str]) -> Iterator[tuple[Part, Message]]:
    previous = messages[0].conversation.messages.filter(position=messages[0].position - 1).defer("attachments").first()
    for message in messages:
        reading = read_message(
            message, answers_question=_answers(message, previous), speakers=speakers, count=inference.count_tokens
        )
        message.outcome, previous = reading.outcome, message
        yield from ((part, message) for part in reading.parts)


def _speakers(subject: Subject, messages: Collection[Message]) -> list[str]:
    named = [message.name for message in messages if message.name and message.role in (Role.USER, Role.ASSISTANT)]
    return list(dict.fromkeys([*subject.speakers, *named]))[:MOST_SPEAKERS]


def _next_position(conversation: Conversation) -> int:
    last = conversation.episodes.order_by("position").values_list("position", flat=True).last()
    return 0 if last is None else last + 1


def _answers(message: Message, previous: Message | None) -> bool:
    """Whether the message follows someone else's question, and one that was worth remembering."""
    if previous is None or previous.speaker == message.speaker or previous.outcome != Message.Outcome.REMEMBERED:
        return False
    return any(map(is_question, sentences(previous.text[-300:])[-1:]))


def _episode(subject: Subject, message: Message, part: Part, position: int) -> Episode:
    period = next(iter(find_periods(part.text, message.said_on)), None)
    is_speech = part.kind in (Kind.CONVERSATION, Kind.REFLECTION)
    memory = Memory(
        workspace_id=subject.workspace_id,
        subject=subject,
        layer=Layer.EPISODIC,
        kind=part.kind,
        text=part.text,
        speaker=message.speaker,
        importance=salience.importance(part.text),
        confidence=salience.confidence(part.text if is_speech else ""),
        at=message.at,
        said_on=message.said_on,
        happened_on=period.first if period else None,
        happened_until=period.last if period else None,
        agent_id=message.agent_id,
        metadata=message.metadata,
    )
    return Episode(
        memory=memory,
        conversation=message.conversation,
        position=position,
        role=message.role,
        entities=find_entities(part.text),
        emotion=read_emotion(part.text) if is_speech else Episode.Emotion.NEUTRAL,
    )


def _indexing(episode: Episode, *, parts: int) -> Indexing:
    """`parts` is how many episodes its message made."""
    traits = 0
    if episode.memory.kind == Kind.OBSERVATION:  # a tool's result means little without the call before it
        traits = Trait.LEANS_BACK.value
    elif episode.role == Role.ASSISTANT and episode.memory.kind == Kind.CONVERSATION:
        traits = BY_ASSISTANT | (IN_LONG_REPLY if parts > 1 else 0)
    return Indexing(
        thread=episode.conversation_id,
        position=episode.position,
        entities=episode.entities,
        by_sentence=episode.role == Role.USER,
        traits=traits,
    )
