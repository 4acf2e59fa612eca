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

# --- What an account may do in the workspace that a request is about.


@dataclass(frozen=True)
class Needs:
    """The role that a view takes. One that declares nothing is a viewer's to read and a reviewer's to post to."""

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
    def __init__(self, role: MemberRole | None) -> None:
        """With None, no role will do: it takes a superuser."""
        super().__init__()
        self.role = role


class NoMembership(PermissionDenied):
    """The account is a member of no workspace."""


def admit(request: HttpRequest, needs: Needs, *, names_a_row: bool) -> None:
    """Before any view runs. A row may be of another workspace than the last one used, so for its page this only asks
    for the role in some workspace, and `scope` asks again when the view settles on one."""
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
    require(request, vars(request).get("needed", MemberRole.VIEWER))


def require(request: HttpRequest, role: str) -> None:
    """Call it after finding the row that the URL names, which settles the workspace."""
    if not holds(request, role):
        raise RoleNeeded(MemberRole(role))


def holds(request: HttpRequest, role: str) -> bool:
    held = role_in(request, vars(request).get("workspace"))
    return held is not None and held.covers(role)


def may(request: HttpRequest, needs: Needs, method: str = "GET") -> bool:
    return request.user.is_superuser or (not needs.superuser and holds(request, needs.role_for(method)))


def role_in(request: HttpRequest, workspace: Workspace | None) -> MemberRole | None:
    if request.user.is_superuser:
        return MemberRole.ADMIN
    return roles_of(request).get(workspace.pk) if workspace else None


def roles_of(request: HttpRequest) -> dict[int, MemberRole]:
    """By workspace id. Read once for each request, so that a change of role holds from the next one."""
    if "roles" not in vars(request):
        memberships = Membership.objects.filter(account=cast(User, request.user).pk).values_list("workspace", "role")
        vars(request)["roles"] = {workspace: MemberRole(role) for workspace, role in memberships}
    roles: dict[int, MemberRole] = vars(request)["roles"]
    return roles


# --- Which workspace a console request is about.

# Links to lists and every form carry it, so that a pasted link or an old tab means the workspace that it showed.
PARAMETER = "workspace"
SESSION_KEY = "workspace"


class NoWorkspace(Exception):
    """The hub has none yet."""


def workspaces_of(request: HttpRequest) -> QuerySet[Workspace]:
    """For this account, no other exists."""
    everything = Workspace.objects.all()
    return everything if request.user.is_superuser else everything.filter(pk__in=roles_of(request))


def choose_workspace(request: HttpRequest) -> None:
    """Take the one that the URL names, or else the last one used, or else one that has something in it."""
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
    """A view that finds a row by its id calls this with the row's workspace, before it does anything else."""
    if role_in(request, workspace) is None:
        raise Http404
    _switch(request, workspace)
    require_declared(request)


def chosen_workspace(request: HttpRequest) -> Workspace | None:
    return vars(request).get("workspace")


def workspace_of(request: HttpRequest) -> Workspace:
    if (workspace := chosen_workspace(request)) is None:
        raise NoWorkspace
    require_declared(request)
    return workspace


def actor_of(request: HttpRequest) -> str:
    return f"user:{request.user.get_username()}"


def _is_id(text: str) -> bool:
    return text.isdecimal() and len(text) < 19


def _switch(request: HttpRequest, workspace: Workspace) -> None:
    vars(request)["workspace"] = workspace
    timezone.activate(workspace.zone)
    if request.session.get(SESSION_KEY) != workspace.pk:
        request.session[SESSION_KEY] = workspace.pk


def _first_in_use(workspaces: QuerySet[Workspace]) -> Workspace | None:
    in_use = Exists(EndUser.objects.filter(workspace=OuterRef("pk")))
    return workspaces.order_by(in_use.desc(), "pk").first()


# --- A page that needs encrypted text says so when the master key is missing.


class MissingKeyMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, MasterKeyMissing):
            return HttpResponse(str(error), status=503, content_type="text/plain; charset=utf-8")
        return None
