"""Turning a conversation's messages, and finished task runs, into episodes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Max

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.memories import revise_memory, store_memories
from layers.core.models import EndUser, Layer, Memory, Passage
from layers.core.models.memories import VERBATIM
from layers.core.passages import (
    BY_ASSISTANT,
    IN_LONG_REPLY,
    ONLY_PLEASANTRY,
    SHORT_ANSWER,
    Indexing,
    build_passages,
    passage_texts,
)
from layers.core.policy import policy_of
from layers.episodic.message_parts import Part, end_of, open_question, read_message
from layers.episodic.models import Episode, EpisodeKind
from layers.episodic.outdating import call_of, outdate_by
from layers.language import traits
from layers.language.dates import first_period_in
from layers.language.entities import find_entities
from layers.language.heads import PLEASANTRY
from layers.language.statements.claim import Reading
from layers.language.traits import Trait, read_emotion
from layers.working.models import Conversation, Message, Role, Source

# A pleasantry has at most this many tokens, and at least these odds of being one.
LONGEST_PLEASANTRY, SURELY_A_PLEASANTRY = 24, 0.85
MOST_SPEAKERS = 200
# About a second of embedding. The rest of a longer message waits for the job's next step.
MOST_EPISODES = 64
SHORT_ANSWER_TOKENS = 6


@dataclass(frozen=True)
class MessagePart:
    """A part of a message, in its setting."""

    part: Part
    message: Message
    asked: str
    """The question that it answers, if it opens a reply to one."""
    one_of_several: bool
    follows: str
    """The end of the message before."""
    call: dict[str, Any] | None
    """The tool call whose result it is."""


@dataclass(frozen=True)
class EpisodeDrafts:
    """Everything that a batch of messages produces, not yet saved."""

    messages: Sequence[Message]
    episodes: list[tuple[Episode, MessagePart]]
    passages: list[Passage]
    speakers: list[str]

    def of_first(self, count: int) -> "EpisodeDrafts":
        """Return the drafts of the first `count` messages only."""
        messages = self.messages[:count]
        episodes = [(episode, said) for episode, said in self.episodes if said.message in messages]
        ids = {episode.pk for episode, _ in episodes}
        return EpisodeDrafts(messages, episodes, [one for one in self.passages if one.memory_id in ids], self.speakers)


def draft_episodes(*, end_user: EndUser, messages: Sequence[Message], embeddings: Embeddings) -> EpisodeDrafts:
    """Read and embed consecutive messages of one conversation, noting on each how far it got. Nothing is written."""
    speakers = _speakers(end_user, messages)
    everything = list(_next_parts(messages, speakers))
    embeddings.start(
        [text for said in everything for text in passage_texts(said.part.text, by_sentence=_is_from_user(said))]
    )
    first = _next_position(messages[0].conversation)
    episodes = [(_episode(end_user, said, position), said) for position, said in enumerate(everything, start=first)]
    passages = build_passages([(episode.memory, _indexing(episode, said)) for episode, said in episodes], embeddings)
    answers = {episode.pk for episode, said in episodes if said.asked}
    for passage in passages:
        if passage.memory_id not in answers and _is_pleasantry(passage):
            passage.traits |= ONLY_PLEASANTRY
    return EpisodeDrafts(messages, episodes, passages, speakers)


def note_readings(end_user: EndUser, episodes: Sequence[Memory], readings: Sequence[Reading]) -> None:
    """Note on each episode how it was read, to be saved with it."""
    threshold = policy_of(end_user.workspace).cards.least_probability
    for memory, reading in zip(episodes, readings, strict=True):
        memory.episode.note(reading, threshold=threshold)


def store_readings(end_user: EndUser, readings: Mapping[UUID, Reading]) -> None:
    """Save new readings on stored episodes that have been read again."""
    threshold = policy_of(end_user.workspace).cards.least_probability
    episodes = [Episode(pk=pk) for pk in readings]
    for episode in episodes:
        episode.note(readings[episode.pk], threshold=threshold)
    Episode.objects.bulk_update(episodes, ["reading"], batch_size=200)


@transaction.atomic(savepoint=False)
def store_episodes(*, end_user: EndUser, draft: EpisodeDrafts, actor: str) -> None:
    """Save the drafted episodes, record each message's progress, and outdate the tool results that they replace."""
    episodes = [episode for episode, _ in draft.episodes]
    sources = [Source(memory=episode.memory, message=said.message) for episode, said in draft.episodes]
    memories = [episode.memory for episode in episodes]
    store_memories(memories=memories, passages=draft.passages, parts=[*episodes, *sources], actor=actor, reason="said")
    for outcome, done in {(message.outcome, message.parts_done) for message in draft.messages}:
        ids = [message.pk for message in draft.messages if (message.outcome, message.parts_done) == (outcome, done)]
        Message.objects.filter(pk__in=ids).update(outcome=outcome, parts_done=done, tries=0, error="")
    for result, call in {said.message: said.call for _, said in draft.episodes if said.call}.items():
        outdate_by(result, call, end_user, actor=actor)
    if draft.speakers != end_user.speakers:
        EndUser.objects.filter(pk=end_user.pk).update(speakers=draft.speakers)


@transaction.atomic
def correct_episode(*, memory: Memory, text: str, embeddings: Embeddings, actor: str, reason: str) -> None:
    """Give an episode a corrected text, as a new version. Its message keeps what was really said."""
    memory.reword(text)
    Episode.objects.filter(memory=memory).update(reading={})
    changes = index_again(memory, embeddings)
    revise_memory(memory=memory, actor=actor, reason=reason, text=text, extractor=VERBATIM, **changes)


def index_again(memory: Memory, embeddings: Embeddings) -> dict[str, Any]:
    """Read an episode's served text afresh. Return the passages and dates for its next version."""
    episode, old, text = memory.episode, memory.passages.get(whole=True), memory.served_text
    episode.entities, episode.emotion = find_entities(text), read_emotion(text)
    episode.discreet().save(update_fields=["entities", "emotion"])
    indexing = Indexing(
        thread=old.thread,
        position=old.position,
        entities=episode.entities,
        by_sentence=episode.role == Role.USER,
        traits=old.traits & (BY_ASSISTANT | IN_LONG_REPLY),
    )
    first_day, last_day = (None, None) if memory.kind == EpisodeKind.SUMMARY else first_period_in(text, memory.said_on)
    passages = build_passages([(memory, indexing)], embeddings)
    return {"passages": passages, "happened_on": first_day, "happened_until": last_day}


def _next_parts(messages: Sequence[Message], speakers: list[str]) -> Iterator[MessagePart]:
    """Yield the parts that the messages have left, up to `MOST_EPISODES`, noting on each message how far it got."""
    previous = messages[0].conversation.messages.filter(position=messages[0].position - 1).defer("attachments").first()
    room = MOST_EPISODES
    for message in messages:
        asked, call = open_question(previous, message), call_of(message)
        reading = read_message(message, asked=asked, call=call, speakers=speakers, count=inference.count_tokens)
        several = sum(part.kind != EpisodeKind.ACTION for part in reading.parts) > 1
        for part in reading.parts[message.parts_done :][:room]:
            yield MessagePart(part, message, "" if message.parts_done else asked, several, end_of(previous), call)
            message.parts_done += 1
            room -= 1
        if message.parts_done < len(reading.parts):
            return
        message.outcome, previous = reading.outcome, message


def _speakers(end_user: EndUser, messages: Collection[Message]) -> list[str]:
    """Return the user's known speakers, followed by any new names among the messages."""
    named = [message.name for message in messages if message.name and message.role in (Role.USER, Role.ASSISTANT)]
    return list(dict.fromkeys([*end_user.speakers, *named]))[:MOST_SPEAKERS]


def _next_position(conversation: Conversation) -> int:
    last = conversation.episodes.aggregate(last=Max("position"))["last"]
    return 0 if last is None else int(last) + 1


def _is_from_user(said: MessagePart) -> bool:
    return said.message.role == Role.USER


def _episode(end_user: EndUser, said: MessagePart, position: int) -> Episode:
    part, message = said.part, said.message
    first_day, last_day = first_period_in(part.text, message.said_on)
    is_speech = part.kind in (EpisodeKind.CONVERSATION, EpisodeKind.REFLECTION)
    memory = Memory(
        workspace_id=end_user.workspace_id,
        end_user=end_user,
        layer=Layer.EPISODIC,
        kind=part.kind,
        text=part.text,
        speaker=message.speaker,
        importance=traits.importance(part.text),
        confidence=traits.confidence(part.text if is_speech else ""),
        at=message.at,
        said_on=message.said_on,
        happened_on=first_day,
        happened_until=last_day,
        agent_id=message.agent_id,
        metadata=message.metadata,
        sensitivity=message.sensitivity,
    )
    return Episode(
        memory=memory,
        conversation=message.conversation,
        position=position,
        role=message.role,
        entities=find_entities(part.text),
        emotion=read_emotion(part.text) if is_speech else Episode.Emotion.NEUTRAL,
    ).discreet()


def _is_pleasantry(passage: Passage) -> bool:
    """Whether it is an assistant's passage that only greets, thanks, apologises or stalls. A user's never counts."""
    text = passage.memory.text
    if not passage.traits & BY_ASSISTANT or passage.traits & Trait.ENDS_IN_QUESTION.value:
        return False
    if any(map(str.isdigit, text)) or inference.count_tokens(text) > LONGEST_PLEASANTRY:
        return False
    return inference.pleasantry_head().probabilities(passage.vector)[PLEASANTRY] >= SURELY_A_PLEASANTRY


def _indexing(episode: Episode, said: MessagePart) -> Indexing:
    traits = 0
    if episode.role == Role.ASSISTANT and said.part.kind == EpisodeKind.CONVERSATION:
        traits |= BY_ASSISTANT | (IN_LONG_REPLY if said.one_of_several else 0)
    if (
        said.asked
        and said.part.kind == EpisodeKind.CONVERSATION
        and inference.count_tokens(said.part.text) <= SHORT_ANSWER_TOKENS
    ):
        traits |= SHORT_ANSWER | Trait.LEANS_BACK.value
    if said.part.kind == EpisodeKind.OBSERVATION and not said.message.tool_call_id:  # all that can be known of its call
        traits |= Trait.LEANS_BACK.value
    return Indexing(
        thread=episode.conversation_id,
        position=episode.position,
        entities=episode.entities,
        by_sentence=_is_from_user(said),
        traits=traits,
    )


# --- Episodes of finished task runs, which belong to no conversation

# By whether the run succeeded. A failure matters more, since its user will be back.
IMPORTANCE = {True: 0.5, False: 0.7}


@dataclass(frozen=True)
class RunEpisode:
    """The episode of a finished task run and its passages, not yet saved."""

    episode: Episode
    passages: list[Passage]


def draft_run_episode(
    *, end_user: EndUser, text: str, succeeded: bool, embeddings: Embeddings, **fields: Any
) -> RunEpisode:
    """Build the episode of a finished task run. Nothing is written.

    `fields` are the memory's times, agent, metadata and sensitivity.
    """
    memory = Memory(
        workspace_id=end_user.workspace_id,
        end_user=end_user,
        layer=Layer.EPISODIC,
        kind=EpisodeKind.ACTION,
        text=text,
        speaker=Role.ASSISTANT,
        importance=IMPORTANCE[succeeded],
        confidence=1,
        **fields,
    )
    episode = Episode(memory=memory, role=Role.ASSISTANT, entities=find_entities(text), emotion=Episode.Emotion.NEUTRAL)
    return RunEpisode(
        episode.discreet(),
        build_passages([(memory, Indexing(entities=episode.entities, by_sentence=True))], embeddings),
    )


def store_run_episode(deed: RunEpisode, *, actor: str) -> Memory:
    memory = deed.episode.memory
    store_memories(memories=[memory], passages=deed.passages, parts=[deed.episode], actor=actor, reason="run")
    return memory
