"""Storing a recall as a trace, and putting it together again from that."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any
from uuid import UUID

from layers.core.models import State, Trace
from layers.core.sql import insert
from services.recall import block, odds
from services.recall.always_loaded import ALWAYS, Ground
from services.recall.ranking import CandidateDecision, CandidateOutcome
from services.recall.records import Record, past_records

# --- The stored form: one row, with its candidates as ids, versions and numbers

# In the order of their ids, so that two recalls cannot deadlock.
_COUNT_USE = """
    INSERT INTO core_usage (memory_id, loads, last_loaded_at)
    SELECT id, 1, now() FROM core_memory WHERE id = ANY(%(loaded)s::uuid[]) ORDER BY id FOR KEY SHARE
    ON CONFLICT (memory_id) DO UPDATE SET loads = core_usage.loads + 1, last_loaded_at = now()
"""


@dataclass(frozen=True)
class TracedCandidate:
    """A candidate as its trace holds it: its numbers and its outcome, without its text."""

    memory_id: UUID
    version: int
    layer: str
    outcome: CandidateOutcome
    because_of: UUID | None
    ground: Ground | None
    tokens: int
    cosine: float
    relevance: float
    signals: dict[str, float]
    factors: dict[str, float] = field(default_factory=dict)
    """What each adds to the logit of its odds."""

    @property
    def odds(self) -> float | None:
        """Its odds of being of use. None for what was not ranked, and in the first release's traces."""
        return odds.of_factors(self.factors) if self.factors else None

    @property
    def score(self) -> float:
        return round(sum(self.signals.values()), 3)

    @property
    def is_standing(self) -> bool:
        """Whether it should always load."""
        return self.ground in ALWAYS


def pack_candidates(decisions: Sequence[CandidateDecision]) -> dict[str, Any]:
    """Pack the decisions for `Trace.candidates`, as rows without field names, which would be most of its size."""
    names = list(dict.fromkeys(name for decision in decisions for name in decision.candidate.contributions))
    factors = list(dict.fromkeys(name for decision in decisions for name in decision.candidate.factors))
    rows = [
        [
            str(decision.candidate.record.id),
            decision.candidate.record.version,
            decision.candidate.record.layer,
            decision.outcome,
            decision.because_of and str(decision.because_of),
            decision.candidate.ground,
            decision.tokens,
            decision.candidate.cosine,
            decision.candidate.relevance,
            [decision.candidate.contributions.get(name, 0) for name in names],
            *(decision.candidate.factors.get(name, 0) for name in factors),
        ]
        for decision in decisions
    ]
    return {"signals": names, "factors": factors, "rows": rows}


def candidates_of(trace: Trace) -> list[TracedCandidate]:
    """Unpack what `pack_candidates` stored."""
    names, factors, rows = trace.candidates["signals"], trace.candidates.get("factors", []), trace.candidates["rows"]
    return [
        TracedCandidate(
            memory_id=UUID(pk),
            version=version,
            layer=layer,
            outcome=CandidateOutcome(outcome),
            because_of=UUID(because_of) if because_of else None,
            ground=Ground(ground) if ground else None,
            tokens=tokens,
            cosine=cosine,
            relevance=relevance,
            signals={name: part for name, part in zip(names, parts, strict=True) if part},
            factors={name: part for name, part in zip(factors, others, strict=True) if part},
        )
        for pk, version, layer, outcome, because_of, ground, tokens, cosine, relevance, parts, *others in rows
    ]


def standing_left_out(trace: Trace) -> int:
    """How many memories should always load and had no room. A trace of the first release has no such count."""
    return int(trace.budget.get("standing", {}).get("left_out", 0))


def checksum(block: str) -> int:
    return zlib.crc32(block.encode())


def save_trace(trace: Trace) -> None:
    """Store a trace, and count its loads as use unless a person was only trying the query out."""
    insert(trace, also=_COUNT_USE if trace.loaded and trace.origin == Trace.Origin.API else "")


# --- A past recall, put together again


@dataclass(frozen=True)
class Inspection:
    """A past recall with its memories as they were, and the block that they made."""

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
    """Put a past recall together again from its trace and the memories' revisions."""
    candidates = candidates_of(trace)
    records = past_records(trace.workspace_id, {candidate.memory_id: candidate.version for candidate in candidates})
    loaded = [records[pk] for pk in trace.loaded if pk in records]
    return Inspection(trace, candidates, records, _as_given(trace, loaded))


def _as_given(trace: Trace, loaded: list[Record]) -> str:
    """Render the block that has the trace's checksum, or else the likeliest.

    A forgotten memory may have read as active, though it slept on. The first release had other markup and last days.
    """
    awake = [replace(one, state=State.ACTIVE) if one.state == State.ARCHIVED else one for one in loaded]
    if "brief" in trace.budget:
        brief, more = trace.loaded[: trace.budget["brief"]], trace.budget["told"]
        blocks = [block.joined(*block.render_apart(records, brief, more=more)) for records in (loaded, awake)]
    else:
        blocks = [block.render_first_release(records) for records in (loaded, awake, map(_with_day_guessed, loaded))]
    return next((one for one in blocks if checksum(one) == trace.block_checksum), blocks[0])


def _with_day_guessed(record: Record) -> Record:
    """Give a card the last day that the first release showed, which did not know the speaker's time zone."""
    if record.card is None or record.valid_until is None:
        return record
    guess = max((record.valid_until - timedelta(hours=12)).date(), record.said_on)
    return replace(record, card=record.card | {"last_day": guess.isoformat()})
