"""Who may use this workspace's console: its members, its invitations, and the page where one is accepted."""

from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import login
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.db import transaction
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import access, lists
from dashboard.admin.base import ScopedAdmin, posted, refusals_shown
from dashboard.display import list_url, page_url, url_of
from dashboard.labels import ROLE_MEANINGS
from dashboard.site import console
from layers.core import members
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.models import MemberRole, Membership

# --- Accepting an invitation


class NewcomerForm(UserCreationForm[User]):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(posted(request), instance=User(is_staff=True))
        self.fields["username"].help_text = self.fields["password2"].help_text = ""


@console.public_page("join/<token>/", name="join")
def join(request: HttpRequest, token: str) -> HttpResponse:
    """Accept an invitation, as the account that is logged in or as a new one. It is open to whoever has the link."""
    if (invitation := members.find_invitation(token)) is None:
        return _lapsed_page(request)
    known = request.user if isinstance(request.user, User) and console.has_permission(request) else None
    form = Form(posted(request)) if known else NewcomerForm(request)
    if form.is_valid():
        try:
            with refusals_shown(form):
                with transaction.atomic():
                    account = form.save() if isinstance(form, NewcomerForm) else known
                    assert account is not None
                    members.accept(invitation=invitation, account=account)
                if not known:
                    login(request, account, backend="django.contrib.auth.backends.ModelBackend")
                messages.success(request, gettext("You have joined %(name)s.") % {"name": invitation.workspace})
                return redirect(page_url("index", invitation.workspace_id))
        except AlreadyDecided:
            return _lapsed_page(request)
    context = {
        "title": gettext("Join %(name)s") % {"name": invitation.workspace},
        "invitation": invitation,
        "meaning": ROLE_MEANINGS[invitation.role],
        "known": known,
        "form": form,
    }
    return render(request, "console/members/join.html", context)


def _lapsed_page(request: HttpRequest) -> HttpResponse:
    context = {"title": gettext("This invitation is no longer open")}
    return render(request, "console/members/lapsed.html", context, status=404)


# --- Members and open invitations


class RoleForm(forms.Form):
    role = forms.ChoiceField(label=_("Role"), choices=MemberRole.choices)


class InvitationForm(RoleForm):
    note = forms.CharField(
        label=_("For"), max_length=80, required=False, help_text=_("A name, to tell this invitation from others.")
    )
    field_order = ["note", "role"]


@admin.register(Membership, site=console)
class MemberAdmin(ScopedAdmin[Membership]):
    slug = "members"
    needs = access.ADMINS
    purpose = _("Who can use this workspace in the console, and how far. A superuser is an admin of every workspace.")
    when_empty = _("Invite someone with a link. They choose their own name and password.")
    add_label = _("Invite someone")
    change_list_template = "console/members/list.html"
    list_display = ["name", "role", "can_log_in", "last_login", "created_at"]
    list_select_related = ["account"]
    ordering = ["account__username"]
    search_fields = ["account__username"]
    search_help_text = _("Part of a name")
    filters = [lists.choice("role", _("Role"), MemberRole.choices)]

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("new/", self.invite_view, "add"),
            self.route("invitations/<int:pk>/withdraw/", require_POST(self.withdraw_view), "withdraw"),
            self.route("<pk>/remove/", require_POST(self.remove_view), "remove"),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        waiting = members.open_invitations().filter(workspace=access.workspace_of(request))
        return super().changelist_view(request, {"invitations": waiting.select_related("invited_by").order_by("-pk")})

    def invite_view(self, request: HttpRequest) -> HttpResponse:
        workspace, form = access.workspace_of(request), InvitationForm(posted(request))
        if not form.is_valid():
            return _role_page(request, form, title=self.add_label, submit=gettext("Create the link"))
        sender = cast(User, request.user)
        token = members.invite(
            workspace=workspace, invited_by=sender, actor=access.actor_of(request), **form.cleaned_data
        )
        # No redirect: the link would have to wait somewhere for the next request.
        link = request.build_absolute_uri(reverse("admin:join", args=[token]))
        context = {"title": gettext("Send them this link"), "link": link, "days": members.INVITATION_DAYS}
        return console.render(request, "console/members/invited.html", context)

    def withdraw_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        invitation = get_object_or_404(members.open_invitations(), pk=pk)
        access.enter(request, invitation.workspace)
        members.withdraw(invitation=invitation, actor=access.actor_of(request))
        messages.success(request, gettext("The invitation is withdrawn."))
        return redirect(list_url(Membership, invitation.workspace_id))

    def detail_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        member = self.find(request, pk)
        form = RoleForm(posted(request), initial={"role": member.role})
        if form.is_valid():
            with refusals_shown(form):
                members.change_role(member=member, role=form.cleaned_data["role"], actor=access.actor_of(request))
                messages.success(request, gettext("Saved."))
                return _redirect_after_change(request, member)
        return _role_page(request, form, title=str(member), submit=gettext("Save"), row=member)

    def remove_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        member = self.find(request, pk)
        try:
            members.remove(member=member, actor=access.actor_of(request))
        except InvalidInput as error:
            messages.error(request, str(error))
            return redirect(url_of(member))
        messages.success(request, gettext("%(name)s is no longer a member.") % {"name": member})
        return _redirect_after_change(request, member)

    @admin.display(description=_("name"))
    def name(self, member: Membership) -> str:
        return member.account.username

    @admin.display(description=_("Can log in"))
    def can_log_in(self, member: Membership) -> bool:
        return member.account.is_active

    @admin.display(description=_("last login"))
    def last_login(self, member: Membership) -> object:
        return member.account.last_login


def _role_page(request: HttpRequest, form: RoleForm, **context: object) -> HttpResponse:
    meanings = [(role.label, ROLE_MEANINGS[role]) for role in MemberRole]
    return console.render(request, "console/members/form.html", {"form": form, "meanings": meanings, **context})


def _redirect_after_change(request: HttpRequest, member: Membership) -> HttpResponse:
    """Return to the list of members, or to the home page after a change to oneself, which may have closed the list."""
    return redirect("admin:index" if member.account == request.user else list_url(Membership, member.workspace_id))
