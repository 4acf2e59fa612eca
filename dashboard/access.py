"""Which workspace a console request is about, and what its account may do there."""

from dataclasses import dataclass
from typing import cast

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from layers.core.errors import MasterKeyMissing
from layers.core.models import EndUser, MemberRole, Membership, Workspace

# --- Roles


@dataclass(frozen=True)
class Needs:
    """The roles that a view takes. By default a viewer may read it, and a reviewer may post to it."""

    read: MemberRole = MemberRole.VIEWER
    write: MemberRole = MemberRole.REVIEWER
    superuser: bool = False

    def role_for(self, method: str | None) -> MemberRole:
        return self.read if method in {"GET", "HEAD"} else self.write


USUAL = Needs()
VIEWERS = Needs(write=MemberRole.VIEWER)
"""Its POST changes nothing that an agent will be served."""
REVIEWERS = Needs(read=MemberRole.REVIEWER)
ADMINS_WRITE = Needs(write=MemberRole.ADMIN)
ADMINS = Needs(read=MemberRole.ADMIN, write=MemberRole.ADMIN)
SUPERUSERS = Needs(read=MemberRole.ADMIN, write=MemberRole.ADMIN, superuser=True)


class RoleNeeded(PermissionDenied):
    """The account lacks `role`. With None, no role will do: it takes a superuser."""

    def __init__(self, role: MemberRole | None) -> None:
        super().__init__()
        self.role = role


class NoMembership(PermissionDenied):
    """The account is a member of no workspace."""


def admit(request: HttpRequest, needs: Needs, *, names_a_row: bool) -> None:
    """Refuse an account that lacks what the view needs. It is called before any view runs.

    A row may be of another workspace than the last one used, so for its page this only asks for the role in some
    workspace. `enter` and `workspace_of` ask again when the view settles on one.
    """
    if request.user.is_superuser:
        return
    if not roles_of(request):
        raise NoMembership
    if needs.superuser:
        raise RoleNeeded(None)
    role = vars(request)["needed"] = needs.role_for(request.method)
    if not (names_a_row and any(held.covers(role) for held in roles_of(request).values())):
        require(request, role)


def require_declared(request: HttpRequest) -> None:
    """Raise `RoleNeeded` unless the account has, in the current workspace, the role that the view declared."""
    require(request, vars(request).get("needed", MemberRole.VIEWER))


def require(request: HttpRequest, role: str) -> None:
    """Raise `RoleNeeded` unless the account has the role in the current workspace.

    Call it after finding the row that the URL names, which settles the workspace.
    """
    if not holds(request, role):
        raise RoleNeeded(MemberRole(role))


def holds(request: HttpRequest, role: str) -> bool:
    """Whether the account has this role, or a higher one, in the current workspace."""
    held = role_in(request, vars(request).get("workspace"))
    return held is not None and held.covers(role)


def may(request: HttpRequest, needs: Needs, method: str = "GET") -> bool:
    """Whether the account would be let in to a view with these needs, in the current workspace."""
    return request.user.is_superuser or (not needs.superuser and holds(request, needs.role_for(method)))


def role_in(request: HttpRequest, workspace: Workspace | None) -> MemberRole | None:
    """The account's role in a workspace, or None. A superuser is an admin of every one."""
    if request.user.is_superuser:
        return MemberRole.ADMIN
    return roles_of(request).get(workspace.pk) if workspace else None


def roles_of(request: HttpRequest) -> dict[int, MemberRole]:
    """The account's roles, by workspace id.

    They are read once for each request, so that a change of role holds from the next one.
    """
    if "roles" not in vars(request):
        memberships = Membership.objects.filter(account=cast(User, request.user).pk).values_list("workspace", "role")
        vars(request)["roles"] = {workspace: MemberRole(role) for workspace, role in memberships}
    roles: dict[int, MemberRole] = vars(request)["roles"]
    return roles


# --- The request's workspace

# Links to lists and every form carry it, so that a pasted link or an old tab means the workspace that it showed.
PARAMETER = "workspace"
SESSION_KEY = "workspace"


class NoWorkspace(Exception):
    """The hub has no workspace yet."""


def workspaces_of(request: HttpRequest) -> QuerySet[Workspace]:
    """The workspaces that the account can see. For it, no other exists."""
    everything = Workspace.objects.all()
    return everything if request.user.is_superuser else everything.filter(pk__in=roles_of(request))


def choose_workspace(request: HttpRequest) -> None:
    """Set the request's workspace: the one that the URL names, or else the last one used, or else one with users."""
    own = workspaces_of(request)
    if named := request.GET.get(PARAMETER):
        workspace = own.filter(pk=int(named)).first() if _is_id(named) else None
        if workspace is None:
            raise Http404
    else:
        workspace = own.filter(pk=request.session.get(SESSION_KEY, 0)).first() or _first_in_use(own)
    if workspace:
        _switch(request, workspace)


def enter(request: HttpRequest, workspace: Workspace) -> None:
    """Switch to a row's workspace, and check the account's role there.

    A view that finds a row by its id calls this before it does anything else.
    """
    if role_in(request, workspace) is None:
        raise Http404
    _switch(request, workspace)
    require_declared(request)


def chosen_workspace(request: HttpRequest) -> Workspace | None:
    """The current workspace, if there is one, with no check of the account's role."""
    return vars(request).get("workspace")


def workspace_of(request: HttpRequest) -> Workspace:
    """The current workspace, once the account's role in it has been checked."""
    if (workspace := chosen_workspace(request)) is None:
        raise NoWorkspace
    require_declared(request)
    return workspace


def actor_of(request: HttpRequest) -> str:
    """The account's name as the audit and the histories record it."""
    return f"user:{request.user.get_username()}"


def _is_id(text: str) -> bool:
    """Whether the text is a number that fits a bigint column."""
    return text.isdecimal() and len(text) < 19


def _switch(request: HttpRequest, workspace: Workspace) -> None:
    vars(request)["workspace"] = workspace
    timezone.activate(workspace.zone)
    if request.session.get(SESSION_KEY) != workspace.pk:
        request.session[SESSION_KEY] = workspace.pk


def _first_in_use(workspaces: QuerySet[Workspace]) -> Workspace | None:
    in_use = Exists(EndUser.objects.filter(workspace=OuterRef("pk")))
    return workspaces.order_by(in_use.desc(), "pk").first()


# --- A missing master key


class MissingKeyMiddleware(MiddlewareMixin):
    """Answers 503, with the reason, when a page needs encrypted text and the master key is missing."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, MasterKeyMissing):
            return HttpResponse(str(error), status=503, content_type="text/plain; charset=utf-8")
        return None
