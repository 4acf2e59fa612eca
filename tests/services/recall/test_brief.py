from datetime import UTC, datetime

import pytest

from layers.core import inference
from services.recall.context import assemble
from services.recall.request import Ask
from services.recall.traces import inspect

NAME, ORDER, PLAN = "My name is Imke.", "Always keep your answers short.", "I'm flying to Nairobi in three weeks."
OBOE, CAT = "I play the oboe.", "My cat is called Pilchard."


@pytest.fixture(autouse=True)
def known(tell):
    for text in (NAME, ORDER, PLAN, OBOE, CAT):
        tell(text, conversation=text)


def test_the_brief_is_the_same_whatever_is_asked_and_the_block_does_not_repeat_it(ask):
    queries = ["Which instrument do I play?", "What is my cat called?", "Thanks!", "Where am I flying?"]
    music, pet, thanks, trip = recalled = [ask(query, brief=True) for query in queries]
    (brief,) = {one.brief for one in recalled}
    assert [text in brief for text in (NAME, ORDER, PLAN, OBOE, CAT)] == [True, True, True, False, False]
    assert OBOE in music.context and CAT in pet.context and thanks.context == "" and PLAN not in trip.context
    assert music.trace.tokens == inference.count_tokens(brief) + inference.count_tokens(music.context)
    assert (inspect(music.trace).context, inspect(music.trace).exact) == (f"{brief}\n{music.context}", True)


@pytest.mark.parametrize("query", ["Hello!", "heya, me once more", "嗨，我回来啦"])
def test_a_greeting_gets_the_brief_and_no_episode(tell, ask, query):
    tell("Hello, it's me once more, and the boiler is still rattling.")
    recalled = ask(query, conversation_id="new")
    assert {one.record.text for one in recalled.memories} == {NAME, ORDER, PLAN}
    assert recalled.brief == "" and NAME in recalled.context


def test_other_turns_get_the_instructions_alone(ask):
    assert [one.record.text for one in ask("Thank you, goodbye").memories] == [ORDER]


def test_a_plan_leaves_the_brief_once_its_day_has_passed(ask):
    brief = ask("Thanks!", brief=True, at=datetime(2099, 1, 1, tzinfo=UTC)).brief
    assert NAME in brief and PLAN not in brief


def test_both_blocks_keep_to_one_budget(ask):
    for budget in range(0, 240, 12):
        recalled = ask("Which instrument do I play?", brief=True, budget_tokens=budget)
        assert recalled.trace.tokens <= budget
    assert recalled.brief and recalled.context


def test_a_prompt_begins_as_the_last_one_did_and_ends_with_what_is_new(workspace, tell):
    def prompt(query):
        return assemble(
            Ask(workspace=workspace, user_id="ada", conversation_id="now", query=query), system="Be kind."
        ).messages

    first = prompt("Which instrument do I play?")
    tell("Which instrument do I play?", {"role": "assistant", "text": "A woodwind."}, conversation="now")
    second = prompt("What is my cat called?")
    assert first[0] == second[0] and second[0]["content"].startswith("Be kind.") and NAME in second[0]["content"]
    assert [message["role"] for message in second] == ["system", "user", "assistant", "user"]
    assert CAT in second[-1]["content"] and second[-1]["content"].endswith(
        "</long_term_memory>\n\nWhat is my cat called?"
    )
