from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard import access, filters, scope
from dashboard.admin.base import ScopedAdmin
from dashboard.diagnosis.asking import complaint_context
from dashboard.links import anchor, list_url, page_url
from dashboard.site import console
from dashboard.users import finding, leaving
from dashboard.users.exploring import explore
from dashboard.users.glance import glance_at
from dashboard.users.timeline import Happening, timeline
from layers.core.models import Layer, Memory, Subject, Trace
from layers.procedural.models import Run
from layers.working.models import Conversation, Message

SUGGESTIONS = 20
LATEST = 5


@admin.register(Subject, site=console)
class SubjectAdmin(ScopedAdmin[Subject]):
    slug = "users"
    purpose = _("The people that your agents talk to. Each has memories of their own.")
    when_empty = _("An end user appears with the first request that names their user id.")
    example = "messages"
    detail_template = "console/user/profile.html"
    change_list_template = "console/user/list.html"
    list_display = ["external_id", "names", "memories", "created_at"]
    ordering = ["-id"]
    sortable_by = ["external_id", "created_at"]
    search_help_text = _("A user id, a name, or anything that they said")
    filters = filters.days("created_at")

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("suggest/", self.suggest_view, "suggest"),
            self.route("<pk>/timeline/", self.timeline_view, "timeline"),
            self.route("<pk>/graph/", self.graph_view, "graph"),
            self.route("<pk>/diagnosis/", self.diagnosis_view, "diagnosis"),
            self.route("<pk>/export/", self.export_view, "export", access.ADMINS),
            self.route("<pk>/erase/", self.erase_view, "erase", access.ADMINS),
            *super().get_urls(),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Subject]:
        owned = Memory.objects.filter(subject=OuterRef("pk")).values("subject").annotate(count=Count("pk"))
        return finding.with_names(super().get_queryset(request)).annotate(memory_count=Subquery(owned.values("count")))

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Subject], search_term: str
    ) -> tuple[QuerySet[Subject], bool]:
        return finding.matching(queryset, search_term) if search_term.strip() else queryset, False

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return [*self.list_display, *(["matched"] if request.GET.get("q", "").strip() else [])]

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
            Run.objects.filter(subject=row),
        ]
        return {
            "totals": [
                (rows.model._meta.verbose_name_plural, rows.count(), list_url(rows.model, row.workspace_id, user=row))
                for rows in owned
            ],
            "memories": owned[0].filter(layer=Layer.EPISODIC).order_by("-at", "-id")[:LATEST],
            "glance": glance_at(row, request.GET.get("speaker", "")),
            "review_url": page_url("review", row.workspace_id, user=row.pk),
        }

    def timeline_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        row = self.find(request, pk)
        only = next((one for one in Happening if one.name.lower() == request.GET.get("show")), None)
        page, events = timeline(row, only, request.GET.get("p"))
        context = {"row": row, "happenings": list(Happening), "only": only, "page": page, "events": events}
        return console.render(request, "console/user/timeline.html", context)

    def graph_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        row = self.find(request, pk)
        form, found = explore(row, request.GET.dict())
        return console.render(request, "console/user/graph.html", {"row": row, "form": form, "graph": found})

    def diagnosis_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        row = self.find(request, pk)
        context = complaint_context(request, user=row.external_id) | {"row": row}
        return console.render(request, "console/user/diagnosis.html", context)

    def export_view(self, request: HttpRequest, pk: str) -> HttpResponseBase:
        return leaving.export_view(request, self.find(request, pk))

    def erase_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        return leaving.erase_view(request, self.find(request, pk))

    @admin.display(description=_("known as"))
    def names(self, row: Subject) -> str:
        return ", ".join(dict.fromkeys(filter(None, [vars(row)["known_as"], *row.speakers])))

    @admin.display(description=_("what matched"))
    def matched(self, row: Subject) -> str:
        found = vars(row)
        for route, text in [("working_message", found.get("message")), ("core_memory", found.get("card"))]:
            if text:
                words = format_html('<span class="said">{}</span>', finding.excerpt(text["text"], found["search"]))
                return anchor(reverse(f"admin:{route}_change", args=[text["pk"]]), words)
        return gettext("Their id or name")

    @admin.display(description=_("memories"))
    def memories(self, row: Subject) -> str:
        return anchor(list_url(Memory, row.workspace_id, user=row), f"{vars(row)['memory_count'] or 0:,}")
