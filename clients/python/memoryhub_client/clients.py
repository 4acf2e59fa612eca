"""The two clients. They differ only in how they carry out a plan."""

from typing import Self, TypeVar

import httpx

from . import plans
from .operations import Operations
from .plans import Plan

T = TypeVar("T")


class Client(Operations):
    """`url` and `key` default to MEMORYHUB_URL and MEMORYHUB_KEY. `timeout` is in seconds, for each try."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 30,
        retries: int = 2,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        super().__init__(url, key, timeout, retries)
        self._http = httpx.Client(transport=transport)

    def run(self, plan: Plan[T]) -> T:
        return plans.run(plan, self._http)

    def close(self) -> None:
        self._http.close()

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
        super().__init__(url, key, timeout, retries)
        self._http = httpx.AsyncClient(transport=transport)

    async def run(self, plan: Plan[T]) -> T:
        return await plans.run_async(plan, self._http)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
