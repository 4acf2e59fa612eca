import csv
import io
import re

import pytest
from django.db import IntegrityError, connection, transaction

from dashboard.admin import audit
from dashboard.display import url_of
from layers.core.audit import SESSIONS, record
from layers.core.jobs import finish_jobs
from layers.core.models import ApiKey, AuditEntry, EndUser
from services.evaluation.benchmark import scratch_workspace
from tests.dashboard.memories import card
from tests.dashboard.pages import listed, read
from tests.support.members import member
from tests.support.tables import tables_holding

pytestmark = pytest.mark.smoke


def test_the_database_lets_entries_go_only_with_their_workspace(workspace, superuser):
    for rows in ("workspace_id IS NULL", "workspace_id IS NOT NULL"):
        for statement in ("UPDATE core_auditentry SET actor = 'nobody'", "DELETE FROM core_auditentry"):
            with pytest.raises(IntegrityError, match="append-only"), transaction.atomic(), connection.cursor() as sql:
                sql.execute(f"{statement} WHERE {rows}")
    before = AuditEntry.objects.count()
    with scratch_workspace():
        assert AuditEntry.objects.count() > before
    connection.check_constraints()
    assert AuditEntry.objects.count() == before


def test_a_request_id_is_taken_if_well_formed_and_leads_to_the_entries_of_its_job(api, superuser, workspace):
    body = {"user_id": "ada", "conversation_id": "c", "messages": [{"role": "user", "content": "I keep bees."}]}
    posted = api.post("/api/v1/messages", body, "application/json", headers={"X-Request-ID": "req-1"})
    finish_jobs(workspace.pk, EndUser.objects.get().pk)

    assert posted["X-Request-ID"] == "req-1"
    (entry,) = listed(superuser, "audit", request="req-1")
    assert (entry.action, entry.target) == ("messages.post", f"job:{posted.json()['job_id']}")
    assert "memory.create" in {one.action for one in listed(superuser, "audit", request=entry.target)}
    assert not AuditEntry.objects.filter(request_id="").exists()
    for malformed in ("", "a b", "=1+1", "job:1", "x" * 65, "é", "a\n"):
        made = api.get("/api/v1/nowhere", headers={"X-Request-ID": malformed})["X-Request-ID"]
        assert re.fullmatch("[0-9a-f]{32}", made)


def test_reads_are_recorded_without_words_and_a_user_is_found_even_after_their_erasure(api, superuser, tell):
    tell("I keep bees.", user="bob")
    (episode,) = tell("I love my dog Zorblax.", user="leaver-5521")
    memory, asked = card("Zorblax"), {"user_id": "leaver-5521", "query": "Who is Zorblax?"}
    trace = api.send("recall", asked).json()["trace_id"]
    api.send("search", asked)
    api.read("memories", user_id="leaver-5521")
    api.read(f"memories/{memory.pk}")
    superuser.get(url_of(memory))
    superuser.get("/console/messages/", {"user": "leaver-5521", "q": "Zorblax"})
    assert api.read(f"jobs/{episode.sources.get().message.job_id}").status_code == 200
    for unrecorded in ("/readyz", "/console/jobs/", "/console/audit/", "/api/v1/memories"):
        superuser.get(unrecorded)

    reads = listed(superuser, "audit", kind="reads")[::-1]
    assert [one.details["route"] for one in reads] == [
        *("POST /api/v1/recall", "POST /api/v1/search", "GET /api/v1/memories", "GET /api/v1/memories/<uuid:id>"),
        *("GET /console/memories/<pk>/", "GET /console/messages/"),
    ]
    assert [reads[at].target for at in (0, 3, 4)] == [f"trace:{trace}", f"memory:{memory.pk}", f"memory:{memory.pk}"]
    assert [one.actor[:7] for one in reads] == ["key:mh_"] * 4 + ["user:ro"] * 2
    assert listed(superuser, "audit", q="v1/recall") == reads[:1]
    assert "GET /console/messages/ user:root" in read(superuser, "/console/audit/")
    theirs = listed(superuser, "audit", user="leaver-5521")
    assert {"messages.post", "memory.create"} <= {one.action for one in theirs} and set(reads) <= set(theirs)
    bobs = listed(superuser, "audit", user="bob")
    assert bobs and not set(bobs) & set(theirs)

    api.send("erasures", {"user_id": "leaver-5521"})
    erasure, *earlier = listed(superuser, "audit", user="leaver-5521")
    assert (erasure.action, earlier) == ("user.erase", theirs)
    assert tables_holding("zorblax") == tables_holding("leaver-5521") == []


def test_all_that_is_done_to_a_bound_key_is_found_by_its_user(superuser, workspace):
    superuser.post("/console/keys/new/", {"role": "agent", "user_id": "ada"})
    superuser.post(url_of(ApiKey.objects.get()), {"expires_at": "2999-01-01T00:00"})
    superuser.post(url_of(ApiKey.objects.get(), "revoke"))
    assert [one.action for one in listed(superuser, "audit", user="ada")] == ["key.revoke", "key.expiry", "key.create"]


def test_the_export_streams_what_the_list_finds_with_no_live_formula(superuser, workspace, other, monkeypatch):
    monkeypatch.setattr(audit, "CHUNK", 100)
    for owner, actor in [(workspace, "=1+1"), (workspace, "小林;@SUM(1)"), (other, "elsewhere")]:
        record(workspace_id=owner.pk, actor=actor, action="key.revoke", target=owner, count=2)

    response = superuser.get("/console/audit/export.csv", {"workspace": workspace.pk, "q": "key.revoke"})
    chunks = list(response.streaming_content)
    rows = list(csv.DictReader(io.StringIO(b"".join(chunks).decode("utf-8-sig"))))
    assert len(chunks) > 1
    assert " ".join(rows[0]) == "id created_at actor action target request_id subject_id user_hash details"
    assert [(row["actor"], row["details"]) for row in rows] == [
        ("小林;'@SUM(1)", '{"count": 2}'),
        ("'=1+1", '{"count": 2}'),
    ]
    assert listed(superuser, "audit")[0].action == "audit.export"
    assert "Enter a valid date" in superuser.get("/console/audit/export.csv?since=soon", follow=True).text


def test_only_admins_read_it_and_see_only_their_own_members_logins(workspace, other):
    ann, rita = member("ann", {workspace: "admin"}), member("rita", {workspace: "reviewer"})
    member("olga", {other: "admin"})
    logins, own = AuditEntry.objects.filter(SESSIONS), AuditEntry.objects.filter(workspace=workspace).first()

    assert [one.actor for one in listed(ann, "audit", kind="logins")] == ["user:rita", "user:ann"]
    assert ann.get(url_of(logins.get(actor="user:olga"))).status_code == 404
    for url in ("/console/audit/", "/console/audit/export.csv", url_of(own), url_of(logins.get(actor="user:rita"))):
        assert (ann.get(url).status_code, rita.get(url).status_code) == (200, 403), url
