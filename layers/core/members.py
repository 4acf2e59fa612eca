"""Joining a workspace by invitation, changing roles and leaving. One workspace's members change one at a time."""

import secrets
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext

from layers.core import audit
from layers.core.api_keys import digest_of
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.models import Invitation, MemberRole, Membership, Workspace
from layers.core.workspaces import lock_owner

INVITATION_DAYS = 7


@transaction.atomic
def invite(*, workspace: Workspace, role: str, invited_by: User, actor: str, note: str = "") -> str:
    """Make an invitation, and return its link's token, which cannot be read again."""
    token = secrets.token_hex(32)
    invitation = Invitation.objects.create(
        workspace=workspace,
        role=MemberRole(role),
        note=note,
        digest=digest_of(token),
        invited_by=invited_by,
        expires_at=timezone.now() + timedelta(days=INVITATION_DAYS),
    )
    audit.record(workspace_id=workspace.pk, actor=actor, action="member.invite", target=invitation, role=role)
    return token


def open_invitations() -> QuerySet[Invitation]:
    """Select the invitations that can still be accepted.

    One lapses with its sender's right to send it, or an admin could keep a way back in.
    """
    sender = Membership.objects.filter(
        workspace=OuterRef("workspace"), account=OuterRef("invited_by"), role=MemberRole.ADMIN
    )
    entitled = Q(Exists(sender)) | Q(invited_by__is_superuser=True)
    return Invitation.objects.filter(entitled, invited_by__is_active=True, expires_at__gt=timezone.now())


def find_invitation(token: str) -> Invitation | None:
    return open_invitations().select_related("workspace", "invited_by").filter(digest=digest_of(token)).first()


@transaction.atomic
def withdraw(*, invitation: Invitation, actor: str) -> None:
    if Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        audit.record(workspace_id=invitation.workspace_id, actor=actor, action="member.uninvite", target=invitation)


@transaction.atomic
def accept(*, invitation: Invitation, account: User) -> Membership:
    """Make the account a member, and use the invitation up."""
    lock_owner(invitation.workspace_id, None)
    if Membership.objects.filter(workspace=invitation.workspace_id, account=account).exists():
        raise InvalidInput("account", gettext("You are a member already. The link is still good for someone else."))
    if not open_invitations().filter(pk=invitation.pk).delete()[0]:
        raise AlreadyDecided(gettext("This invitation is no longer open."))
    member = Membership.objects.create(workspace=invitation.workspace, account=account, role=invitation.role)
    _record(member, "member.join", f"user:{account.username}", invitation=invitation.pk)
    return member


@transaction.atomic
def change_role(*, member: Membership, role: str, actor: str) -> None:
    _lock(member)
    if role == member.role:
        return
    _keep_an_admin(member)
    was, member.role = member.role, MemberRole(role)
    member.save(update_fields=["role"])
    _record(member, "member.role", actor, was=was)


@transaction.atomic
def remove(*, member: Membership, actor: str) -> None:
    _lock(member)
    _keep_an_admin(member)
    _record(member, "member.remove", actor)
    member.delete()


def _lock(member: Membership) -> None:
    """Take the workspace's lock, and read the member's role again under it."""
    lock_owner(member.workspace_id, None)
    if (role := Membership.objects.filter(pk=member.pk).values_list("role", flat=True).first()) is None:
        raise InvalidInput("member", gettext("They are no longer a member."))
    member.role = role


def _keep_an_admin(leaving: Membership) -> None:
    """Refuse a change that would leave the workspace without an admin."""
    admins = Membership.objects.filter(workspace=leaving.workspace_id, role=MemberRole.ADMIN, account__is_active=True)
    if list(admins) == [leaving]:
        raise InvalidInput("role", gettext("This is the workspace's last admin. Make someone else an admin first."))


def _record(member: Membership, action: str, actor: str, **details: Any) -> None:
    details |= {"account": member.account.username, "role": str(member.role)}
    audit.record(workspace_id=member.workspace_id, actor=actor, action=action, target=member, **details)
