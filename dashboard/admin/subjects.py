from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _

from dashboard import filters, scope
from dashboard.admin.base import ScopedAdmin
from dashboard.links import anchor, list_url
from dashboard.site import console
from layers.core.models import Memory, Subject, Trace
from layers.working.models import Conversation, Message

SUGGESTIONS = 20


@admin.register(Subject, site=console)
class SubjectAdmin(ScopedAdmin[Subject]):
    slug = "users"
    purpose = _("The people that your agents talk to. Each has memories of their own.")
    when_empty = _("An end user appears with the first request that names their user id.")
    example = "messages"
    detail_template = "console/subject.html"
    list_display = ["external_id", "speakers", "memories", "created_at"]
    ordering = ["-id"]
    sortable_by = ["external_id", "created_at"]
    search_fields = ["external_id", "speakers"]
    search_help_text = _("Part of a user id, or a speaker's name")
    filters = filters.days("created_at")
    facts = ["speakers", "created_at"]

    def get_urls(self) -> list[URLPattern]:
        return [self.route("suggest/", self.suggest_view, "suggest"), *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Subject]:
        owned = Memory.objects.filter(subject=OuterRef("pk")).values("subject").annotate(count=Count("pk"))
        return super().get_queryset(request).annotate(memory_count=Subquery(owned.values("count")))

    def suggest_view(self, request: HttpRequest) -> HttpResponse:
        """The user ids that contain what has been typed, those that begin with it first."""
        typed = request.GET.get("q", "").replace("\0", "")
        users = Subject.objects.filter(workspace=scope.workspace_of(request), external_id__icontains=typed)
        ordered = users.alias(begins=Q(external_id__istartswith=typed)).order_by("-begins", "external_id")
        return JsonResponse({"ids": list(ordered.values_list("external_id", flat=True)[:SUGGESTIONS])})

    def detail_context(self, request: HttpRequest, row: Subject) -> dict[str, Any]:
        owned: list[QuerySet[Any]] = [
            Memory.objects.filter(subject=row),
            Trace.objects.filter(subject=row),
            Conversation.objects.filter(subject=row),
            Message.objects.filter(conversation__subject=row),
        ]
        return {
            "totals": [
                (rows.model._meta.verbose_name_plural, rows.count(), list_url(rows.model, row.workspace_id, user=row))
                for rows in owned
            ],
            "memories": owned[0].order_by("-at", "-id")[:10],
        }

    @admin.display(description=_("memories"))
    def memories(self, row: Subject) -> str:
        return anchor(list_url(Memory, row.workspace_id, user=row), f"{vars(row)['memory_count'] or 0:,}")
