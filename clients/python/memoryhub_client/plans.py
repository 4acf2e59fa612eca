"""Plans: each operation is written once, as a generator that does no I/O, and both clients carry it out.

A plan yields what it needs done. A request is answered with its response, or has its error thrown in. A number is a
pause, in seconds.
"""

import asyncio
import random
from collections.abc import Callable, Coroutine, Generator, Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import update_wrapper, wraps
from inspect import iscoroutinefunction
from itertools import count
from time import sleep
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeAlias, TypeVar, overload

import httpx

from . import transport
from .errors import HubError, Unavailable

# --- Carrying out a plan

T = TypeVar("T")
Plan: TypeAlias = Generator[httpx.Request | float, Any, T]


def run(plan: Plan[T], http: httpx.Client) -> T:
    """Carry out a plan, blocking, and return its result."""
    try:
        step = next(plan)
        while True:
            try:
                outcome = http.send(step) if isinstance(step, httpx.Request) else sleep(step)  # type: ignore[func-returns-value]
            except httpx.RequestError as error:
                step = plan.throw(error)
            else:
                step = plan.send(outcome)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    finally:
        plan.close()  # so that one which is interrupted tidies up at once


async def run_async(plan: Plan[T], http: httpx.AsyncClient) -> T:
    """Carry out a plan on the running event loop, and return its result."""
    try:
        step = next(plan)
        while True:
            try:
                outcome = await (http.send(step) if isinstance(step, httpx.Request) else asyncio.sleep(step))
            except httpx.RequestError as error:
                step = plan.throw(error)
            else:
                step = plan.send(outcome)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    finally:
        plan.close()  # so that one which is interrupted tidies up at once


# --- A plan as a method

P = ParamSpec("P")


class _RunsAsynchronously(Protocol):
    """`AsyncClient`, to a type checker. The clients import this module, so it cannot name them."""

    async def run(self, plan: Plan[T]) -> T: ...


class _Runs(Protocol):
    """`Client`, to a type checker."""

    def run(self, plan: Plan[T]) -> T: ...


class operation(Generic[P, T]):  # noqa: N801 (a decorator, like `property`)
    """Make one plan a plain method of `Client` and a coroutine method of `AsyncClient`. `.plan` is the plan itself."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Plan[T]]) -> None:
        @wraps(plan)
        def blocking(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return client.run(plan(client, *args, **kwargs))

        @wraps(plan)
        async def awaitable(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return await blocking(client, *args, **kwargs)

        self.plan, self._blocking, self._awaitable = plan, blocking, awaitable
        update_wrapper(self, plan)  # type: ignore[arg-type]

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: _Runs, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: _RunsAsynchronously, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        if client is None:
            return self
        return MethodType(self._awaitable if iscoroutinefunction(client.run) else self._blocking, client)


# --- Retries

LONGEST_PAUSE = 30.0
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


def send(request: httpx.Request, *, idempotent: bool, retries: int) -> Plan[Any]:
    """Send a request and return its JSON. It is sent again only when that cannot do anything twice."""
    pauses = backoff()
    while True:
        try:
            response = yield request
        except httpx.RequestError as cause:
            safe = idempotent or isinstance(cause, NEVER_SENT)
            if not safe or not retries:
                raise _unanswered(request, cause, safe) from cause
            pause = next(pauses)
        else:
            if response.is_success:
                return transport.decode(response)
            error, pause = transport.error_of(response), max(_retry_after(response), next(pauses))
            if not retries or pause > LONGEST_PAUSE or not _may_repeat(error, idempotent):
                raise error
        retries -= 1
        yield pause


def backoff() -> Iterator[float]:
    """Give the pauses between tries, which double up to 8 seconds, with jitter."""
    return (0.5 * 2 ** min(tries, 4) * random.uniform(0.5, 1) for tries in count())


def _may_repeat(error: HubError, idempotent: bool) -> bool:
    """Whether a request may be sent again. The hub's own 503 promises that nothing was done; a proxy's does not."""
    return error.status == 429 or error.code == "unavailable" or (idempotent and error.status in (408, 502, 503, 504))


def _retry_after(response: httpx.Response) -> float:
    """Return the seconds that `Retry-After` asks for, or 0."""
    asked = response.headers.get("Retry-After", "")
    try:
        return float(asked) if asked.isdigit() else (parsedate_to_datetime(asked) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0


def _unanswered(request: httpx.Request, cause: httpx.RequestError, safe: bool) -> Unavailable:
    reason = ": ".join(filter(None, [type(cause).__name__, str(cause)]))
    doubt = "" if safe else " It may have received the request."
    return Unavailable(f"No answer from the hub at {request.url.netloc.decode()} ({reason}).{doubt}")
