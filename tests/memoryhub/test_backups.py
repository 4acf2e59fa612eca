import json
from io import StringIO
from zipfile import ZipFile

import pytest
from cryptography.fernet import Fernet
from django.core.management import call_command
from django.db import DatabaseError

from layers.core.models import AuditEntry, Memory
from memoryhub.backups.archive import DUMP, MANIFEST, MASTER_KEY, SECRET_KEY, verified
from memoryhub.backups.commands import back_up
from memoryhub.backups.database import load
from memoryhub.database import database_settings
from memoryhub.environment import StartupError
from memoryhub.home import Home

KEY = Fernet.generate_key()
SAVED = {
    "release": "0.1",
    "at": "2026-01-02T03:04:05Z",
    "postgres": 17,
    "database_schema": "public",
    "migrations": [["core", "0001_initial"]],
    "embedder": "",
    "wrapped_key": Fernet(KEY).encrypt(b"a user's key").decode(),
    "counts": {"memories": 2},
}


@pytest.fixture(scope="module")
def backup(hub, tmp_path_factory):
    """Of the shared hub, taken while it runs."""
    agent = hub.client("saved")
    said = [{"role": "user", "content": "I am allergic to quinces."}]
    posted = agent.post("messages", user_id="ada", conversation_id="c", messages=said, sensitivity="high")
    agent.wait_for(posted["job_id"])
    (hub.home / "files" / "kept").mkdir(parents=True, exist_ok=True)
    (hub.home / "files" / "kept" / "picture").write_bytes(b"pixels")
    folder = tmp_path_factory.mktemp("backups")
    hub.command("backup", folder)
    (file,) = folder.iterdir()
    return file


@pytest.fixture
def home(tmp_path, monkeypatch):
    """For what is refused before any Postgres starts."""
    home = Home(tmp_path / "home")
    home.prepare()
    monkeypatch.setenv("MEMORYHUB_HOME", str(home.path))
    return home


def archive(folder, more=None, **changes):
    members = {MANIFEST: json.dumps(SAVED | changes), DUMP: "no dump", SECRET_KEY: "s" * 50, MASTER_KEY: KEY}
    with ZipFile(file := folder / "backup.zip", "w") as zipped:
        for name, content in (members | (more or {})).items():
            zipped.writestr(name, content)
    return file


def restore(*arguments):
    call_command("restore", *map(str, arguments), stdout=StringIO(), stderr=StringIO())


def test_a_hub_is_restored_over_a_broken_one_with_its_files_and_encrypted_text(hub, backup, new_hub, tmp_path):
    Home(new_hub.home).prepare()
    (new_hub.home / "postgres").mkdir()
    (new_hub.home / "postgres" / "PG_VERSION").write_text("unreadable")
    (new_hub.home / MASTER_KEY).write_bytes(b"\xff\x00 unreadable")

    said = new_hub.command("restore", backup, "--replace")

    assert "The old database could not be read" in said and "Erase and revoke them once more" in said
    new_hub.command("export", "--workspace", "saved", tmp_path / "saved.jsonl")
    assert "allergic to quinces" in (tmp_path / "saved.jsonl").read_text()
    assert (new_hub.home / "files" / "kept" / "picture").read_bytes() == b"pixels"
    assert Home(new_hub.home).secret_key() == Home(hub.home).secret_key()
    assert [file.read_text() for file in new_hub.home.glob("replaced-*/postgres/*")] == ["unreadable"]
    private = [backup, *(new_hub.home / name for name in (SECRET_KEY, MASTER_KEY, "files/kept/picture"))]
    assert {file.stat().st_mode & 0o777 for file in private} == {0o600}


def test_an_ordinary_role_loads_a_dump_whole_or_not_at_all(hub, backup, new_hub, outside, tmp_path):
    outside.administer("CREATE EXTENSION vector")
    new_hub.environment["DATABASE_URL"] = outside.url
    database = database_settings(url=outside.url, home=Home(new_hub.home))
    with verified(backup) as (zipped, manifest):
        (whole := tmp_path / "whole").write_bytes(zipped.read(DUMP))
    (half := tmp_path / "half").write_bytes(whole.read_bytes()[:-2000])

    load(whole, database, manifest)
    with pytest.raises(StartupError, match="failed"):
        load(half, database, manifest)

    assert new_hub.inside(Memory.objects.count) == manifest.counts["memories"] > 0
    with pytest.raises(DatabaseError, match="append"):
        new_hub.inside(lambda: AuditEntry.objects.update(actor="nobody"))


def test_a_home_without_a_hub_is_not_backed_up(home, tmp_path):
    with pytest.raises(StartupError, match="no hub to back up"):
        back_up(path=tmp_path / "backup.zip", with_master_key=True)
    assert not home.cluster.exists()


def test_a_home_with_data_is_replaced_only_when_told(home, tmp_path):
    home.cluster.mkdir()
    with pytest.raises(StartupError, match="Add --replace"):
        restore(archive(tmp_path))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-30], "cut short"),
        (lambda data: data.replace(b"no dump", b"no damp"), r"damaged \(database.dump\)"),
        (lambda data: data.replace(b"manifest", b"whatever"), "not one that"),
    ],
)
def test_a_damaged_archive_is_refused(home, tmp_path, spoil, cause):
    file = archive(tmp_path)
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(StartupError, match=cause):
        restore(file, "--check")


@pytest.mark.parametrize(
    ("changes", "variables", "cause"),
    [
        ({"migrations": [["core", "9999_later"]]}, {}, "later MemoryHub"),
        ({"more": {"files/../../outside": "x"}}, {}, "outside its folder"),
        ({}, {"MEMORYHUB_SECRET_KEY": "t" * 50}, "MEMORYHUB_SECRET_KEY is not the backup's"),
        ({}, {"MEMORYHUB_MASTER_KEY": Fernet.generate_key().decode()}, "MEMORYHUB_MASTER_KEY does not open"),
    ],
)
def test_a_restore_that_could_not_work_changes_nothing(home, tmp_path, monkeypatch, changes, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    before = set(home.path.iterdir()), home.secret_key()
    with pytest.raises(StartupError, match=cause):
        restore(archive(tmp_path, **changes))
    assert (set(home.path.iterdir()), home.secret_key()) == before
