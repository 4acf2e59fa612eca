"""An audit entry for each answered read. A new route or page is audited unless it is listed here as impersonal."""

import re
from typing import Any

from django.db.models import Model
from django.http import HttpRequest, HttpResponseBase
from django.urls import ResolverMatch

from dashboard import scope
from layers.core import audit
from layers.core.models import ApiKey, Workspace
from layers.core.workspaces import keyed_hash
from memoryhub.security.headers import Handler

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
    def respond(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if response.status_code == 200 and (match := request.resolver_match) and _section(match) not in IMPERSONAL:
            if isinstance(key := getattr(request, "auth", None), ApiKey):
                _api_read(request, response, match, key)
            elif workspace := scope.chosen_workspace(request):
                _console_read(request, response, match, workspace)
        return response

    return respond


def _section(match: ResolverMatch) -> str:
    return match.route.removeprefix("api/").removeprefix("v1/").removeprefix("console/").partition("/")[0]


def _api_read(request: HttpRequest, response: HttpResponseBase, match: ResolverMatch, key: ApiKey) -> None:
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
        subject_id=audit.subject_of(row),
        details=_route(request, match),
    )


def _console_read(request: HttpRequest, response: HttpResponseBase, match: ResolverMatch, workspace: Workspace) -> None:
    pk, user_id = str(match.kwargs.get("pk", "")), request.GET.get("user")
    shown = (getattr(response, "context_data", None) or {}).values()
    # By type, since isinstance() would evaluate a lazy object.
    rows = [one for one in shown if issubclass(type(one), Model) and not isinstance(one, Workspace)]
    row = next((one for one in rows if str(one.pk) == pk), None)
    audit.record_read(
        workspace_id=workspace.pk,
        actor=scope.actor_of(request),
        action=audit.CONSOLE_READ,
        target=audit.name_of(row or workspace),
        user=keyed_hash(workspace, user_id) if user_id and not row else "",
        subject_id=audit.subject_of(row),
        details=_route(request, match),
    )


def _route(request: HttpRequest, match: ResolverMatch) -> dict[str, str]:
    """Its pattern and our id in it. The rest of a URL may be the caller's words."""
    pk = str(match.kwargs.get("pk") or match.kwargs.get("id"))
    return {"route": f"{request.method} /{match.route}"} | ({"id": pk} if OUR_ID.fullmatch(pk) else {})
