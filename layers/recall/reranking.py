"""Deep recall: a cross-encoder reads the query beside each of the best candidates."""

from collections.abc import Sequence
from uuid import UUID

from layers.core import inference
from layers.language.traits import Trait
from layers.recall.index import Row
from layers.recall.query import Query
from layers.recall.records import Record, current_records

# A logit is cut off here and shifted to start at zero, so that being reranked never costs a place.
LOWEST_LOGIT = -8.0
# Of the turn before. The reranker cuts a pair at its end, where the candidate is.
LEAD_IN_CHARACTERS, LEAD_IN_TOKENS = 250, 64


def gains(query: Query, records: Sequence[Record], rows: Sequence[Row], workspace_id: int) -> list[float]:
    """A reply is read after the turn that it answers: "Twice, last spring" says nothing by itself."""

    def line(record: Record, text: str) -> str:
        return f"{record.speaker}: {text}" if query.speakers else text

    answered = _answered(records, rows, workspace_id)
    lead_ins = {reply: f"{line(turn, _end_of(turn.text))} " for reply, turn in answered.items()}
    texts = [lead_ins.get(record.id, "") + line(record, record.text) for record in records]
    return [max(logit, LOWEST_LOGIT) - LOWEST_LOGIT for logit in inference.reranker().logits(query.text, texts)]


def _answered(records: Sequence[Record], rows: Sequence[Row], workspace_id: int) -> dict[UUID, Record]:
    """A speaker's own last turn is left out unless it asks: in a list of facts it is about something else."""
    wanted = {record.id for record in records}
    leading_to = {(row.thread, row.position + 1): row for row in rows}
    before = {
        row.memory_id: turn.memory_id
        for row in rows
        if row.memory_id in wanted
        and (turn := leading_to.get((row.thread, row.position)))
        and (turn.speaker != row.speaker or turn.traits & Trait.ENDS_IN_QUESTION)
    }
    turns = current_records(workspace_id, list(before.values()))
    return {reply: turns[turn] for reply, turn in before.items() if turn in turns}


def _end_of(text: str) -> str:
    end = text[-LEAD_IN_CHARACTERS:]
    while inference.count_tokens(end) > LEAD_IN_TOKENS:
        end = end[len(end) // 8 + 1 :]
    return end
