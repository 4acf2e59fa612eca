"""Anthropic's tool results, and the parts of a message that the hub does not read."""

import pytest

from layers.core.jobs import finish_jobs
from layers.core.models import Job, Memory
from layers.procedural.models import Run
from layers.working.models import Message
from services.media.models import Attachment
from tests.memoryhub.api.replies import ok, refused
from tests.support.media import image_part, picture


def use(id, name, **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def result(id, content, **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **fields}


def text(words):
    return {"type": "text", "text": words}


ASKED = {"role": "user", "content": "Find me a ferry and a cabin."}
CALLS = {"role": "assistant", "content": [use("f", "find_ferry", to="Visby"), use("c", "book_cabin", berths=2)]}
RESULTS = [result("c", "No berths left.", is_error=True), result("f", [text("It sails at nine.")])]
TALK = [ASKED, CALLS, {"role": "user", "content": [*RESULTS, text("I am allergic to shellfish.")]}]
TURNS = [
    ("tool", "c", "Error: No berths left."),
    ("tool", "f", "It sails at nine."),
    ("user", "", "I am allergic to shellfish."),
]
RUN = {"user_id": "ada", "task": "Book a crossing.", "outcome": "failure"}


def turns():
    return list(Message.objects.order_by("position").values_list("role", "tool_call_id", "text"))


def work():
    finish_jobs(*Job.objects.values_list("workspace_id", "end_user_id").first())


@pytest.fixture
def send(api):
    def send(*messages):
        reply = api.send("messages", {"user_id": "ada", "conversation_id": "c", "messages": messages})
        assert reply.status_code == 202, reply.text
        return reply.json()

    return send


def test_each_result_answers_its_own_call_and_the_text_after_them_is_the_users(send, api):
    assert send(*TALK).keys() == {"accepted", "duplicates", "job_id"}
    work()
    assert turns()[2:] == TURNS
    assert set(Memory.objects.filter(kind="observation").values_list("text", flat=True)) == {
        'book_cabin({"berths": 2}) → Error: No berths left.',
        'find_ferry({"to": "Visby"}) → It sails at nine.',
    }
    assert "shellfish" in Memory.objects.get(layer="semantic").text
    context = ok(api.send("context", {"user_id": "ada", "conversation_id": "c", "query": "What now?"}))
    answers = {one["tool_call_id"]: one["content"] for one in context["messages"] if one["role"] == "tool"}
    assert answers == {"f": "It sails at nine.", "c": "Error: No berths left."}


@pytest.mark.parametrize("named", [{}, {"id": "m" * 255}, {"at": "2025-03-01T09:00Z"}])
def test_a_message_of_several_turns_counts_once_and_is_safe_to_resend(send, named):
    talk = [*TALK[:2], TALK[2] | named]
    receipts = [send(*talk), send(*talk), send(*talk, {"role": "assistant", "content": "I will try Friday."})]
    assert [(one["accepted"], one["duplicates"]) for one in receipts] == [(3, 0), (0, 3), (1, 3)]
    assert turns()[2:-1] == TURNS
    assert "id" not in named or Message.objects.get(external_id=named["id"]).role == "user"


def test_a_password_that_was_asked_for_is_removed_from_the_text_beside_a_result(send):
    asking = {"role": "assistant", "content": [text("What is your password?"), use("c", "open_account")]}
    send(asking, {"role": "user", "content": [result("c", "Locked."), text("Kx93mWq7zzT")]})
    assert [role for role, _, words in turns() if "Kx93" not in words] == ["assistant", "tool", "user"]


def test_results_that_were_stored_joined_are_still_recognised(send):
    send(ASKED, CALLS, {"role": "tool", "content": "No berths left.\nIt sails at nine."})
    history = [ASKED, CALLS, {"role": "user", "content": RESULTS}, {"role": "assistant", "content": "No cabin."}]
    assert send(*history)["accepted"] == 1
    assert len(turns()) == 4


def test_a_run_keeps_each_result_with_its_call_and_an_error_as_an_error(api):
    sound = {"role": "user", "content": [result("l", "Error: none in the log.", is_error=False), result("x", "Stray.")]}
    more = [{"role": "assistant", "content": [use("l", "read_log"), use("p", "pay")]}, sound]
    assert api.send("runs", RUN | {"messages": TALK + more}).status_code == 202
    assert [(step.tool, step.result, step.error, step.said) for step in Run.objects.get().steps] == [
        ("find_ferry", "It sails at nine.", "", ASKED["content"]),
        ("book_cabin", "Error: No berths left.", "Error: No berths left.", ""),
        ("read_log", "Error: none in the log.", "", "I am allergic to shellfish."),
        ("pay", None, "", ""),
    ]
    work()
    assert "No berths left." in Run.objects.get().episode.text


@pytest.mark.parametrize("content", [None, "", [], '{"code": 7}', {"code": 7}, "ERROR: full", "Errors were few."])
def test_an_error_is_one_whatever_it_says(api, content):
    failed = {"role": "user", "content": [result("c", content, is_error=True)]}
    api.send("runs", RUN | {"messages": [CALLS, failed]})
    assert [bool(step.error) for step in Run.objects.get().steps] == [False, True]


def test_an_image_in_a_result_is_kept_with_that_result(send, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    results = [result("c", "Booked."), result("f", [image_part(picture(size=(64, 64)))])]
    assert "unread" not in send(CALLS, {"role": "user", "content": results})
    assert Attachment.objects.get().message.tool_call_id == "f"


def test_every_part_that_is_not_read_is_named_with_its_message(send, api):
    link = {"type": "image_url", "image_url": {"url": "https://photos.invalid/a.png"}}
    messages = [
        {"role": "system", "content": [link]},
        {"role": "user", "content": [{"type": "document", "source": {}}, text("Read this."), link]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, use("f", "find_ferry")]},
        {"role": "user", "content": [result("f", [{"type": "hologram"}]), result("c", ""), {"type": "file"}]},
        {"role": "assistant", "content": None, "audio": {"id": "a1"}},
    ]
    named = [(0, "image_url"), (1, "document"), (1, "image_url"), (2, "thinking"), (3, "hologram"), (3, "file")]
    for reply in (send(*messages), api.send("runs", RUN | {"messages": messages}).json()):
        assert [(one["message"], one["type"]) for one in reply["unread"]] == [*named, (4, None)]
        assert all(one["reason"] for one in reply["unread"])


@pytest.mark.parametrize(
    "parts",
    [
        [result({"id": 1}, "Done.")],
        [result("c", "Done.", is_error="perhaps")],
        [result("c", [{"type": "text"}])],
        [result("c", "x" * 300_000), result("f", "x" * 300_000)],
        [result("c", "Done.")] * 129,
    ],
)
def test_a_result_that_cannot_be_taken_is_refused_by_its_message(api, parts):
    body = {"user_id": "ada", "conversation_id": "c", "messages": [ASKED, {"role": "user", "content": parts}]}
    assert refused(api.send("messages", body)) == "messages.1.content"
    assert not Message.objects.exists()


@pytest.mark.parametrize("said", [{"is_error": True}, {"status": "error"}, {"is_error": True, "id": "m1"}])
def test_a_tool_s_own_message_may_say_that_it_failed(api, said):
    talk = [ASKED, CALLS, {"role": "tool", "tool_call_id": "c", "content": "No berths left.", **said}]
    talk.append({"role": "tool", "tool_call_id": "f", "content": "It sails at nine.", "is_error": None})
    for accepted in (4, 0):
        reply = api.send("messages", {"user_id": "ada", "conversation_id": "c", "messages": talk})
        assert reply.json()["accepted"] == accepted
    assert turns()[2:] == TURNS[:2]
