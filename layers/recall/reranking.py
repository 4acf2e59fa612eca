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
# Of the turn before. The reranker cuts a pair at its end, where the candidate is, so it gets less beside a long query.
LEAD_IN_CHARACTERS, LEAD_IN_TOKENS = 250, 64


def gains(query: Query, records: Sequence[Record], rows: Sequence[Row], workspace_id: int) -> list[float]:
    """A reply is read after the turn that it answers: "Twice, last spring" says nothing by itself."""

    def line(record: Record, text: str) -> str:
        return f"{record.speaker}: {text}" if query.speakers else text

    def passage(record: Record) -> str:
        own = line(record, record.text)
        if not (turn := answered.get(record.id)):
            return own
        spare = max(room - inference.count_tokens(line(turn, own)), room // 3)
        return f"{line(turn, _end_of(turn.text, min(spare, LEAD_IN_TOKENS)))} {own}"

    # It reads only the start of a long query.
    reranker, asked = inference.reranker(), f"{query.request} {query.text}".lstrip()
    answered, room = _answered(records, rows, workspace_id), reranker.room_beside(asked)
    logits = reranker.logits(asked, [passage(record) for record in records])
    return [max(logit, LOWEST_LOGIT) - LOWEST_LOGIT for logit in logits]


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


def _end_of(text: str, tokens: int) -> str:
    end = text[-LEAD_IN_CHARACTERS:]
    while inference.count_tokens(end) > tokens:
        end = end[len(end) // 8 + 1 :]
    return end
