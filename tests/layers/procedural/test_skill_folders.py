import zipfile
from io import StringIO

import pytest
import skills_ref
from django.core.management import call_command

from layers.core.errors import InvalidInput
from layers.core.workspaces import ensure_workspace
from layers.procedural import skill_folders
from layers.procedural.models import Skill
from layers.procedural.release import approve, reject
from layers.procedural.skill_folders import as_zip, import_path, import_upload, write_folders
from layers.procedural.skills import write_skill
from tests.support.folders import CHINESE, REFUND, foreign, zipped
from tests.support.imports import SAID_IN


@pytest.fixture
def upload(workspace):
    def upload(data, name="upload", workspace=workspace):
        data = data.encode() if isinstance(data, str) else data
        return import_upload(workspace=workspace, name=name, data=data, actor="test")

    return upload


@pytest.fixture
def release(workspace):
    def release(content):
        skill = write_skill(workspace=workspace, content=content, actor="test")
        approve(skill=skill, canary_percent=100, actor="test")
        return skill

    return release


def test_exported_folders_are_valid_and_arrive_elsewhere_as_equal_candidates(candidate, release, upload, tmp_path):
    skills = [candidate, release(REFUND), release(REFUND.changed({"cautions": []})), release(CHINESE)]
    assert [skills_ref.validate(folder) for folder in write_folders(skills, tmp_path)] == [[]] * 4
    other = ensure_workspace(name="other", actor="test")
    report = upload(as_zip(skills), workspace=other)
    assert report.notes == []
    assert [skill.content for skill in skills if skill.content not in [one.content for one in report.skills]] == []
    assert {(skill.state, skill.origin, skill.version) for skill in report.skills} == {("candidate", "imported", 1)}
    assert import_path(workspace=other, path=tmp_path, actor="test").skills == []


def test_a_skill_that_is_here_already_adds_nothing_even_if_it_was_rejected(upload, release):
    reject(skill=upload(foreign()).skills[0], actor="test")
    report = upload(foreign())
    assert (report.skills, report.refused) == ([], 0)
    assert report.notes == ["upload: Skipped: it is already here, as version 1 (Rejected)."]
    assert upload(as_zip([release(REFUND.changed({"instructions": "One.\r\nTwo."}))])).skills == []


def test_a_changed_skill_is_the_next_version_of_its_namesake(upload, release):
    live = release(REFUND)
    (skill,) = upload(foreign(name="refund-an-order")).skills
    assert (skill.family, skill.version, Skill.objects.get(state="active")) == (live.family, 2, live)
    report = upload(foreign(name="refund-an-order", body="Something else."))
    assert (report.skills, report.refused) == ([], 1)
    assert "Version 2 of this skill is already waiting" in report.notes[0]


def test_of_two_namesakes_an_edit_goes_to_the_one_it_was_exported_from(release, workspace, tmp_path):
    older, _ = release(REFUND), release(REFUND.changed({"cautions": []}))
    file = write_folders([older], tmp_path)[0] / "SKILL.md"
    file.write_text(file.read_text().replace("too late", "over 30 days"))
    assert import_path(workspace=workspace, path=file, actor="test").skills[0].family == older.family


def test_an_import_takes_the_place_of_a_proposal_that_nobody_has_touched(candidate, upload):
    (skill,) = upload(foreign(name=candidate.name)).skills
    assert Skill.objects.get(state="candidate", origin="imported") == skill


def test_a_zip_tells_what_was_left_out_and_one_bad_skill_does_not_stop_the_rest(upload):
    files = {
        "all/forms/skill.md": foreign(more="license: MIT\n"),
        "all/forms/scripts/fill.py": "",
        "all/forms/scripts/check.py": "",
        "all/forms/.DS_Store": "",
        "__MACOSX/all/forms/._skill.md": "\0\5",
        "all\\mail\\SKILL.md": "---\ndescription: Sends mail.\n---\nSend it.",
        "all/broken/SKILL.md": "Hello",
        "all/huge/SKILL.md": " " * (skill_folders.LARGEST_FILE + 1),
    }
    report = upload(zipped(files))
    assert ([skill.name for skill in report.skills], report.refused) == (["pdf-forms", "mail"], 2)
    assert report.notes[0].startswith("all/broken/SKILL.md: Line 1:")
    assert report.notes[1:] == [
        "all/huge/SKILL.md: A SKILL.md may be 1 MB at most.",
        "all/forms/skill.md: Left out, because only SKILL.md is kept: scripts/",
        "all/forms/skill.md: Left out of the front matter, because a skill has no such field: license",
    ]


def test_names_in_a_zip_from_chinese_windows_are_read():
    data = zipped({"XXXX/SKILL.md": ""}).replace(b"XXXX", "退款".encode("gbk"))
    assert str(skill_folders.in_upload("a.zip", data)[0].path) == "退款/SKILL.md"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: zipped({"README.md": ""}), "no SKILL.md"),
        (lambda: zipped({"SKILL.md": foreign()})[:-30], "damaged"),
        (lambda: zipped({"SKILL.md": foreign()}, zipfile.ZIP_STORED).replace(b"Fills", b"Fells"), "damaged"),
        (lambda: zipped({"SKILL.md": foreign()}, zipfile.ZIP_BZIP2), "unusual compression"),
        (lambda: b"PK" + bytes(skill_folders.LARGEST_ZIP), "20 MB at most"),
        (lambda: zipped(dict.fromkeys(map(str, range(5001)), ""), zipfile.ZIP_STORED), "more than 5000 files"),
        (lambda: zipped({f"{number}/SKILL.md": "" for number in range(501)}), "at most 500 skills"),
        (lambda: zipped({f"{number}/SKILL.md": bytes(2**20) for number in range(21)}), "more than 20 MB"),
    ],
)
def test_a_zip_with_nothing_to_read_is_refused_with_the_cause(upload, make, cause):
    with pytest.raises(InvalidInput, match=cause):
        upload(make())


def test_linked_folders_are_read_once(tmp_path):
    for name in ("installed", "forms"):
        (tmp_path / name).mkdir()
    (tmp_path / "forms/SKILL.md").write_text(foreign())
    (tmp_path / "installed/forms").symlink_to(tmp_path / "forms")
    (tmp_path / "installed/loop").symlink_to(tmp_path / "installed")
    assert [str(one.path) for one in skill_folders.under_path(tmp_path / "installed")] == ["installed/forms/SKILL.md"]


@pytest.mark.parametrize(("encoding", "said"), SAID_IN.items())
def test_a_skill_that_is_not_in_utf8_says_what_it_was_read_as(upload, encoding, said):
    report = upload(foreign(body=said).encode(encoding))
    assert report.skills[0].content.instructions == said and "was read as" in report.notes[0]


def test_the_command_takes_an_encoding_and_refuses_one_that_does_not_fit(workspace, tmp_path):
    (path := tmp_path / "SKILL.md").write_bytes(foreign(body="Ask Åsa.").encode("cp850"))
    with pytest.raises(InvalidInput, match=r"SKILL.md: Line \d+ is not text in UTF-8"):
        call_command("import_skills", "test", path, "--encoding", "utf-8")
    call_command("import_skills", "test", path, "--encoding", "IBM850", stdout=(out := StringIO()))
    assert Skill.objects.get().content.instructions == "Ask Åsa." and "read as cp850" in out.getvalue()
