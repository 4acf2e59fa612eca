"""The hub's routes, each written once for both clients."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack
from uuid import UUID, uuid4

import httpx

from . import options, outbox, results, transport
from .connection import Connection
from .errors import JobFailed, Unavailable
from .plans import Plan, operation

LARGEST_PAGE = 1000


class Operations(Connection):
    """The methods of `Client` and `AsyncClient`. Each is written as a plan, which `operation` carries out."""

    @operation
    def request(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        params: Mapping[str, Any] | None = None,
        idempotent: bool | None = None,
    ) -> Plan[Any]:
        """Call any route under /api/v1. `idempotent` allows a repeat; by default, only of GET, HEAD and PUT."""
        return self.call(method, path, json=json, params=params, idempotent=idempotent)

    @operation
    def add_messages(
        self, messages: Iterable[Any], *, user_id: str, conversation_id: str, **more: Unpack[options.Writing]
    ) -> Plan[results.Receipt]:
        """Post new chat messages. One without an `id` is given one, so to resend history, give ids of your own.

        Give `"own_words": False` to a user message that the user did not write. It makes, ends and forgets no fact.
        """
        if isinstance(messages, str | Mapping):
            raise TypeError('`messages` is a list, such as [{"role": "user", "content": "Hello"}].')
        named = [with_id(message) for message in messages]
        return self._post("messages", True, messages=named, user_id=user_id, conversation_id=conversation_id, **more)

    @operation
    def flush(self, *, timeout: float = outbox.FLUSH_SECONDS) -> Plan[int]:
        """Send the turns that wrapped chats could not store, for at most `timeout` seconds. Gives how many remain."""
        return self.outbox.flush(timeout)

    @operation
    def job(self, job_id: str) -> Plan[results.Job]:
        """How far a post has got. Once it is done, `forgotten` says what the user's requests to forget took."""
        return self.call("GET", f"jobs/{_id(job_id)}")

    @operation
    def wait(self, receipt: results.Receipt | results.RunReceipt | str, *, timeout: float = 60) -> Plan[None]:
        """Return once what was posted can be recalled. Takes a receipt or a job's id; may raise `JobFailed`."""
        job_id = receipt if isinstance(receipt, str) else receipt["job_id"]
        deadline, pause = time.monotonic() + timeout, 0.02
        while job_id is not None:
            job = yield from Operations.job.plan(self, job_id)
            if job["state"] == "done":
                return
            if job["state"] == "failed":
                raise JobFailed(f"Job {job_id} failed: {job['error']}")
            if (left := deadline - time.monotonic()) <= 0:
                raise Unavailable(
                    f"Job {job_id} is still {job['state']} after {timeout:g} s. {job['error'] or ''}".strip()
                )
            pause = min(pause * 1.5, 1)
            yield min(pause, left)

    @operation
    def recall(
        self, query: str, *, user_id: str, brief: bool = False, **more: Unpack[options.Recalling]
    ) -> Plan[results.Recalled]:
        """The few memories that belong in the next prompt. `context` is the block to put there; it may be empty.

        With `brief`, what seldom changes comes apart from it, in a block for the system prompt.
        """
        return self._post("recall", query=query, user_id=user_id, brief=brief or None, **more)

    @operation
    def context(
        self, query: str, *, user_id: str, system: str | None = None, **more: Unpack[options.Recalling]
    ) -> Plan[results.Context]:
        """All of a model's `messages` within one budget: the system prompt, memory, the conversation and the query."""
        return self._post("context", query=query, user_id=user_id, system=system, **more)

    @operation
    def search(
        self, query: str, *, user_id: str, limit: int = 10, **more: Unpack[options.Asking]
    ) -> Plan[list[results.ScoredMemory]]:
        """The ranking alone, best first: no threshold, budget or trace."""
        return self._field("results", self._post("search", True, query=query, user_id=user_id, limit=limit, **more))

    @operation
    def trace(self, trace_id: str) -> Plan[results.Trace]:
        """Why a recall loaded what it did, and dropped the rest."""
        return self.call("GET", f"traces/{_id(trace_id)}")

    @operation
    def why_not(
        self, trace_id: str, text: str | None = None, *, memory_id: str | None = None
    ) -> Plan[results.Diagnosis]:
        """Why a recall did not load something, given in your own words or by its id."""
        return self._post(f"traces/{_id(trace_id)}/why-not", True, text=text, memory_id=memory_id)

    @operation
    def feedback(
        self,
        trace_id: str,
        memory_id: str,
        verdict: Literal["helpful", "irrelevant", "wrong", "outdated", "understood"],
    ) -> Plan[None]:
        """Judge a memory that a recall loaded."""
        yield from self._post(f"traces/{_id(trace_id)}/feedback", True, memory_id=memory_id, verdict=verdict)

    @operation
    def memories(
        self, *, user_id: str | None, limit: int | None = None, **more: Unpack[options.Listing]
    ) -> Plan[list[results.Memory]]:
        """A user's memories, or with None the workspace's own, newest first. All of them, unless `limit` is given."""
        owner = {"scope": "workspace"} if user_id is None else {"user_id": user_id}
        return self._list("memories", limit, **owner, **more)

    @operation
    def add_memory(self, text: str, *, user_id: str, **more: Unpack[options.NewMemory]) -> Plan[results.Memory]:
        """Write one fact at once, worded as the user would. The answer may be an older card that this confirms."""
        return self._post("memories", text=text, user_id=user_id, **more)

    @operation
    def memory(self, memory_id: str) -> Plan[results.Memory]:
        """Read one memory."""
        return self.call("GET", f"memories/{_id(memory_id)}")

    @operation
    def update_memory(self, memory_id: str, **changes: Unpack[options.Changes]) -> Plan[results.Memory]:
        """Correct, pin, archive or restore. With `version`, it is refused if someone else got there first."""
        return self.call("PATCH", f"memories/{_id(memory_id)}", json=changes)

    @operation
    def delete_memory(self, memory_id: str) -> Plan[dict[str, int]]:
        """Delete it, and its statement wherever that stands, for good. Gives how many of each thing went."""
        return self._field("deleted", self.call("DELETE", f"memories/{_id(memory_id)}"))

    @operation
    def history(self, memory_id: str) -> Plan[list[results.Revision]]:
        """A memory's versions, newest first."""
        return self._list(f"memories/{_id(memory_id)}/history")

    @operation
    def erase_user(self, user_id: str) -> Plan[dict[str, int]]:
        """Erase all that the workspace holds of a user, for good. Gives how many of each thing went."""
        outbox.discard(self.owner(user_id))
        return self._field("deleted", self._post("erasures", user_id=user_id))

    @operation
    def conflicts(self, *, user_id: str | None = None, limit: int | None = None) -> Plan[list[results.Conflict]]:
        """The open conflicts of one user, or of all."""
        return self._list("conflicts", limit, user_id=user_id)

    @operation
    def resolve_conflict(self, conflict_id: str, *, keep: Sequence[str], reason: str = "") -> Plan[results.Conflict]:
        """Keep one of its memories, both or neither. Takes a reviewer's key."""
        return self._post(f"conflicts/{_id(conflict_id)}/resolve", keep=keep, reason=reason)

    @operation
    def report_run(
        self,
        task: str,
        *,
        user_id: str,
        outcome: Literal["success", "failure"],
        steps: Sequence[options.Step] | None = None,
        messages: Sequence[Any] | None = None,
        **more: Unpack[options.Reporting],
    ) -> Plan[results.RunReceipt]:
        """Report a finished task, by its `steps` or by its chat `messages`. Skills are learned from these."""
        more["id"] = more.get("id") or uuid4().hex
        return self._post(
            "runs", True, task=task, user_id=user_id, outcome=outcome, steps=steps, messages=messages, **more
        )

    @operation
    def skills(self, *, state: results.SkillState | None = None, limit: int | None = None) -> Plan[list[results.Skill]]:
        """Every version of the workspace's skills, newest first."""
        return self._list("skills", limit, state=state)

    @operation
    def approve_skill(self, skill_id: str, *, canary_percent: int, reason: str = "") -> Plan[results.Skill]:
        """Release it to a share of tasks; 100 makes it active. This and the next three take a reviewer's key."""
        return self._post(f"skills/{_id(skill_id)}/approve", canary_percent=canary_percent, reason=reason)

    @operation
    def reject_skill(self, skill_id: str, *, reason: str = "") -> Plan[results.Skill]:
        """Reject a candidate or a canary."""
        return self._post(f"skills/{_id(skill_id)}/reject", reason=reason)

    @operation
    def promote_skill(self, skill_id: str, *, reason: str = "") -> Plan[results.Skill]:
        """Make a canary active."""
        return self._post(f"skills/{_id(skill_id)}/promote", reason=reason)

    @operation
    def roll_back_skill(self, skill_id: str, *, reason: str = "") -> Plan[results.Skill]:
        """Retire a released version, and restore the one before it."""
        return self._post(f"skills/{_id(skill_id)}/rollback", reason=reason)

    def _post(self, path: str, idempotent: bool = False, /, **fields: Any) -> Plan[Any]:
        return self.call("POST", path, json=transport.given(fields), idempotent=idempotent)

    def _list(self, path: str, limit: int | None = None, /, **params: Any) -> Plan[list[Any]]:
        """Read a list page by page, up to `limit` rows."""
        rows: list[Any] = []
        while limit is None or len(rows) < limit:
            size = LARGEST_PAGE if limit is None else min(limit - len(rows), LARGEST_PAGE)
            page = yield from self.call("GET", path, params=params | {"limit": size})
            rows += page["results"]
            if not page["next"]:
                break
            # Only the cursor: behind a proxy the link may name another host, which must not get the key.
            params["cursor"] = httpx.URL(page["next"]).params["cursor"]
        return rows

    @staticmethod
    def _field(name: str, plan: Plan[Any]) -> Plan[Any]:
        return (yield from plan)[name]


def with_id(message: Any) -> dict[str, Any]:
    """Copy a message as a dict with an id, by which the hub knows it again if it is sent twice."""
    fields = transport.plain(message) if isinstance(message, Mapping) else {"content": None} | transport.plain(message)
    return {**fields, "id": fields.get("id") or uuid4().hex}


def _id(value: str) -> UUID:
    """Check that an id is a UUID. Ids often come from a model, and go into a path."""
    try:
        return UUID(str(value))
    except ValueError:
        raise ValueError(f"The hub's ids are UUIDs, and {value!r:.60} is not one.") from None
