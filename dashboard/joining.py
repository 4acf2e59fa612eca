"""Where an invitation's link leads. It is open to whoever has the link."""

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.db import transaction
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext

from dashboard.admin.base import posted, refusals_shown
from dashboard.labels import ROLE_MEANINGS
from dashboard.links import page_url
from dashboard.site import console
from layers.core import members
from layers.core.errors import AlreadyDecided


class NewcomerForm(UserCreationForm[User]):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(posted(request), instance=User(is_staff=True))
        self.fields["username"].help_text = self.fields["password2"].help_text = ""


@console.public_page("join/<token>/", name="join")
def join(request: HttpRequest, token: str) -> HttpResponse:
    if (invitation := members.find_invitation(token)) is None:
        return _lapsed(request)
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
            return _lapsed(request)
    context = {
        "title": gettext("Join %(name)s") % {"name": invitation.workspace},
        "invitation": invitation,
        "meaning": ROLE_MEANINGS[invitation.role],
        "known": known,
        "form": form,
    }
    return render(request, "console/members/join.html", context)


def _lapsed(request: HttpRequest) -> HttpResponse:
    context = {"title": gettext("This invitation is no longer open")}
    return render(request, "console/members/lapsed.html", context, status=404)
