from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from layers.core.errors import InvalidInput
from layers.procedural.models import Skill
from layers.procedural.release import approve
from layers.procedural.skills import write_skill
from tests.support.folders import CHINESE, REFUND, foreign


def command(name, *arguments):
    call_command(name, "test", *map(str, arguments), stdout=(printed := StringIO()), stderr=StringIO())
    return printed.getvalue()


def test_export_writes_the_active_skills_unless_given_a_state(workspace, tmp_path):
    assert "No skill" in command("export_skills", tmp_path)
    approve(skill=write_skill(workspace=workspace, content=REFUND, actor="test"), canary_percent=100, actor="test")
    write_skill(workspace=workspace, content=CHINESE, actor="test")
    assert command("export_skills", tmp_path) == f"{tmp_path}/refund-an-order\n"
    assert command("export_skills", tmp_path) == f"{tmp_path}/refund-an-order\n"
    assert command("export_skills", tmp_path, "--state", "candidate") == f"{tmp_path}/办理退款\n"


@pytest.mark.parametrize("name", ["SKILL.md", "skill.md"])
def test_export_replaces_someones_file_only_when_told_to(workspace, tmp_path, name):
    for content in (CHINESE, REFUND):
        write_skill(workspace=workspace, content=content, actor="test")
    theirs = tmp_path / "refund-an-order" / name
    theirs.parent.mkdir()
    theirs.write_text("Mine")
    with pytest.raises(CommandError, match="--overwrite"):
        command("export_skills", tmp_path, "--state", "candidate")
    assert (theirs.read_text(), list(tmp_path.iterdir())) == ("Mine", [theirs.parent])
    command("export_skills", tmp_path, "--state", "candidate", "--overwrite")
    assert "# Refund an order" in theirs.read_text()


def test_import_keeps_what_it_can_read_and_fails_for_the_rest(workspace, tmp_path):
    for name, text in {"good": foreign(), "bad": "Hello"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "SKILL.md").write_text(text)
    with pytest.raises(CommandError, match="could not be imported: 1"):
        command("import_skills", tmp_path)
    assert Skill.objects.get().name == "pdf-forms"
    assert "already here" in command("import_skills", tmp_path / "good")
    with pytest.raises(InvalidInput, match="no file or folder"):
        command("import_skills", tmp_path / "missing")
