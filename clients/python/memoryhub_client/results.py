"""The types of the operations' optional arguments and of their answers."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Required, TypeAlias, TypedDict

# --- The hub's answers: plain dicts, typed. A hub may send more fields; its /api/docs describes them all.

Layer: TypeAlias = Literal["episodic", "semantic", "procedural"]
State: TypeAlias = Literal["active", "disputed", "superseded", "archived"]
SkillState: TypeAlias = Literal["candidate", "canary", "active", "rejected", "retired"]
Sensitivity: TypeAlias = Literal["normal", "medium", "high"]


class Source(TypedDict):
    conversation_id: str
    message_id: str


class Memory(TypedDict):
    id: str
    layer: Layer
    kind: str
    user_id: str | None
    agent_id: str | None
    speaker: str
    text: str
    withheld: bool
    state: State
    outdated: bool
    pinned: bool
    confidence: float
    version: int
    at: str
    said_on: str
    happened_on: str | None
    valid_until: str | None
    sources: list[Source]
    metadata: dict[str, Any]
    sensitivity: Sensitivity
    card: dict[str, Any] | None


class ScoredMemory(Memory):
    score: float


class LeftOut(TypedDict):
    """The pinned memories, standing instructions and rules that the budget had no room for."""

    count: int
    memories: list[dict[str, str]]


class Recalled(TypedDict):
    trace_id: str
    context: str
    brief: str
    tokens: int
    summary: str
    memories: list[ScoredMemory]
    left_out: LeftOut
    more: int


class Context(TypedDict):
    trace_id: str
    messages: list[Any]
    tokens: int
    memories: list[ScoredMemory]
    left_out: LeftOut
    more: int


class Receipt(TypedDict):
    accepted: int
    duplicates: int
    job_id: str | None


class RunReceipt(TypedDict):
    id: str
    duplicate: bool
    job_id: str | None


class ForgottenMemory(TypedDict):
    id: str
    text: str | None


class Forgotten(TypedDict):
    """What a user's request to forget took. `memories` is empty if nothing was found, or it was off the record."""

    message_id: str
    off_the_record: bool
    memories: list[ForgottenMemory]
    restored_ids: list[str]
    delete_after: str
    deleted_at: str | None


class Job(TypedDict):
    id: str
    state: Literal["queued", "running", "done", "failed"]
    error: str | None
    forgotten: list[Forgotten]


class Revision(TypedDict):
    version: int
    text: str
    state: State
    actor: str
    reason: str
    created_at: str


class Candidate(TypedDict):
    memory_id: str
    score: float
    signals: dict[str, float]
    odds: float | None
    outcome: str


class Trace(TypedDict):
    id: str
    query: str
    context: str
    candidates: list[Candidate]
    timings: dict[str, float]


class Diagnosis(TypedDict):
    verdict: str
    explanation: str
    fix: str
    memory_id: str | None


class Conflict(TypedDict):
    id: str
    user_id: str | None
    state: str
    memories: list[Memory]
    odds: dict[str, float] | None


class Skill(TypedDict):
    id: str
    name: str
    trigger: str
    text: str
    state: SkillState
    version: int
    canary_percent: int
    steps: list[dict[str, Any]]
    parameters: dict[str, Any]
    successes: int
    failures: int
    run_ids: list[str]


# --- The optional arguments of the operations, named as in the API. Times are datetimes or ISO 8601 strings.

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
