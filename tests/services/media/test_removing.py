from datetime import timedelta

import pytest
from django.utils import timezone

from layers.core import memories
from layers.core.jobs import enqueue
from layers.core.models import Forgotten, Memory
from layers.core.policy import Forgetting, Policy, publish_policy
from layers.working.models import Message
from services.forgetting.deleting import delete_memory, preview_deletion
from services.forgetting.sweep import TASK
from services.media.job import without_heading
from services.media.models import Attachment
from tests.support.media import attach, picture, read_files
from tests.support.tables import tables_holding

LONG_AGO = timezone.now() - timedelta(days=400)


@pytest.fixture
def committed(django_capture_on_commit_callbacks, monkeypatch):
    monkeypatch.setattr("layers.core.jobs.wake", lambda *owner: None)
    return lambda: django_capture_on_commit_callbacks(execute=True)


@pytest.fixture
def photo(workspace, writing):
    writing("I work at Zorblax Robotics.")
    attachment = attach(workspace, picture(), caption="Quuxley's new badge")
    read_files()
    return attachment


def memory_of(attachment, method):
    return attachment.extracts.get(method=method).memory


def sweep(attachment, **rules):
    publish_policy(workspace=attachment.workspace, policy=Policy(forgetting=Forgetting(**rules)), actor="test")
    enqueue(workspace_id=attachment.workspace_id, end_user=attachment.end_user, task=TASK)
    read_files()


@pytest.mark.parametrize("route", ["memory", "file", "user"])
def test_a_file_and_all_its_text_go_with_its_memory_itself_or_its_user(route, photo, workspace, api, stored, committed):
    others = attach(workspace, picture(), user="bob")
    with committed():
        reply = {
            "memory": lambda: api.send(f"memories/{memory_of(photo, 'ocr').pk}", method="delete"),
            "file": lambda: api.send(f"media/{photo.pk}", method="delete"),
            "user": lambda: api.send("erasures", {"user_id": "ada"}),
        }[route]()
    assert (reply.json()["deleted"]["files"], reply.json()["deleted"]["memories"]) == (1, 2)
    assert [file.name for file in stored()] == [others.pk.hex]
    assert tables_holding("zorblax") == tables_holding("quuxley") == []


def test_a_preview_removes_nothing(photo, stored, committed):
    with committed():
        deletion, _ = preview_deletion(memory_of(photo, "ocr"))
    assert (deletion.counts["files"], len(stored())) == (1, 1)


def test_a_file_goes_when_a_statement_that_it_shows_is_deleted(photo, tell, stored, committed):
    tell("I work at Zorblax Robotics.")
    with committed():
        delete_memory(memory=Memory.objects.get(layer="semantic"), actor="test")
    assert stored() == tables_holding("zorblax") == []
    assert {without_heading(memory.text).strip() for memory in Memory.objects.all()} == {"Quuxley's new badge"}


def test_a_file_that_is_deleted_before_it_is_read_makes_no_memory(workspace, api, writing):
    attachment = attach(workspace, picture(), caption="Quuxley's new badge")
    assert api.send(f"media/{attachment.pk}", method="delete").json() == {"deleted": {"files": 1}}
    read_files()
    assert tables_holding("quuxley") == []


def test_a_file_is_kept_no_longer_than_its_messages_words(photo, stored, committed):
    Message.objects.update(created_at=LONG_AGO)
    with committed():
        sweep(photo, message_days=30)
    assert (stored(), Memory.objects.count()) == ([], 2)


def test_a_file_goes_when_the_last_of_its_memories_is_purged(photo):
    for method, left in [("ocr", 1), ("caption", 0)]:
        memories.forget(memory_of(photo, method), retention=0, line=0.3, idle_days=400, actor="test")
        Forgotten.objects.update(at=LONG_AGO)
        sweep(photo, enabled=True)
        assert (Memory.objects.count(), Attachment.objects.count()) == (left, left)
