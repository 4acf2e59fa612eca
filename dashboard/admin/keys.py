from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import filters, scope
from dashboard.admin.base import ScopedAdmin, posted
from dashboard.display import badge, code
from dashboard.site import console
from layers.core.keys import create_key, revoke_key
from layers.core.models import ApiKey

STATES = {"active": (_("Active"), Q(revoked_at=None)), "revoked": (_("Revoked"), ~Q(revoked_at=None))}


class KeyForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=80, required=False, help_text=_("What will use it."))
    role = forms.ChoiceField(
        label=_("Role"),
        choices=ApiKey.Role.choices,
        help_text=_("An agent posts and recalls. A reviewer can also do what takes a person's judgement."),
    )


@admin.register(ApiKey, site=console)
class KeyAdmin(ScopedAdmin[ApiKey]):
    slug = "keys"
    purpose = _("A key lets a program use this workspace, and no other.")
    when_empty = _("Create a key, and give it to your agent.")
    detail_template = "console/key.html"
    add_label = _("New API key")
    list_display = ["label", "starts_with", "role", "status", "created_at"]
    ordering = ["-created_at"]
    search_fields = ["name", "prefix"]
    search_help_text = _("A name, or how the key starts")
    filters = [filters.choice("role", _("Role"), ApiKey.Role.choices), filters.cases("state", _("State"), STATES)]
    facts = ["starts_with", "role", "status", "created_at", "revoked_at"]

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("new/", self.create_view, "add"),
            self.route("<pk>/revoke/", require_POST(self.revoke_view), "revoke"),
            *super().get_urls(),
        ]

    def detail_context(self, request: HttpRequest, row: ApiKey) -> dict[str, Any]:
        return {"title": self.label(row)}

    def create_view(self, request: HttpRequest) -> HttpResponse:
        workspace, form = scope.workspace_of(request), KeyForm(posted(request))
        if not form.is_valid():
            return self.form_page(request, form, title=self.add_label, submit=gettext("Create key"))
        secret = create_key(workspace=workspace, actor=scope.actor_of(request), **form.cleaned_data)
        # No redirect: the key would have to wait somewhere for the next request.
        return console.render(request, "console/key_created.html", {"title": gettext("Your new key"), "secret": secret})

    def revoke_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        key = self.find(request, pk)
        revoke_key(key=key, actor=scope.actor_of(request))
        messages.success(request, gettext("The key %(key)s is revoked.") % {"key": key})
        return redirect("admin:core_apikey_changelist")

    @admin.display(description=_("name"))
    def label(self, key: ApiKey) -> str:
        return key.name or gettext("Unnamed key")

    @admin.display(description=_("starts with"))
    def starts_with(self, key: ApiKey) -> str:
        return code(key)

    @admin.display(description=_("state"))
    def status(self, key: ApiKey) -> str:
        state = "revoked" if key.revoked_at else "active"
        return badge(state, STATES[state][0])
