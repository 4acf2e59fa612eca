"""HTTP for both clients: the JSON on the wire, and the pools of open connections."""

import asyncio
import json
import os
from collections.abc import Mapping
from concurrent import futures
from datetime import date
from typing import Any, cast
from uuid import UUID

import httpx

from .errors import HubError, NotFound, Refused, Unavailable

# --- JSON and errors


def encode(body: Any) -> bytes:
    return json.dumps(body, default=plain, allow_nan=False, separators=(",", ":")).encode()


def plain(value: Any) -> Any:
    """Convert a value that `json` cannot write, such as a date or an SDK's message, to one that it can."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):  # the messages and tool calls of providers' SDKs
        return value.model_dump(mode="json", exclude_none=True, warnings=False)
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


def query(params: Mapping[str, Any]) -> dict[str, Any]:
    """Prepare a query string's parameters: dates as text, and without those that are None."""
    return {name: plain(value) if isinstance(value, date) else value for name, value in given(params).items()}


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the fields that are None."""
    return {name: value for name, value in fields.items() if value is not None}


def decode(response: httpx.Response) -> Any:
    try:
        return None if response.status_code == 204 else response.json()
    except ValueError:
        raise HubError("The answer is not JSON. Is this the hub's address?", response.status_code) from None


def error_of(response: httpx.Response) -> HubError:
    """Turn a failed response into the `HubError` for its status, in the hub's own words if it has them."""
    status = response.status_code
    kind = NotFound if status == 404 else Unavailable if status in (408, 429) or status >= 500 else Refused
    try:
        causes = response.json()["errors"]
        told = " ".join(f"{cause['attr']}: {cause['detail']}" if cause["attr"] else cause["detail"] for cause in causes)
        return kind(f"{told} (HTTP {status})", status, causes[0]["code"], causes[0]["attr"])
    except (ValueError, LookupError, TypeError):  # a proxy's page, or another server's
        moved = f" to {response.headers['Location']}" if "Location" in response.headers else ""
        return kind(f"{response.url.netloc.decode()} answered HTTP {status} {response.reason_phrase}{moved}.", status)


# --- Connection pools

CLOSED = "Cannot send a request, as the client has been closed."


class Pool:
    """A client's open connections, one set for each process: a forked child could read the answer to its parent."""

    def __init__(self, transport: httpx.BaseTransport | None) -> None:
        self._transport = transport
        self._by_process: dict[int, httpx.Client] = {}
        self.closed = False

    def http(self) -> httpx.Client:
        if self.closed:
            raise RuntimeError(CLOSED)
        process = os.getpid()
        if process not in self._by_process:
            self._by_process.setdefault(process, httpx.Client(transport=self._transport))
        return self._by_process[process]

    def close(self) -> None:
        self.closed = True
        if http := self._by_process.pop(os.getpid(), None):
            http.close()


class AsyncPool:
    """An async client's open connections, one set for each event loop. `blocking` is for use outside any loop."""

    def __init__(self, transport: httpx.AsyncBaseTransport | None) -> None:
        self._transport = transport
        self._by_loop: dict[tuple[int, asyncio.AbstractEventLoop], httpx.AsyncClient] = {}
        self.closed = False
        self._bridge = Bridge(transport) if transport else None
        self.blocking = Pool(self._bridge)

    def http(self) -> httpx.AsyncClient:
        if self.closed:
            raise RuntimeError(CLOSED)
        loop = asyncio.get_running_loop()
        here = os.getpid(), loop
        if self._bridge:
            self._bridge.used_in = here
        if here not in self._by_loop:
            for process, other in list(self._by_loop):
                if other.is_closed():
                    self._by_loop.pop((process, other), None)
            self._by_loop[here] = httpx.AsyncClient(transport=self._transport)
        return self._by_loop[here]

    async def close(self) -> None:
        self.closed = True
        self.blocking.close()
        if http := self._by_loop.pop((os.getpid(), asyncio.get_running_loop()), None):
            await http.aclose()


class Bridge(httpx.BaseTransport):
    """Lets a thread send through the caller's own async transport: on its loop while that runs, else on a new one."""

    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        self._transport = transport
        self.used_in: tuple[int, asyncio.AbstractEventLoop] | None = None

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        process, loop = self.used_in or (0, None)
        try:
            if loop and loop.is_running() and process == os.getpid():
                return self._on(loop, request)
            request.headers["Connection"] = "close"  # it would be of no use to any later loop
            return asyncio.run(self._exchange(request))
        except (RuntimeError, futures.CancelledError) as error:
            raise httpx.TransportError(f"its event loop has ended: {error!r}") from error

    def _on(self, loop: asyncio.AbstractEventLoop, request: httpx.Request) -> httpx.Response:
        answer = asyncio.run_coroutine_threadsafe(self._exchange(request), loop)
        while loop.is_running() and not answer.done():
            futures.wait([answer], timeout=0.1)
        answer.cancel()  # unless it is done
        return answer.result()

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        response = await self._transport.handle_async_request(request)
        try:
            body = b"".join([chunk async for chunk in cast(httpx.AsyncByteStream, response.stream)])
        finally:
            await response.aclose()
        return httpx.Response(response.status_code, headers=response.headers, stream=httpx.ByteStream(body))
