from datetime import timedelta

import pytest

from layers.core.jobs import finish_jobs
from layers.core.models import Job
from layers.working.models import Message


def batch(*messages, **fields):
    return {"user_id": "ada", "conversation_id": "c", "messages": list(messages), **fields}


def said(content, **fields):
    return {"role": "user", "content": content, **fields}


def test_a_post_is_stored_at_once_and_tells_what_became_of_each_message(api):
    reply = api.send("messages", batch(said("Hello!", id="1"), said("The boiler was serviced.", id="2")))
    assert (reply.status_code, reply.json()["accepted"]) == (202, 2)
    job = f"jobs/{reply.json()['job_id']}"
    assert api.read(job).json()["state"] == "queued"

    finish_jobs(*Job.objects.values_list("workspace_id", "end_user_id").get())
    assert (api.read(job).json()["state"], api.read(job).json()["error"]) == ("done", None)
    kept, skipped = api.read("messages", user_id="ada").json()["results"]
    assert (skipped["outcome"], skipped["memory_ids"]) == ("small_talk", [])
    memory = api.read(f"memories/{kept['memory_ids'][0]}").json()
    assert memory["sources"] == [{"conversation_id": "c", "message_id": "2"}]


def test_real_chat_messages_are_taken_as_providers_send_them(api):
    image = {"type": "image_url", "image_url": {"url": "https://example.org/cat.png"}}
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": {"q": "猫"}}}
    messages = [
        said(
            [{"type": "text", "text": "Look."}, image, {"type": "text", "text": "My cat."}], at="2025-03-01T09:00-05:30"
        ),
        {"role": "assistant", "content": None, "tool_calls": [call], "refusal": None, "annotations": [], "name": ""},
        {"role": "tool", "tool_call_id": "c1", "content": "Found."},
        {"role": "assistant", "content": "Done.", "tool_calls": None, "function_call": None},
    ]
    assert api.send("messages", batch(*messages)).json()["accepted"] == 4
    parts, calling, result, _ = Message.objects.order_by("position")
    assert (parts.text, parts.attachments, parts.utc_offset) == ("Look.\nMy cat.", [image], -timedelta(hours=5.5))
    assert calling.tool_calls[0]["function"] == {"name": "find", "arguments": '{"q": "猫"}'}
    assert result.tool_call_id == "c1"


def test_tool_calls_and_results_may_come_as_content_parts(api):
    use = {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "book", "input": {"seat": 4}}]}
    api.send("messages", batch(use, said([{"type": "tool_result", "tool_use_id": "t", "content": "Booked."}])))
    calling, result = Message.objects.order_by("position")
    assert calling.tool_calls[0]["function"] == {"name": "book", "arguments": '{"seat": 4}'}
    assert (result.role, result.tool_call_id, result.text) == ("tool", "t", "Booked.")


def test_nul_and_half_an_emoji_are_mended_wherever_they_stand(api):
    reply = api.send("messages", batch(said("tea\0time \ud83c 🦜"), metadata={"a\0": ["\ud83c"]}))
    assert reply.status_code == 202
    assert list(Message.objects.values_list("text", "metadata")) == [
        ("tea\ufffdtime \ufffd 🦜", {"a\ufffd": ["\ufffd"]})
    ]
    assert api.send("recall", {"user_id": "ada", "query": "tea\0time \ud83c"}).status_code == 200


def test_a_reply_is_tied_to_a_recall_of_its_own_user_only(api, ask):
    trace = ask("What does my sister teach?").trace
    answer = {"role": "assistant", "content": "The cello.", "trace_id": str(trace.pk)}
    assert api.send("messages", batch(answer, user_id="bo")).json()["errors"][0]["attr"] == "messages.0.trace_id"
    api.send("messages", batch(answer))
    assert trace.replies.get().text == "The cello."


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (batch(said("I ski."), userid="x"), "userid"),
        (batch(said("I ski."), user_id=""), "user_id"),
        (batch(said("I ski."), user_id="a\0"), "user_id"),
        (batch(said("I ski."), conversation_id="c" * 256), "conversation_id"),
        (batch(said("I ski."), metadata=nested(40)), "metadata"),
        (batch(said("I ski."), metadata={"a": "x" * 20_000}), "metadata"),
        (batch(said("I ski."), metadata={"a": [1e20]}), "metadata"),
        (batch(said("I ski.", at="2025-01-01T10:00+16:00")), "messages.0.at"),
        (batch(), "messages"),
        (batch(*[said("I ski.")] * 1001), "messages"),
        (batch(said("I ski."), "I row."), "messages.1"),
        (batch(said("I ski."), said("I row.", role="wizard")), "messages.1.role"),
        (batch({"role": "user", "text": "I ski."}), "messages.0.content"),
        (batch(said(7)), "messages.0.content"),
        (batch(said([{"text": "I ski."}])), "messages.0.content"),
        (batch(said("x" * 500_001)), "messages.0.content"),
        (batch(said("I ski.", at="soon")), "messages.0.at"),
        (batch(said("I ski.", at="2025-02-30T10:00Z")), "messages.0.at"),
        (batch(said("I ski.", at="0001-01-01T00:00+14:00")), "messages.0.at"),
        (batch(said(None, tool_calls=[{"function": {}}])), "messages.0.tool_calls.0"),
    ],
)
def test_a_bad_post_is_refused_by_name_and_stores_nothing(api, body, field):
    reply = api.send("messages", body)
    assert reply.status_code == 400
    assert reply.json()["errors"][0]["attr"].removesuffix(".non_field_errors") == field
    assert not Message.objects.exists()


@pytest.mark.parametrize(
    ("raw", "status", "told"),
    [
        (b"{", 400, "not valid JSON"),
        (b"[]", 400, "must be a JSON object"),
        (b'{"a": "\xe4"}', 400, "not UTF-8"),
        (b'{"a": NaN}', 400, "NaN"),
        (b"[" * 100_000, 400, "nested too deeply"),
        (b" " * (20 * 2**20 + 1), 413, "20 MB"),
    ],
    ids=["cut-off", "list", "latin-1", "nan", "deep", "huge"],
)
def test_a_body_that_cannot_be_read_says_why(api, raw, status, told):
    reply = api.send("messages", raw)
    assert reply.status_code == status
    assert told in reply.text
