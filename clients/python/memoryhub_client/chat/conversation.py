"""The hub's part in a chat: a recall before each turn and a post after it. Neither may stop the chat."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from .. import options
from ..errors import HubError, Unavailable
from ..operations import Operations, with_id
from ..plans import Plan
from ..results import Recalled
from . import messages as chat

logger = logging.getLogger("memoryhub_client")
T = TypeVar("T")

REST_SECONDS = 10
MOST_UNSENT = 200


@dataclass(frozen=True)
class Turn:
    prompt: list[Any]
    said: list[dict[str, Any]]
    trace_id: str | None


@dataclass
class Conversation:
    hub: Operations
    user_id: str
    conversation_id: str
    recalling: options.Recalling
    writing: options.Writing
    on_recall: Callable[[Recalled], object] | None
    on_error: Callable[[HubError], object] | None
    _latest: tuple[str, Recalled | None] = ("", None)
    _unsent: deque[list[dict[str, Any]]] = field(default_factory=deque)

    def begin(self, messages: list[Any], tools: Any) -> Plan[Turn]:
        query, (asked, recalled) = chat.query_of(messages), self._latest
        # The calls of a tool loop share one recall, so that the task has one trace and keeps its skill.
        if not (recalled and asked == query and messages and chat.field(messages[-1], "role") == "tool"):
            recalled = yield from self._recall(query, tools)
            self._latest = query, recalled
        return Turn(
            prompt=chat.with_block(messages, recalled["context"] if recalled else ""),
            said=[with_id(message) for message in chat.unanswered(messages)],
            trace_id=recalled["trace_id"] if recalled else None,
        )

    def finish(self, turn: Turn, reply: dict[str, Any] | None) -> Plan[None]:
        messages = turn.said + ([with_id({**reply, "trace_id": turn.trace_id})] if reply else [])
        if messages:
            self._unsent.append(messages)
        while (oldest := self._take()) and (yield from self._post(oldest)):
            pass

    def _take(self) -> list[dict[str, Any]] | None:
        try:
            return self._unsent.popleft()
        except IndexError:  # not asked beforehand, since threads may share the queue
            return None

    def _recall(self, query: str, tools: Any) -> Plan[Recalled | None]:
        more: options.Recalling = {"conversation_id": self.conversation_id, "tools": chat.tool_names(tools)}
        more.update(self.recalling)
        try:
            recalled = yield from self._unless_down(
                Operations.recall.plan(self.hub, query, user_id=self.user_id, **more)
            )
        except HubError as error:
            self._report("The chat goes on without memory", error)
            return None
        if self.on_recall:
            self.on_recall(recalled)
        return recalled

    def _post(self, messages: list[dict[str, Any]]) -> Plan[bool]:
        """False if the hub is down."""
        post = Operations.add_messages.plan(
            self.hub, messages, user_id=self.user_id, conversation_id=self.conversation_id, **self.writing
        )
        try:
            yield from self._unless_down(post)
        except HubError as error:
            # A 500 may be this turn's own doing, and keeping it would then hold up all that follow.
            if isinstance(error, Unavailable) and error.status != 500:
                self._keep(messages, error)
                return False
            self._report("A turn was not stored", error)
        return True

    def _keep(self, messages: list[dict[str, Any]], error: HubError) -> None:
        self._unsent.appendleft(messages)
        now = datetime.now().astimezone()
        for waiting in list(self._unsent):
            for message in waiting:
                message.setdefault("at", now)
        if len(self._unsent) > MOST_UNSENT and self._take():
            self._report(f"The oldest of {MOST_UNSENT} waiting turns was dropped", error)
        else:
            self._report("A turn is not stored yet, and will be sent with the next", error)

    def _unless_down(self, plan: Plan[T]) -> Plan[T]:
        if time.monotonic() < self.hub.outage.until:
            raise Unavailable(f"The hub was unavailable less than {REST_SECONDS} s ago.")
        try:
            return (yield from plan)
        except Unavailable as error:
            # An error that was answered cost no wait, and may concern this one request.
            if error.status in (None, 504):
                self.hub.outage.until = time.monotonic() + REST_SECONDS
            raise

    def _report(self, consequence: str, error: HubError) -> None:
        logger.warning("MemoryHub: %s. %s", consequence, error)
        if self.on_error:
            self.on_error(error)
