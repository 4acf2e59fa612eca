"""Stand-ins for a chat client and its streams. What they do not override is the original's."""

import warnings
from collections.abc import Callable
from typing import Any, Self

from ..outbox import logger
from .messages import Draft

WITHOUT_MEMORY = ("responses", "with_raw_response", "with_streaming_response")


class Proxy:
    def __init__(self, original: Any, **overrides: Any) -> None:
        vars(self).update(overrides, _original=original)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Frameworks ask `isinstance(llm, OpenAI)`."""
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
    """A chat client whose hub client the caller never sees, so that closing the former has to flush the latter."""

    def close(self) -> None:
        self._flush()
        self._original.close()

    def __exit__(self, *error: object) -> Any:
        self._flush()
        return super().__exit__(*error)


class AsyncFlushing(Proxy):
    async def close(self) -> None:
        await self._flush()
        await self._original.close()

    async def __aexit__(self, *error: object) -> Any:
        await self._flush()
        return await super().__aexit__(*error)


class Watched(Proxy):
    """The reply is stored just before its last chunk is handed on, since many callers stop reading there."""

    def __init__(self, stream: Any, store: Callable[[dict[str, Any]], Any]) -> None:
        super().__init__(stream, _store=store, _draft=Draft(), _chunks=self._open(stream))

    _open: Callable[[Any], Any]

    def _ended(self) -> None:
        if not self._draft.finished:
            logger.warning("MemoryHub: A turn was not stored. The model's stream ended with no finish_reason.")


class Stream(Watched):
    _open = staticmethod(iter)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if (chunk := next(self._chunks, None)) is None:
            self._ended()
            raise StopIteration
        if self._draft.add(chunk):
            self._store(self._draft.reply())
        return chunk


class AsyncStream(Watched):
    _open = staticmethod(aiter)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        if (chunk := await anext(self._chunks, None)) is None:
            self._ended()
            raise StopAsyncIteration
        if self._draft.add(chunk):
            await self._store(self._draft.reply())
        return chunk
