"""How a golden question is asked, as JSON: everything of an `Ask` but its workspace, user and query."""

import json
from datetime import datetime
from typing import Any

from pydantic import AwareDatetime, BaseModel, ConfigDict

from layers.core.models import Depth, Layer
from layers.language.text import is_storable
from layers.recall.asks import Ask, Filters


class Manner(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True, extra="forbid", allow_inf_nan=False)

    at: AwareDatetime
    """It is fixed, so that "yesterday" is the same day in every run."""
    conversation_id: str = ""
    agent_id: str = ""
    completed_as: str = ""
    depth: Depth = Depth.FAST
    layers: list[Layer] = list(Layer)
    filters: Filters = Filters()
    include_archived: bool = False
    as_of: AwareDatetime | None = None
    facts: dict[str, list[str]] = {}
    tools: list[str] | None = None

    @classmethod
    def of(cls, ask: Ask) -> "Manner":
        return cls.model_validate(ask)

    @classmethod
    def read(cls, text: str, *, at: datetime, agent_id: str) -> "Manner":
        """From the JSON of an export."""
        given = {**json.loads(text), "at": at, "agent_id": agent_id}
        written = json.dumps(given, ensure_ascii=False, allow_nan=False, default=str)
        if not is_storable(written) or "\\u0000" in written:
            raise ValueError("It holds a character that cannot be stored.")
        return cls.model_validate(given)

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)
