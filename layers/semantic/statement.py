"""A claim as it was made: by whom, when and how firmly."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any
from uuid import UUID

from layers.core.models import Memory, Sensitivity
from layers.language.statements.claim import Claim
from layers.semantic.models import Card, Entity


@dataclass(frozen=True, kw_only=True)
class Statement:
    claim: Claim
    kind: str
    at: datetime
    said_on: date
    origin: str = Card.Origin.SAID
    extractor: str = ""
    """The LLM that worded it, if one did."""
    firmness: float = 0.8
    domains: list[str] = field(default_factory=list)
    valid_until: datetime | None = None
    speaker: str = ""
    """The name of whom "I" means; empty for the user."""
    entity: Entity | None = None
    """Whom it is about, where that is known without reading it."""
    details: dict[str, Any] = field(default_factory=dict)
    episode: Memory | None = None
    message_id: int | None = None
    agent_id: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    sensitivity: str = Sensitivity.NORMAL
    about_id: UUID | None = None
    """Like `entity`, as `Card.about_id` has it."""

    @property
    def utc_offset(self) -> timedelta:
        """That of its end, if it has one: the clocks may change before then."""
        return (self.valid_until or self.at).utcoffset() or timedelta()

    @property
    def is_sealed(self) -> bool:
        return self.sensitivity == Sensitivity.HIGH
