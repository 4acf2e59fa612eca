import json
import os
from datetime import UTC, date, datetime, timedelta
from functools import partial
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone, translation

from layers.core import jobs
from layers.core.errors import HubError, InvalidInput
from layers.core.jobs import Lease
from layers.core.models import EndUser, Job, Memory, Workspace
from layers.core.workspaces import ensure_workspace
from layers.working.models import Conversation, Message
from memoryhub.management.progress import Meter
from services.forgetting.deleting import delete_memory
from services.forgetting.erasing import erase_user
from services.transfer.exporting import export_lines
from services.transfer.imports import job, lifecycle, pieces, preview
from services.transfer.models import Import
from services.writing import messages
from tests.support.fixtures import Api
from tests.support.imports import CHATS, as_upload, finished, imported, notes, upload
from tests.support.tables import tables_holding


@pytest.fixture(autouse=True)
def own_files(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "files"


@pytest.fixture
def committed(django_capture_on_commit_callbacks, monkeypatch):
    monkeypatch.setattr("layers.core.jobs.wake", lambda *_: None)
    return lambda: django_capture_on_commit_callbacks(execute=True)


@pytest.fixture
def command(db, tmp_path):
    def command(*options, text=CHATS):
        (path := tmp_path / "history").write_text(text)
        call_command("import", path, "--workspace", "test", *options, stdout=(out := StringIO()), stderr=StringIO())
        return out.getvalue()

    return command


def one_step(run):
    jobs.run_one_slice(run.workspace_id, None, Job.Lane.IMPORT, seconds=0)
    run.refresh_from_db()


def started(workspace, text=CHATS, **options):
    run = finished(upload(workspace, text, **options))
    lifecycle.start(run=run, actor="test")
    return run


def test_the_command_returns_with_the_memories_in_place_at_their_own_times(command, workspace, ask, committed):
    with committed():
        said = command("--user", "ada")
    assert "conversations: 2, messages: 3, from 2021-03-04 to 2022-06-01" in said
    assert "Added messages: 3." in said and "1  Messages with no text" in said
    assert "Zorblax" in ask("What is my dog called?").context
    first = Message.objects.earliest("at")
    assert (first.at, first.utc_offset) == (datetime(2021, 3, 4, 1, tzinfo=UTC), timedelta(hours=8))
    assert not Job.objects.exclude(state="done", lane="import").exists() and not preview.all_folders()


def test_a_preview_stores_nothing(command):
    assert "messages: 3" in command("--preview")
    assert not Workspace.objects.exists() and not preview.all_folders()


def test_the_command_can_be_told_how_to_read_a_date(command):
    sheet = "role;content;date\nuser;Hi;05/03/2024\n"
    assert "from 2024-05-03" in command("--preview", "--dates", "month-first", text=sheet)
    assert "from 2024-03-05" in command("--user", "ada", "--dates", "day-first", text=sheet)


def test_ctrl_c_cancels_the_command_and_running_it_again_adds_the_rest(command, monkeypatch):
    def interrupt(meter, share):
        if Message.objects.exists():
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("memoryhub.management.commands.import.run_one_slice", partial(jobs.run_one_slice, seconds=0))
        patched.setattr(Meter, "show", interrupt)
        command("--user", "ada")
    assert Import.objects.get().state == "cancelled"
    assert "Added messages: 1. Already here: 2." in command("--user", "ada")
    assert not Message.objects.filter(outcome="pending").exists()


def test_the_command_names_what_is_wrong(command):
    with pytest.raises(HubError, match="Add --user"):
        command()
    with pytest.raises(HubError, match="is empty"):
        command(text="")
    with pytest.raises(CommandError, match="no message or note"):
        command(text="role,content\nuser,\n")
    assert set(Import.objects.values_list("state", flat=True)) == {"failed"}


def test_a_second_import_adds_only_what_is_new_and_the_deleted_stays_deleted(workspace):
    files = [CHATS, notes(ada="I keep a parrot named Quillon.")]
    for text in files:
        imported(workspace, text, user_id="ada")
    for name in ("Zorblax", "Quillon"):
        delete_memory(memory=Memory.objects.filter(text__contains=name).first(), actor="test")
    assert [imported(workspace, text, user_id="ada").counts for text in files] == [{"duplicates": 3}, {"duplicates": 1}]
    assert tables_holding("zorblax") == tables_holding("quillon") == []
    longer = imported(workspace, CHATS + "second,user,It rained all day.,2022-06-02\n", user_id="ada")
    assert longer.counts == {"duplicates": 3, "messages": 1}


def test_a_chosen_user_stands_in_for_one_user_and_never_for_several(workspace):
    imported(workspace, notes(old="I live in Oslo."), user_id="ada")
    imported(workspace, notes(bob="I live in Rome.", eve="I live in Lima."), user_id="ada")
    cards = Memory.objects.values_list("end_user__external_id", "text")
    assert dict(cards) == {"ada": "I live in Oslo.", "bob": "I live in Rome.", "eve": "I live in Lima."}
    assert {memory.at.date() for memory in Memory.objects.all()} == {date(2023, 5, 6)}


def test_notes_of_an_agent_of_nobody_and_of_great_length(workspace):
    long = "The roses need water. " * 100 + "The key is under the gnome."
    results = [
        {"id": "1", "memory": "Refunds take five days.", "agent_id": "shop"},
        {"id": "4", "memory": "The door code is under the mat.", "agent_id": "shop", "run_id": "42"},
        {"id": "5", "memory": "The parcel is late.", "run_id": "43"},
        {"id": "2", "memory": "Nobody's note."},
        {"id": "3", "memory": long, "user_id": "ada", "created_at": "2099-01-01T00:00:00Z"},
    ]
    run = imported(workspace, json.dumps(results))
    assert run.counts == {"notes": 4} and set(run.skipped) == {"no_user", "bad_time"}
    owners = set(Memory.objects.values_list("end_user__external_id", flat=True))
    assert owners == {"ada", "mem0:agent:shop", "mem0:run:42", "mem0:run:43"}
    imported(workspace, "memory,agent_id\nReturns are free.,shop\n")
    assert Memory.objects.get(end_user=None).agent_id == "shop"
    assert Memory.objects.filter(end_user__external_id="ada", text__contains="gnome").exists()


def test_a_message_without_a_time_takes_its_neighbours(workspace):
    rows = "c,user,Hi,\nc,assistant,Hello,2020-01-02\nc,user,Bye,\n"
    imported(workspace, "conversation_id,role,content,timestamp\n" + rows, user_id="ada")
    assert [message.at.date() for message in Message.objects.all()] == [date(2020, 1, 2)] * 3


def test_the_backlog_is_one_piece_and_a_killed_worker_loses_nothing(workspace, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_MESSAGES", 2)
    rows = "".join(f"user,We walked {miles} miles along the coast.\n" for miles in range(2, 7))
    run = started(workspace, "role,content\n" + rows, user_id="ada")
    one_step(run)
    Lease.claim(run.job)
    Job.objects.filter(pk=run.job_id).update(lease_until=timezone.now())
    jobs.sweep()
    Job.objects.update(due_at=timezone.now())
    while run.state == "running":
        assert Message.objects.filter(outcome="pending").count() <= 2
        one_step(run)
    assert (run.state, run.counts, Message.objects.filter(outcome="remembered").count()) == ("done", {"messages": 5}, 5)
    assert Conversation.objects.get().summary and not Job.objects.filter(lane="main").exists()


def test_live_messages_go_first(workspace, post, monkeypatch):
    monkeypatch.setattr(preview, "REPORT_EVERY_SECONDS", 0)
    run, live = upload(workspace, user_id="ada", waits=False), post("I keep bees.")
    one_step(run)
    assert Job.objects.get(pk=live.job_id).state == "done"

    post("I keep hens.")
    monkeypatch.setattr(job, "GIVE_WAY_FOR", timedelta(hours=1))
    jobs.work(workspace.pk, None, Job.Lane.IMPORT)
    assert Job.objects.get(pk=run.job_id).due_at > timezone.now() and Import.objects.get().counts == {"messages": 2}


def test_a_live_job_does_not_take_on_the_language_of_the_import_that_it_interrupts(workspace, post, monkeypatch):
    languages, learn = [], messages.learn
    monkeypatch.setattr(
        messages, "learn", lambda **given: languages.append(translation.get_language()) or learn(**given)
    )
    monkeypatch.setattr(preview, "REPORT_EVERY_SECONDS", 0)
    with translation.override("zh-hans"):
        run = upload(workspace)
    post("I keep bees.")
    one_step(run)
    assert languages == ["en"]


def test_a_message_that_cannot_be_remembered_is_reported(workspace):
    run = started(workspace, user_id="ada")
    one_step(run)
    Message.objects.filter(role="assistant").update(tries=3)
    assert finished(run).skipped["not_remembered"]["count"] == 1


def test_an_import_in_flight_cannot_undo_an_erasure(workspace):
    run = started(workspace, notes(leaver="My dog is called Zorblax.", bob="I live in Rome."))
    erase_user(workspace=workspace, user_id="leaver", actor="test")
    assert [sample.user_id for sample in preview.samples(run)] == ["bob"]
    assert (finished(run).counts, run.skipped["erased"]["count"]) == ({"notes": 1}, 1)
    assert tables_holding("zorblax") == tables_holding("leaver") == []


def test_erasing_its_user_takes_the_import_and_its_file(workspace, committed):
    run = started(workspace, user_id="leaver")
    one_step(run)
    with committed():
        erase_user(workspace=workspace, user_id="leaver", actor="test")
    jobs.finish_jobs(workspace.pk, None, Job.Lane.IMPORT)
    assert not preview.all_folders() and not Import.objects.exists() and not EndUser.objects.exists()


def test_no_file_stays_once_it_is_refused_cancelled_failed_or_abandoned(workspace):
    with pytest.raises(InvalidInput):
        upload(workspace, "<html></html>")
    cancelled, abandoned, waiting = (finished(upload(workspace)) for _ in range(3))
    failed, stray = upload(workspace), upload(workspace)
    lifecycle.cancel(run=cancelled, actor="test")
    Job.objects.filter(pk=failed.job_id).update(state="failed", error="The disk is full.")
    Import.objects.filter(pk=abandoned.pk).update(created_at=timezone.now() - timedelta(days=2))
    os.utime(preview.folder_of(abandoned), (0, 0))
    os.utime(preview.folder_of(stray), (0, 0))
    Import.objects.filter(pk=stray.pk).delete()
    lifecycle.tidy()
    assert preview.all_folders() == [preview.folder_of(waiting)]
    assert (preview.folder_of(waiting) / "pieces").stat().st_mode & 0o777 == 0o600
    assert Import.objects.get(pk=failed.pk).error == "The disk is full."


def test_our_own_export_is_restored_unless_its_user_was_erased_meanwhile(workspace, tell):
    tell("My dog is called Zorblax.")
    text, other = b"".join(export_lines(workspace)).decode(), ensure_workspace(name="other", actor="test")
    run = upload(other, text, waits=False)
    erase_user(workspace=other, user_id="ada", actor="test")
    assert "erased" in finished(run).error and not other.memory_set.exists()
    assert "cannot be imported" in imported(other, text[: text.rindex("{", 0, -200)]).error
    assert imported(other, text).state == "done"
    assert other.memory_set.count() == workspace.memory_set.count()


def test_the_api_previews_confirms_and_reports(workspace):
    api = Api(workspace, "reviewer")
    reply = api.post("/api/v1/imports", {"file": as_upload(), "preview": "true"})
    assert (reply.status_code, reply.json()["format"], reply.json()["user_id"]) == (202, "csv", None)
    path, run = f"imports/{reply.json()['id']}", Import.objects.get()
    assert api.send(f"{path}/start", {"user_id": "ada"}).status_code == 409
    assert finished(run).state == "ready" and not EndUser.objects.exists()
    assert api.send(f"{path}/start").json()["errors"][0]["attr"] == "user_id"
    assert api.send(f"{path}/start", {"user_id": "ada"}).status_code == 202
    finished(run)
    report = api.send(f"{path}/cancel").json()
    assert (report["state"], report["counts"], report["skipped"][0]["reason"]) == ("done", {"messages": 3}, "empty")
    assert api.read("imports").json()["results"] == [report]


def test_an_upload_may_pass_the_body_limit_but_not_its_own(workspace, settings, monkeypatch):
    api = Api(workspace, "reviewer")
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 100
    assert api.post("/api/v1/imports", {"file": as_upload(), "user_id": "ada"}).status_code == 202
    assert finished(Import.objects.get()).state == "done"
    monkeypatch.setattr(lifecycle, "LARGEST_UPLOAD", 100)
    assert api.post("/api/v1/imports", {"file": as_upload()}).status_code == 413


def claude_export(*members):
    talks = [
        {
            "uuid": town,
            "account": {"uuid": member},
            "chat_messages": [{"sender": "human", "text": f"I live in {town}."}],
        }
        for member, town in members
    ]
    memories = [{"account_uuid": member, "conversations_memory": f"Works in {town}."} for member, town in members]
    return json.dumps(talks + memories)


def test_each_member_of_a_claude_team_keeps_their_own(command):
    command("--user", "ada", text=claude_export(("m1", "Oslo"), ("m2", "Lima")))
    held = {(user, text.split()[-1]) for user, text in Memory.objects.values_list("end_user__external_id", "text")}
    assert held == {("m1", "Oslo."), ("m2", "Lima.")}


def test_one_persons_claude_export_needs_a_user_and_becomes_theirs(command):
    with pytest.raises(HubError, match="Add --user"):
        command(text=claude_export(("m1", "Oslo")))
    assert "messages: 1, notes: 1" in command("--user", "ada", text=claude_export(("m1", "Oslo")))
    assert [end_user.external_id for end_user in EndUser.objects.all()] == ["ada"]


UNCLEAR = "user_id,role,content\nada,user,I love figs.\nada,Aria,I love plums.\n,user,I love kale.\n"


def stored():
    return set(Message.objects.values_list("conversation__end_user__external_id", "role", "text"))


def test_the_command_says_what_is_unclear_and_adds_it_once_it_is_told(command):
    said = command(text=UNCLEAR)
    assert "--role Aria=" in said and "--blank-users above" in said
    assert "for one (first at row 4)" in said and "import the file (first at row 3)" in said
    assert stored() == {("ada", "user", "I love figs.")}
    assert "Already here: 1" in command("--role", "aria=assistant", "--blank-users", "above", text=UNCLEAR)
    assert stored() > {("ada", "assistant", "I love plums."), ("ada", "user", "I love kale.")}
    with pytest.raises(CommandError, match="SPEAKER=ROLE"):
        command("--role", "Aria")
    with pytest.raises(HubError, match="who its speakers are"):
        command(text="user_id,role,content\nada,Aria,Hi\n")


def test_the_api_asks_in_its_preview_and_takes_answers(workspace):
    api = Api(workspace, "reviewer")
    api.post("/api/v1/imports", {"file": as_upload(UNCLEAR), "preview": "true"})
    path = f"imports/{(run := finished(Import.objects.get())).pk}"
    asked = {"speakers": [{"label": "Aria", "count": 1, "place": "row 3"}], "blank_users": 1}
    assert api.read(path).json()["questions"] == asked
    assert api.send(f"{path}/answers", {"roles": {"Aria": "robot"}}).json()["errors"][0]["attr"] == "roles"
    for answers in ({"roles": {"Aria": "assistant"}}, {"blank_users": "nobody"}):
        assert api.send(f"{path}/answers", answers).status_code == 202
        finished(run)
    assert api.read(path).json()["questions"] is None and api.send(f"{path}/answers").status_code == 409
    api.send(f"{path}/start")
    assert finished(run).skipped == {"no_user": {"count": 1, "places": ["row 4"]}}
    assert stored() == {("ada", "user", "I love figs."), ("ada", "assistant", "I love plums.")}

    api.post("/api/v1/imports", {"file": as_upload(UNCLEAR), "roles": '{"*": "skip"}', "blank_users": "above"})
    again = finished(Import.objects.latest("created_at"))
    assert (again.counts, list(again.skipped)) == ({"messages": 1, "duplicates": 1}, ["not_wanted"])


@pytest.mark.parametrize("row", ["ada,member,I row.", "4.2E+17,user,I row."])
def test_a_chosen_user_does_not_stand_in_for_the_one_user_whose_rows_could_be_read(workspace, row):
    imported(workspace, f"user_id,role,content\n{row}\nbob,user,I knit.\n", user_id="ada")
    assert stored() == {("bob", "user", "I knit.")}


RELAYED = [
    {"role": "user", "content": "I live in Leeds."},
    {"role": "user", "content": "I have moved to York.", "own_words": False},
]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"messages": RELAYED}),
        "\n".join(map(json.dumps, RELAYED)),
        "role,content,own_words\nuser,I live in Leeds.,\nuser,I have moved to York.,FALSE\n",
    ],
    ids=["a conversation", "a message a line", "a sheet"],
)
def test_a_message_that_is_not_the_users_own_makes_no_card(command, text):
    command("--user", "ada", text=text)
    assert list(Message.objects.order_by("position").values_list("own_words", flat=True)) == [True, False]
    assert [one.text for one in Memory.objects.filter(layer="semantic")] == ["I live in Leeds."]


def test_the_command_tells_the_encoding_and_takes_another(command):
    sheet = "role,content\nuser,Café\n"
    assert "Encoding: UTF-8." in command("--preview", text=sheet)
    assert "Encoding: Mac Roman." in command("--user", "ada", "--encoding", "macintosh", text=sheet)
    assert Message.objects.get().text == "Caf√©"
    with pytest.raises(CommandError, match="encoding is unknown"):
        command("--encoding", "klingon")


def test_the_api_tells_the_encoding_and_takes_another(workspace):
    def send(encoding):
        file = as_upload("role,content\nuser,Café noir\n", encoding="cp1252")
        return api.post("/api/v1/imports", {"file": file, "preview": "true", "encoding": encoding}).json()

    api = Api(workspace, "reviewer")
    assert send("klingon")["errors"][0]["attr"] == "encoding"
    assert "Line 2 is not text in UTF-8" in send("utf-8")["errors"][0]["detail"]
    path = f"imports/{send('Mac Roman')['id']}"
    run = finished(Import.objects.get())
    assert api.read(path).json()["found"]["encodings"] == ["mac-roman"]
    assert api.send(f"{path}/answers", {"encoding": "windows-1252"}).status_code == 202
    assert finished(run).found["encodings"] == ["cp1252"]
    api.send(f"{path}/start", {"user_id": "ada"})
    assert finished(run).state == "done" and Message.objects.get().text == "Café noir"
