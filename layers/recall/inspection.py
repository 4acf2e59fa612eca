"""A past recall as it was, put together again from its trace."""

from dataclasses import dataclass, replace
from datetime import timedelta
from uuid import UUID

from layers.core.models import State, Trace
from layers.recall import block, first_block
from layers.recall.records import Record, past_records
from layers.recall.tracing import TracedCandidate, candidates_of, checksum


@dataclass(frozen=True)
class Inspection:
    trace: Trace
    candidates: list[TracedCandidate]
    records: dict[UUID, Record]
    """Each candidate at the version that was scored. One that has since been deleted is missing."""
    context: str

    @property
    def exact(self) -> bool:
        """Whether `context` is, to the byte, what the agent was given."""
        return checksum(self.context) == self.trace.block_checksum


def inspect(trace: Trace) -> Inspection:
    candidates = candidates_of(trace)
    records = past_records(trace.workspace_id, {candidate.memory_id: candidate.version for candidate in candidates})
    loaded = [records[pk] for pk in trace.loaded if pk in records]
    return Inspection(trace, candidates, records, _as_given(trace, loaded))


def _as_given(trace: Trace, loaded: list[Record]) -> str:
    """The block that has the trace's checksum, or else the likeliest.

    A forgotten memory may have read as active, though it slept on. The first release had other markup and last days.
    """
    awake = [replace(one, state=State.ACTIVE) if one.state == State.ARCHIVED else one for one in loaded]
    if "brief" in trace.budget:
        brief, more = trace.loaded[: trace.budget["brief"]], trace.budget["told"]
        blocks = [block.joined(*block.render_apart(records, brief, more=more)) for records in (loaded, awake)]
    else:
        blocks = [first_block.render(records) for records in (loaded, awake, map(_with_day_guessed, loaded))]
    return next((one for one in blocks if checksum(one) == trace.block_checksum), blocks[0])


def _with_day_guessed(record: Record) -> Record:
    if record.card is None or record.valid_until is None:
        return record
    guess = max((record.valid_until - timedelta(hours=12)).date(), record.said_on)
    return replace(record, card=record.card | {"last_day": guess.isoformat()})
