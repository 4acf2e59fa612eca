"""Python's values as a request's JSON, and a response as its JSON or its error."""

import json
from collections.abc import Mapping
from datetime import date
from typing import Any
from uuid import UUID

import httpx

from .errors import HubError, NotFound, Refused, Unavailable


def encode(body: Any) -> bytes:
    return json.dumps(body, default=plain, allow_nan=False, separators=(",", ":")).encode()


def plain(value: Any) -> Any:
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
    return {name: plain(value) if isinstance(value, date) else value for name, value in given(params).items()}


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def decode(response: httpx.Response) -> Any:
    try:
        return None if response.status_code == 204 else response.json()
    except ValueError:
        raise HubError("The answer is not JSON. Is this the hub's address?", response.status_code) from None


def error_of(response: httpx.Response) -> HubError:
    status = response.status_code
    kind = NotFound if status == 404 else Unavailable if status in (408, 429) or status >= 500 else Refused
    try:
        causes = response.json()["errors"]
        told = " ".join(f"{cause['attr']}: {cause['detail']}" if cause["attr"] else cause["detail"] for cause in causes)
        return kind(f"{told} (HTTP {status})", status, causes[0]["code"], causes[0]["attr"])
    except (ValueError, LookupError, TypeError):  # a proxy's page, or another server's
        moved = f" to {response.headers['Location']}" if "Location" in response.headers else ""
        return kind(f"{response.url.netloc.decode()} answered HTTP {status} {response.reason_phrase}{moved}.", status)
