"""What an account may do in the workspace that a request is about."""

from dataclasses import dataclass
from typing import cast

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from layers.core.models import Membership, Role, Workspace


@dataclass(frozen=True)
class Needs:
    """The role that a view takes. One that declares nothing is a viewer's to read and a reviewer's to post to."""

    read: Role = Role.VIEWER
    write: Role = Role.REVIEWER
    superuser: bool = False

    def role_for(self, method: str | None) -> Role:
        return self.read if method in {"GET", "HEAD"} else self.write


USUAL = Needs()
VIEWERS = Needs(write=Role.VIEWER)
"""Its POST changes nothing that an agent will be served."""
REVIEWERS = Needs(read=Role.REVIEWER)
ADMINS_WRITE = Needs(write=Role.ADMIN)
ADMINS = Needs(read=Role.ADMIN, write=Role.ADMIN)
SUPERUSERS = Needs(read=Role.ADMIN, write=Role.ADMIN, superuser=True)


class RoleNeeded(PermissionDenied):
    def __init__(self, role: Role | None) -> None:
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
    require(request, vars(request).get("needed", Role.VIEWER))


def require(request: HttpRequest, role: str) -> None:
    """Call it after finding the row that the URL names, which settles the workspace."""
    if not holds(request, role):
        raise RoleNeeded(Role(role))


def holds(request: HttpRequest, role: str) -> bool:
    held = role_in(request, vars(request).get("workspace"))
    return held is not None and held.covers(role)


def may(request: HttpRequest, needs: Needs, method: str = "GET") -> bool:
    return request.user.is_superuser or (not needs.superuser and holds(request, needs.role_for(method)))


def role_in(request: HttpRequest, workspace: Workspace | None) -> Role | None:
    if request.user.is_superuser:
        return Role.ADMIN
    return roles_of(request).get(workspace.pk) if workspace else None


def roles_of(request: HttpRequest) -> dict[int, Role]:
    """By workspace id. Read once for each request, so that a change of role holds from the next one."""
    if "roles" not in vars(request):
        memberships = Membership.objects.filter(account=cast(User, request.user).pk).values_list("workspace", "role")
        vars(request)["roles"] = {workspace: Role(role) for workspace, role in memberships}
    roles: dict[int, Role] = vars(request)["roles"]
    return roles
