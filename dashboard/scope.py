"""Which workspace a console request is about."""

from django.db.models import Exists, OuterRef, QuerySet
from django.http import Http404, HttpRequest
from django.utils import timezone

from dashboard import access
from layers.core.models import Subject, Workspace

# Links to lists and every form carry it, so that a pasted link or an old tab means the workspace that it showed.
PARAMETER = "workspace"
SESSION_KEY = "workspace"


class NoWorkspace(Exception):
    """The hub has none yet."""


def workspaces_of(request: HttpRequest) -> QuerySet[Workspace]:
    """For this account, no other exists."""
    everything = Workspace.objects.all()
    return everything if request.user.is_superuser else everything.filter(pk__in=access.roles_of(request))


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
    if access.role_in(request, workspace) is None:
        raise Http404
    _switch(request, workspace)
    access.require_declared(request)


def chosen_workspace(request: HttpRequest) -> Workspace | None:
    return vars(request).get("workspace")


def workspace_of(request: HttpRequest) -> Workspace:
    if (workspace := chosen_workspace(request)) is None:
        raise NoWorkspace
    access.require_declared(request)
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
    in_use = Exists(Subject.objects.filter(workspace=OuterRef("pk")))
    return workspaces.order_by(in_use.desc(), "pk").first()
