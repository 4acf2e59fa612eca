import gzip
import re
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from dashboard.display import url_of
from layers.core.models import PolicyVersion, Trace
from layers.procedural import release
from layers.procedural.models import Run, Skill
from layers.procedural.skills import edit_skill, lapse, write_skill
from tests.dashboard.pages import listed, read, words
from tests.dashboard.skills import as_typed, try_out
from tests.support.runs import BY_HAND


@pytest.fixture
def written(workspace):
    return write_skill(workspace=workspace, content=BY_HAND, actor="test")


def move(client, skill, name, **fields):
    response = client.post(url_of(skill, name), {"state": skill.state} | fields, follow=True)
    skill.refresh_from_db()
    return words(response.text)


def test_the_registry_has_a_row_for_each_family_and_hides_what_lapsed(staff, workspace, candidate, written):
    release.approve(skill=written, canary_percent=100, actor="test")
    write_skill(workspace=workspace, content=BY_HAND.changed({"cautions": ["Be kind."]}), after=written, actor="test")
    assert listed(staff, "skills") == listed(staff, "skills", state="candidate") == [written, candidate]
    assert listed(staff, "skills", q="REFUND") == listed(staff, "skills", origin="mined") == [candidate]
    assert "v1 · Active v2 · Candidate" in read(staff, "/console/skills/")
    lapse(candidate, actor="job:1")
    assert (listed(staff, "skills"), listed(staff, "skills", state="retired")) == ([written], [])
    assert listed(staff, "skills", state="lapsed") == [candidate]
    assert "The runs no longer support it, or another version took its place The hub" in read(staff, url_of(candidate))


def test_a_second_version_is_written_widened_promoted_and_rolled_back(staff, written):
    release.approve(skill=written, canary_percent=100, actor="test")
    staff.post(url_of(written, "next"), as_typed(BY_HAND, cautions=["Be kind.", "", "Be quick."]))
    second = written.versions().last()
    assert (second.version, second.content.cautions) == (2, ["Be kind.", "Be quick."])
    release.approve(skill=second, canary_percent=10, actor="test")
    assert "less than or equal to 100" in move(staff, second, "share", canary_percent=101)
    assert "40 in 100 users get this version" in move(staff, second, "share", canary_percent=40)
    assert "v1 · Retired Another version became active sam" in move(staff, second, "promote")
    page = move(staff, second, "rollback", reason="Complaints")
    assert "v1 · Active The version that had replaced it was taken back" in page and "Retired Complaints sam" in page
    assert "Review it" in move(staff, second, "reopen")


def test_an_old_page_cannot_release_a_withdrawn_canary(staff, written):
    for state in ("canary", "candidate"):
        assert "nothing was done" in move(staff, written, "share", state=state, canary_percent=50)
    assert written.state == "candidate"


def test_every_count_of_a_canary_links_to_its_rows(staff, candidate, ask, run):
    try_out(candidate, ask, run, given=["success", "success", "failure"], withheld=["failure"])
    run(["send_voucher"])
    page = staff.get(url_of(candidate)).text
    assert "Too few runs to tell Each arm needs 10 runs. The canary has 3, and the control has 1." in words(page)
    counts = re.findall(r'<a href="(/console/(?:runs|turns)/\?[^"]+)">(?:It would have matched )?(\d+)', page)
    assert len(counts) == 9
    for url, number in counts:
        assert staff.get(unescape(url)).context["cl"].result_count == int(number), url


def test_a_run_its_turn_episode_user_and_job_lead_to_one_another(staff, candidate, ask, run):
    try_out(candidate, ask, run, given=["failure"], withheld=["success"])
    control, canary = Run.objects.exclude(trace=None).order_by("pk")
    assert f"Skill {candidate.name} v1 Control Withheld" in read(staff, url_of(control.trace))
    assert f"Skill {candidate.name} v1 Canary Run {canary.task} Failed" in read(staff, url_of(canary.trace))
    page = staff.get(url_of(canary)).text
    assert "Failed, after 3 tool calls" in page and f"Follows {candidate.name} v1 · Canary 50%" in words(page)
    for row in (canary.trace, canary.episode, canary.job):
        assert url_of(row) in page and url_of(canary) in staff.get(url_of(row)).text
    assert url_of(canary) in staff.get(url_of(canary.end_user, "timeline")).text
    assert "1Runs" in read(staff, url_of(canary.end_user))
    assert "Learn from a run" in read(staff, "/console/jobs/")
    assert len(listed(staff, "runs", q="check_policy")) == 5 and listed(staff, "runs", q=canary.external_id) == [canary]
    Skill.objects.get().memory.delete()
    assert "deleted since" in read(staff, url_of(Trace.objects.get(pk=control.trace_id)))


def test_a_skills_memory_leads_to_the_skill_and_is_not_edited(staff, written):
    page = staff.get(url_of(written.memory)).text
    assert url_of(written) in page and "popovertarget" not in page
    assert staff.post(url_of(written.memory, "restore"), {"version": 1}).url == url_of(written)


def test_the_policy_explains_its_skills_section(staff, workspace):
    page = read(staff, url_of(PolicyVersion.objects.get()))
    assert "Skills least_successes How many runs must succeed" in page and "think think_tool" in page


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"steps": []}, "needs steps or instructions"),
        ({"steps": [{"tool": "a"}, {"tool": " "}]}, "Step 2:"),
        ({"steps": '[{"tool": "a", "arguments": {"x": NaN}}]'}, "not JSON"),
        ({"steps": '[{"tool": "a", "arguments": {"x": "\\ud800"}}]'}, "not JSON"),
        ({"steps": "7"}, "valid list"),
        ({"parameters": {"type": "nothing"}}, "no JSON Schema"),
        ({"cautions": ["Mind."] * 11}, "at most 10"),
    ],
)
def test_a_faulty_skill_comes_back_with_the_fault(staff, workspace, change, complaint):
    assert complaint in staff.post("/console/skills/new/", as_typed(BY_HAND, **change)).text
    assert not Skill.objects.exists()


def test_an_edit_from_an_old_page_saves_nothing(staff, written):
    typed = as_typed(BY_HAND, steps=[{"tool": "call", "arguments": {"phone": "{phone}"}}], revision=1)
    edit_skill(skill=written, content=BY_HAND.changed({"name": "Unlock"}), actor="test")
    refused = staff.post(url_of(written, "edit"), typed).text
    assert "has changed since you read it" in refused and 'name="revision" value="2"' in refused
    staff.post(url_of(written, "edit"), typed | {"revision": 2})
    assert list(Skill.objects.get().content.parameters["properties"]) == ["phone"]


def test_an_export_is_imported_elsewhere_as_a_candidate(staff, written, other):
    release.approve(skill=written, canary_percent=100, actor="test")
    exported = staff.get(url_of(written, "export"))
    assert exported["Content-Disposition"] == 'attachment; filename="reset-a-password-v1.zip"'
    assert staff.get("/console/skills/export/").content == exported.content

    def upload(data):
        url = f"/console/skills/import/?workspace={other.pk}"
        return staff.post(url, {"file": SimpleUploadedFile("skills.zip", data)}).text

    assert "1 skill is waiting for review" in upload(exported.content)
    assert "it is already here" in upload(exported.content)
    assert re.search("errorlist|notice error", upload(b"PK\3\4 and then nonsense"))
    imported = Skill.objects.get(workspace=other)
    assert (imported.state, imported.content) == ("candidate", BY_HAND)


def test_plotly_is_served_by_the_hub_and_named_only_beside_a_chart(staff, written):
    packed = staff.get(reverse("admin:plotly"), headers={"Accept-Encoding": "gzip"})
    assert "immutable" in packed["Cache-Control"]
    assert gzip.decompress(packed.content) == staff.get(reverse("admin:plotly")).content
    assert "plotly" not in staff.get(url_of(written)).text
