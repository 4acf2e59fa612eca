"""The slow half of a rebuild. It takes no lock and writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from uuid import UUID

from layers.core.embeddings import Embeddings
from layers.core.models import Memory, Subject
from layers.language.statements import claim
from layers.semantic.answers import LONGEST_ANSWER
from layers.semantic.extraction import Turn, statements_in
from layers.semantic.statement import Statement
from layers.semantic.turns import own_words, posts_of, readings_of


@dataclass(frozen=True)
class Reading:
    """What one episode says today."""

    text: str
    answers_a_question: bool
    by_sentence: claim.Reading
    statements: list[Statement] = field(default_factory=list)


def read_again(
    subject: Subject, embeddings: Embeddings, advance: Callable[[int], object], only: Memory | None = None
) -> dict[UUID, Reading]:
    """By episode. `advance` is told of each batch's size."""
    readings: dict[UUID, Reading] = {}
    for turns in posts_of(subject, holding=only):
        read = readings_of(subject, turns)
        readings |= {turn.episode.pk: _blank(turn, one) for turn, one in zip(turns, read, strict=True)}
        for statement in statements_in(turns, read, embeddings):
            if statement.episode:
                readings[statement.episode.pk].statements.append(statement)
        advance(len(turns))
    return {pk: reading for pk, reading in readings.items() if only is None or pk == only.pk}


def still_true(subject: Subject, readings: dict[UUID, Reading]) -> dict[UUID, Reading]:
    """Without the episodes that have been corrected or archived since they were read."""
    texts = dict(own_words(subject).values_list("pk", "text"))
    return {pk: reading for pk, reading in readings.items() if texts.get(pk) == reading.text}


def _blank(turn: Turn, by_sentence: claim.Reading) -> Reading:
    return Reading(turn.episode.text, bool(turn.asked) and len(turn.episode.text) <= LONGEST_ANSWER, by_sentence)
