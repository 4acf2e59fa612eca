"""`memoryhub-mcp` as a process, driven by the SDK's own client."""

import os
import socket
import subprocess
from contextlib import asynccontextmanager
from urllib.parse import quote

import httpx
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from memoryhub_client.mcp.command import main
from tests.support.chat import run_apart
from tests.support.hub import COMMAND, eventually

SERVER = str(COMMAND.with_name("memoryhub-mcp"))


async def use_every_tool(session, hub, user):
    async def call(tool, **arguments):
        result = await session.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return result.structured_content

    tools = (await session.list_tools()).tools
    assert [tool.name for tool in tools] == ["remember", "recall", "correct", "forget", "report_run"]
    card = await call("remember", text="I am allergic to peanuts.")
    await call("correct", memory_id=card["id"], text="I am allergic to walnuts.")
    found = await call("recall", query="What am I allergic to?")
    assert [(one["id"], one["text"]) for one in found["memories"]] == [(card["id"], "I am allergic to walnuts.")]
    await call("forget", memory_id=card["id"])
    assert hub.memories(user_id=user) == []
    steps = [{"tool": "book_table", "arguments": {"seats": 2}}]
    await call("report_run", task="Book a table.", outcome="success", steps=steps, trace_id=found["trace_id"])
    assert "book_table" in eventually(lambda: hub.memories(user_id=user))[0]["text"]

    others = hub.add_memory("I keep bees.", user_id="bo")
    assert "no memory with that id" in await refusal(session, "forget", memory_id=others["id"])
    assert "no memory with that id" in await refusal(session, "correct", memory_id=others["id"], text="I keep ants.")
    assert hub.memory(others["id"])["text"] == "I keep bees."
    assert "2000" in (await refusal(session, "remember", text="a " * 2000)).replace(",", "")


async def refusal(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


def test_the_tools_work_over_stdio(hub_client):
    async def use():
        server = StdioServerParameters(command=SERVER, args=["--user", "ada"], env=dict(os.environ))
        async with Client(server) as session:
            await use_every_tool(session, hub_client, "ada")

    run_apart(use())


@pytest.fixture
def address(hub_client):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([SERVER, "--http", "--port", str(port)]) as process:
        try:
            eventually(listening)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.terminate()


@asynccontextmanager
async def connected(url, key, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"} if key else {}) as http,
        Client(streamable_http_client(url, http_client=http), **options) as session,
    ):
        yield session


def test_over_http_the_tools_work_with_the_callers_own_key_alone(hub_client, address):
    key, url = os.environ["MEMORYHUB_KEY"], f"{address}?user={quote('李明')}"

    async def use():
        async with connected(url, key) as session:
            await use_every_tool(session, hub_client, "李明")
        for where, given, told in [(url, None, "Bearer KEY"), (url, "mh_wrong", "401"), (address, key, "?user=")]:
            async with connected(where, given, mode="legacy") as session:
                assert told in await refusal(session, "recall", query="Anything?")

    run_apart(use())
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert httpx.post(url, json=ping, headers={"Origin": "http://localhost:3000"}).status_code == 403
    assert httpx.post(url, json=ping, headers={"Host": "page.test"}).status_code == 421


@pytest.mark.parametrize(("arguments", "told"), [([], "--user"), (["--user", "ada"], "MEMORYHUB_KEY")])
def test_a_missing_setting_is_named(arguments, told, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["memoryhub-mcp", *arguments])
    with pytest.raises(SystemExit):
        main()
    assert told in capsys.readouterr().err.splitlines()[-1]
