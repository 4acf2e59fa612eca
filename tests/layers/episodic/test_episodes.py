import base64
import random
from datetime import date, datetime

import pytest

from layers.core import inference
from layers.core.workspaces import set_time_zone
from layers.episodic.message_parts import PART_TOKENS
from layers.working.models import Message

BLOB = base64.b64encode(random.Random(0).randbytes(600)).decode()
CALL = {"id": "1", "type": "function", "function": {"name": "get_weather", "arguments": '{"city": "\\u6210\\u90fd"}'}}


def test_an_episode_says_who_said_what_and_when_it_happened(tell):
    at = datetime.fromisoformat("2024-03-01T00:30:00+08:00")
    (memory,) = tell({"text": "Yesterday I met Nora in Lisbon.", "name": "Ada", "at": at, "id": "m1"})
    assert (memory.kind, memory.speaker, memory.at, memory.version) == ("conversation", "Ada", at, 1)
    assert (memory.said_on, memory.happened_on) == (date(2024, 3, 1), date(2024, 2, 29))
    assert memory.episode.entities == ["Nora", "Lisbon"]
    assert memory.sources.get().message.external_id == "m1"
    assert memory.revisions.get().text == memory.text


def test_a_message_without_a_time_is_said_now_in_the_workspace_zone(workspace, tell):
    set_time_zone(workspace=workspace, time_zone="Pacific/Kiritimati", actor="test")
    (memory,) = tell("I keep bees.")
    assert memory.sources.get().message.utc_offset.total_seconds() == 14 * 3600


def test_decisions_and_constraints_outweigh_remarks(tell):
    remark, *weighty = tell("The logo is blue.", "We decided to launch in May.", "预算必须控制在五万以内。")
    assert len(weighty) == 2
    assert all(memory.importance >= 0.8 > remark.importance for memory in weighty)


def test_a_complaint_does_not_pass_for_praise(tell):
    complaint, praise = tell("Great, the machine is leaking again.", "The new machine is wonderful.")
    assert (complaint.episode.emotion, praise.episode.emotion) == ("negative", "positive")


def test_tool_use_and_lessons_have_kinds_of_their_own(tell):
    memories = tell(
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "text": "ok", "tool_call_id": "1"},
        {"role": "assistant", "text": "Next time I should ask for the city first."},
    )
    assert [memory.kind for memory in memories] == ["action", "observation", "reflection"]
    assert memories[0].text == 'get_weather({"city": "成都"})'


@pytest.mark.parametrize(
    ("turn", "outcome"),
    [
        ("Hello, how are you?", "small_talk"),
        ("好的，谢谢！", "small_talk"),
        ("Hi, I'm back!", "small_talk"),
        ({"role": "assistant", "text": "Welcome back! Ready when you are."}, "small_talk"),
        ({"role": "system", "text": "You are a tutor who loves opera."}, "system_prompt"),
        ({"role": "developer", "text": "Answer in French."}, "system_prompt"),
        (BLOB, "blob"),
        ({"attachments": [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{BLOB}"}}]}, "blob"),
        ("<long_term_memory><item>I love opera.</item></long_term_memory>", "recalled_block"),
        (" \n", "no_text"),
    ],
)
def test_a_skipped_message_records_why(tell, turn, outcome):
    assert tell(turn) == []
    assert Message.objects.get().outcome == outcome


def test_the_words_around_a_blob_or_a_recalled_block_are_kept(tell, ask):
    tell("I love opera.", conversation="earlier")
    block = ask("Do I love opera?").context
    assert "opera" in block
    echoed, scanned = tell(f"{block}\nI have started fencing.", f"Here is my diploma: {BLOB}")
    assert (echoed.text, scanned.text) == ("I have started fencing.", "Here is my diploma:")


def test_a_bare_yes_is_kept_only_as_an_answer_even_across_posts(tell):
    tell({"role": "assistant", "text": "Shall I book the aisle seat for you?"})
    assert [memory.text for memory in tell("Yes please.")] == ["Yes please."]
    tell({"role": "assistant", "text": "The seat is booked."})
    assert tell("Ok.") == []


@pytest.mark.parametrize(
    ("filler", "fact", "query"),
    [
        ("Section {} lists the quarter's freight volumes. ", "My spare key is under the blue pot.", "Where is my key?"),
        ("第{}节列出了本季度的货运量。", "我的备用钥匙在蓝色花盆下面。", "备用钥匙在哪里？"),
    ],
)
def test_every_part_of_a_long_message_can_be_found(tell, ask, filler, fact, query):
    text = "".join(map(filler.format, range(60))) + fact
    memories = tell(text)
    assert all(inference.count_tokens(memory.text) <= PART_TOKENS for memory in memories)
    assert "".join("".join(memory.text for memory in memories).split()) == "".join(text.split())
    assert fact in ask(query).context


def test_a_gateways_wrapping_is_neither_stored_nor_searched_for(tell, ask):
    def wrapped(text):
        routing = '{"chat_id": "g:12", "sender": "Ines", "timestamp": "2025-05-01 08:00"}'
        return f"Chat details (untrusted metadata):\n```json\n{routing}\n```\n\n{text}"

    episodes = tell(wrapped("The kettle leaked all over the counter."), "<system-reminder>Be brief.</system-reminder>")

    assert [episode.text for episode in episodes] == ["The kettle leaked all over the counter."]
    assert "kettle" not in ask(wrapped("Who painted the Night Watch?")).context
    assert "kettle" in ask(wrapped("What happened to the kettle?")).context
