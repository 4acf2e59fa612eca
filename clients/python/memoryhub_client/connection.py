"""What both clients share: where the hub is, and how one request is made."""

import os
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import httpx

from . import plans, transport
from .outbox import Outbox, Owner
from .plans import Plan

DEFAULT_URL = "http://127.0.0.1:8000"


@dataclass
class Outage:
    """Until when chats do not wait for the hub. A client's copies share it, so only one chat waits for a dead hub."""

    until: float = 0


class Connection:
    """The hub's address, the key and the settings of a client."""

    def __init__(self, url: str | None, key: str | None, timeout: float, retries: int, outbox: Outbox) -> None:
        self.url = _checked_url(url or os.environ.get("MEMORYHUB_URL") or DEFAULT_URL)
        self._key = _checked_key(os.environ.get("MEMORYHUB_KEY", "") if key is None else key)
        self.timeout = timeout
        self.retries = max(retries, 0)
        self.outage = Outage()
        self.outbox = outbox

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.url!r})"

    def with_options(self, *, key: str | None = None, timeout: float | None = None, retries: int | None = None) -> Self:
        """Return a copy with other settings, on the same connections and outbox. Closing either closes both."""
        other = copy(self)
        other._key = self._key if key is None else _checked_key(key)
        other.timeout = self.timeout if timeout is None else timeout
        other.retries = self.retries if retries is None else max(retries, 0)
        return other

    def owner(self, user_id: str) -> Owner:
        """Return what a user's turns are filed under in the outbox.

        The same id under another key may be another person.
        """
        return Owner(self.url, self._key, user_id)

    def call(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        params: Mapping[str, Any] | None = None,
        idempotent: bool | None = None,
    ) -> Plan[Any]:
        """Return the plan of one request. Join several with `yield from`, and give the whole to `run`."""
        request = httpx.Request(
            method,
            f"{self.url}/api/v1/{path.removeprefix('/')}",
            params=transport.query(params) if params else None,
            content=None if json is None else transport.encode(json),
            headers={"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"},
            extensions={"timeout": httpx.Timeout(self.timeout, connect=min(self.timeout, 5)).as_dict()},
        )
        if idempotent is None:
            idempotent = request.method in ("GET", "HEAD", "PUT")
        return plans.send(request, idempotent=idempotent, retries=self.retries)


def _checked_url(url: str) -> str:
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo or parsed.query or parsed.fragment:
        raise ValueError(f"The hub's address must look like {DEFAULT_URL}.")
    return str(parsed).rstrip("/").removesuffix("/api/v1")


def _checked_key(key: str) -> str:
    if not (key := key.strip()):
        raise ValueError("Give `key`, or set MEMORYHUB_KEY. `memoryhub create_key WORKSPACE --role agent` makes one.")
    if not (key.isascii() and key.isprintable()):
        raise ValueError("The key holds a character that no key has. Copy it again.")
    return key
