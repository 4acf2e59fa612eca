import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from dashboard import site
from dashboard.site import console
from tests.dashboard.pages import SCOPED, read

ENTRIES = [entry.url for section in site.SECTIONS.values() for entry in section if entry.url_name != "api-docs"]


@pytest.mark.parametrize("account", [None, {"is_staff": False}, {"is_staff": True, "is_active": False}])
def test_only_active_staff_get_past_the_login(client, workspace, account):
    if account:
        client.force_login(User.objects.create_user("kim", **account))
    for url in [*ENTRIES, "/console/users/suggest/", "/console/keys/new/"]:
        assert client.get(url).url.startswith("/console/login/"), url


def test_the_overview_is_the_current_entry_only_at_home(staff, workspace):
    assert staff.get("/console/").context["current_entry"].label == "Overview"
    assert staff.get("/console/turns/").context["current_entry"].label == "Turns"
    assert staff.get("/console/password_change/").context["current_entry"] is None


def test_every_list_is_in_the_navigation():
    assert {f"/console/{admin.slug}/" for admin in console._registry.values()} <= set(ENTRIES)


def test_a_hub_without_workspaces_asks_for_one(superuser):
    assert "Create the first one" in read(superuser, "/console/")


@pytest.mark.parametrize(
    "slug", ["turns", "playground", "memories", "messages", "conversations", "users", "jobs", "skills", "runs"]
)
def test_an_empty_page_gives_a_request_that_fills_it(staff, workspace, slug):
    assert "curl http://testserver/api/v1/" in read(staff, f"/console/{slug}/")


@pytest.mark.parametrize("route", ["memories", "turns", "runs"])
def test_that_request_works(staff, api, route):
    path, body = re.search(r"curl http://testserver(\S+) .* -d '(.*)'", read(staff, f"/console/{route}/")).groups()
    assert api.post(path, body, content_type="application/json").status_code in {200, 202}


def test_the_language_can_be_chosen_before_logging_in(client, db):
    response = client.post("/console/language/", {"language": "zh-hans", "next": "/console/login/"}, follow=True)
    assert '<html lang="zh-hans">' in response.text
    assert "服务首次启动时打印过密码" in response.text


def test_a_person_changes_their_password_and_logs_out(staff, workspace):
    new = "a much better one"
    changed = {"old_password": "the old password", "new_password1": new, "new_password2": new}
    assert "Your password is changed" in staff.post("/console/password_change/", changed, follow=True).text
    assert "You have logged out" in staff.post("/console/logout/").text
    assert User.objects.get(username="sam").check_password(new)


@pytest.mark.parametrize("pk", ["nonsense", "9" * 30, "%00", "00000000-0000-0000-0000-000000000000"])
def test_a_row_that_is_not_there_is_a_plain_404(staff, workspace, pk):
    for slug in SCOPED:
        response = staff.get(f"/console/{slug}/{pk}/")
        assert (response.status_code, "There is nothing here" in response.text) == (404, True), slug


def test_a_fault_gets_a_page_that_tells_nothing_of_it(staff, workspace, monkeypatch):
    monkeypatch.setattr(site, "sections_for", lambda request: 1 / 0)
    staff.raise_request_exception = False
    response = staff.get("/console/turns/")
    assert response.status_code == 500
    assert "Something went wrong" in response.text
    assert "ZeroDivision" not in response.text


def test_a_form_without_its_token_is_refused_in_words(staff, workspace):
    strict = Client(enforce_csrf_checks=True)
    strict.cookies = staff.cookies
    response = strict.post("/console/keys/new/", {"role": "agent"})
    assert (response.status_code, "The form has expired" in response.text) == (403, True)
