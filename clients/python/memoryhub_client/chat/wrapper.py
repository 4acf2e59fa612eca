"""`with_memory`: the one line that gives a chat client memory."""

import inspect
import os
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, TypeVar, cast
from uuid import uuid4

from .. import options
from ..clients import AsyncClient, Client
from ..errors import HubError
from ..results import Recalled, Sensitivity
from .conversation import Conversation
from .messages import reply_of
from .proxies import AsyncFlushing, AsyncStream, Flushing, Proxy, Stream

LLM = TypeVar("LLM")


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


@cache
def _default_client(kind: type[Client | AsyncClient], url: str | None, key: str | None) -> Client | AsyncClient:
    """The one client of all wrappers that are given none, so that a user's turns keep their order across wrappers."""
    return kind(url, key)


def _wrapped(llm: Any, complete: Callable[..., Any], stand_in: Callable[..., Proxy]) -> Proxy:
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
