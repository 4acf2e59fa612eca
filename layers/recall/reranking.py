"""Deep recall: a cross-encoder reads the query beside each of the best candidates."""

from collections.abc import Sequence
from uuid import UUID

from layers.core import inference
from layers.language.sentences import sentences
from layers.language.traits import Trait
from layers.recall.index import Row
from layers.recall.query import Query
from layers.recall.records import Record, current_records

# A logit is cut off here and shifted to start at zero, so that being reranked never costs a place.
LOWEST_LOGIT = -8.0
LONGEST_QUESTION = 200


def gains(query: Query, records: Sequence[Record], rows: Sequence[Row], workspace_id: int) -> list[float]:
    """An answer is read after its question: "Twice, last spring" says nothing by itself."""
    asked = _questions(records, rows, workspace_id)
    texts = [f"{asked.get(one.id, '')}{f'{one.speaker}: ' if query.speakers else ''}{one.text}" for one in records]
    return [max(logit, LOWEST_LOGIT) - LOWEST_LOGIT for logit in inference.reranker().logits(query.text, texts)]


def _questions(records: Sequence[Record], rows: Sequence[Row], workspace_id: int) -> dict[UUID, str]:
    wanted = {record.id for record in records}
    asking = {(row.thread, row.position + 1): row.memory_id for row in rows if row.traits & Trait.ENDS_IN_QUESTION}
    before = {
        row.memory_id: question
        for row in rows
        if row.memory_id in wanted and (question := asking.get((row.thread, row.position)))
    }
    turns = current_records(workspace_id, list(before.values()))
    return {
        answer: f"{sentences(turns[turn].text)[-1][-LONGEST_QUESTION:]} "
        for answer, turn in before.items()
        if turn in turns
    }
