"""The console is an admin site with its own shell and URLs, on which every page is about one workspace."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.contrib.admin import AdminSite
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import SimpleTemplateResponse, TemplateResponse
from django.urls import URLPattern, URLResolver, include, path
from django.utils import timezone
from django.views.i18n import set_language

from dashboard import charts, navigation, scope
from layers.core import reviews
from layers.core.models import ReviewItem, Workspace

View = TypeVar("View", bound=Callable[..., HttpResponseBase])

# The rest of admin's own routes, such as autocomplete, know nothing of workspaces.
INHERITED_ROUTES = {"login", "logout", "password_change", "password_change_done"}


class Console(AdminSite):
    site_title = site_header = "MemoryHub"

    def __init__(self) -> None:
        super().__init__()
        self._pages: list[URLPattern] = []

    def page(self, route: str, *, name: str) -> Callable[[View], View]:
        """Register a view that is not a model's list or detail. It is reversed as `admin:<name>`."""

        def register(view: View) -> View:
            self._pages.append(path(route, self.admin_view(view), name=name))
            return view

        return register

    def get_urls(self) -> list[URLPattern | URLResolver]:
        inherited = [url for url in super().get_urls() if isinstance(url, URLPattern) and url.name in INHERITED_ROUTES]
        lists = [path("", include(model_admin.urls)) for model_admin in self._registry.values()]
        public = [
            path("language/", set_language, name="language"),
            path(charts.LIBRARY_ROUTE, charts.library, name="plotly"),
        ]
        return [*inherited, *public, *self._pages, *lists]

    def admin_view(self, view: View, cacheable: bool = False) -> View:
        @wraps(view)
        def in_workspace(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            # Rendered here, so that the workspace's time zone does not outlive the request on this thread.
            with timezone.override(None):
                scope.choose_workspace(request)
                try:
                    response = view(request, *args, **kwargs)
                except scope.NoWorkspace:
                    return redirect("admin:core_workspace_changelist")
                return response.render() if isinstance(response, SimpleTemplateResponse) else response

        return super().admin_view(cast(View, in_workspace), cacheable)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        if not self.has_permission(request):
            return {}
        workspace = scope.chosen_workspace(request)
        return {
            "sections": navigation.sections_for(request),
            "current_entry": navigation.current_entry(request),
            "waiting": workspace and reviews.waiting(ReviewItem.objects.filter(workspace=workspace)).count(),
            "workspace": workspace,
            "workspaces": Workspace.objects.all(),
        }

    def render(self, request: HttpRequest, template: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
        return TemplateResponse(request, template, self.each_context(request) | context, status=status)


console = Console()
