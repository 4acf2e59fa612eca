import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from layers.language.llm_client import Client
from layers.language.llm_replies import BadReply, Outage, read_reply
from tests.support.llm import Raw, Silence, completion


class Part(BaseModel):
    word: str


class Shape(BaseModel):
    parts: list[Part]


GOOD = '{"parts": [{"word": "tea"}]}'


@pytest.fixture
def call(llm):
    client = Client(llm.url, "scripted", "secret", most_tokens=50)
    return lambda seconds=20: client.ask("Reply in JSON.", {"said": "my secret"}, Shape, seconds=seconds)


def test_a_request_names_the_model_and_has_a_schema_without_references(llm, call):
    llm.says("other", GOOD)
    answer = call()
    (request,) = llm.requests
    assert (answer.value.parts[0].word, answer.spent.prompt, answer.spent.completion) == ("tea", 100, 20)
    assert (request["model"], request["key"], request["max_tokens"]) == ("scripted", "Bearer secret", 50)
    assert "$ref" not in json.dumps(request["response_format"]) and "word" in json.dumps(request["response_format"])


def test_a_refused_format_gives_way_to_a_plainer_one_which_is_remembered(llm, call):
    llm.says("other", lambda request: Raw(400, "{}") if "response_format" in request else GOOD)
    call(), call()
    formats = [request.get("response_format", {}).get("type") for request in llm.requests]
    assert formats == ["json_schema", "json_object", None, None]


def test_a_reasoning_model_gets_its_own_name_for_the_limit(llm, call):
    llm.says("other", lambda request: Raw(400, '"use max_completion_tokens"') if "max_tokens" in request else GOOD)
    call()
    assert llm.requests[-1]["max_completion_tokens"] == 50
    assert llm.requests[-1]["response_format"]["type"] == "json_schema"


def test_a_request_that_is_too_long_does_not_cost_later_ones_their_schema(llm, call):
    llm.says("other", *[Raw(400, "{}")] * 3, GOOD)
    with pytest.raises(BadReply, match="every format"):
        call()
    call()
    assert llm.requests[-1]["response_format"]["type"] == "json_schema"


@pytest.mark.parametrize(
    ("reply", "failure", "words"),
    [
        (Raw(401, '{"error": "my secret"}'), Outage, "MEMORYHUB_LLM_KEY"),
        (Raw(404), Outage, "MEMORYHUB_LLM_MODEL"),
        (Raw(429), Outage, "rate limit"),
        (Raw(503), Outage, "503"),
        (Raw(200, "<html>my secret"), Outage, "not JSON"),
        (Raw(200, '{"choices": []}'), Outage, "no chat completion"),
        (Raw(200, "[]"), Outage, "no chat completion"),
        (completion(GOOD, finish="length"), BadReply, "cut off"),
        (completion(None), BadReply, "blank"),
        (completion("<think>my secret " + GOOD), BadReply, "thinking"),
        (completion(GOOD[:-2]), BadReply, "shape"),
        (completion("Sure, my secret!"), BadReply, "no complete JSON"),
        (completion("{}"), BadReply, "shape"),
    ],
)
def test_each_failure_names_its_cause_and_quotes_nobody(llm, call, reply, failure, words):
    llm.says("other", reply)
    with pytest.raises(failure, match=words) as raised:
        call()
    assert "secret" not in str(raised.value) and len(llm.requests) == 1


def test_silence_and_a_closed_port_are_failures(llm, call):
    llm.says("other", Silence)
    with pytest.raises(BadReply, match=r"within 0\.05 seconds"):
        call(seconds=0.05)
    llm.stop()
    with pytest.raises(Outage, match="could not be reached"):
        call()


def test_tokens_are_estimated_when_the_endpoint_does_not_tell(llm, call):
    llm.says("other", completion(GOOD, usage=False))
    assert call().spent.completion == len(GOOD) // 3


@pytest.mark.parametrize(
    "content",
    [
        f'<think>{{"parts": []}}</think>{GOOD}',
        f'Say {{"parts": []}}?</think>\n{GOOD}',
        f"Here it is:\n```json\n{GOOD}\n```\nAnything else?",
        f'The shape is {{"parts": []}}, so: {GOOD}',
    ],
)
def test_the_object_is_found_behind_thinking_and_prose(content):
    assert read_reply(content, Shape).parts == [Part(word="tea")]


def test_what_postgres_would_refuse_is_replaced_and_a_quoted_tag_is_text():
    reply = '{"parts": [{"word": "a\\u0000b\\ud83c</think>"}]}'
    assert read_reply(reply, Shape).parts[0].word == "a\ufffdb\ufffd</think>"


SCRAPS = ["{", "}", "[", "]", '"parts"', ":", '"', "<think>", "</think>", ",", "1", "\\"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(SCRAPS), max_size=20).map("".join))
def test_scraps_of_json_are_refused_and_do_not_spoil_the_object_before_them(scraps):
    with pytest.raises(BadReply, match=r"^The model's reply"):
        read_reply(scraps, Shape)
    assert read_reply(f"<think></think>{GOOD}{scraps}", Shape).parts == [Part(word="tea")]
