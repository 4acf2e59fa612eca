"""`with_memory`: the one line that gives a chat client memory."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar, cast
from uuid import uuid4

from .. import options
from ..clients import AsyncClient, Client
from ..errors import HubError
from ..results import Recalled, Sensitivity
from .conversation import Conversation
from .messages import reply_of
from .proxies import AsyncStream, Proxy, Stream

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

    Each call of `chat.completions` gets the user's memories in its system prompt, and its turn is stored once the reply
    is whole. If the hub fails, or takes over `timeout` seconds, the chat goes on: a warning is logged, and `on_error`
    is called. `recall` holds further options for each recall, such as `budget_tokens`.
    """
    is_async = inspect.iscoroutinefunction(inspect.unwrap(cast(Any, llm).chat.completions.create))
    kind = AsyncClient if is_async else Client
    hub = hub or kind()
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
    )
    return cast(LLM, _wrapped(llm, partial(_complete_async if is_async else _complete, hub, conversation)))


def _wrapped(llm: Any, complete: Callable[..., Any]) -> Proxy:
    original = llm.chat.completions
    calls = {
        name: partial(complete, getattr(original, name)) for name in ("create", "parse") if hasattr(original, name)
    }
    if helper := getattr(type(original), "stream", None):
        # OpenAI's `stream` is built on `self.create`, so it is given ours.
        calls["stream"] = partial(helper, Proxy(original, **calls))
    return Proxy(
        llm,
        chat=Proxy(llm.chat, completions=Proxy(original, **calls)),
        with_options=lambda **changes: _wrapped(llm.with_options(**changes), complete),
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
