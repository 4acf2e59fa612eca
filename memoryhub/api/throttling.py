"""A rate limit for each key, counted in this process's memory."""

import threading
from time import monotonic
from typing import TYPE_CHECKING

from django.conf import settings
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from layers.core.models import ApiKey

if TYPE_CHECKING:  # DRF's views import this module through the settings
    from rest_framework.views import APIView

MINUTE = 60

_lock = threading.Lock()
_buckets: dict[str, tuple[float, float]] = {}
"""By key, the requests that it had left, and when."""


class KeyRate(BaseThrottle):
    """A token bucket. DRF's own throttles copy the time of every recent request on each new one."""

    def allow_request(self, request: Request, view: "APIView") -> bool:
        limit = settings.MEMORYHUB_RATE_LIMIT
        if not limit or not isinstance(key := request.auth, ApiKey):
            return True
        with _lock:
            now = monotonic()
            left, then = _buckets.get(key.digest, (limit, now))
            left = min(limit, left + (now - then) * limit / MINUTE)
            allowed = bool(left >= 1)
            _buckets[key.digest] = (left - allowed, now)
        self._wait = float((1 - left) * MINUTE / limit)
        return allowed

    def wait(self) -> float:
        return self._wait
