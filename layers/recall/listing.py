"""The trace of a search that has no gate or budget, and gives a plain list."""

from collections.abc import Sequence
from dataclasses import replace

from layers.core import inference
from layers.core.models import Layer, Trace
from layers.recall import block, tracing
from layers.recall.outcomes import Decision, Outcome
from layers.recall.records import Record


def save_listing(trace: Trace, decisions: Sequence[Decision]) -> None:
    """Complete it as a recall whose budget was just what it took, and store it."""
    records = block.in_reading_order([one.candidate.record for one in decisions if one.outcome == Outcome.LOADED])
    costs = {record.id: _cost(record) for record in records}
    used = {layer: sum(costs[one.id] for one in records if one.layer == layer) for layer in Layer.values}
    context = block.render(records)
    trace.gate, trace.loaded, trace.block_checksum = Trace.Gate.PASSED, list(costs), tracing.checksum(context)
    trace.tokens = inference.count_tokens(context)
    frame = max(trace.tokens - sum(used.values()), 0)
    trace.budget = {
        "total": frame + sum(used.values()),
        "frame": frame,
        "shares": used,
        "used": used,
        "brief": 0,
        "told": 0,
    }
    trace.candidates = tracing.pack_candidates(
        [replace(one, tokens=costs.get(one.candidate.record.id, 0)) for one in decisions]
    )
    tracing.save_trace(trace)


def _cost(record: Record) -> int:
    return inference.count_tokens(block.item(record) + "\n")
