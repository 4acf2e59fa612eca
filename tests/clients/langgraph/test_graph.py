import asyncio
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from layers.core.keys import create_key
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


def test_a_graph_remembers_each_user_across_runs_and_event_loops(live_server):
    key = create_key(workspace=ensure_workspace(name="graph", actor="test"), role="agent", actor="test")
    store = MemoryHubStore(Client(live_server.url, key), user_namespaces=[("memories", "{user_id}")])
    graph = StateGraph(Turn).add_sequence([look_up, remember]).add_edge(START, "look_up").compile(store=store)

    def known(user, said):
        return asyncio.run(graph.ainvoke({"user": user, "said": said}))["known"]

    known("ada", "I love spicy noodles.")
    known("ada", "My sister lives in Oslo.")
    assert known("ada", "晚饭吃什么好？") == ["I love spicy noodles."]
    assert known("bob", "What should I cook?") == []
