"""An export has no vectors or terms. They are made again, by this hub's embedder, as each layer made them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from django.db.models import prefetch_related_objects

from layers.core.embeddings import Embeddings
from layers.core.models import Forgotten, Memory, Passage
from layers.core.models.passages import DORMANT
from layers.core.passages import BY_ASSISTANT, Indexing, build_passages
from layers.episodic.models import Episode, Kind
from layers.procedural import evidence, reading, skills
from layers.procedural.models import Run, Skill
from layers.semantic import cards
from layers.semantic.models import Card
from layers.store import writing
from layers.store.models import Item
from layers.transfer.restoring.rows import Row
from layers.working.models import Role

EmbeddingsOf = Callable[[int | None], Embeddings]


def index_episodes(made: Sequence[tuple[Episode, Row]], embeddings_of: EmbeddingsOf) -> None:
    by_user = defaultdict[int | None, list[tuple[Memory, Indexing]]](list)
    for episode, row in made:
        by_user[episode.memory.subject_id].append((episode.memory, _indexing(episode, row.get("traits"))))
    _store([passage for user, own in by_user.items() for passage in build_passages(own, embeddings_of(user))])


def index_cards(made: Sequence[tuple[Card, Row]], embeddings_of: EmbeddingsOf) -> None:
    new = [card for card, _ in made]
    prefetch_related_objects(new, "entity")
    _store([passage for card in new for passage in cards.passages_of(card, embeddings_of(card.subject_id))])


def index_items(made: Sequence[tuple[Item, Row]], embeddings_of: EmbeddingsOf) -> None:
    prefetch_related_objects([item for item, _ in made], "memory")
    _store([passage for item, _ in made for passage in writing.passages_of(item, embeddings_of(item.subject_id))])


def index_runs(made: Sequence[tuple[Run, Row]], embeddings_of: EmbeddingsOf) -> None:
    read = [run for run, _ in made if run.route]
    for run in read:
        run.vector, run.space_id = reading.task_vector(run.gist), embeddings_of(run.subject_id).space_id
    Run.objects.bulk_update(read, ["vector", "space"])


def index_skills(made: Sequence[tuple[Skill, Row]], embeddings_of: EmbeddingsOf) -> None:
    for skill, row in made:
        centre = None
        if skill.topic and row.get("centred", skill.origin == Skill.Origin.MINED):
            centre = evidence.centre_on(skill.topic, skill.routes)
        _store(skills.passages_of(skill.memory, skill.content, centre))


INDEXERS: dict[type, Callable[[Any, EmbeddingsOf], None]] = {
    Episode: index_episodes,
    Card: index_cards,
    Item: index_items,
    Run: index_runs,
    Skill: index_skills,
}


def _indexing(episode: Episode, traits: int | None) -> Indexing:
    is_summary = episode.memory.kind == Kind.SUMMARY
    if traits is None:
        is_reply = episode.role == Role.ASSISTANT and episode.memory.kind == Kind.CONVERSATION
        traits = BY_ASSISTANT if is_reply or is_summary else 0
    is_turn = episode.position is not None
    return Indexing(
        thread=episode.conversation_id if is_turn else None,
        position=episode.position,
        entities=episode.entities,
        by_sentence=episode.role == Role.USER if is_turn else not is_summary,
        traits=traits,
    )


def _store(passages: list[Passage]) -> None:
    forgotten = Forgotten.objects.filter(memory__in={passage.memory_id for passage in passages})
    dormant = set(forgotten.values_list("pk", flat=True))
    for passage in passages:
        passage.state = DORMANT if passage.memory_id in dormant else passage.state
    Passage.objects.bulk_create(passages)
