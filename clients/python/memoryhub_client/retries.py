"""Sending a request again, only when that cannot do anything twice."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any

import httpx

from . import wire
from .errors import HubError, Unavailable
from .plans import Plan

LONGEST_PAUSE = 30.0
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


def send(request: httpx.Request, *, idempotent: bool, retries: int) -> Plan[Any]:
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
                return wire.decode(response)
            error, pause = wire.error_of(response), max(_retry_after(response), next(pauses))
            if not retries or pause > LONGEST_PAUSE or not _may_repeat(error, idempotent):
                raise error
        retries -= 1
        yield pause


def backoff() -> Iterator[float]:
    return (0.5 * 2 ** min(tries, 4) * random.uniform(0.5, 1) for tries in count())


def _may_repeat(error: HubError, idempotent: bool) -> bool:
    """The hub's own 503 promises that nothing was done. A proxy's does not."""
    return error.status == 429 or error.code == "unavailable" or (idempotent and error.status in (408, 502, 503, 504))


def _retry_after(response: httpx.Response) -> float:
    asked = response.headers.get("Retry-After", "")
    try:
        return float(asked) if asked.isdigit() else (parsedate_to_datetime(asked) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0


def _unanswered(request: httpx.Request, cause: httpx.RequestError, safe: bool) -> Unavailable:
    reason = ": ".join(filter(None, [type(cause).__name__, str(cause)]))
    doubt = "" if safe else " It may have received the request."
    return Unavailable(f"No answer from the hub at {request.url.netloc.decode()} ({reason}).{doubt}")
