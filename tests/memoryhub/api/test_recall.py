import math
from datetime import UTC, datetime

import pytest

from memoryhub.api.memories import MemorySerializer

CALL = {"function": {"name": "order_oak", "arguments": "{}"}}


def on(day):
    return datetime(2025, 3, day, 12, tzinfo=UTC)


@pytest.mark.smoke
def test_a_recall_gives_block_summary_and_a_trace_that_accounts_for_it(api, tell):
    tell("The cello lessons are on the top floor.", "The boiler made a noise again.")
    recalled = api.send("recall", {"user_id": "ada", "query": "Where are the cello lessons?", "at": None}).json()
    (memory,) = recalled["memories"]
    assert memory.keys() == {*MemorySerializer().fields, "score"}
    assert memory["text"] in recalled["context"]
    assert memory["text"] in recalled["summary"]

    trace = api.read(f"traces/{recalled['trace_id']}").json()
    assert (trace["context"], trace["tokens"], trace["policy_version"]) == (recalled["context"], recalled["tokens"], 1)
    assert sorted(one["outcome"] for one in trace["candidates"]) == ["below_threshold", "covered", "loaded"]
    (best,) = (one for one in trace["candidates"] if one["outcome"] == "loaded")
    assert 1 / (1 + math.exp(-sum(best["factors"].values()))) == pytest.approx(best["odds"], abs=0.001)
    assert (best["memory_id"], best["version"], best["score"]) == (memory["id"], 1, memory["score"])
    assert sum(best["signals"].values()) == pytest.approx(best["score"], abs=0.001)


@pytest.mark.parametrize(
    ("narrowing", "days"),
    [
        ({}, {1, 2, 3}),
        ({"filters": {"kinds": ["action"]}}, {3}),
        ({"filters": {"since": "2025-03-02T00:00Z"}}, {2, 3}),
        ({"filters": {"since": "2025-03-02", "until": "2025-03-03"}}, {2}),
        ({"filters": {"agent_id": "gardener"}}, {1}),
        ({"filters": {"metadata": {"plot": {"side": "east"}}}}, {2}),
        ({"layers": ["procedural"]}, set()),
    ],
)
def test_filters_hold_for_neighbouring_turns_too(api, tell, narrowing, days):
    tell({"text": "The oak was planted.", "at": on(1)}, agent_id="gardener")
    tell({"text": "The oak was watered.", "at": on(2)}, metadata={"plot": {"side": "east", "row": 2}})
    tell({"role": "assistant", "tool_calls": [CALL], "at": on(3)})
    found = api.send("search", {"user_id": "ada", "query": "oak", **narrowing}).json()["results"]
    assert {int(memory["said_on"][-2:]) for memory in found} == days


def test_paging_reaches_every_memory_once_though_all_share_a_time(api, tell):
    texts = [f"Oak number {n} was planted." for n in range(25)]
    tell(*[{"text": text, "at": on(1)} for text in texts])
    pages = [api.read("memories", user_id="ada", layer="episodic", limit=10).json()]
    while pages[-1]["next"]:
        pages.append(api.get(pages[-1]["next"]).json())
    assert len(pages) == 3
    assert [memory["text"] for page in pages for memory in page["results"]] == texts[::-1]


def test_a_list_is_narrowed_by_its_parameters(api, tell):
    old, new = tell({"text": "The oak was planted.", "at": on(1)}, {"text": "The oak was watered.", "at": on(2)})

    def listed(**parameters):
        return [memory["id"] for memory in api.read("memories", **parameters).json()["results"]]

    assert listed(user_id="ada") == [str(new.pk), str(old.pk)]
    assert listed(user_id="ada", since="2025-03-02T00:00Z") == [str(new.pk)]
    assert listed(user_id="ada", state="archived") == listed(user_id="bo") == listed(scope="workspace") == []
    assert api.read(f"memories/{old.pk}/history").json()["results"][0]["text"] == old.text


@pytest.mark.parametrize(
    ("path", "extra", "field"),
    [
        ("search", {"user_id": None}, "user_id"),
        ("search", {"limit": 0}, "limit"),
        ("search", {"query": "x" * 50_001}, "query"),
        ("search?limit=3", {}, "limit"),
        ("recall", {"budget_tokens": -5}, "budget_tokens"),
        ("recall", {"depth": "deeper"}, "depth"),
        ("recall", {"filters": {"colour": "red"}}, "filters.colour"),
        ("recall", {"filters": {"kinds": ["dream"]}}, "filters.kinds.0"),
        ("recall", {"filters": {"since": "2025-02-01", "until": "2025-01-01"}}, "filters.until"),
    ],
)
def test_a_bad_query_is_refused_by_name(api, path, extra, field):
    reply = api.send(path, {"user_id": "ada", "query": "oak", **extra})
    assert (reply.status_code, reply.json()["errors"][0]["attr"]) == (400, field)


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("", "user_id"),
        ("user_id=a&user_id=b", "user_id"),
        ("user_id=a&page=2", "page"),
        ("user_id=a&cursor=x", "cursor"),
    ],
)
def test_a_bad_list_request_is_refused_by_name(api, query, field):
    reply = api.get(f"/api/v1/memories?{query}")
    assert (reply.status_code, reply.json()["errors"][0]["attr"]) == (400, field)


def test_a_wrong_choice_is_answered_with_the_right_ones(api):
    (error,) = api.send("recall", {"user_id": "ada", "query": "oak", "depth": "Deep"}).json()["errors"]
    assert error == {"code": "invalid_choice", "attr": "depth", "detail": '"Deep" is not one of: fast, deep.'}


def test_deep_recall_says_so_when_it_is_turned_off(api, settings):
    settings.MEMORYHUB_RERANKER = ""
    reply = api.send("recall", {"user_id": "ada", "query": "oak", "depth": "deep"})
    assert reply.status_code == 503
    assert "MEMORYHUB_RERANKER" in reply.text
