"""Auditing reads and sign-ins."""

import re
from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.db.models import Model
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import ResolverMatch

from dashboard import access
from layers.core import audit
from layers.core.models import ApiKey, Workspace
from layers.core.workspaces import keyed_hash
from memoryhub.security.requests import Handler

# --- Reads

# By the first part of the route, after /api/v1/ or /console/.
IMPERSONAL = {
    *("accounts", "audit", "jobs", "keys", "members", "policy", "workspaces"),
    *("logout", "password_change"),
    *("ping", "event"),
}
# By the last part of the route.
READING_POSTS = {"context", "get", "namespaces", "recall", "replay", "search", "why-not"}
OUR_ID = re.compile(r"[0-9a-f-]{1,36}")


def audited(get_response: Handler) -> Handler:
    """Middleware that audits each answered read. A new route or page is audited unless it is in `IMPERSONAL`."""

    def respond(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if response.status_code == 200 and (match := request.resolver_match) and _section(match) not in IMPERSONAL:
            if isinstance(key := getattr(request, "auth", None), ApiKey):
                _api_read(request, response, match, key)
            elif workspace := access.chosen_workspace(request):
                _console_read(request, response, match, workspace)
        return response

    return respond


def _section(match: ResolverMatch) -> str:
    return match.route.removeprefix("api/").removeprefix("v1/").removeprefix("console/").partition("/")[0]


def _api_read(request: HttpRequest, response: HttpResponseBase, match: ResolverMatch, key: ApiKey) -> None:
    """Audit an API request, if it is a read, with the row or the user that it was about."""
    # A download has none of these.
    route: Any = getattr(response, "renderer_context", {}).get("view")
    is_reading = match.route.rpartition("/")[2] in READING_POSTS or getattr(route, "reads_by_post", False)
    asks_by_post = request.method == "POST" and is_reading
    if request.method not in ("GET", "HEAD") and not asks_by_post:
        return
    answer, row = getattr(response, "data", None), getattr(route, "found", None)
    user_id = (route.sent if asks_by_post else request.GET).get("user_id")
    trace = answer.get("trace_id") if not row and isinstance(answer, dict) else None
    audit.record_read(
        workspace_id=key.workspace_id,
        actor=key.actor,
        action=audit.API_READ,
        target=f"trace:{trace}" if trace else audit.name_of(row or key.workspace),
        user="" if user_id is None else keyed_hash(key.workspace, str(user_id)),
        end_user_id=audit.end_user_of(row),
        details=_route(request, match),
    )


def _console_read(request: HttpRequest, response: HttpResponseBase, match: ResolverMatch, workspace: Workspace) -> None:
    """Audit a console page, with the row or the user that it showed."""
    pk, user_id = str(match.kwargs.get("pk", "")), request.GET.get("user")
    shown = (getattr(response, "context_data", None) or {}).values()
    # By type, since isinstance() would evaluate a lazy object.
    rows = [one for one in shown if issubclass(type(one), Model) and not isinstance(one, Workspace)]
    row = next((one for one in rows if str(one.pk) == pk), None)
    audit.record_read(
        workspace_id=workspace.pk,
        actor=access.actor_of(request),
        action=audit.CONSOLE_READ,
        target=audit.name_of(row or workspace),
        user=keyed_hash(workspace, user_id) if user_id and not row else "",
        end_user_id=audit.end_user_of(row),
        details=_route(request, match),
    )


def _route(request: HttpRequest, match: ResolverMatch) -> dict[str, str]:
    """Describe a request by its route's pattern and our id in it. The rest of a URL may be the caller's words."""
    pk = str(match.kwargs.get("pk") or match.kwargs.get("id"))
    return {"route": f"{request.method} /{match.route}"} | ({"id": pk} if OUR_ID.fullmatch(pk) else {})


# --- Sign-ins, and what django-axes needs to throttle them

STRANGER = "anonymous"


def client_address(request: HttpRequest) -> str | None:
    """Return the address that sign-ins are throttled by.

    Only the last forwarded address is our proxy's word; the client may have written those before it.
    """
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.SECURE_PROXY_SSL_HEADER else ""
    for text in (forwarded.rpartition(",")[2].strip(), request.META.get("REMOTE_ADDR", "")):
        with suppress(ValueError):
            address = ip_address(text)
            if isinstance(address, IPv6Address):  # one client has a whole /64 to choose from
                return str(address.ipv4_mapped or ip_network((address.packed, 64), strict=False).network_address)
            return str(address)
    return None


def no_username(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """Give django-axes no name to keep, since what is typed as a name is at times a password."""
    return ""


def locked_out(request: HttpRequest, response: HttpResponse, credentials: dict[str, Any] | None) -> HttpResponse:
    """Answer an address that has failed to sign in too often."""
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
