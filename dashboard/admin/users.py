"""The list of users, and finding, exporting and erasing one."""

import re
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import JSONObject
from django.http import (
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    HttpResponseNotAllowed,
    JsonResponse,
    StreamingHttpResponse,
)
from django.shortcuts import redirect
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.utils.http import content_disposition_header
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard import access, lists
from dashboard.admin.base import ScopedAdmin, posted
from dashboard.diagnosis.views import complaint_context
from dashboard.display import anchor, highlighted, in_words, labelled, list_url, page_url
from dashboard.site import console
from dashboard.users.graph import explore
from dashboard.users.profile import Happening, glance_at, timeline
from layers.core.models import EndUser, Layer, Memory, Trace
from layers.core.models.memories import CURRENT_STATES
from layers.procedural.models import Run
from layers.semantic.models import Card
from layers.working.models import Conversation, Message, Role
from services.forgetting.erasing import count_held, erase_user
from services.transfer.exporting import MEDIA_TYPE, export, file_name

SUGGESTIONS = 20
LATEST = 5

# --- Finding users

# A longer search is taken as one phrase, since each word is another pass over every text.
MOST_WORDS = 8
# Characters of an excerpt, and how many of them come before its first match.
EXCERPT, LEAD = 140, 40


def with_names(users: QuerySet[EndUser]) -> QuerySet[EndUser]:
    """Annotate each user with `known_as`, the name on their latest current card."""
    names = Card.objects.filter(
        entity__end_user=OuterRef("pk"),
        entity__is_user=True,
        attribute="name",
        stance=1,
        memory__state__in=CURRENT_STATES,
    )
    return users.annotate(known_as=Subquery(names.order_by("-last_said_at").values("value")[:1]))


def matching(users: QuerySet[EndUser], search: str) -> QuerySet[EndUser]:
    """The users whose id, speakers, messages or cards hold all the words of a search.

    Each has the latest `message` of theirs and `card` about them that match, if there is one.
    """
    words = _words(search)

    def holding(field: str) -> Q:
        return Q(*((f"{field}__icontains", word) for word in words))

    messages = Message.objects.filter(holding("text"), conversation__end_user=OuterRef("pk"), role=Role.USER)
    cards = Memory.objects.filter(holding("text"), end_user=OuterRef("pk"), layer=Layer.SEMANTIC)
    found = Q(Exists(messages)) | Q(Exists(cards))
    return users.filter(holding("external_id") | holding("speakers") | found).annotate(
        search=Value(search),
        message=_latest(messages),
        card=_latest(cards),
    )


def excerpt(text: str, search: str) -> str:
    """HTML of the text around its first match, with the matches marked."""
    wanted = "|".join(map(re.escape, sorted(_words(search), key=len, reverse=True)))
    first = re.search(wanted, text, re.I)
    start = max(first.start() - LEAD, 0) if first and len(text) > EXCERPT else 0
    shown = ("…" if start else "") + text[start : start + EXCERPT] + ("…" if start + EXCERPT < len(text) else "")
    return highlighted(shown, wanted)


def _words(search: str) -> list[str]:
    words = search.split()
    return words if len(words) <= MOST_WORDS else [search.strip()]


def _latest(rows: QuerySet[Message] | QuerySet[Memory]) -> Subquery:
    return Subquery(rows.order_by("-at").values(found=JSONObject(pk="pk", text="text"))[:1])


# --- Exporting and erasing a user


class ErasureForm(forms.Form):
    typed = forms.CharField(
        label=_("To confirm, type their user id"),
        required=False,
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false", "autofocus": True}),
    )


def export_view(request: HttpRequest, end_user: EndUser) -> HttpResponseBase:
    """Download all that the hub holds of a user. Their id is in neither the address nor the file's name."""
    if request.method != "POST":
        return HttpResponseNotAllowed(["POST"])
    lines = export(workspace=end_user.workspace, end_user=end_user, actor=access.actor_of(request))
    disposition = content_disposition_header(True, file_name(end_user))
    return StreamingHttpResponse(lines, MEDIA_TYPE, headers={"Content-Disposition": disposition})


def erase_view(request: HttpRequest, end_user: EndUser) -> HttpResponse:
    """Erase a user, once their id has been typed to confirm it. The id is in no address or notice."""
    form = ErasureForm(posted(request))
    if form.is_valid():
        # A page shows no difference between kinds of space, and a line break cannot be typed.
        if form.cleaned_data["typed"].split() == end_user.external_id.split():
            counts = erase_user(
                workspace=end_user.workspace, user_id=end_user.external_id, actor=access.actor_of(request)
            )
            messages.success(request, gettext("The user is erased. %(counts)s") % {"counts": in_words(counts)})
            return redirect(list_url(EndUser, end_user.workspace_id))
        form.add_error("typed", gettext("That is not their user id, so nothing was erased."))
    context = {
        "title": gettext("Erase this user?"),
        "row": end_user,
        "form": form,
        "counts": labelled(count_held(end_user)),
    }
    return console.render(request, "console/user/erase.html", context)


# --- The pages


@admin.register(EndUser, site=console)
class EndUserAdmin(ScopedAdmin[EndUser]):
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
    filters = lists.days("created_at")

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

    def get_queryset(self, request: HttpRequest) -> QuerySet[EndUser]:
        owned = Memory.objects.filter(end_user=OuterRef("pk")).values("end_user").annotate(count=Count("pk"))
        return with_names(super().get_queryset(request)).annotate(memory_count=Subquery(owned.values("count")))

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[EndUser], search_term: str
    ) -> tuple[QuerySet[EndUser], bool]:
        return matching(queryset, search_term) if search_term.strip() else queryset, False

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return [*self.list_display, *(["matched"] if request.GET.get("q", "").strip() else [])]

    def suggest_view(self, request: HttpRequest) -> HttpResponse:
        """The user ids that contain what has been typed, those that begin with it first."""
        typed = request.GET.get("q", "").replace("\0", "")
        users = EndUser.objects.filter(workspace=access.workspace_of(request), external_id__icontains=typed)
        ordered = users.alias(begins=Q(external_id__istartswith=typed)).order_by("-begins", "external_id")
        return JsonResponse({"ids": list(ordered.values_list("external_id", flat=True)[:SUGGESTIONS])})

    def detail_context(self, request: HttpRequest, row: EndUser) -> dict[str, Any]:
        owned: list[QuerySet[Any]] = [
            Memory.objects.filter(end_user=row),
            Trace.objects.filter(end_user=row),
            Conversation.objects.filter(end_user=row),
            Message.objects.filter(conversation__end_user=row),
            Run.objects.filter(end_user=row),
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
        return export_view(request, self.find(request, pk))

    def erase_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        return erase_view(request, self.find(request, pk))

    @admin.display(description=_("known as"))
    def names(self, row: EndUser) -> str:
        return ", ".join(dict.fromkeys(filter(None, [vars(row)["known_as"], *row.speakers])))

    @admin.display(description=_("what matched"))
    def matched(self, row: EndUser) -> str:
        found = vars(row)
        for route, text in [("working_message", found.get("message")), ("core_memory", found.get("card"))]:
            if text:
                words = format_html('<span class="said">{}</span>', excerpt(text["text"], found["search"]))
                return anchor(reverse(f"admin:{route}_change", args=[text["pk"]]), words)
        return gettext("Their id or name")

    @admin.display(description=_("memories"))
    def memories(self, row: EndUser) -> str:
        return anchor(list_url(Memory, row.workspace_id, user=row), f"{vars(row)['memory_count'] or 0:,}")
