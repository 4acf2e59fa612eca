"""What a caller asks for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils import timezone

from layers.core.guarding import guard
from layers.core.models import Depth, Layer, Sensitivity, Workspace
from layers.core.policy import policy_of
from layers.core.remarks import in_the_clear
from layers.working.asked_secrets import without_asked_secret

LONGEST_QUERY = 50_000
LARGEST_BUDGET = 100_000


@dataclass(frozen=True)
class Filters:
    kinds: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None
    agent_id: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Heard:
    """What a conversation has had already."""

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
        """Looking through the archive, or at the past, brings no forgotten memory back."""
        return not self.include_archived and self.as_of is None

    def guarded(self) -> "Ask":
        """As it is searched for and traced, so that it matches what was guarded when it was stored."""
        said = without_asked_secret(self.query, self.workspace, self.user_id, self.conversation_id)
        query = guard(said, rules=policy_of(self.workspace).privacy, asked=self.sensitivity)
        filters = replace(self.filters, metadata=in_the_clear(self.filters.metadata, self.workspace))
        return replace(self, query=query.text, sensitivity=query.sensitivity, filters=filters)

    def moment(self) -> datetime:
        """When it is asked, in the asker's own time zone."""
        return self.at or timezone.localtime(timezone=self.workspace.zone)
