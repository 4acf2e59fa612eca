import re

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User

from dashboard.display import url_of
from layers.core.api_keys import create_key, find_key
from layers.core.audit import CHANGES
from layers.core.models import AuditEntry, Job, Memory, Workspace
from tests.dashboard.pages import read


def done_by_sam():
    return list(AuditEntry.objects.filter(CHANGES, actor="user:sam").order_by("pk").values_list("action", flat=True))


def test_a_new_key_works_and_is_shown_once(staff, workspace):
    response = staff.post("/console/keys/new/", {"name": "bot", "role": "reviewer"})
    secret = re.search("mh_[0-9a-f]{64}", response.text)[0]
    key = find_key(secret)
    assert (key.workspace, key.name, key.role) == (workspace, "bot", "reviewer")
    assert "no-store" in response["Cache-Control"]
    kept = [staff.cookies.output(), dict(staff.session), list(AuditEntry.objects.values()), read(staff, url_of(key))]
    assert secret not in str(kept)
    assert done_by_sam() == ["key.create"]


def test_a_key_is_revoked_by_a_post_alone(staff, workspace):
    secret = create_key(workspace=workspace, role="agent", actor="test")
    url = url_of(find_key(secret), "revoke")
    assert staff.get(url).status_code == 405
    assert find_key(secret)
    staff.post(url)
    assert find_key(secret) is None
    assert done_by_sam() == ["key.revoke"]


def test_a_failed_job_shows_its_error_and_is_retried(staff, post):
    post("I keep bees.")
    Job.objects.update(state="failed", error="The disk was full.")
    job = Job.objects.get()
    assert "The disk was full." in read(staff, "/console/jobs/", state="failed")
    assert "1 job is queued again" in staff.post(url_of(job, "retry"), follow=True).text
    assert "Only a failed job" in staff.post(url_of(job, "retry"), follow=True).text
    assert Job.objects.get().state == "queued"
    assert done_by_sam() == ["job.retry"]
    assert not LogEntry.objects.exists()


def test_retrying_all_leaves_other_workspaces_alone(staff, workspace, other, post):
    for each in (workspace, workspace, other):
        post("I keep bees.", user=f"user {Job.objects.count()}", workspace=each)
    Job.objects.update(state="failed")
    assert "2 jobs are queued again" in staff.post(f"/console/jobs/retry/?workspace={workspace.pk}", follow=True).text
    assert Job.objects.get(state="failed").workspace == other


def test_a_workspace_is_created_entered_and_given_another_time_zone(staff, superuser, workspace):
    response = superuser.post("/console/workspaces/new/", {"name": "oslo", "time_zone": "Europe/Oslo"}, follow=True)
    created = response.context["workspace"]
    assert (created.name, created.time_zone) == ("oslo", "Europe/Oslo")
    staff.post(url_of(created), {"time_zone": "Asia/Tokyo"})
    assert Workspace.objects.get(name="oslo").time_zone == "Asia/Tokyo"
    assert AuditEntry.objects.filter(actor="user:root", action__startswith="workspace.").count() == 2
    assert done_by_sam() == ["workspace.time_zone"]


@pytest.mark.parametrize("bad", [{"name": "test"}, {"name": "a\tb"}, {"time_zone": "Mars/Olympus"}])
def test_a_bad_workspace_is_a_form_error(superuser, workspace, bad):
    response = superuser.post("/console/workspaces/new/", {"name": "new", "time_zone": "Asia/Tokyo"} | bad)
    assert list(response.context["form"].errors) == list(bad)
    assert Workspace.objects.get().time_zone == "UTC"


def test_not_even_a_superuser_changes_a_memory_through_admins_own_views(superuser, tell):
    (memory,) = tell("I keep bees.")
    superuser.post(url_of(memory), {"text": "I keep wasps."})
    superuser.post("/console/memories/", {"action": "delete_selected", "_selected_action": memory.pk, "post": "yes"})
    assert Memory.objects.get(layer="episodic").text == "I keep bees."


def test_only_superusers_manage_accounts(staff, workspace):
    own = User.objects.get()
    for url in ["/console/accounts/", "/console/accounts/new/", url_of(own), url_of(own, "password")]:
        response = staff.post(url, {"is_active": "on", "is_superuser": "on"})
        assert (response.status_code, "not open to you" in response.text) == (403, True)
    assert "/console/accounts/" not in staff.get("/console/turns/").text


def test_an_account_is_created_given_a_password_and_deactivated(superuser, client, workspace):
    first, second = "correct horse 1", "battery staple 2"
    superuser.post("/console/accounts/new/", {"username": "kim", "password1": first, "password2": first})
    kim = User.objects.get(username="kim")
    superuser.post(url_of(kim, "password"), {"new_password1": second, "new_password2": second})
    assert client.post("/console/login/", {"username": "kim", "password": second}).status_code == 302
    assert "not a member of any workspace" in client.get("/console/turns/").text
    superuser.post(url_of(kim), {})
    assert client.get("/console/turns/").status_code == 302


def test_a_superuser_cannot_lock_themselves_out(superuser, workspace):
    superuser.post(url_of(User.objects.get()), {})
    assert User.objects.filter(is_active=True, is_superuser=True).exists()
