"""One card that was said under several agents, runs and metadata."""

import pytest

ADA, RULE = {"user_id": "ada"}, "Always indent with tabs."
FIRST = {"agent_id": "coder", "run_id": "r1", "metadata": {"repo": "api"}}
SECOND = {"agent_id": "linter", "run_id": "r2", "metadata": {"repo": "web"}}


@pytest.fixture
def card(mem0):
    (first,), (second,) = (mem0.add(RULE, **ADA, **labels) for labels in (FIRST, SECOND))
    assert first["id"] == second["id"]
    return first["id"]


def found(mem0, **filters):
    listed = mem0.call("POST", "/v3/memories/", {"filters": ADA | filters})["results"]
    assert [one["id"] for one in mem0.search("indentation", ADA | filters)] == [one["id"] for one in listed]
    return [(one["id"], {name: one[name] for name in FIRST}) for one in listed]


def test_it_is_found_under_each_and_shown_as_it_was_found(mem0, card):
    for labels in (FIRST, SECOND):
        for filters in [labels, *({name: value} for name, value in labels.items())]:
            assert found(mem0, **filters) == [(card, labels)], filters
    others = {"categories": "instruction", "updated_at": {"gte": "2020-01-01"}, "memory_ids": [card]}
    for filters in [{"NOT": {"run_id": "r1"}}, {"metadata": {"repo": {"icontains": "WE"}}, **others}]:
        assert found(mem0, **filters) == [(card, SECOND)], filters
    assert found(mem0, agent_id="coder", run_id="r2") == found(mem0, metadata={"repo": "docs"}) == []


@pytest.mark.parametrize(("cleared", "kept"), [(FIRST, SECOND), (SECOND, FIRST)])
def test_clearing_one_run_leaves_it_a_card_of_the_other(mem0, card, cleared, kept):
    mem0.call("DELETE", "/v1/memories/", **ADA, run_id=cleared["run_id"])
    assert found(mem0) == [(card, kept)]
    assert found(mem0, metadata=cleared["metadata"]) == []


def test_a_card_that_was_written_twice_is_found_and_cleared_likewise(mem0, api):
    for agent_id in ("coder", "linter", "tester"):
        api.send("memories", {**ADA, "text": RULE, "agent_id": agent_id})
    for agent_id in ("linter", "coder"):
        assert mem0.texts(**ADA, agent_id=agent_id) == [RULE]
        mem0.call("DELETE", "/v1/memories/", user_id="*", agent_id=agent_id)
        assert mem0.texts(**ADA, agent_id=agent_id) == []
    assert mem0.texts(**ADA, agent_id="tester") == [RULE]
