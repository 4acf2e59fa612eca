"""The console is an admin site with its own shell, sidebar and URLs, on which every page is about one workspace."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

from django.contrib.admin import AdminSite
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import SimpleTemplateResponse, TemplateResponse
from django.urls import URLPattern, URLResolver, include, path, reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.i18n import set_language
from django_stubs_ext import StrOrPromise

from dashboard import access, display
from dashboard.access import Needs
from layers.core import reviews
from layers.core.models import MemberRole, ReviewItem

# --- The sidebar


@dataclass(frozen=True)
class SidebarEntry:
    label: StrOrPromise
    url_name: str
    icon: str
    """The id of a symbol in static/console/icons.svg."""
    counts_waiting: bool = False
    """It shows how many review items need a person."""

    @property
    def url(self) -> str:
        return reverse(self.url_name)


HOME = SidebarEntry(_("Overview"), "admin:index", "overview")
SECTIONS: dict[StrOrPromise, list[SidebarEntry]] = {
    "": [HOME],
    _("Recall"): [
        SidebarEntry(_("Turns"), "admin:core_trace_changelist", "turns"),
        SidebarEntry(_("Playground"), "admin:playground", "playground"),
        SidebarEntry(_("Diagnosis"), "admin:diagnosis", "diagnosis"),
        SidebarEntry(_("Feedback"), "admin:core_feedback_changelist", "feedback"),
    ],
    _("Quality"): [
        SidebarEntry(_("Evaluations"), "admin:evaluation_evaluation_changelist", "evaluations"),
        SidebarEntry(_("Golden questions"), "admin:evaluation_goldenquestion_changelist", "golden"),
        SidebarEntry(_("Tuning"), "admin:tuning", "tuning"),
    ],
    _("Data"): [
        SidebarEntry(_("Review"), "admin:review", "review", counts_waiting=True),
        SidebarEntry(_("Memories"), "admin:core_memory_changelist", "memories"),
        SidebarEntry(_("Knowledge"), "admin:knowledge", "knowledge"),
        SidebarEntry(_("Skills"), "admin:procedural_skill_changelist", "skills"),
        SidebarEntry(_("Runs"), "admin:procedural_run_changelist", "runs"),
        SidebarEntry(_("Messages"), "admin:working_message_changelist", "messages"),
        SidebarEntry(_("Conversations"), "admin:working_conversation_changelist", "conversations"),
        SidebarEntry(_("Users"), "admin:core_enduser_changelist", "users"),
    ],
    _("Operations"): [
        SidebarEntry(_("Jobs"), "admin:core_job_changelist", "jobs"),
        SidebarEntry(_("Forgetting"), "admin:forgetting", "forgetting"),
        SidebarEntry(_("Policy"), "admin:core_policyversion_changelist", "policy"),
        SidebarEntry(_("Audit"), "admin:core_auditentry_changelist", "audit"),
    ],
    # The last section folds into the footer, so that the rest fit a laptop's window.
    _("Settings"): [
        SidebarEntry(_("Imports"), "admin:transfer_import_changelist", "imports"),
        SidebarEntry(_("Members"), "admin:core_membership_changelist", "users"),
        SidebarEntry(_("API keys"), "admin:core_apikey_changelist", "keys"),
        SidebarEntry(_("Workspaces"), "admin:core_workspace_changelist", "workspaces"),
        SidebarEntry(_("Accounts"), "admin:auth_user_changelist", "accounts"),
        SidebarEntry(_("API docs"), "api-docs", "docs"),
    ],
}


def sections_for(is_open: Callable[[str], bool]) -> list[tuple[StrOrPromise, list[SidebarEntry]]]:
    """The sidebar's sections, with only the entries whose route `is_open` admits."""
    return [(heading, [entry for entry in entries if is_open(entry.url_name)]) for heading, entries in SECTIONS.items()]


def current_entry(request: HttpRequest) -> SidebarEntry | None:
    """The sidebar's entry that the request's page lies under."""
    if request.path == HOME.url:
        return HOME
    entries = (entry for section in SECTIONS.values() for entry in section if entry is not HOME)
    return next((entry for entry in entries if request.path.startswith(entry.url)), None)


# --- The site

View = TypeVar("View", bound=Callable[..., HttpResponseBase])

# The rest of admin's own routes, such as autocomplete, know nothing of workspaces.
INHERITED_ROUTES = {"login", "logout", "password_change", "password_change_done"}


class Console(AdminSite):
    """The admin site. Every view with a login passes through `admin_view`, which settles workspace and role."""

    site_title = site_header = "MemoryHub"

    def __init__(self) -> None:
        super().__init__()
        self._pages: list[URLPattern] = []
        self.routes: dict[str, tuple[str, Needs]] = {}
        """The pattern of each guarded route and what it needs, by name, in the order in which they are tried."""

    def page(self, route: str, *, name: str, needs: Needs = access.USUAL) -> Callable[[View], View]:
        """Register a view that is not a model's list or detail. It is reversed as `admin:<name>`."""

        def register(view: View) -> View:
            self._pages.append(self.guarded(route, view, name=name, needs=needs))
            return view

        return register

    def public_page(self, route: str, *, name: str) -> Callable[[View], View]:
        """Register a view that takes no login."""

        def register(view: View) -> View:
            self._pages.append(path(route, never_cache(view), name=name))
            return view

        return register

    def guarded(self, route: str, view: Callable[..., HttpResponseBase], *, name: str, needs: Needs) -> URLPattern:
        """Make a route that takes a login and the roles in `needs`."""
        self.routes[name] = (route, needs)
        return path(route, self.admin_view(view, needs=needs), name=name)

    def get_urls(self) -> list[URLPattern | URLResolver]:
        inherited = [url for url in super().get_urls() if isinstance(url, URLPattern) and url.name in INHERITED_ROUTES]
        lists = [path("", include(model_admin.urls)) for model_admin in self._registry.values()]
        public = [
            path("language/", set_language, name="language"),
            path(display.LIBRARY_ROUTE, display.library, name="plotly"),
        ]
        return [*inherited, *public, *self._pages, *lists]

    def admin_view(self, view: View, cacheable: bool = False, needs: Needs = access.USUAL) -> View:
        """Wrap a view, so that it runs in a workspace and an account without the role gets a page that says so."""
        about_own_account = view in (self.logout, self.password_change, self.password_change_done)

        @wraps(view)
        def in_workspace(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            # Rendered here, so that the workspace's time zone does not outlive the request on this thread.
            with timezone.override(None):
                access.choose_workspace(request)
                try:
                    if not about_own_account:
                        access.admit(request, needs, names_a_row=bool(kwargs))
                    response = view(request, *args, **kwargs)
                except access.NoWorkspace:
                    return redirect("admin:core_workspace_changelist")
                except access.NoMembership:
                    context = {"title": gettext("You are not a member of any workspace yet")}
                    response = self.render(request, "console/members/none.html", context, status=403)
                except access.RoleNeeded as refusal:
                    refused = {"title": gettext("This is not open to you"), "needed": refusal.role}
                    response = self.render(request, "console/refused.html", refused, status=403)
                return response.render() if isinstance(response, SimpleTemplateResponse) else response

        return super().admin_view(cast(View, in_workspace), cacheable)

    def may(self, request: HttpRequest, name: str, method: str = "GET") -> bool:
        """Whether this account would be let in to the route of that name, in the current workspace."""
        return name not in self.routes or access.may(request, self.routes[name][1], method)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        if not self.has_permission(request):
            return {}
        workspace = access.chosen_workspace(request)
        role = access.role_in(request, workspace)
        return {
            "sections": sections_for(lambda name: self.may(request, name.removeprefix("admin:"))),
            "current_entry": current_entry(request),
            "waiting": workspace and reviews.waiting(ReviewItem.objects.filter(workspace=workspace)).count(),
            "workspace": workspace,
            "workspaces": access.workspaces_of(request),
            "role": role,
            "open_routes": None if role == MemberRole.ADMIN else self._open_routes(request),
        }

    def _open_routes(self, request: HttpRequest) -> dict[str, Any]:
        """Whether the account may read and post to each route. access.js disables the controls that it may not use."""
        routes = [
            (route, access.may(request, needs), access.may(request, needs, "POST"))
            for route, needs in self.routes.values()
        ]
        return {"root": reverse("admin:index"), "routes": routes}

    def render(self, request: HttpRequest, template: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
        """Render a template within the console's shell."""
        return TemplateResponse(request, template, self.each_context(request) | context, status=status)


console = Console()
