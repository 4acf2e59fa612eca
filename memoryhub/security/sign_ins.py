"""Sign-ins in the audit, and what django-axes needs from us to throttle them."""

from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from layers.core import audit

STRANGER = "anonymous"


def client_address(request: HttpRequest) -> str | None:
    """Only the last forwarded address is our proxy's word; the client may have written those before it."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.SECURE_PROXY_SSL_HEADER else ""
    for text in (forwarded.rpartition(",")[2].strip(), request.META.get("REMOTE_ADDR", "")):
        with suppress(ValueError):
            address = ip_address(text)
            if isinstance(address, IPv6Address):  # one client has a whole /64 to choose from
                return str(address.ipv4_mapped or ip_network((address.packed, 64), strict=False).network_address)
            return str(address)
    return None


def no_username(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """What was typed as a name is not kept, since it is at times a password."""
    return ""


def locked_out(request: HttpRequest, response: HttpResponse, credentials: dict[str, Any] | None) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    page = render(request, "429.html", {"minutes": seconds // 60}, status=429)
    page["Retry-After"] = str(seconds)
    return page


@receiver(user_logged_in)
def _signed_in(request: HttpRequest, user: User, **_: object) -> None:
    _record(request, actor=f"user:{user.username}", action=audit.SIGN_IN, account=user)


@receiver(user_logged_out)
def _signed_out(request: HttpRequest, user: User | None, **_: object) -> None:
    if user:
        _record(request, actor=f"user:{user.username}", action=audit.SIGN_OUT, account=user)


@receiver(user_login_failed)
def _refused(request: HttpRequest | None, credentials: dict[str, Any], **_: object) -> None:
    # An address that is locked out already must not be able to fill a table that nobody can empty.
    if request and not getattr(request, "axes_locked_out", False):
        account = User.objects.filter(username=credentials.get("username")).first()
        _record(request, actor=STRANGER, action=audit.SIGN_IN_FAILED, account=account)


def _record(request: HttpRequest, *, actor: str, action: str, account: User | None) -> None:
    audit.record(workspace_id=None, actor=actor, action=action, target=account, address=client_address(request) or "")
