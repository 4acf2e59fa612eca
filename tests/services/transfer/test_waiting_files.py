"""An import's files are encrypted while they wait, and nothing of an import outlives its user's erasure."""

import io
import json
import random
import zipfile
from importlib import import_module
from unittest.mock import patch

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from layers.core.models import Memory
from layers.language.text_files import UnreadableFile
from memoryhub.uploads import EncryptedUploadHandler
from services.forgetting.erasing import erase_user
from services.formats import encrypted_files
from services.transfer.exporting import export_lines
from services.transfer.imports import lifecycle, preview
from services.transfer.models import Import, ImportKey, ImportUser
from services.transfer.tasks import tidy_imports
from tests.support.fixtures import Api
from tests.support.imports import CHATS, as_upload, finished, notes, upload
from tests.support.tables import tables_holding

LEAVERS = notes(leaver="My dog is called Zorblax.")
SHARED = notes(leaver="My dog is called Zorblax.", bob="I live in Rome.")


@pytest.fixture(autouse=True)
def own_files(settings, tmp_path):
    settings.MEDIA_ROOT, settings.MEMORYHUB_HOME = tmp_path / "files", tmp_path


@pytest.fixture
def erase(workspace, django_capture_on_commit_callbacks, monkeypatch):
    monkeypatch.setattr("layers.core.jobs.wake", lambda *_: None)

    def erase(then=lambda: None):
        with django_capture_on_commit_callbacks(execute=True):
            erase_user(workspace=workspace, user_id="leaver", actor="test")
            return then()

    return erase


def on_disk():
    return b"".join(path.read_bytes() for folder in preview.all_folders() for path in folder.iterdir())


def sent(workspace, text, name="Jo Quill.json", **options):
    return finished(lifecycle.receive(workspace=workspace, file=as_upload(text, name), actor="test", **options))


def as_released(*runs):
    """Take the imports back to how the first release stored them, and migrate them."""
    for run in runs:
        if run.state in Import.OPEN_STATES:
            folder = preview.Folder.of(run)
            for path in list(preview.folder_of(run).iterdir()):
                with folder.read(path.name) as file:
                    plain = file.read()
                path.write_bytes(plain)
    ImportKey.objects.all().delete()
    ImportUser.objects.all().delete()
    migration = "0004_users_of_earlier_imports"
    apps = MigrationLoader(connection).project_state(("transfer", migration)).apps
    import_module(f"services.transfer.migrations.{migration}").learn_users(apps, None)


@pytest.mark.parametrize(
    "size", [0, 1, encrypted_files.BLOCK - 1, encrypted_files.BLOCK, 3 * encrypted_files.BLOCK + 7]
)
def test_an_encrypted_file_reads_as_it_was_written_from_any_place(size):
    chance = random.Random(size)
    data = chance.randbytes(size)
    with encrypted_files.temporary_file() as file:
        file.writelines(data[start : start + 50_000] for start in range(0, size, 50_000))
        assert file.seek(0, io.SEEK_END) == size
        for _ in range(30):
            start, length = chance.randint(0, size + 5), chance.randint(0, 2 * encrypted_files.BLOCK)
            file.seek(start)
            assert file.read(length) == data[start : start + length]
        file.seek(0)
        assert list(file) == list(io.BytesIO(data))


STORED_BLOCK = encrypted_files.BLOCK + 28


@pytest.mark.parametrize(
    "spoil",
    [
        lambda stored: stored[:STORED_BLOCK],
        lambda stored: stored[:-1],
        lambda stored: stored[STORED_BLOCK:],
        lambda stored: stored[:99] + bytes([stored[99] ^ 1]) + stored[100:],
    ],
    ids=["cut between blocks", "cut short", "a block lost", "a bit flipped"],
)
def test_damage_to_an_encrypted_file_is_noticed(tmp_path, spoil):
    key, path = encrypted_files.new_key(), tmp_path / "file"
    with encrypted_files.writing(path.open("wb"), key) as file:
        file.write(bytes(2 * encrypted_files.BLOCK + 5))
    with (
        pytest.raises(UnreadableFile, match="damaged"),
        encrypted_files.reading(io.BytesIO(spoil(path.read_bytes())), key) as file,
    ):
        file.read()


def test_a_zip_waits_encrypted_and_is_imported_after_the_master_key_is_replaced(workspace):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("history.csv", CHATS)
    run = lifecycle.receive(workspace=workspace, file=SimpleUploadedFile("a.zip", packed.getvalue()), actor="test")
    for _ in ("as an upload", "as pieces"):
        assert len(on_disk()) > 200 and b"Zorblax" not in on_disk()
        call_command("rotate_master_key", "--drop-old")
        assert finished(run).state == "ready"
    lifecycle.start(run=run, actor="test", user_id="ada")
    assert finished(run).counts == {"messages": 3} and not ImportKey.objects.exists()


def test_djangos_own_copy_of_a_large_upload_is_encrypted(monkeypatch, settings):
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: stored)
    stored, handler = io.BytesIO(), EncryptedUploadHandler()
    handler.new_file("file", "a.csv", "text/csv", None)
    handler.receive_data_chunk(CHATS.encode(), 0)
    assert handler.file_complete(len(CHATS)).read() == CHATS.encode()
    assert len(stored.getvalue()) > len(CHATS) and b"Zorblax" not in stored.getvalue()
    assert not any("Temporary" in name for name in settings.FILE_UPLOAD_HANDLERS)


def test_a_file_that_is_damaged_while_it_waits_fails_with_the_cause(workspace):
    run = upload(workspace, user_id="ada", waits=False)
    (preview.folder_of(run) / "upload").write_bytes(b"x" * 99)
    assert "damaged while it waited" in finished(run).error


@pytest.mark.parametrize("killed_in", [None, "shutil.copyfileobj", "pathlib.Path.replace"])
def test_files_that_the_first_release_left_waiting_are_encrypted_and_imported(workspace, killed_in):
    read, unread = sent(workspace, SHARED), upload(workspace, user_id="ada", waits=False)
    as_released(read, unread)
    assert b"Zorblax" in on_disk()
    call_command("rotate_master_key")
    if killed_in:
        with patch(killed_in, side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
            preview.encrypt_plain_folders()
    preview.encrypt_plain_folders()
    assert b"Zorblax" not in on_disk()
    lifecycle.start(run=read, actor="test")
    assert (finished(read).counts, finished(unread).counts) == ({"notes": 2}, {"messages": 3})


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("waits", [False, True])
def test_an_erasure_takes_the_name_of_each_file_that_held_the_user(workspace, tell, erase, waits, released):
    tell("I row.", user="leaver")
    own = sent(workspace, LEAVERS, waits=waits)
    shared = sent(workspace, SHARED, waits=waits)
    others = sent(workspace, "user_id,content\neve,I keep bees.\n", "eve.csv", waits=waits)
    if released:
        as_released(own, shared, others)
    erase()
    assert tables_holding("quill") == tables_holding("leaver") == tables_holding("zorblax") == []
    assert [finished(run).name for run in (own, shared, others)] == ["", "", "eve.csv"]
    if waits:
        assert [run.state for run in (own, shared, others)] == ["failed", "ready", "ready"]
        assert not preview.folder_of(own).exists()


@pytest.mark.parametrize("noticed_by", ["the API", "the worker"])
def test_the_erasure_of_someone_who_is_only_in_a_waiting_file_removes_it(workspace, erase, noticed_by):
    sent(workspace, LEAVERS)
    erase(then=tidy_imports if noticed_by == "the worker" else lambda: Api(workspace, "reviewer").read("imports"))
    assert tables_holding("quill") == [] and not preview.all_folders()


def test_an_export_and_a_file_that_was_never_read_lose_their_names_too(workspace, tell, erase):
    tell("My dog is called Zorblax.", user="leaver")
    sent(workspace, b"".join(export_lines(workspace)).decode())
    sent(workspace, CHATS, waits=False)
    sent(workspace, CHATS, "Leaver's chats.csv", user_id="ada")
    erase()
    assert tables_holding("quill") == tables_holding("leaver") == [] and len(preview.all_folders()) <= 2
    assert Import.objects.get(format="memoryhub").state == "failed"


def test_a_preview_asks_nothing_about_an_erased_user(workspace, erase):
    run = sent(workspace, "user_id,sender,content\nleaver,Jo Quill,I row.\nbob,Bob Ng,I knit.\n")
    assert tables_holding("bob ng") == []
    reply = erase(then=lambda: Api(workspace, "reviewer").read(f"imports/{run.pk}")).json()
    assert [one["label"] for one in reply["questions"]["speakers"]] == ["Bob Ng"]
    assert "Quill" not in json.dumps(reply)


def test_a_file_that_is_given_after_an_erasure_is_left_alone(workspace, erase):
    erase()
    run = sent(workspace, LEAVERS, waits=False)
    tidy_imports()
    assert finished(run).name == "Jo Quill.json" and Memory.objects.count() == 1
