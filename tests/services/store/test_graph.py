import asyncio
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from layers.core.api_keys import create_key
from layers.core.workspaces import ensure_workspace
from memoryhub_client import Client
from memoryhub_client.langgraph import MemoryHubStore


class Turn(TypedDict, total=False):
    user: str
    said: str
    known: list[str]


def remember(turn: Turn, runtime: Runtime):
    runtime.store.put(("memories", turn["user"]), turn["said"], {"text": turn["said"]})


async def look_up(turn: Turn, runtime: Runtime):
    found = await runtime.store.asearch(("memories", turn["user"]), query=turn["said"], limit=1)
    return {"known": [item.value["text"] for item in found]}


@pytest.fixture
def store(live_server):
    key = create_key(workspace=ensure_workspace(name="graph", actor="test"), role="agent", actor="test")
    return MemoryHubStore(Client(live_server.url, key, retries=0), user_namespaces=[("memories", "{user_id}")])


def test_a_graph_remembers_each_user_across_runs_and_event_loops(store):
    graph = StateGraph(Turn).add_sequence([look_up, remember]).add_edge(START, "look_up").compile(store=store)

    def known(user, said):
        return asyncio.run(graph.ainvoke({"user": user, "said": said}))["known"]

    known("ada", "I love spicy noodles.")
    known("ada", "My sister lives in Oslo.")
    assert known("ada", "晚饭吃什么好？") == ["I love spicy noodles."]
    assert known("bob", "What should I cook?") == []


def test_parallel_puts_deletions_and_searches_of_one_item_all_succeed(store):
    async def crowd():
        for n in range(5):
            await asyncio.gather(*(store.aput(("n",), "k", {"n": n}) for _ in range(3)))
            assert len(await store.asearch(("n",))) == 1
            await asyncio.gather(*(store.asearch(("n",), query="n") for _ in range(3)), store.adelete(("n",), "k"))

    asyncio.run(crowd())
    assert store.list_namespaces() == []
