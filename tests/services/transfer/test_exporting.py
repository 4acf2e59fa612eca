import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import StringIO

import pytest
from cryptography.fernet import Fernet
from django.apps import apps
from django.core.management import CommandError, call_command
from django.db import connections

from layers.core.models import AuditEntry
from layers.core.workspaces import ensure_workspace
from services.transfer import exporting
from services.transfer.tables import TABLES
from tests.support.evaluations import evaluate, expect
from tests.support.fixtures import Api
from tests.support.tables import goes_with_a_user

pytestmark = pytest.mark.smoke


def rows_of(reply):
    assert reply.status_code == 200
    return [json.loads(line) for line in reply.getvalue().split(b"\n")[:-1]]


def command(*arguments):
    call_command("export", *map(str, arguments), stdout=StringIO())


def test_every_table_of_a_users_is_exported_or_known_to_be_derived():
    exported = {table.model for table in TABLES if table.to_user}
    apart = {model._meta.label for model in apps.get_models() if goes_with_a_user(model) and model not in exported}
    assert apart == {
        *("core.Passage", "core.PolicyFit", "core.FitCase"),  # worked out from the rest
        *("core.Job", "refinement.Errand", "core.UserKey"),  # of use to this hub alone
        *("transfer.Import", "transfer.ImportedNote"),  # which files this hub has been given
        *("transfer.ImportKey", "transfer.ImportUser"),
        *("procedural.Skill", "procedural.Transition"),  # the workspace's
    }


def test_a_users_export_has_all_of_theirs_in_the_clear_and_nobody_elses(workspace, api, tell, ask, run):
    (episode, *_) = tell("My dog is called Zorblax.", "My birthday is on 3 May.", "My birthday is on 9 June.")
    tell("我对花生过敏。", sensitivity="high")
    ask("What is my dog called?")
    run(user="ada")
    expect("Who is Zorblax?", episode)
    evaluate(workspace)
    tell("My cat is called Pepper.", user="bob")
    tell("My cat is called Pepper.", workspace=ensure_workspace(name="other", actor="test"))

    reply = api.read("export", user_id="ada")
    header, *rows, end = rows_of(reply)
    assert (header["format"], header["version"], header["scope"]) == ("memoryhub-export", 1, "user")
    assert (end["type"], end["counts"]) == ("end", Counter(row["type"] for row in rows))
    assert end["counts"].keys() >= {"revision", "card", "entity", "review_item", "trace", "run", "golden_question"}
    assert [row["text"] for row in rows if row["type"] == "message"][-1] == "我对花生过敏。"
    assert "Pepper" not in str(rows) and "\ufdd0" not in json.dumps(rows, ensure_ascii=False)
    assert "ada" not in reply["Content-Disposition"]
    assert AuditEntry.objects.filter(action="user.export").count() == 1


def test_a_workspaces_export_takes_a_reviewer_and_has_its_skills(workspace, api, candidate):
    assert api.read("export", scope="workspace").status_code == 403
    assert api.read("export", user_id="nobody").status_code == 404
    assert api.read("export").status_code == 400
    counts = rows_of(Api(workspace, "reviewer").read("export", scope="workspace"))[-1]["counts"]
    assert (counts["user"], counts["run"], counts["skill"]) == (3, 3, 1)


def test_without_the_master_key_an_export_is_refused_before_it_begins(api, post, settings, tmp_path):
    post("I am allergic to peanuts.", sensitivity="high")
    settings.MEMORYHUB_MASTER_KEY = [Fernet.generate_key().decode()]
    assert api.read("export", user_id="ada").status_code == 503
    with pytest.raises(CommandError, match="master key"):
        command("--workspace", "test", tmp_path / "all.jsonl")
    assert not any(tmp_path.iterdir())


def test_the_command_writes_a_private_file_and_replaces_none(post, tmp_path):
    post("I keep bees.")
    command("--workspace", "test", "--user", "ada", file := tmp_path / "ada.jsonl")
    for arguments, cause in [([], "File exists"), (["--user", "bob"], "no user 'bob'")]:
        with pytest.raises(CommandError, match=cause):
            command("--workspace", "test", *arguments, file)
    assert "I keep bees." in file.read_text() and file.stat().st_mode & 0o777 == 0o600


@pytest.mark.django_db(transaction=True)
def test_an_export_is_of_one_moment(workspace, post):
    post("I keep bees.")
    lines = exporting.export_lines(workspace)
    next(lines)

    def meanwhile():
        with closing(connections["default"]):
            post("I keep hens.", user="bob")

    with ThreadPoolExecutor(1) as thread:
        thread.submit(meanwhile).result()
    rest = b"".join(lines)
    assert b"bees" in rest and b"hens" not in rest
