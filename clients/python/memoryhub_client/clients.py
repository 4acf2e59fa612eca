"""The two clients. They differ only in how they carry out a plan."""

from typing import Self, TypeVar

import httpx

from . import plans
from .operations import Operations
from .outbox import Outbox
from .plans import Plan
from .transport import AsyncPool, Pool

T = TypeVar("T")


class Client(Operations):
    """A blocking client of one hub.

    `url` and `key` default to MEMORYHUB_URL and MEMORYHUB_KEY. `timeout` is in seconds, for each try.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 30,
        retries: int = 2,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._pool = Pool(transport)
        super().__init__(url, key, timeout, retries, Outbox(self._pool))

    def run(self, plan: Plan[T]) -> T:
        """Carry out a plan, and return its result."""
        return plans.run(plan, self._pool.http())

    def close(self) -> None:
        """Send the wrapped chats' unsent turns, report those that the hub does not take in time, and disconnect."""
        try:
            if not self._pool.closed:
                self.run(self.outbox.close())
        finally:
            self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class AsyncClient(Operations):
    """`Client` for asyncio: the same methods, awaited."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 30,
        retries: int = 2,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._pool = AsyncPool(transport)
        super().__init__(url, key, timeout, retries, Outbox(self._pool.blocking))

    async def run(self, plan: Plan[T]) -> T:
        return await plans.run_async(plan, self._pool.http())

    async def close(self) -> None:
        try:
            if not self._pool.closed:
                await self.run(self.outbox.close())
        finally:
            await self._pool.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
