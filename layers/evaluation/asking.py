"""How a golden question is asked, as JSON: everything of an `Ask` but its workspace, user and query."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

from layers.core.models import Depth, Layer
from layers.recall.asks import Ask, Filters


class Manner(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True)

    at: datetime
    """It is fixed, so that "yesterday" is the same day in every run."""
    conversation_id: str = ""
    agent_id: str = ""
    completed_as: str = ""
    depth: str = Depth.FAST
    layers: list[str] = list(Layer.values)
    filters: Filters = Filters()
    include_archived: bool = False
    as_of: datetime | None = None
    facts: dict[str, list[str]] = {}
    tools: list[str] | None = None

    @classmethod
    def of(cls, ask: Ask) -> "Manner":
        return cls.model_validate(ask)

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)
