"""The optional arguments of the operations, named as in the API. Times are datetimes or ISO 8601 strings."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Required, TypeAlias, TypedDict

from .results import Layer, Sensitivity, State

Moment: TypeAlias = datetime | str


class Filters(TypedDict, total=False):
    kinds: Sequence[str]
    since: Moment
    until: Moment
    agent_id: str
    metadata: Mapping[str, Any]


class Asking(TypedDict, total=False):
    conversation_id: str | None
    agent_id: str | None
    at: Moment
    as_of: Moment
    depth: Literal["fast", "deep"]
    layers: Sequence[Layer]
    filters: Filters
    include_archived: bool
    tools: Sequence[str | Mapping[str, Any]] | None


class Recalling(Asking, total=False):
    budget_tokens: int | None
    facts: Mapping[str, Any]
    sensitivity: Sensitivity | None


class Writing(TypedDict, total=False):
    agent_id: str | None
    metadata: Mapping[str, Any] | None
    sensitivity: Sensitivity | None


class NewMemory(Writing, total=False):
    kind: str
    at: Moment
    valid_until: Moment
    pinned: bool


class Changes(TypedDict, total=False):
    text: str
    metadata: Mapping[str, Any]
    pinned: bool
    state: Literal["active", "archived"]
    reason: str
    version: int


class Listing(TypedDict, total=False):
    layer: Layer
    kind: str
    state: State
    since: Moment
    as_of: Moment
    agent_id: str


class Reporting(Writing, total=False):
    id: str | None
    trace_id: str | None
    at: Moment


class Step(TypedDict, total=False):
    tool: Required[str]
    arguments: Any
    result: Any
    error: str | bool
