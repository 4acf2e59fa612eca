"""`request` calls any route. For several steps, write one plan with `yield from client.call(...)`, and `run` it."""

import os
from collections.abc import Mapping
from typing import Any, TypeVar

import httpx

from . import plans
from .errors import NotFound, Refused, Unavailable
from .plans import Plan

T = TypeVar("T")


class Operations:
    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self.url = url or os.environ.get("MEMORYHUB_URL", "http://127.0.0.1:8000")
        self._key = key or os.environ["MEMORYHUB_KEY"]

    def call(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        params: Mapping[str, Any] | None = None,
        idempotent: bool | None = None,
    ) -> Plan[Any]:
        """The plan of one request to a path under /api/v1, giving its JSON."""
        headers = {"Authorization": f"Bearer {self._key}"}
        response = yield httpx.Request(method, f"{self.url}/api/v1{path}", json=json, params=params, headers=headers)
        if response.is_error:
            kind = NotFound if response.status_code == 404 else Refused if response.is_client_error else Unavailable
            raise kind(response.text, response.status_code)
        return response.json() if response.content else None


class Client(Operations):
    def __init__(self, url: str | None = None, key: str | None = None, *, transport: Any = None) -> None:
        super().__init__(url, key)
        self._http = httpx.Client(transport=transport)

    def run(self, plan: Plan[T]) -> T:
        return plans.run(plan, self._http)

    def request(self, method: str, path: str, **options: Any) -> Any:
        return self.run(self.call(method, path, **options))


class AsyncClient(Operations):
    def __init__(self, url: str | None = None, key: str | None = None, *, transport: Any = None) -> None:
        super().__init__(url, key)
        self._http = httpx.AsyncClient(transport=transport)

    async def run(self, plan: Plan[T]) -> T:
        return await plans.run_async(plan, self._http)

    async def request(self, method: str, path: str, **options: Any) -> Any:
        return await self.run(self.call(method, path, **options))
