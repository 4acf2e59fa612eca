"""The pages that list, create and revoke API keys, and set when one expires."""

from django import forms
from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import access, lists
from dashboard.admin.base import ScopedAdmin, posted, refusals_shown
from dashboard.display import badge, code, url_of
from dashboard.lists import cell
from dashboard.site import console
from layers.core.api_keys import create_key, revoke_key, set_expiry
from layers.core.models import ApiKey
from layers.core.workspaces import keyed_hash

EXPIRED = Q(expires_at__lte=Now())
STATES = {
    "active": (_("Active"), Q(revoked_at=None) & ~EXPIRED),
    "expired": (_("Expired"), Q(revoked_at=None) & EXPIRED),
    "revoked": (_("Revoked"), ~Q(revoked_at=None)),
}


class ExpiryForm(forms.Form):
    expires_at = forms.DateTimeField(
        label=_("Expires"),
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M"),
        help_text=_("In the workspace's time zone. Leave it empty for a key that does not expire."),
    )


class KeyForm(ExpiryForm):
    name = forms.CharField(label=_("Name"), max_length=80, required=False, help_text=_("What will use it."))
    role = forms.ChoiceField(
        label=_("Role"),
        choices=ApiKey.Role.choices,
        help_text=_("An agent posts and recalls. A reviewer can also do what takes a person's judgement."),
    )
    user_id = forms.CharField(
        label=_("Only this end user"),
        required=False,
        strip=False,
        empty_value=None,
        widget=lists.UserInput,
        help_text=_("For a key on someone's own device. Leave it empty to reach every user."),
    )
    field_order = ["name", "role", "user_id", "expires_at"]


@admin.register(ApiKey, site=console)
class KeyAdmin(ScopedAdmin[ApiKey]):
    slug = "keys"
    needs = access.ADMINS
    purpose = _("A key lets a program use this workspace, and no other.")
    when_empty = _("Create a key, and give it to your agent.")
    detail_template = "console/key.html"
    add_label = _("New API key")
    list_display = ["label", "starts_with", "role", "reach", "status", "last_used_at", "expires_at"]
    ordering = ["-created_at"]
    search_fields = ["name", "prefix"]
    search_help_text = _("A name, how the key starts, or the whole id of its user")
    filters = [lists.choice("role", _("Role"), ApiKey.Role.choices), lists.cases("state", _("State"), STATES)]
    facts = ["starts_with", "role", "reach", "status", "created_at", "last_used_at", "expires_at", "revoked_at"]

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("new/", self.create_view, "add"),
            self.route("<pk>/revoke/", require_POST(self.revoke_view), "revoke"),
            *super().get_urls(),
        ]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[ApiKey], search_term: str
    ) -> tuple[QuerySet[ApiKey], bool]:
        found, repeats = super().get_search_results(request, queryset, search_term)
        return found | queryset.filter(bound_to=keyed_hash(access.workspace_of(request), search_term)), repeats

    def detail_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        key = self.find(request, pk)
        form = ExpiryForm(posted(request), initial={"expires_at": key.expires_at})
        if form.is_valid():
            with refusals_shown(form):
                set_expiry(key=key, actor=access.actor_of(request), **form.cleaned_data)
                messages.success(request, gettext("Saved."))
                return redirect(url_of(key))
        facts = [cell(self, key, name) for name in self.facts]
        context = {"row": key, "title": self.label(key), "facts": facts, "form": form}
        return console.render(request, self.detail_template, context)

    def create_view(self, request: HttpRequest) -> HttpResponse:
        workspace, form = access.workspace_of(request), KeyForm(posted(request))
        if form.is_valid():
            with refusals_shown(form):
                secret = create_key(workspace=workspace, actor=access.actor_of(request), **form.cleaned_data)
                # No redirect: the key would have to wait somewhere for the next request.
                context = {"title": gettext("Your new key"), "secret": secret, "bound": form.cleaned_data["user_id"]}
                return console.render(request, "console/key_created.html", context)
        return self.form_page(request, form, title=self.add_label, submit=gettext("Create key"))

    def revoke_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        key = self.find(request, pk)
        revoke_key(key=key, actor=access.actor_of(request))
        messages.success(request, gettext("The key %(key)s is revoked.") % {"key": key})
        return redirect("admin:core_apikey_changelist")

    @admin.display(description=_("name"))
    def label(self, key: ApiKey) -> str:
        return key.name or gettext("Unnamed key")

    @admin.display(description=_("starts with"))
    def starts_with(self, key: ApiKey) -> str:
        return code(key)

    @admin.display(description=_("reaches"))
    def reach(self, key: ApiKey) -> str:
        return gettext("One user") if key.bound_to else gettext("Every user")

    @admin.display(description=_("state"))
    def status(self, key: ApiKey) -> str:
        state = "revoked" if key.revoked_at else "expired" if key.is_expired else "active"
        return badge(state, STATES[state][0])
