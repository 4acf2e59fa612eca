"""A client's open connections. They are good only in the process, and on the event loop, that opened them."""

import asyncio
import os
from concurrent import futures
from typing import cast

import httpx

CLOSED = "Cannot send a request, as the client has been closed."


class Pool:
    """A forked child gets connections of its own, or it could read the answer to its parent's request."""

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
    """Each event loop gets connections of its own. `blocking` reaches the same hub from outside any loop."""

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
