"""The pages of accounts, the people who log in to the console.

An account is deactivated and never deleted, so that the audit's names keep their meaning.
"""

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import SetPasswordForm, UserCreationForm
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard import access
from dashboard.admin.base import ConsoleAdmin, posted
from dashboard.display import anchor, url_of
from dashboard.site import console
from layers.core import audit

LABELS = {"is_active": _("Can log in"), "is_superuser": _("Superuser")}
HELP = {"is_active": "", "is_superuser": _("Manages accounts and workspaces, and is an admin of each.")}


class NewAccountForm(UserCreationForm[User]):
    field_order = ["username", "password1", "password2", "is_superuser"]

    class Meta:
        model = User
        fields = ["username", "is_superuser"]
        labels = LABELS
        help_texts = HELP


class AccountForm(forms.ModelForm[User]):
    class Meta:
        model = User
        fields = ["is_active", "is_superuser"]
        labels = LABELS
        help_texts = HELP


@admin.register(User, site=console)
class AccountAdmin(ConsoleAdmin[User]):
    slug = "accounts"
    needs = access.SUPERUSERS
    purpose = _("Who can log in to the console. An account sees the workspaces that it has been invited to.")
    add_label = _("New account")
    list_display = ["username", "can_log_in", "manages_accounts", "last_login"]
    ordering = ["username"]
    sortable_by = ["username", "last_login"]
    search_fields = ["username"]
    search_help_text = _("Part of a name")

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).filter(is_staff=True)

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("new/", self.create_view, "add"),
            self.route("<pk>/password/", self.password_view, "password"),
            *super().get_urls(),
        ]

    def create_view(self, request: HttpRequest) -> HttpResponse:
        form = NewAccountForm(posted(request), instance=User(is_staff=True))
        if not form.is_valid():
            return self.form_page(request, form, title=self.add_label, submit=gettext("Create account"))
        _record_in_audit(request, "account.create", form.save())
        return _saved(request)

    def detail_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        account = self.find(request, pk)
        form, own = AccountForm(posted(request), instance=account), account == request.user
        for field in form.fields.values():
            field.disabled = own
        if form.is_valid():
            _record_in_audit(request, "account.change", form.save())
            return _saved(request)
        return self.form_page(
            request,
            form,
            title=account.username,
            submit=gettext("Save"),
            lead=gettext("This is your own account, so you cannot take its rights away.") if own else "",
            aside=anchor(url_of(account, "password"), gettext("Set a new password")),
        )

    def password_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        account = self.find(request, pk)
        form = SetPasswordForm(account, posted(request))
        if not form.is_valid():
            return self.form_page(
                request, form, title=gettext("Set a new password"), lead=account.username, submit=gettext("Save")
            )
        _record_in_audit(request, "account.password", form.save())
        update_session_auth_hash(request, account)
        return _saved(request)

    @admin.display(description=LABELS["is_active"])
    def can_log_in(self, account: User) -> bool:
        return account.is_active

    @admin.display(description=LABELS["is_superuser"])
    def manages_accounts(self, account: User) -> bool:
        return account.is_superuser


def _record_in_audit(request: HttpRequest, action: str, account: User) -> None:
    rights = [name for name in LABELS if getattr(account, name)]
    audit.record(workspace_id=None, actor=access.actor_of(request), action=action, target=account, rights=rights)


def _saved(request: HttpRequest) -> HttpResponse:
    messages.success(request, gettext("Saved."))
    return redirect("admin:auth_user_changelist")
