"""The lists of workspaces and of their policies' versions."""

from functools import cache
from typing import Any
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

from dashboard import access
from dashboard.admin.base import ConsoleAdmin, ScopedAdmin, posted, refusals_shown
from dashboard.display import anchor, badge, list_url, url_of
from dashboard.site import console
from dashboard.tuning.forms import RollBackForm, all_settings, differences, in_full
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.models import ApiKey, PolicyVersion, Workspace
from layers.core.policy import Policy, policy_of
from layers.core.policy_drafts import Settings, flattened, roll_back, settings_of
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
        return access.workspaces_of(request)

    def get_urls(self) -> list[URLPattern]:
        return [self.route("new/", self.create_view, "add", access.SUPERUSERS), *super().get_urls()]

    def create_view(self, request: HttpRequest) -> HttpResponse:
        form = WorkspaceForm(posted(request))
        if form.is_valid() and (workspace := _create(form, access.actor_of(request))):
            messages.success(request, gettext("The workspace is ready. An agent needs a key to use it."))
            return redirect(list_url(ApiKey, workspace.pk))
        return self.form_page(request, form, title=self.add_label, submit=gettext("Create workspace"))

    def detail_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        workspace = self.find(request, pk)
        access.enter(request, workspace)
        form = TimeZoneForm(posted(request), initial={"time_zone": workspace.time_zone})
        if not form.is_valid():
            return self.form_page(request, form, title=workspace.name, submit=gettext("Save"))
        if form.has_changed():
            set_time_zone(workspace=workspace, time_zone=form.cleaned_data["time_zone"], actor=access.actor_of(request))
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


@admin.register(PolicyVersion, site=console)
class PolicyAdmin(ScopedAdmin[PolicyVersion]):
    slug = "policy"
    purpose = _("The budgets, weights and thresholds of recall. Each turn names the version that it ran under.")
    change_list_template = "console/policies.html"
    detail_template = "console/policy.html"
    list_display = ["name", "status", "changes", "actor", "reason", "created_at"]
    list_select_related = ["workspace"]
    ordering = ["-version"]
    search_fields = ["reason", "actor"]
    search_help_text = _("A reason or an actor")
    facts = ["status", "actor", "reason", "created_at"]

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<pk>/roll-back/", self.roll_back_view, "roll_back", access.ADMINS), *super().get_urls()]

    def detail_context(self, request: HttpRequest, row: PolicyVersion) -> dict[str, Any]:
        values, defaults = _settings(row), settings_of(Policy())
        previous = PolicyVersion.objects.filter(workspace=row.workspace, version=row.version - 1).first()
        return {
            "title": self.name(row),
            "settings": [
                {"setting": one, "value": in_full(values[one.name]), "default": in_full(defaults[one.name])}
                for one in all_settings()
            ],
            "previous": previous,
            "changed": previous and differences(_settings(previous), values),
            "can_return": bool(differences(settings_of(policy_of(row.workspace)), values)),
        }

    def roll_back_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        row = self.find(request, pk)
        form = RollBackForm(posted(request))
        if form.is_valid():
            try:
                with refusals_shown(form):
                    actor = access.actor_of(request)
                    new = roll_back(workspace=row.workspace, version=row.version, actor=actor, **form.cleaned_data)
                    told = gettext("Version %(new)d is in force, with the settings of version %(old)d.")
                    messages.success(request, told % {"new": new.version, "old": row.version})
                    return redirect(url_of(new))
            except AlreadyDecided as error:
                form.add_error(None, str(error))
        context = {
            "title": gettext("Roll back to version %(number)d") % {"number": row.version},
            "row": row,
            "form": form,
            "changed": differences(settings_of(policy_of(row.workspace)), _settings(row)),
        }
        return console.render(request, "console/tuning/roll_back.html", context)

    @admin.display(description=_("version"))
    def name(self, row: PolicyVersion) -> str:
        return gettext("Policy version %(number)d") % {"number": row.version}

    @admin.display(description=_("state"))
    def status(self, row: PolicyVersion) -> str:
        in_force = row.version == row.workspace.policy_version
        return badge("active", gettext("In force")) if in_force else badge("", gettext("Superseded"))

    @admin.display(description=_("changes from the defaults"))
    def changes(self, row: PolicyVersion) -> int:
        return len(flattened(row.overrides))


def _settings(row: PolicyVersion) -> Settings:
    """A version's settings, by dotted name. They are not validated, so that an old version stays readable."""
    return settings_of(Policy()) | flattened(row.overrides)
