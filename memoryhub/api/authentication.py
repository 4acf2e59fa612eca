"""Who is calling the API, and how often they may."""

import threading
from time import monotonic
from typing import TYPE_CHECKING, cast

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from layers.core.api_keys import expired_at, find_key, note_use
from layers.core.models import ApiKey

if TYPE_CHECKING:  # DRF's views import this module through the settings
    from rest_framework.views import APIView

MINUTE = 60


class KeyAuthentication(BaseAuthentication):
    """Finds the API key in `Authorization: Bearer KEY`, and makes it `request.auth`."""

    scheme = "Bearer"

    def authenticate(self, request: Request) -> tuple[AnonymousUser, ApiKey]:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != self.scheme.lower() or not secret.strip():
            raise AuthenticationFailed(f"Send your API key in the header `Authorization: {self.scheme} KEY`.")
        if (key := find_key(secret.strip())) is None:
            if moment := expired_at(secret.strip()):
                when = moment.isoformat(timespec="seconds")
                raise AuthenticationFailed(f"This API key expired at {when}. An admin can extend it.", "key_expired")
            raise AuthenticationFailed("This API key is unknown or revoked. `memoryhub create_key` makes a new one.")
        note_use(key)
        return AnonymousUser(), key

    def authenticate_header(self, request: Request) -> str:
        return self.scheme


class HasKey(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return isinstance(request.auth, ApiKey)


def key_of(request: Request) -> ApiKey:
    return cast(ApiKey, request.auth)


_lock = threading.Lock()
_buckets: dict[str, tuple[float, float]] = {}
"""By key, the requests that it had left, and when."""


class KeyRate(BaseThrottle):
    """Limits each key's requests a minute, with a token bucket in this process's memory.

    DRF's own throttles copy the time of every recent request on each new one.
    """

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
