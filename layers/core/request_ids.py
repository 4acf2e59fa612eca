"""What the audit entries that are written now belong to: an HTTP request, a job, or else this process."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

REQUEST_ID_LENGTH = 64

_current: ContextVar[str] = ContextVar("request_id", default=f"process:{secrets.token_hex(8)}")


def current() -> str:
    return _current.get()


@contextmanager
def serving(request_id: str) -> Iterator[None]:
    """Within the block, audit entries belong to this request or job."""
    token = _current.set(request_id)
    try:
        yield
    finally:
        _current.reset(token)
