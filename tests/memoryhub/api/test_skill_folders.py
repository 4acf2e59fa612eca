import io
import zipfile

from layers.procedural.skills import write_skill
from tests.memoryhub.api.replies import refused
from tests.support.folders import CHINESE, foreign


def test_an_export_is_a_zip_whose_file_imports_as_the_same_skill(workspace, api, reviewer):
    skill = write_skill(workspace=workspace, content=CHINESE, actor="test")
    reply = api.get(f"/api/v1/skills/{skill.pk}/export", headers={"Accept": "application/zip"})
    assert reply["Content-Type"] == "application/zip"
    assert reply["Content-Disposition"].startswith("attachment; filename*=utf-8''%E5%8A%9E")
    text = zipfile.ZipFile(io.BytesIO(reply.content)).read("办理退款/SKILL.md").decode()
    again = reviewer.send("skills/import", {"text": text})
    assert (again.status_code, again.json()["skills"]) == (200, [])


def test_an_import_is_a_candidate_and_a_second_waits_for_its_review(reviewer):
    reply = reviewer.send("skills/import", {"text": foreign()})
    (skill,) = reply.json()["skills"]
    assert (reply.status_code, skill["state"], skill["origin"]) == (201, "candidate", "imported")
    assert reviewer.send("skills/import", {"text": foreign(body="Changed.")}).status_code == 409
    assert refused(reviewer.send("skills/import", {"text": "No front matter"})) == "text"
