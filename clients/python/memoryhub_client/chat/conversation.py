"""The hub's part in a chat: a recall before each turn and a post after it. Neither may stop the chat."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, TypeVar

from .. import options, wire
from ..errors import HubError, Refused, Unavailable
from ..operations import Operations, with_id
from ..outbox import Unsent, logger
from ..plans import Plan
from ..results import Recalled
from . import messages as chat

T = TypeVar("T")

REST_SECONDS = 10
LATE_SECONDS = 1


@dataclass(frozen=True)
class Turn:
    prompt: list[Any]
    said: list[dict[str, Any]]
    trace_id: str | None


@dataclass
class Post:
    """A finished turn, as the JSON of its messages, which can be sent any number of times."""

    hub: Operations
    user_id: str
    conversation_id: str
    writing: options.Writing
    messages: bytes
    said_at: datetime = field(default_factory=lambda: datetime.now().astimezone())

    def send(self, seconds: float) -> Plan[object]:
        messages = json.loads(self.messages)
        # The hub dates a message by its arrival, which will not do for one that has waited.
        if datetime.now().astimezone() - self.said_at > timedelta(seconds=LATE_SECONDS):
            messages = [{"at": self.said_at} | message for message in messages]
        try:
            return (yield from self._add(messages, seconds))
        except Refused as error:
            if not (error.field or "").endswith(".trace_id"):
                raise
        # The hub has lost the recall, in a crash or a restore. The words matter more than their tie to it.
        return (yield from self._add([message | {"trace_id": None} for message in messages], seconds))

    def _add(self, messages: list[dict[str, Any]], seconds: float) -> Plan[object]:
        hub = self.hub.with_options(timeout=seconds)
        return Operations.add_messages.plan(
            hub, messages, user_id=self.user_id, conversation_id=self.conversation_id, **self.writing
        )


@dataclass
class Conversation:
    hub: Operations
    user_id: str
    conversation_id: str
    recalling: options.Recalling
    writing: options.Writing
    on_recall: Callable[[Recalled], object] | None
    on_error: Callable[[HubError], object] | None
    retry_timeout: float
    _latest: tuple[str, Recalled | None] = ("", None)

    def begin(self, messages: list[Any], tools: Any) -> Plan[Turn]:
        query, (asked, recalled) = chat.query_of(messages), self._latest
        # The calls of a tool loop share one recall, so that the task has one trace and keeps its skill.
        if not (recalled and asked == query and messages and chat.field(messages[-1], "role") == "tool"):
            recalled = yield from self._recall(query, tools)
            self._latest = query, recalled
        return Turn(
            prompt=chat.with_memory(messages, recalled["brief"], recalled["context"]) if recalled else messages,
            said=[with_id(message) for message in chat.unanswered(messages)],
            trace_id=recalled["trace_id"] if recalled else None,
        )

    def finish(self, turn: Turn, reply: dict[str, Any] | None) -> Plan[None]:
        """Hand the turn to the client's outbox, and wait for it to be stored unless the hub has just been slow."""
        messages = turn.said + ([with_id({**reply, "trace_id": turn.trace_id})] if reply else [])
        if not messages:
            return
        try:
            frozen = wire.encode(messages)  # the caller may change its messages while they wait
        except (TypeError, ValueError) as error:
            self._report("A turn is not stored", Refused(str(error)))
            return
        post = Post(self.hub, self.user_id, self.conversation_id, self.writing, frozen)
        unsent = Unsent(self.hub.owner(self.user_id), post.send, len(frozen), self.retry_timeout, self.on_error)
        errors = yield from self.hub.outbox.deliver(unsent, seconds=0 if self._is_resting() else self.hub.timeout)
        for failure in errors:
            self._rest_after(failure)
            if self.on_error:
                self.on_error(failure)

    def flush(self) -> Plan[int]:
        """Give this user's unsent turns one `timeout` to be stored. What is left stays in the outbox."""
        return self.hub.outbox.flush(self.hub.timeout, self.hub.owner(self.user_id))

    def _recall(self, query: str, tools: Any) -> Plan[Recalled | None]:
        more: options.Recalling = {"conversation_id": self.conversation_id, "tools": chat.tool_names(tools)}
        more.update(self.recalling)
        try:
            recalled = yield from self._unless_down(
                Operations.recall.plan(self.hub, query, user_id=self.user_id, brief=True, **more)
            )
        except HubError as error:
            self._report("The chat goes on without memory", error)
            return None
        if self.on_recall:
            self.on_recall(recalled)
        return recalled

    def _unless_down(self, plan: Plan[T]) -> Plan[T]:
        if self._is_resting():
            raise Unavailable(f"The hub was unavailable less than {REST_SECONDS} s ago.")
        try:
            return (yield from plan)
        except HubError as error:
            self._rest_after(error)
            raise

    def _is_resting(self) -> bool:
        return time.monotonic() < self.hub.outage.until

    def _rest_after(self, error: HubError) -> None:
        # An error that was answered cost no wait, and may concern this one request.
        if isinstance(error, Unavailable) and error.status in (None, 504):
            self.hub.outage.until = time.monotonic() + REST_SECONDS

    def _report(self, consequence: str, error: HubError) -> None:
        logger.warning("MemoryHub: %s. %s", consequence, error)
        if self.on_error:
            self.on_error(error)
