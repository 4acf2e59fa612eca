"""What a caller asks of a recall or a search, and the timing of its stages."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime
from time import perf_counter
from typing import Any
from uuid import UUID

from django.utils import timezone

from layers.core.models import Depth, Layer, Sensitivity, Workspace
from layers.core.policy import policy_of
from layers.core.sensitive_data import guard, in_the_clear
from layers.working.posting import without_asked_secret

LONGEST_QUERY = 50_000
LARGEST_BUDGET = 100_000


@dataclass(frozen=True)
class Filters:
    """Conditions that a memory must meet to be searched at all."""

    kinds: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None
    agent_id: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Heard:
    """The memories that a conversation has been given already, or has marked as understood."""

    loads: Mapping[UUID, int] = field(default_factory=dict)
    """How many of its recent turns loaded each memory."""
    understood: frozenset[UUID] = frozenset()

    def as_json(self) -> dict[str, Any]:
        loads = {str(pk): count for pk, count in self.loads.items()}
        return {"loads": loads, "understood": sorted(map(str, self.understood))}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Heard":
        loads = {UUID(pk): count for pk, count in stored.get("loads", {}).items()}
        return cls(loads, frozenset(map(UUID, stored.get("understood", ()))))


@dataclass(frozen=True, kw_only=True)
class Ask:
    """A request for a recall or a search: who asks what, and which memories they may see."""

    workspace: Workspace
    user_id: str
    query: str
    conversation_id: str = ""
    agent_id: str = ""
    at: datetime | None = None
    depth: str = Depth.FAST
    layers: Sequence[str] = tuple(Layer.values)
    filters: Filters = field(default_factory=Filters)
    among: Sequence[UUID] | None = None
    """See only these memories. A trace does not list them."""
    include_archived: bool = False
    sensitivity: str = Sensitivity.NORMAL
    """The least that its trace gets."""
    as_of: datetime | None = None
    """See only what had been said, and still held, at this time."""
    facts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """What the workspace's rules are matched against."""
    tools: Collection[str] | None = None
    """The agent's tools. If they are listed, a skill that needs another is withheld."""
    brief: bool = False
    """Give what seldom changes apart from the block for this turn."""
    steady_budget: int | None = None
    """What the brief takes its share of, if this turn's own budget varies."""
    in_window: Collection[UUID] = ()
    """Memories whose words the prompt holds already."""
    heard: Heard = field(default_factory=Heard)
    """For a replay: what the conversation had had of each candidate. An agent's recall looks it up."""
    completed_as: str = ""
    """For a replay: what this follow-up was completed to."""
    stored_by: datetime | None = None
    """For a diagnosis: see only what the hub had stored by then."""
    also: UUID | None = None
    """For a diagnosis: score this memory too, whatever its state and however far it is from the query."""

    @property
    def may_wake(self) -> bool:
        """Whether it may bring forgotten memories back. A look through the archive, or at the past, does not."""
        return not self.include_archived and self.as_of is None

    def guarded(self) -> "Ask":
        """Return it with credentials removed and identifiers masked, as in the memories that it should match."""
        said = without_asked_secret(self.query, self.workspace, self.user_id, self.conversation_id)
        query = guard(said, rules=policy_of(self.workspace).privacy, asked=self.sensitivity)
        filters = replace(self.filters, metadata=in_the_clear(self.filters.metadata, self.workspace))
        return replace(self, query=query.text, sensitivity=query.sensitivity, filters=filters)

    def moment(self) -> datetime:
        """When it is asked, in the asker's own time zone."""
        return self.at or timezone.localtime(timezone=self.workspace.zone)


Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class Stopwatch:
    """Times the stages of a recall, in milliseconds."""

    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self._last = perf_counter()

    def lap(self, stage: str) -> None:
        """Add the time since the last lap to this stage."""
        now = perf_counter()
        self.laps[stage] = round(self.laps.get(stage, 0) + 1000 * (now - self._last), 2)
        if listener := _listener.get():
            listener(stage, now - self._last)
        self._last = now


@contextmanager
def reporting_laps(listener: Listener) -> Iterator[None]:
    """Within the block, tell the listener of each stage as it ends, with its seconds."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
