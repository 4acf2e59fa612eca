"""What an account may do in the workspace that a request is about."""

from dataclasses import dataclass

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from layers.core.models import Membership, Role, Workspace


@dataclass(frozen=True)
class Needs:
    """The role that a view takes. One that declares nothing is a viewer's to read and a reviewer's to post to."""

    read: Role = Role.VIEWER
    write: Role = Role.REVIEWER

    def role_for(self, method: str | None) -> Role:
        return self.read if method in {"GET", "HEAD"} else self.write


USUAL = Needs()
VIEWERS = Needs(write=Role.VIEWER)
"""Its POST changes nothing that an agent will be served."""
REVIEWERS = Needs(read=Role.REVIEWER)
ADMINS_WRITE = Needs(write=Role.ADMIN)
ADMINS = Needs(read=Role.ADMIN, write=Role.ADMIN)


class RoleNeeded(PermissionDenied):
    def __init__(self, role: str) -> None:
        super().__init__()
        self.role = Role(role)


def require(request: HttpRequest, role: str) -> None:
    """Call it after finding the row that the URL names, which settles the workspace."""
    if not holds(request, role):
        raise RoleNeeded(role)


def holds(request: HttpRequest, role: str) -> bool:
    held = role_in(request, vars(request).get("workspace"))
    return held is not None and held.covers(role)


def role_in(request: HttpRequest, workspace: Workspace | None) -> Role | None:
    if request.user.is_superuser:
        return Role.ADMIN
    return roles_of(request).get(workspace.pk) if workspace else None


def roles_of(request: HttpRequest) -> dict[int, Role]:
    """By workspace id. Read once for each request, so that a change of role holds from the next one."""
    if "roles" not in vars(request):
        memberships = Membership.objects.filter(account__pk=request.user.pk).values_list("workspace", "role")
        vars(request)["roles"] = {workspace: Role(role) for workspace, role in memberships}
    roles: dict[int, Role] = vars(request)["roles"]
    return roles
