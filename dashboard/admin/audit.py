"""The audit log's list, the page of one entry, and the export as CSV."""

import csv
import io
import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from django import forms
from django.apps import apps
from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse
from django.utils.translation import gettext_lazy as _

from dashboard import access, lists
from dashboard.admin.base import ScopedAdmin
from dashboard.display import NOTHING, anchor, code, list_url, url_name
from dashboard.lists import Listing
from dashboard.site import console
from layers.core import audit
from layers.core.models import AuditEntry, Membership, Workspace
from layers.core.workspaces import find_end_user, keyed_hash
from services.evaluation.sheet_rows import defused

KINDS = {
    "changes": (_("Changes"), audit.CHANGES),
    "reads": (_("Reads"), audit.READS),
    "logins": (_("Logins"), audit.SESSIONS),
}
FIELDS = ["id", "created_at", "actor", "action", "target", "request_id", "end_user_id", "user_hash", "details"]
HEADER = ["subject_id" if name == "end_user_id" else name for name in FIELDS]
CHUNK = 64 * 1024


class AuditListing(Listing):
    def filters_for(self, request: HttpRequest) -> list[lists.Filter]:
        """Add a filter by user, which needs the request: a user id has another hash in each workspace."""
        workspace = access.workspace_of(request)
        user = forms.CharField(label=_("End user"), required=False, strip=False, widget=lists.UserInput)
        return [
            lists.Filter("user", user, lambda user_id: _about_user(workspace, user_id)),
            *super().filters_for(request),
        ]


@admin.register(AuditEntry, site=console)
class AuditAdmin(ScopedAdmin[AuditEntry]):
    slug = "audit"
    needs = access.ADMINS
    purpose = _("Who read or changed what. It holds ids and counts, never anyone's words, and cannot be edited.")
    when_empty = _("Every read and change of this workspace is recorded here.")
    example = "messages"
    change_list_template = "console/audit.html"
    list_display = ["action_or_route", "actor", "target_link", "request_link", "created_at"]
    ordering = ["-created_at"]
    sortable_by = ["created_at"]
    search_fields = ["action", "actor", "target", "request_id", "details__route"]
    search_help_text = _("Part of an action, route, actor, target or request id")
    filters = [
        lists.cases("kind", _("Kind"), KINDS),
        lists.exact("actor", _("Actor"), "actor"),
        lists.exact("target", _("Target"), "target"),
        lists.exact("request", _("Request id"), "request_id"),
        *lists.days("created_at"),
    ]
    facts = ["action", "actor", "target_link", "request_link", "user_hash", "created_at", "details"]

    def get_urls(self) -> list[URLPattern]:
        return [self.route("export.csv", self.export_view, "csv"), *super().get_urls()]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[Listing]:
        return AuditListing

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditEntry]:
        """The workspace's entries, and some of those that belong to no workspace.

        A superuser sees all of the latter, and an admin their members' logins.
        """
        workspace = access.workspace_of(request)
        of_the_hub = Q(workspace=None)
        if not request.user.is_superuser:
            members = Membership.objects.filter(workspace=workspace).values_list("account", flat=True)
            of_the_hub &= audit.SESSIONS & Q(target__in=[f"user:{pk}" for pk in members])
        return AuditEntry.objects.filter(Q(workspace=workspace) | of_the_hub)

    def find(self, request: HttpRequest, pk: str) -> AuditEntry:
        if pk.isdecimal() and AuditEntry.objects.filter(pk=pk, workspace=None).exists():
            if (entry := self.get_queryset(request).filter(pk=pk).first()) is None:
                raise Http404
            return entry
        return super().find(request, pk)

    def detail_context(self, request: HttpRequest, row: AuditEntry) -> dict[str, Any]:
        return {"title": row.action}

    def export_view(self, request: HttpRequest) -> HttpResponseBase:
        """Download what the list shows, without its limit. An invalid filter leads to the list, which explains it."""
        try:
            listing = self.get_changelist_instance(request)
        except IncorrectLookupParameters:
            return _to_the_list(request)
        assert isinstance(listing, Listing)
        if not listing.form.is_valid():
            return _to_the_list(request)
        workspace = access.workspace_of(request)
        audit.record(workspace_id=workspace.pk, actor=access.actor_of(request), action="audit.export", target=workspace)
        headers = {"Content-Disposition": 'attachment; filename="audit.csv"'}
        return StreamingHttpResponse(_as_csv(listing.queryset), "text/csv; charset=utf-8", headers=headers)

    @admin.display(description=_("action"))
    def action_or_route(self, entry: AuditEntry) -> str:
        """The route if the entry has one, or else its action. Every read has one of two actions, which say little."""
        return str(entry.details.get("route", entry.action))

    @admin.display(description=_("target"))
    def target_link(self, entry: AuditEntry) -> str:
        kind, _colon, pk = entry.target.partition(":")
        for model in apps.get_models():
            if pk and audit.kind_of(model) == kind and console.is_registered(model) and entry.workspace_id:
                return anchor(reverse(f"admin:{url_name(model, 'change')}", args=[pk]), code(entry.target))
        return code(entry.target) if entry.target else NOTHING

    @admin.display(description=_("request id"))
    def request_link(self, entry: AuditEntry) -> str:
        if entry.request_id and entry.workspace_id:
            return anchor(list_url(AuditEntry, entry.workspace_id, request=entry.request_id), code(entry.request_id))
        return code(entry.request_id) if entry.request_id else NOTHING


def _about_user(workspace: Workspace, user_id: str) -> Q:
    return audit.about(
        user=keyed_hash(workspace, user_id), end_user=find_end_user(workspace=workspace, user_id=user_id)
    )


def _to_the_list(request: HttpRequest) -> HttpResponse:
    return redirect(f"{reverse('admin:core_auditentry_changelist')}?{request.GET.urlencode()}")


def _as_csv(entries: QuerySet[AuditEntry]) -> Iterator[str]:
    out = io.StringIO()
    out.write("\ufeff")  # or Excel would not take it for UTF-8
    writer = csv.writer(out)
    for row in chain([HEADER], entries.values_list(*FIELDS).iterator()):
        writer.writerow(defused(_as_text(value)) for value in row)
        if out.tell() >= CHUNK:
            yield out.getvalue()
            out.seek(0)
            out.truncate()
    yield out.getvalue()


def _as_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else "" if value is None else str(value)
