"""The hub's answers: plain dicts, typed. A hub may send more fields; its /api/docs describes them all."""

from typing import Any, Literal, TypeAlias, TypedDict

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
