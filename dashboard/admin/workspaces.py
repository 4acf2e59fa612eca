from functools import cache
from zoneinfo import available_timezones

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard import access, scope
from dashboard.admin.base import ConsoleAdmin, posted
from dashboard.links import anchor, list_url
from dashboard.site import console
from layers.core.errors import InvalidInput
from layers.core.models import ApiKey, PolicyVersion, Workspace
from layers.core.workspaces import ensure_workspace, set_time_zone


@cache
def _time_zones() -> list[tuple[str, str]]:
    return [(name, name) for name in sorted(available_timezones())]


class TimeZoneForm(forms.Form):
    time_zone = forms.ChoiceField(
        label=_("Time zone"),
        choices=_time_zones,
        initial="UTC",
        help_text=_("The console shows times in it, and a time that arrives without a zone is read in it."),
    )


class WorkspaceForm(TimeZoneForm):
    name = forms.CharField(label=_("Name"), max_length=80)
    field_order = ["name", "time_zone"]

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if Workspace.objects.filter(name=name).exists():
            raise forms.ValidationError(gettext("There is a workspace with this name already."))
        return name


@admin.register(Workspace, site=console)
class WorkspaceAdmin(ConsoleAdmin[Workspace]):
    slug = "workspaces"
    needs = access.ADMINS_WRITE
    purpose = _("Each workspace has its own end users, memories, keys and policy.")
    when_empty = _("Everything that the hub stores belongs to a workspace. Create the first one.")
    add_label = _("New workspace")
    list_display = ["name", "time_zone", "policy", "created_at"]
    sortable_by = ["name", "created_at"]
    search_fields = ["name"]
    search_help_text = _("Part of a name")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workspace]:
        return scope.workspaces_of(request)

    def get_urls(self) -> list[URLPattern]:
        return [self.route("new/", self.create_view, "add", access.SUPERUSERS), *super().get_urls()]

    def create_view(self, request: HttpRequest) -> HttpResponse:
        form = WorkspaceForm(posted(request))
        if form.is_valid() and (workspace := _create(form, scope.actor_of(request))):
            messages.success(request, gettext("The workspace is ready. An agent needs a key to use it."))
            return redirect(list_url(ApiKey, workspace.pk))
        return self.form_page(request, form, title=self.add_label, submit=gettext("Create workspace"))

    def detail_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        workspace = self.find(request, pk)
        scope.enter(request, workspace)
        form = TimeZoneForm(posted(request), initial={"time_zone": workspace.time_zone})
        if not form.is_valid():
            return self.form_page(request, form, title=workspace.name, submit=gettext("Save"))
        if form.has_changed():
            set_time_zone(workspace=workspace, time_zone=form.cleaned_data["time_zone"], actor=scope.actor_of(request))
        messages.success(request, gettext("Saved."))
        return redirect("admin:core_workspace_changelist")

    @admin.display(description=_("policy version"))
    def policy(self, workspace: Workspace) -> str:
        return anchor(list_url(PolicyVersion, workspace.pk), f"v{workspace.policy_version}")


def _create(form: WorkspaceForm, actor: str) -> Workspace | None:
    try:
        with transaction.atomic():
            workspace = ensure_workspace(name=form.cleaned_data["name"], actor=actor)
            if form.cleaned_data["time_zone"] != workspace.time_zone:
                set_time_zone(workspace=workspace, time_zone=form.cleaned_data["time_zone"], actor=actor)
    except InvalidInput as error:
        form.add_error(error.field, str(error))
        return None
    return workspace
