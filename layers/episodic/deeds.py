"""The episode that a finished task leaves. It belongs to no conversation."""

from dataclasses import dataclass
from typing import Any

from layers.core.embeddings import Embeddings
from layers.core.memories import store_memories
from layers.core.models import Layer, Memory, Passage, Subject
from layers.core.passages import Indexing, build_passages
from layers.episodic.models import Episode, Kind
from layers.language.entities import find_entities
from layers.working.models import Role

# A failure matters more, since its user will be back.
IMPORTANCE = {True: 0.5, False: 0.7}


@dataclass(frozen=True)
class Deed:
    episode: Episode
    passages: list[Passage]


def draft_deed(*, subject: Subject, text: str, succeeded: bool, embeddings: Embeddings, **fields: Any) -> Deed:
    """Nothing is written. `fields` are the memory's times, agent, metadata and sensitivity."""
    memory = Memory(
        workspace_id=subject.workspace_id,
        subject=subject,
        layer=Layer.EPISODIC,
        kind=Kind.ACTION,
        text=text,
        speaker=Role.ASSISTANT,
        importance=IMPORTANCE[succeeded],
        confidence=1,
        **fields,
    )
    episode = Episode(memory=memory, role=Role.ASSISTANT, entities=find_entities(text), emotion=Episode.Emotion.NEUTRAL)
    return Deed(
        episode.discreet(),
        build_passages([(memory, Indexing(entities=episode.entities, by_sentence=True))], embeddings),
    )


def store_deed(deed: Deed, *, actor: str) -> Memory:
    memory = deed.episode.memory
    store_memories(memories=[memory], passages=deed.passages, parts=[deed.episode], actor=actor, reason="run")
    return memory
