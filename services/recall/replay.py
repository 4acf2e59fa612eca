"""Asking a past turn's query again, of today's memory or under another policy. Nothing is stored."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from layers.core.models import Layer, Trace
from layers.core.policy import Policy, policy_at
from services.recall.pipeline import rehearse
from services.recall.ranking import CandidateOutcome
from services.recall.records import Record
from services.recall.request import Ask, Filters, Heard
from services.recall.traces import Inspection, TracedCandidate, candidates_of, inspect


@dataclass(frozen=True)
class ReplayChange:
    """A memory that either recall loaded. A side is None where it was not even a candidate."""

    record: Record | None
    """None if it has been deleted."""
    memory_id: UUID
    before: TracedCandidate | None
    after: TracedCandidate | None

    @property
    def kind(self) -> str:
        """One of "added", "dropped", "changed" (loaded at another version) and "same"."""
        was, now = (bool(side and side.outcome is CandidateOutcome.LOADED) for side in (self.before, self.after))
        if was != now:
            return "added" if now else "dropped"
        return "changed" if self.before and self.after and self.before.version != self.after.version else "same"


@dataclass(frozen=True)
class Replay:
    """A past recall beside the same one made now."""

    before: Inspection
    after: Inspection
    changes: list[ReplayChange]
    """The differences first."""

    @property
    def unapplied(self) -> list[str]:
        """The filters of a mem0 or store search, which a recall does not have."""
        return [name for name in ("namespace", "filter") if name in self.before.trace.filters]


def replay(trace: Trace, policy: Policy | None = None, *, budget_tokens: int | None = None) -> Replay:
    """Ask a turn's query again, and compare what loads.

    Without `budget_tokens`, a turn that left its budget to the policy does so again.
    """
    total = trace.budget["total"]
    if budget_tokens is None and total != policy_at(trace.workspace_id, trace.policy_version).budget.total:
        budget_tokens = total
    before, after = inspect(trace), inspect(rehearse(ask_of(trace), policy=policy, budget_tokens=budget_tokens).trace)
    was, now = ({one.memory_id: one for one in side.candidates} for side in (before, after))
    changes = [
        ReplayChange(after.records.get(pk) or before.records.get(pk), pk, was.get(pk), now.get(pk))
        for pk in dict.fromkeys([*after.trace.loaded, *trace.loaded])
    ]
    return Replay(before, after, sorted(changes, key=lambda change: change.kind == "same"))


def ask_of(trace: Trace) -> Ask:
    """Rebuild a turn's request. A follow-up is completed as it was then, since its conversation has moved on."""
    given = trace.filters
    return Ask(
        workspace=trace.workspace,
        user_id=trace.end_user.external_id,
        query=trace.query,
        sensitivity=trace.sensitivity,
        completed_as=trace.rewritten_query if trace.reading.get("completed") else "",
        conversation_id=trace.conversation_id,
        agent_id=trace.agent_id,
        at=_moment(trace.reading.get("at")) or trace.at.astimezone(trace.workspace.zone),
        depth=trace.depth,
        layers=given.get("layers", Layer.values),
        filters=Filters(
            kinds=given.get("kinds", ()),
            since=_moment(given.get("since")),
            until=_moment(given.get("until")),
            agent_id=given.get("agent_id", ""),
            metadata=given.get("metadata", {}),
        ),
        include_archived=given.get("include_archived", False),
        as_of=_moment(given.get("as_of")),
        facts=given.get("facts", {}),
        in_window=tuple(one.memory_id for one in candidates_of(trace) if one.outcome is CandidateOutcome.IN_WINDOW),
        heard=Heard.from_json(trace.reading.get("heard", {})),
        tools=given.get("tools"),
        brief=given.get("brief", False),
    )


def _moment(stored: Any) -> datetime | None:
    return datetime.fromisoformat(stored) if stored else None
