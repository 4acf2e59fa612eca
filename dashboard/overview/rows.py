"""The rows behind a figure."""

from dataclasses import dataclass

from dashboard.links import list_url
from dashboard.overview.period import Period
from layers.core.models import Feedback, Job, Memory, Trace


@dataclass(frozen=True)
class Rows:
    workspace_id: int
    period: Period
    agent: str | None = None
    """None is every agent, and an empty name is the calls that gave none."""

    def turns(self, **filters: object) -> str:
        return list_url(Trace, self.workspace_id, origin=Trace.Origin.API, **self._days, **self._agent, **filters)

    def memories(self, **filters: object) -> str:
        stored = {f"stored_{end}": day for end, day in self._days.items()}
        return list_url(Memory, self.workspace_id, **stored, **self._agent, **filters)

    def feedback(self) -> str:
        return list_url(Feedback, self.workspace_id, origin=Trace.Origin.API, **self._days, **self._agent)

    def jobs(self) -> str:
        return list_url(Job, self.workspace_id, **self._days)

    @property
    def _days(self) -> dict[str, object]:
        return {"since": self.period.first, "until": self.period.last}

    @property
    def _agent(self) -> dict[str, object]:
        return {"agent": self.agent, "no_agent": self.agent == ""}
