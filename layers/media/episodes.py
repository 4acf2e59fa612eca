"""An attachment's texts as episodes.

They are observations, from which no card is drawn: a screenshot or a recording need not be its sender's own words.
"""

from dataclasses import dataclass

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.memories import store_memories
from layers.core.models import Layer, Memory, Passage
from layers.core.passages import Indexing, build_passages
from layers.episodic.models import Episode, Kind
from layers.episodic.reading import PART_TOKENS
from layers.language import salience
from layers.language.cues import count_chinese
from layers.language.dates import pointed_to
from layers.language.entities import find_entities
from layers.language.splitting import split
from layers.media.models import Attachment, Extract
from layers.media.reading import Method, Reading, Text
from layers.working.models import Role, Source

# They tell the agent's model that nobody typed this. In English, and in Chinese.
HEADINGS = {
    ("image", Method.CAPTION): ("Image", "图片"),
    ("image", Method.OCR): ("Text in an image", "图片中的文字"),
    ("image", Method.DESCRIPTION): ("Image", "图片"),
    ("audio", Method.CAPTION): ("Audio", "音频"),
    ("audio", Method.TRANSCRIPT): ("Audio transcript", "音频转写"),
}
SHORT_CAPTION = 100
ARROW = " → "


@dataclass(frozen=True)
class Draft:
    extracts: list[Extract]
    episodes: list[Episode]
    passages: list[Passage]


def draft_episodes(attachment: Attachment, reading: Reading, embeddings: Embeddings) -> Draft:
    """Leave out the methods that an earlier try has stored. Nothing is written."""
    done = set(attachment.extracts.values_list("method", flat=True))
    caption = next((text.words for text in reading.texts if text.method == Method.CAPTION), "")
    extracts = [
        Extract(attachment=attachment, method=text.method, memory=_memory(attachment, text, piece, reading.sensitivity))
        for text in reading.texts
        if text.method not in done
        for piece in _pieces(attachment, text, caption)
    ]
    episodes = [_episode(attachment, extract.memory) for extract in extracts]
    indexed = [(episode.memory, Indexing(entities=episode.entities, by_sentence=True)) for episode in episodes]
    return Draft(extracts, episodes, build_passages(indexed, embeddings))


def store_episodes(attachment: Attachment, draft: Draft, *, actor: str) -> None:
    memories = [extract.memory for extract in draft.extracts]
    sources = [Source(memory=memory, message=attachment.message) for memory in memories]
    parts = [*draft.episodes, *draft.extracts, *sources]
    store_memories(memories=memories, passages=draft.passages, parts=parts, actor=actor, reason="said")


def without_heading(text: str) -> str:
    return text.partition(ARROW)[2] or text


def _pieces(attachment: Attachment, text: Text, caption: str) -> list[str]:
    """A short caption goes before the other texts: "Dinner with Grace" is how a bill's total will be asked for."""
    is_led = text.method != Method.CAPTION and 0 < len(caption) <= SHORT_CAPTION
    words = f"{caption}\n\n{text.words}" if is_led else text.words
    is_chinese = 5 * count_chinese(text.words) > len(text.words)
    heading = HEADINGS[attachment.kind, text.method][is_chinese] + ARROW
    spans = split(words, inference.count_tokens, PART_TOKENS - inference.count_tokens(heading))
    return [heading + span.of(words) for span in spans]


def _memory(attachment: Attachment, text: Text, piece: str, sensitivity: str) -> Memory:
    message = attachment.message
    first_day, last_day = pointed_to(piece, message.said_on)
    return Memory(
        workspace_id=attachment.workspace_id,
        subject_id=attachment.subject_id,
        layer=Layer.EPISODIC,
        kind=Kind.OBSERVATION,
        text=piece,
        extractor=text.extractor,
        speaker=message.speaker,
        importance=salience.importance(piece),
        confidence=salience.confidence(""),
        at=message.at,
        said_on=message.said_on,
        happened_on=first_day,
        happened_until=last_day,
        agent_id=message.agent_id,
        metadata=message.metadata | {"media_id": str(attachment.pk)},
        sensitivity=sensitivity,
    )


def _episode(attachment: Attachment, memory: Memory) -> Episode:
    """It has no position: those are given out in the main lane, which does not wait for this one."""
    return Episode(
        memory=memory,
        conversation_id=attachment.message.conversation_id,
        role=Role.TOOL,
        entities=find_entities(without_heading(memory.text)),
        emotion=Episode.Emotion.NEUTRAL,
    ).discreet()
