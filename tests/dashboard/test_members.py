import re
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from dashboard.display import url_of
from layers.core import members
from layers.core.errors import AlreadyDecided
from layers.core.models import AuditEntry, Invitation, Membership
from tests.dashboard.pages import read, words
from tests.support.members import member
from tests.support.tables import tables_holding

NEWCOMER = {"username": "kim", "password1": "correct horse 1", "password2": "correct horse 1"}


def invited(admin, role="reviewer"):
    return re.search("/console/join/[0-9a-f]{64}/", admin.post("/console/members/new/", {"role": role}).text)[0]


def roles(workspace):
    return dict(workspace.membership_set.values_list("account__username", "role"))


def audited():
    return list(AuditEntry.objects.filter(action__startswith="member.").order_by("pk").values_list("actor", "action"))


def test_a_link_makes_one_new_account_a_member_and_is_not_stored(staff, client, workspace):
    link = invited(staff)
    assert tables_holding(link.split("/")[-2]) == []
    assert "sam invites you, with the role Reviewer" in read(client, link)
    for bad in ({"username": "SAM"}, {"password1": "123", "password2": "123"}):
        assert client.post(link, NEWCOMER | bad).context["form"].errors
    assert "You have joined test" in client.post(link, NEWCOMER | {"is_superuser": "on"}, follow=True).text
    assert roles(workspace) == {"sam": "admin", "kim": "reviewer"}
    assert Client().post(link, NEWCOMER | {"username": "eve"}).status_code == 404
    assert set(User.objects.values_list("username", "is_superuser")) == {("sam", False), ("kim", False)}
    assert audited() == [("user:sam", "member.invite"), ("user:kim", "member.join")]


def test_an_account_joins_by_a_post_and_a_member_does_not_use_the_link_up(staff, workspace):
    link, kim = invited(staff, "viewer"), member("kim", {})
    assert "Ask a workspace's admin for an invitation" in words(kim.get("/console/").text)
    assert kim.get("/console/password_change/").status_code == 200
    assert "a member already" in staff.post(link).text
    assert "Join as kim" in read(kim, link)
    assert roles(workspace) == {"sam": "admin"}
    kim.post(link)
    assert roles(workspace) == {"sam": "admin", "kim": "viewer"}


def test_a_link_lapses_with_time_when_withdrawn_and_with_its_senders_role(staff, client, workspace):
    expired = invited(staff)
    Invitation.objects.update(expires_at=timezone.now())
    withdrawn = invited(staff)
    opened = Invitation.objects.latest("pk")
    staff.post(f"/console/members/invitations/{opened.pk}/withdraw/")
    with pytest.raises(AlreadyDecided):
        members.accept(invitation=opened, account=User.objects.create_user("eve"))
    orphaned = invited(member("lee", {workspace: "admin"}), "admin")
    assert "Open invitations" in read(staff, "/console/members/")
    staff.post(url_of(Membership.objects.get(account__username="lee")), {"role": "reviewer"})
    assert [client.post(link, NEWCOMER).status_code for link in (expired, withdrawn, orphaned)] == [404] * 3
    assert "Open invitations" not in read(staff, "/console/members/")


def test_the_last_admin_stays_and_a_change_of_role_holds_at_once(staff, workspace):
    member("gone", {workspace: "admin"}, is_active=False)
    kim = member("kim", {workspace: "viewer"})
    own, kims = (Membership.objects.get(account__username=name) for name in ("sam", "kim"))
    assert "last admin" in staff.post(url_of(own), {"role": "viewer"}).text
    assert "last admin" in staff.post(url_of(own, "remove"), follow=True).text
    assert "It takes the role Admin Your role in test is Viewer" in words(kim.get("/console/members/").text)
    staff.post(url_of(kims), {"role": "admin"})
    kim.post(url_of(own, "remove"))
    assert staff.get("/console/turns/").status_code == 403
    assert audited() == [("user:sam", "member.role"), ("user:kim", "member.remove")]


def test_the_shell_offers_only_what_the_role_can_use(workspace, other):
    page = member("kim", {workspace: "viewer"}).get("/console/golden/")
    assert list(page.context["workspaces"]) == [workspace]
    for url in ("members/", "keys/", "audit/", "accounts/", "workspaces/new/"):
        assert f'href="/console/{url}"' not in page.text
    assert ("tuning/", True, False) in page.context["open_routes"]["routes"]


def test_the_migration_leaves_existing_staff_what_they_had(workspace, other):
    User.objects.create_user("old", is_staff=True)
    User.objects.create_user("not staff")
    import_module("layers.core.migrations.0010_access").keep_staff_working(apps, None)
    assert roles(workspace) == roles(other) == {"old": "admin"}
