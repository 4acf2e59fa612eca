"""The hub's part in a chat: a recall before each turn and a post after it. Neither may stop the chat."""

import json
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, TypeVar

from .. import options, transport
from ..errors import HubError, Refused, Unavailable
from ..operations import Operations, with_id
from ..outbox import Unsent, logger
from ..plans import Plan
from ..results import Recalled

# --- Reading and extending chat messages, which may be dicts or an SDK's objects

PROMPT_ROLES = ("system", "developer")
QUERY_END = 3000  # characters; the hub reads no more of either end of a query
_OUR_TAG = re.compile(r"<(?=[\s/]{0,8}long_term_memory)", re.IGNORECASE)


def field_of(item: Any, name: str) -> Any:
    """Read a field of a dict or of an object. None if it has no such field."""
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)


def query_of(messages: list[Any]) -> str:
    """Return the text of the user's last message, without its middle if it is very long."""
    content = (
        next((field_of(one, "content") for one in reversed(messages) if field_of(one, "role") == "user"), None) or ""
    )
    text = (
        content if isinstance(content, str) else "\n".join(filter(None, (field_of(part, "text") for part in content)))
    )
    return text if len(text) <= 2 * QUERY_END else f"{text[:QUERY_END]}\n{text[-QUERY_END:]}"


def tool_names(tools: Any) -> list[str] | None:
    """Return the names of a call's tools, or None if that cannot be told.

    An iterator is left for the model's client.
    """
    if not isinstance(tools, list | tuple):
        return None
    return list(
        filter(None, (field_of(field_of(tool, "function") or field_of(tool, "custom"), "name") for tool in tools))
    )


def unanswered(messages: list[Any]) -> list[Any]:
    """Return the messages since the model last spoke. Earlier calls have stored the rest."""
    start = max((n + 1 for n, one in enumerate(messages[:-1]) if field_of(one, "role") == "assistant"), default=0)
    return [one for one in messages[start:] if field_of(one, "role") not in PROMPT_ROLES]


def prompt_with_memory(messages: list[Any], brief: str, block: str) -> list[Any]:
    """Put the brief in the system prompt, and this turn's block before the user's last words.

    The block changes with every turn, so it comes late, and a provider can reuse all before it.
    """
    messages = [_with_tag_escaped(one) if field_of(one, "role") == "user" else one for one in messages]
    last = max((place for place, one in enumerate(messages) if field_of(one, "role") == "user"), default=None)
    if last is None or not block:
        return _with_system_text(messages, "\n\n".join(filter(None, [brief, block])))
    own = field_of(messages[last], "content") or ""
    content = f"{block}\n\n{own}" if isinstance(own, str) else [{"type": "text", "text": block}, *own]
    return _with_system_text(
        [*messages[:last], {**dict(messages[last]), "content": content}, *messages[last + 1 :]], brief
    )


def _with_tag_escaped(message: Any) -> Any:
    """Escape our block's tag in a user's message. The real block stands there too, so no user may forge one."""

    def text_of(text: Any) -> Any:
        return _OUR_TAG.sub("&lt;", text) if isinstance(text, str) else text

    own = field_of(message, "content")
    if isinstance(own, list | tuple):
        own = [
            {**dict(part), "text": text_of(field_of(part, "text"))} if field_of(part, "text") else part for part in own
        ]
    content = text_of(own)
    return message if content == field_of(message, "content") else {**dict(message), "content": content}


def _with_system_text(messages: list[Any], block: str) -> list[Any]:
    """Append a block to the first system message, or add one. Many models' templates take only one."""
    if not block:
        return messages
    if not messages or field_of(messages[0], "role") not in PROMPT_ROLES:
        return [{"role": "system", "content": block}, *messages]
    own = field_of(messages[0], "content") or ""
    content = f"{own}\n\n{block}" if isinstance(own, str) else [*own, {"type": "text", "text": block}]
    return [{**dict(messages[0]), "content": content}, *messages[1:]]


def reply_of(completion: Any) -> dict[str, Any] | None:
    """Return a completion's first choice as an assistant's message, or None if it has no choice."""
    if not (choices := field_of(completion, "choices")):
        return None
    message = field_of(choices[0], "message")
    content = field_of(message, "content") or field_of(message, "refusal")
    return {"role": "assistant", "content": content, "tool_calls": field_of(message, "tool_calls") or []}


class StreamedReply:
    """A streamed reply, put together from its chunks."""

    def __init__(self) -> None:
        self.finished = False
        self._pieces: list[str] = []
        self._calls: dict[Any, dict[str, Any]] = {}

    def add(self, chunk: Any) -> bool:
        """Take in the next chunk. True for the one chunk that finishes the first choice."""
        choice = next((one for one in field_of(chunk, "choices") or () if not field_of(one, "index")), None)
        if choice is None or self.finished:
            return False
        delta = field_of(choice, "delta")
        self._pieces.append(field_of(delta, "content") or field_of(delta, "refusal") or "")
        for piece in field_of(delta, "tool_calls") or ():
            self._extend_call(piece)
        self.finished = bool(field_of(choice, "finish_reason"))
        return self.finished

    def reply(self) -> dict[str, Any]:
        return {"role": "assistant", "content": "".join(self._pieces) or None, "tool_calls": list(self._calls.values())}

    def _extend_call(self, piece: Any) -> None:
        # Some providers send each call whole, with no index.
        key = field_of(piece, "id") if field_of(piece, "index") is None else field_of(piece, "index")
        call = self._calls.setdefault(key, {"id": None, "function": {"name": "", "arguments": ""}})
        part, function = field_of(piece, "function"), call["function"]
        call["id"] = call["id"] or field_of(piece, "id")
        function["name"] = function["name"] or field_of(part, "name") or ""
        function["arguments"] += field_of(part, "arguments") or ""


# --- Recalling before a turn, and storing it afterwards

T = TypeVar("T")

# How long chats go on without the hub after it has failed to answer.
REST_SECONDS = 10
# A turn that has waited longer than this is sent with the time at which it was said.
LATE_SECONDS = 1


@dataclass(frozen=True)
class Turn:
    """A chat call under way: the prompt for the model, the new messages to store, and the id of its recall."""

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
        """Post the messages, waiting at most `seconds` for the hub."""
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
    """One user's conversation through a wrapped chat client. Call `begin` before the model, and `finish` after it."""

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
        """Recall for the user's last message, and build the prompt. If the hub fails, the prompt has no memory."""
        query, (asked, recalled) = query_of(messages), self._latest
        # The calls of a tool loop share one recall, so that the task has one trace and keeps its skill.
        if not (recalled and asked == query and messages and field_of(messages[-1], "role") == "tool"):
            recalled = yield from self._recall(query, tools)
            self._latest = query, recalled
        return Turn(
            prompt=prompt_with_memory(messages, recalled["brief"], recalled["context"]) if recalled else messages,
            said=[with_id(message) for message in unanswered(messages)],
            trace_id=recalled["trace_id"] if recalled else None,
        )

    def finish(self, turn: Turn, reply: dict[str, Any] | None) -> Plan[None]:
        """Hand the turn to the client's outbox, and wait for it to be stored unless the hub has just been slow."""
        messages = turn.said + ([with_id({**reply, "trace_id": turn.trace_id})] if reply else [])
        if not messages:
            return
        try:
            frozen = transport.encode(messages)  # the caller may change its messages while they wait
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
        more: options.Recalling = {"conversation_id": self.conversation_id, "tools": tool_names(tools)}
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
        """Carry out a plan, or fail at once if the hub has just been unavailable."""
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
