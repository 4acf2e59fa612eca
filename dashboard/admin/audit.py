from typing import Any

from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from dashboard import filters
from dashboard.admin.base import ScopedAdmin
from dashboard.display import code
from dashboard.links import anchor, url_name
from dashboard.site import console
from layers.core.models import AuditEntry


@admin.register(AuditEntry, site=console)
class AuditAdmin(ScopedAdmin[AuditEntry]):
    slug = "audit"
    purpose = _("Who changed what. It holds ids and counts, never anyone's words.")
    when_empty = _("Every change to this workspace is recorded here.")
    example = "messages"
    list_display = ["action", "actor", "target_link", "created_at"]
    ordering = ["-created_at"]
    sortable_by = ["created_at"]
    search_fields = ["action", "actor", "target"]
    search_help_text = _("An action, an actor or a target")
    filters = [filters.exact("actor", _("Actor"), "actor"), *filters.days("created_at")]
    facts = ["action", "actor", "target_link", "created_at", "details"]

    def detail_context(self, request: HttpRequest, row: AuditEntry) -> dict[str, Any]:
        return {"title": row.action}

    @admin.display(description=_("target"))
    def target_link(self, entry: AuditEntry) -> str:
        model_name, _colon, pk = entry.target.partition(":")
        for model in apps.get_models():
            if pk and model._meta.model_name == model_name and console.is_registered(model):
                return anchor(reverse(f"admin:{url_name(model, 'change')}", args=[pk]), code(entry.target))
        return code(entry.target)
