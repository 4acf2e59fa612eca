import json
import re
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from django.utils import timezone

from layers.core import memories
from layers.core.jobs import finish_jobs
from layers.core.models import EndUser, Feedback, Job, Memory, Passage, ReviewItem, Trace
from layers.core.policy import changed_policy, policy_of, publish_policy
from layers.core.workspaces import ensure_workspace, set_time_zone
from layers.language.text_files import UnreadableFile
from layers.procedural.models import Credit, Run, Skill
from layers.procedural.runs import record_run
from layers.procedural.topics import vector_of
from layers.semantic import conflicts
from layers.semantic.models import ForgetRequest
from layers.semantic.rebuilding import reextract
from layers.working.models import Message
from services.evaluation.models import Result
from services.forgetting.erasing import erase_user
from services.media import files, transcribing
from services.media.models import Attachment
from services.recall.traces import candidates_of
from services.store.items import Put, write_items
from services.store.owners import Reach
from services.transfer.exporting import export_lines
from services.transfer.restoring import restore_export
from services.transfer.tables import TABLES
from tests.support.evaluations import evaluate, expect
from tests.support.media import attach, picture, read_files
from tests.support.tables import tables_holding

VERSION_1 = Path(__file__).with_name("export-version-1.jsonl")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
PNG = picture(size=(8, 8))
ASKED_FOR_A_TABLE = {"role": "assistant", "text": "Would you like a table by the window?"}


@pytest.fixture
def other(db):
    return ensure_workspace(name="other", actor="test")


@pytest.fixture
def lived_in(workspace, tell, ask, run, monkeypatch):
    """A workspace with history, a decided conflict, a forgotten memory, encrypted text, a skill and an evaluation."""
    monkeypatch.setattr(transcribing, "_writing", lambda media: ("ocr:scripted", ""))
    set_time_zone(workspace=workspace, time_zone="Asia/Shanghai", actor="test")
    publish_policy(workspace=workspace, policy=changed_policy(policy_of(workspace), {"spot_check_size": 3}), actor="t")
    dog, *_ = tell("My dog is called Zorblax.", "My birthday is on 3 May.", "My birthday is on 9 June.")
    tell("I live in Leeds.", ASKED_FOR_A_TABLE, "Yes, please.", "I moved to Lyon. My sister Mia is a vet.")
    (allergy,) = tell("我对花生过敏。", sensitivity="high", conversation="private")
    (hailed, *_) = tell("It hailed all through the picnic.", user="bob")
    memories.forget(hailed, retention=0.1, line=0.2, idle_days=90, actor="test")
    conflicts.decide(
        item=ReviewItem.objects.get(kind="conflict"), decision=conflicts.ConflictDecision.ASK, actor="test"
    )
    attach(workspace, PNG, caption="My first hive")
    read_files()
    hives = Put(["hives"], "first", {"queen": "Beatrix", "place": "by the pond"}, ["queen", "place"])
    write_items(Reach(workspace, "ada"), puts=[hives], actor="test")
    trace = ask("What is my dog called?").trace
    Feedback.objects.create(workspace=workspace, trace=trace, memory=dog, verdict="helpful", actor="test")
    last = run(times=3)
    Credit.objects.create(skill=Skill.objects.get(), run=last, turn=trace.pk, arm="active", trial=0)
    expect("Who is Zorblax?", dog)
    expect("我对什么过敏？", allergy)
    evaluate(workspace)
    return workspace


def exported(workspace, user=None):
    return list(export_lines(workspace, user and EndUser.objects.get(workspace=workspace, external_id=user)))


def restore(workspace, lines):
    return restore_export(workspace=workspace, lines=lines, actor="test")


def without_ids(lines):
    """The rows, with each id replaced by its place in the order in which ids first appear."""
    tables, places = {table.type: table for table in TABLES}, {}

    def place(*key):
        return places.setdefault(key, len(places))

    rows = [json.loads(UUID.sub(lambda found: f"#{place(found[0])}", line.decode())) for line in lines[1:-1]]
    for row in rows:
        for key, column in tables[row["type"]].columns().items():
            if (column.is_relation or column.primary_key) and isinstance(row[key], int):
                row[key] = place(column.related_model or column.model, row[key])
        for answer in row.get("answers", []):
            answer["expectation"] = place(tables["expectation"].model, answer["expectation"])
        if row["type"] == "evidence" or row.get("sensitivity") == "high":  # keyed to the user's number
            row.pop("digest", None)
        if row["type"] == "topic":
            row["mass"] = round(row["mass"], 2)
    return [row for row in rows if (row["type"], row.get("version")) != ("policy_version", 1)]


def passages(workspace):
    rows = Passage.objects.filter(workspace=workspace).order_by("memory", "pk")
    shapes = rows.values_list("whole", "start", "end", "layer", "state", "position", "length", "traits", "terms__len")
    return list(shapes), np.array([vector_of(one.vector) for one in rows])


def edited(lines, edit):
    """As someone would who also took the checksum out."""
    rows = [json.loads(line) for line in lines]
    del rows[-1]["sha256"]
    for row in rows:
        edit(row)
    return [json.dumps(row).encode() for row in rows]


def test_a_workspace_comes_back_whole_in_another_and_a_second_time_adds_nothing(lived_in, other, ask):
    lines = exported(lived_in)
    counts = restore(other, lines)
    again = exported(other)

    assert without_ids(again) == without_ids(lines)
    assert counts == json.loads(lines[-1])["counts"] | {"policy_version": 1}
    shared = set(UUID.findall(b"".join(again).decode())) & set(UUID.findall(b"".join(lines).decode()))
    assert shared <= {str(pk) for pk in Job.objects.values_list("pk", flat=True)}  # as actors
    assert (other.time_zone, policy_of(other).spot_check_size) == ("Asia/Shanghai", 3)
    assert tables_holding("花生") == []
    assert files.read(Attachment.objects.get(workspace=other)) == PNG
    assert Result.objects.filter(question__workspace=other).count() == 2
    (shapes, vectors), (new_shapes, new_vectors) = passages(lived_in), passages(other)
    assert new_shapes == shapes and np.allclose(new_vectors, vectors, atol=2e-3)

    assert restore(other, lines).keys() == restore(lived_in, lines).keys() == {"duplicates"}
    assert exported(other)[1:-1] == again[1:-1] and exported(lived_in)[1:-1] == lines[1:-1]

    at = timezone.now() + timedelta(days=1)
    for query in ["Where do I live?", "When is my birthday?", "我对什么过敏？"]:
        first, second = (ask(query, workspace=one, at=at) for one in (lived_in, other))
        assert first.context == second.context != ""
        assert [one.score for one in candidates_of(first.trace)] == [one.score for one in candidates_of(second.trace)]


def test_a_request_to_forget_and_a_message_that_is_not_the_users_own_come_back(workspace, other, tell):
    tell({"text": "I live in Oslo.", "own_words": False}, "I have asthma.", "Please forget that I have asthma.")
    restore(other, exported(workspace, "ada"))
    reextract(end_user=EndUser.objects.get(workspace=other), apply=True, actor="test")
    (card,) = Memory.objects.filter(workspace=other, layer="semantic")
    assert card.state == "archived" and ForgetRequest.objects.get(end_user=card.end_user).memory_ids == [card.pk]
    assert Message.objects.get(conversation__end_user=card.end_user, own_words=False).text == "I live in Oslo."


def test_an_export_of_version_1_opens_and_keeps_its_ids(workspace, find):
    lines = VERSION_1.read_bytes().splitlines(keepends=True)
    from_windows = [b"\xef\xbb\xbf", *(line.replace(b"\n", b"\r\n") for line in lines), b"\r\n"]
    assert restore(workspace, from_windows) == json.loads(lines[-1])["counts"] | {"policy_version": 1}
    ids = {row["id"] for row in map(json.loads, lines) if row["type"] == "memory"}
    assert {str(pk) for pk in Memory.objects.values_list("pk", flat=True)} == ids
    assert "花生" in find("我对什么过敏？")[0]


def test_a_user_comes_back_without_the_workspaces_things(workspace, other):
    restore(workspace, VERSION_1.read_bytes().splitlines())
    for user in ("ada", Credit.objects.get().run.end_user.external_id):
        counts = restore(other, exported(workspace, user))
        assert counts["user"] == 1 and counts["left_out"] >= 1
    assert (other.time_zone, other.policy_version) == ("UTC", 1)
    assert Trace.objects.get(workspace=other).policy_version == 1
    assert Run.objects.get(workspace=other).topic.workspace == other


def test_an_erased_user_can_be_brought_back_and_encrypted_history_is_still_recognised(workspace, tell, post):
    tell("I am allergic to peanuts.", sensitivity="high")
    lines = exported(workspace, "ada")
    erase_user(workspace=workspace, user_id="ada", actor="test")
    restore(workspace, lines)
    assert without_ids(exported(workspace, "ada")) == without_ids(lines)
    assert post("I am allergic to peanuts.", sensitivity="high").duplicates == 1


def test_what_was_deleted_stays_deleted(workspace, tell, api):
    (episode,) = tell("I keep bees.")
    lines = exported(workspace)
    assert api.delete(f"/api/v1/memories/{episode.pk}").status_code < 300
    assert restore(workspace, lines).keys() == {"duplicates", "left_out"}
    assert tables_holding("bees") == []


def test_what_was_waiting_for_its_job_gets_a_new_one(workspace, other, post):
    post("I keep bees.")
    record_run(workspace=workspace, user_id="ada", task="Count the hives.", outcome="success", steps=[], actor="test")
    attach(workspace, PNG, caption="My first hive")
    restore(other, exported(workspace))
    assert Attachment.objects.get(workspace=other).job.lane == "media"
    finish_jobs(other.pk, EndUser.objects.get(workspace=other).pk)
    kinds = Memory.objects.filter(workspace=other, layer="episodic").values_list("kind", flat=True)
    assert sorted(kinds) == ["action", "conversation"]


def test_two_histories_of_one_user_are_not_mixed(workspace, other, post):
    post("I keep bees.")
    post("I keep hens.", workspace=other)
    with pytest.raises(UnreadableFile, match=r"id on line 3.*history of their own"):
        restore(other, exported(workspace))


def test_a_file_cannot_reach_another_workspaces_rows(workspace, other, tell, ask):
    (theirs,) = tell("My safe is behind the painting.", user="bob")
    tell("I keep bees.", "My dog is called Zorblax.")
    ask("Do I keep bees?")
    before = exported(workspace)[1:-1]

    def reach(row):
        if row["type"] == "trace":
            row["loaded"] = [str(theirs.pk)]
        if row["type"] == "source":
            row["message"] = theirs.sources.get().message_id
        if row["type"] == "evidence":
            row["episode"] = str(theirs.pk)
        if row["type"] == "conversation":
            row["summary"] = str(theirs.pk).upper()

    restore(other, edited(exported(workspace, "ada"), reach))
    assert exported(workspace)[1:-1] == before
    assert str(theirs.pk).encode() not in b"".join(exported(other))
    assert not theirs.sources.get().message.produced.filter(memory__workspace=other).exists()


def spoiled(kind, **values):
    return lambda lines: edited(lines, lambda row: row.update(values) if row["type"] == kind else None)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda lines: [], "first line is not the header"),
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: [*lines[:9], lines[9][:40]], "cut short"),
        (lambda lines: [*lines[:9], b"\xff\x00", *lines[9:]], "line 10 is not a row"),
        (lambda lines: lines[:9] + lines[10:], "not those that its last line counts"),
        (lambda lines: [line.replace(b"Leeds", b"Luton") for line in lines], "checksum"),
        (lambda lines: lines * 2, "one export at a time"),
        (spoiled("header", version=2), "format version 2"),
        (spoiled("user", mood="calm"), "field that this release does not know"),
        (spoiled("user", speakers=1), "`speakers` on line"),
        (spoiled("attachment", id=7), "`id` on line"),
        (spoiled("result", answers=[{"expectation": 1, "miss": 1.5}]), "result on lines"),
        (spoiled("memory", at="noon"), "`at` on line"),
        (spoiled("memory", importance=7), "memory on lines"),
        (spoiled("message", text="\x00"), "message on lines"),
        (spoiled("policy_version", overrides={"budget": 1}), "policy_version on"),
        (spoiled("attachment", content="PGh0bWw+"), "attachment on line"),
        (spoiled("card", replaced_by="00000000-0000-7000-8000-000000000000"), "names another"),
    ],
)
def test_a_spoiled_file_is_refused_and_nothing_is_stored(workspace, spoil, cause, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    before = exported(workspace)[1:-1]
    with pytest.raises(UnreadableFile, match=cause):
        restore(workspace, spoil(VERSION_1.read_bytes().splitlines()))
    assert exported(workspace)[1:-1] == before
    assert not any(path.is_file() for path in tmp_path.rglob("*"))
