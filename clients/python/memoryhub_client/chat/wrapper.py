"""`with_memory`: the one line that gives a chat client memory."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, Self, TypeVar, cast
from uuid import uuid4

from .. import options
from ..clients import AsyncClient, Client
from ..errors import HubError
from ..outbox import logger
from ..results import Recalled, Sensitivity
from .conversation import Conversation, StreamedReply, reply_of

LLM = TypeVar("LLM")
WITHOUT_MEMORY = ("responses", "with_raw_response", "with_streaming_response")


def with_memory(
    llm: LLM,
    hub: Client | AsyncClient | None = None,
    *,
    user_id: str,
    conversation_id: str | None = None,
    agent_id: str | None = None,
    sensitivity: Sensitivity | None = None,
    recall: options.Recalling | None = None,
    timeout: float = 2,
    on_recall: Callable[[Recalled], object] | None = None,
    on_error: Callable[[HubError], object] | None = None,
) -> LLM:
    """Wrap an OpenAI-style client, sync or async, for one conversation of one user.

    Each call of `chat.completions` gets the user's brief in its system prompt, and the memories for this turn before
    the user's last words. Its turn is stored once the reply is whole.

    If the hub fails, or takes over `timeout` seconds, the chat goes on: a warning is logged, and `on_error` is called.
    A turn that could not be stored stays with `hub`, which sends it again in the background, at close and at exit, so
    `on_error` may also be called later and from another thread. `recall` holds further options for each recall, such
    as `budget_tokens`.
    """
    is_async = inspect.iscoroutinefunction(inspect.unwrap(cast(Any, llm).chat.completions.create))
    kind = AsyncClient if is_async else Client
    is_ours = hub is None
    hub = hub or _default_client(kind, os.environ.get("MEMORYHUB_URL"), os.environ.get("MEMORYHUB_KEY"))
    if isinstance(hub, AsyncClient) != is_async:
        raise TypeError(f"{type(llm).__name__} goes with memoryhub_client.{kind.__name__}, not {type(hub).__name__}.")
    conversation = Conversation(
        hub=hub.with_options(timeout=timeout, retries=0),
        user_id=user_id,
        conversation_id=conversation_id or uuid4().hex,
        recalling={"agent_id": agent_id, "sensitivity": sensitivity, **(recall or options.Recalling())},
        writing={"agent_id": agent_id, "sensitivity": sensitivity},
        on_recall=on_recall,
        on_error=on_error,
        retry_timeout=max(hub.timeout, timeout),
    )
    complete = partial(_complete_async if is_async else _complete, hub, conversation)
    flushing = partial(AsyncFlushing if is_async else Flushing, _flush=lambda: hub.run(conversation.flush()))
    return cast(LLM, _wrapped(llm, complete, flushing if is_ours else Proxy))


# --- Stand-ins for a chat client and its streams


class Proxy:
    """A stand-in for an object. Whatever it does not override is the original's."""

    def __init__(self, original: Any, **overrides: Any) -> None:
        vars(self).update(overrides, _original=original)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Pass for the original's class, since frameworks ask `isinstance(llm, OpenAI)`."""
        return type(self._original)

    def __getattr__(self, name: str) -> Any:
        if name in WITHOUT_MEMORY:
            warnings.warn(f"MemoryHub: calls through `{name}` have no memory. Use `chat.completions`.", stacklevel=2)
        return getattr(object.__getattribute__(self, "_original"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._original, name, value)

    def __enter__(self) -> Self:
        self._original.__enter__()
        return self

    def __exit__(self, *error: object) -> Any:
        return self._original.__exit__(*error)

    async def __aenter__(self) -> Self:
        await self._original.__aenter__()
        return self

    async def __aexit__(self, *error: object) -> Any:
        return await self._original.__aexit__(*error)


class Flushing(Proxy):
    """A chat client that flushes its unsent turns when it is closed, since its caller never sees the hub's client."""

    def close(self) -> None:
        self._flush()
        self._original.close()

    def __exit__(self, *error: object) -> Any:
        self._flush()
        return super().__exit__(*error)


class AsyncFlushing(Proxy):
    """`Flushing` for an async chat client."""

    async def close(self) -> None:
        await self._flush()
        await self._original.close()

    async def __aexit__(self, *error: object) -> Any:
        await self._flush()
        return await super().__aexit__(*error)


class RecordedStream(Proxy):
    """A model's stream that stores the reply, just before the last chunk is handed on: many callers stop there."""

    def __init__(self, stream: Any, store: Callable[[dict[str, Any]], Any]) -> None:
        super().__init__(stream, _store=store, _reply=StreamedReply(), _chunks=self._open(stream))

    _open: Callable[[Any], Any]

    def _ended(self) -> None:
        if not self._reply.finished:
            logger.warning("MemoryHub: A turn was not stored. The model's stream ended with no finish_reason.")


class Stream(RecordedStream):
    _open = staticmethod(iter)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if (chunk := next(self._chunks, None)) is None:
            self._ended()
            raise StopIteration
        if self._reply.add(chunk):
            self._store(self._reply.reply())
        return chunk


class AsyncStream(RecordedStream):
    _open = staticmethod(aiter)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        if (chunk := await anext(self._chunks, None)) is None:
            self._ended()
            raise StopAsyncIteration
        if self._reply.add(chunk):
            await self._store(self._reply.reply())
        return chunk


# --- Calls with memory


@cache
def _default_client(kind: type[Client | AsyncClient], url: str | None, key: str | None) -> Client | AsyncClient:
    """Return the one client of all wrappers that are given none, so that a user's turns keep their order."""
    return kind(url, key)


def _wrapped(llm: Any, complete: Callable[..., Any], stand_in: Callable[..., Proxy]) -> Proxy:
    """Return a stand-in for a chat client, whose completions go through `complete`."""
    original = llm.chat.completions
    calls = {
        name: partial(complete, getattr(original, name)) for name in ("create", "parse") if hasattr(original, name)
    }
    if helper := getattr(type(original), "stream", None):
        # OpenAI's `stream` is built on `self.create`, so it is given ours.
        calls["stream"] = partial(helper, Proxy(original, **calls))
    return stand_in(
        llm,
        chat=Proxy(llm.chat, completions=Proxy(original, **calls)),
        with_options=lambda **changes: _wrapped(llm.with_options(**changes), complete, stand_in),
    )


def _complete(
    hub: Any, conversation: Conversation, create: Callable[..., Any], /, *, messages: Iterable[Any], **request: Any
) -> Any:
    """Make one chat call with memory: recall, call the model, and store the turn."""
    turn = hub.run(conversation.begin(list(messages), request.get("tools")))
    answer = create(messages=turn.prompt, **request)
    if request.get("stream"):
        return Stream(answer, lambda reply: hub.run(conversation.finish(turn, reply)))
    hub.run(conversation.finish(turn, reply_of(answer)))
    return answer


async def _complete_async(
    hub: Any, conversation: Conversation, create: Callable[..., Any], /, *, messages: Iterable[Any], **request: Any
) -> Any:
    turn = await hub.run(conversation.begin(list(messages), request.get("tools")))
    answer = await create(messages=turn.prompt, **request)
    if request.get("stream"):
        return AsyncStream(answer, lambda reply: hub.run(conversation.finish(turn, reply)))
    await hub.run(conversation.finish(turn, reply_of(answer)))
    return answer
