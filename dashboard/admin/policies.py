from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard import access, scope
from dashboard.admin.base import ScopedAdmin, posted, refusals_shown
from dashboard.display import badge
from dashboard.links import url_of
from dashboard.site import console
from dashboard.tuning.forms import RollBackForm
from dashboard.tuning.settings import all_settings, differences, in_full
from layers.core.drafts import Settings, flattened, roll_back, settings_of
from layers.core.errors import AlreadyDecided
from layers.core.models import PolicyVersion
from layers.core.policy import Policy, policy_of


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
                    actor = scope.actor_of(request)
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
    """It is not validated, so that an old version stays readable."""
    return settings_of(Policy()) | flattened(row.overrides)
