"""A scripted server of OpenAI's chat completions, and a key of a fresh workspace for the client."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import pytest

from memoryhub_client import Client


def calling(tool, **arguments):
    call = {"id": uuid4().hex, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return {"content": None, "tool_calls": [call]}


def deltas_of(message):
    yield {"role": "assistant"}
    yield from ({"content": letter} for letter in message["content"] or "")
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for letter in call["function"]["arguments"]:
            yield {"tool_calls": [{"index": index, "function": {"arguments": letter}}]}


class Completions(BaseHTTPRequestHandler):
    """Gives the server's `replies` in turn, then "I see.". A streamed reply marked `cut` never finishes."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.prompts.append(asked["messages"])
        message = {"role": "assistant"} | (self.server.replies.pop(0) if self.server.replies else {"content": "I see."})
        head = {"id": "1", "created": 1, "model": "m", "object": "chat.completion"}
        end = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        if asked.get("stream"):
            choices = [[], *([{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas_of(message))]
            choices += [] if message.get("cut") else [[end | {"delta": {}}], []]
            chunks = (head | {"object": "chat.completion.chunk", "choices": one} for one in choices)
            body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
        else:
            body = json.dumps(head | {"choices": [end | {"message": message}]})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if asked.get("stream") else "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def chat_model(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Completions) as server:
        server.prompts, server.replies = [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        yield server
        server.shutdown()


@pytest.fixture
def hub_client(hub, monkeypatch):
    """A reviewer's client of a new workspace, whose address and key are in the environment too."""
    monkeypatch.setenv("MEMORYHUB_URL", hub.url)
    monkeypatch.setenv("MEMORYHUB_KEY", hub.client(f"client-{uuid4().hex[:8]}", "reviewer").key)
    with Client() as client:
        yield client


def run_apart(coroutine):
    """On a thread of its own, since Playwright may have left a loop running on this one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()
