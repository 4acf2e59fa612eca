"""A past recall as it was, put together again from its trace."""

from dataclasses import dataclass
from uuid import UUID

from layers.core.models import Trace
from layers.recall import block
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
    return Inspection(trace, candidates, records, block.render(records[pk] for pk in trace.loaded if pk in records))
