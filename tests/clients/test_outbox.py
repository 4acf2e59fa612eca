"""No turn of a wrapped chat is lost, doubled or reordered, whatever the hub, the process or the event loop does."""

import asyncio
import gc
import json
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat

import httpx
import pytest
from openai import AsyncOpenAI, OpenAI

from memoryhub_client import AsyncClient, Client, HubError, Refused, outbox, plans, with_memory
from tests.support.chat import run_apart
from tests.support.hub import eventually

pytestmark = pytest.mark.slow


class Routes(BaseHTTPRequestHandler):
    """Stores each message once by its id. The server's `fault(route, body)` may give a status to fail with."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = self.path.rpartition("/")[2]
        status = self.server.fault(route, body) or 200
        if route == "messages" and status in (200, 502):  # a 502 stands for an answer that was lost
            for message in body["messages"]:
                self.server.stored.setdefault(message["id"], message | {"user_id": body["user_id"]})
        answer = json.dumps({"context": "", "brief": "", "trace_id": None, "deleted": {}}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


class FakeHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Routes)
        self.stored = {}
        self.answer(200)

    def answer(self, status):
        self.fault = lambda route, body: status

    def said(self, user_id="ada"):
        messages = list(self.stored.values())
        return [one["content"] for one in messages if one["role"] == "user" and one["user_id"] == user_id]


@pytest.fixture
def fake(chat_model, monkeypatch):
    monkeypatch.setattr(outbox, "BREATH_SECONDS", 0.005)
    monkeypatch.setattr(plans, "backoff", lambda: repeat(0.01))
    with FakeHub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("MEMORYHUB_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("MEMORYHUB_KEY", "mh_key")
        yield server
        eventually(lambda: not outbox._waiting)
        server.shutdown()


@pytest.fixture
def no_background(monkeypatch):
    monkeypatch.setattr(outbox.Outbox, "_wake_sender", lambda self: None)


def say(hub, text, user_id="ada", llm=None, **options):
    """As a server does it: with a wrapper that lasts for one request."""
    wrapped = with_memory(llm or OpenAI(), hub, user_id=user_id, **options)
    return wrapped.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])


def test_a_slow_recall_stops_no_users_write(hub_client, chat_model):
    class SlowRecalls(httpx.HTTPTransport):
        def handle_request(self, request):
            if request.url.path.endswith("recall"):
                raise httpx.ReadTimeout("timed out")
            return super().handle_request(request)

    hub, users = Client(transport=SlowRecalls()), ["ada", "bo", "cy", "di"]
    for user_id in users:
        say(hub, f"This is {user_id}.", user_id)
    del hub
    gc.collect()
    for user_id in users:
        rows = eventually(lambda who=user_id: hub_client.request("GET", "messages", params={"user_id": who})["results"])
        assert [row["text"] for row in rows] == ["I see.", f"This is {user_id}."]


def test_a_turn_whose_answer_was_lost_is_stored_once_even_if_the_hub_has_lost_its_recall(hub_client, chat_model):
    class LosesAnAnswer(httpx.HTTPTransport):
        lost = False

        def handle_request(self, request):
            if request.url.path.endswith("recall"):
                return httpx.Response(200, json={"context": "", "brief": "", "trace_id": "0" * 32})
            response = super().handle_request(request)
            if response.status_code == 202 and not self.lost:
                self.lost = True
                response.close()
                raise httpx.ReadError("reset")
            return response

    with Client(transport=(line := LosesAnAnswer())) as hub:
        say(hub, "Only once.")
    rows = hub_client.request("GET", "messages", params={"user_id": "ada"})["results"]
    assert line.lost and [row["text"] for row in rows] == ["I see.", "Only once."]


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("status", [404, 429, 500, 502, 503, 504])
def test_turns_wait_out_an_outage_in_order_with_no_further_call(fake, status, shared):
    fake.answer(status)
    hub, llm, errors = Client() if shared else None, OpenAI(), []
    say(hub, "One", llm=llm, on_error=errors.append)
    eventually(lambda: len(errors) == 2)  # the recall's and the post's
    # It recovers between two rounds, as one that is down for longer than a round takes does.
    say(hub, "Two", llm=llm)
    say(hub, "Three", llm=llm)
    recovered = threading.Event()

    def recover(route, body):
        if body["messages"][0]["content"] == "One":
            recovered.set()
        return 200 if recovered.is_set() else status

    fake.fault = recover
    eventually(lambda: len(fake.said()) == 3)
    assert fake.said() == ["One", "Two", "Three"] and len(errors) == 2


def test_many_threads_on_a_flaky_hub_keep_each_users_order(fake):
    luck, llm, texts = random.Random(7), OpenAI(), [str(number) for number in range(8)]
    fake.fault = lambda route, body: luck.choice([200, 200, 429, 502, 503])
    with Client() as hub, ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda user_id: [say(hub, text, user_id, llm) for text in texts], "abcd"))
    assert [fake.said(user_id) for user_id in "abcd"] == [texts] * 4


@pytest.mark.parametrize("status", [400, 413, 500])
def test_a_turn_that_the_hub_will_never_take_is_reported_and_holds_up_no_other(fake, caplog, status):
    fake.answer(503)
    hub, errors = Client(), []

    def stop(error):
        errors.append(error)
        if error.status == status:
            raise error

    say(hub, "Poison", on_error=stop)
    say(hub, "Fine")
    fake.fault = lambda route, body: status if "Poison" in str(body) else 200
    eventually(lambda: "`on_error` raised" in caplog.text)
    assert hub.flush() == 0 and fake.said() == ["Fine"] and errors[-1].status == status
    assert "refused, and is not stored" in caplog.text and "Poison" not in caplog.text


def test_on_error_stops_its_own_chat_and_the_turn_is_stored_all_the_same(fake):
    def stop(error):
        raise error

    fake.fault = lambda route, body: 503 if route == "messages" else 200
    with Client() as hub:
        with pytest.raises(HubError, match="503"):
            say(hub, "One", on_error=stop)
        fake.answer(200)
    assert fake.said() == ["One"]


def test_a_waiting_turn_keeps_its_words_and_its_time(fake, no_background, monkeypatch):
    monkeypatch.setattr("memoryhub_client.chat.conversation.LATE_SECONDS", 0)
    fake.answer(503)
    with Client() as hub:
        say(hub, parts := [{"type": "text", "text": "As said"}])
        parts.clear()
        fake.answer(200)
    assert fake.said() == [[{"type": "text", "text": "As said"}]]
    assert all("at" in message for message in fake.stored.values())


def test_a_turn_that_is_no_json_is_reported_and_stops_no_chat(fake):
    errors = []
    with Client() as hub:
        say(hub, (part for part in [{"type": "text", "text": "Hello"}]), on_error=errors.append)
    assert [type(error) for error in errors] == [Refused]


@pytest.mark.parametrize(("limit", "most"), [("MOST_TURNS", 2), ("MOST_BYTES", 25_000)])
def test_a_full_outbox_drops_the_oldest_and_says_so(fake, no_background, monkeypatch, caplog, limit, most):
    monkeypatch.setattr(outbox, limit, most)
    fake.answer(503)
    errors = {letter: [] for letter in "abc"}
    with Client() as hub:
        for letter in errors:
            say(hub, letter * 10_000, on_error=errors[letter].append)
        fake.answer(200)
    assert [text[0] for text in fake.said()] == ["b", "c"]
    assert [letter for letter in errors if errors[letter][-1].code == "turn_lost"] == ["a"]
    assert [record.levelname for record in caplog.records if "Turns lost: 1" in record.message] == ["ERROR"]


def test_closing_gives_up_on_a_dead_hub_and_says_what_is_lost(fake, monkeypatch, caplog):
    monkeypatch.setattr(outbox, "FLUSH_SECONDS", 0.05)
    fake.answer(503)
    errors = []
    with Client() as hub:
        say(hub, "One", on_error=errors.append)
        assert hub.flush(timeout=0.01) == 1
    hub.close()
    assert errors[-1].code == "turn_lost" and caplog.text.count("Turns lost: 1") == 1


def test_closing_a_wrapper_flushes_the_client_that_it_made(fake, no_background):
    async def chat():
        async with with_memory(AsyncOpenAI(), user_id="bo") as llm:
            fake.answer(503)
            await llm.chat.completions.create(model="m", messages=[{"role": "user", "content": "Two"}])
            fake.answer(200)

    with with_memory(OpenAI(), user_id="ada") as llm:
        fake.answer(503)
        llm.chat.completions.create(model="m", messages=[{"role": "user", "content": "One"}])
        fake.answer(200)
    run_apart(chat())
    assert (fake.said(), fake.said("bo")) == (["One"], ["Two"])


def test_an_erasure_takes_the_users_waiting_turns_with_it(fake, no_background):
    fake.answer(503)
    with Client() as hub:
        say(hub, "Mine")
        say(hub, "Theirs", "bo")
        fake.answer(200)
        hub.erase_user("ada")
    assert (fake.said(), fake.said("bo")) == ([], ["Theirs"])


async def say_async(hub, text):
    async with AsyncOpenAI() as llm:
        await say(hub, text, llm=llm)


@pytest.mark.parametrize("transport", [lambda: None, httpx.AsyncHTTPTransport])
def test_an_async_clients_turns_outlive_their_event_loop(fake, transport):
    fake.answer(503)
    run_apart(say_async(AsyncClient(transport=transport()), "One"))
    fake.answer(200)
    assert eventually(fake.said) == ["One"]


def test_an_async_client_serves_one_event_loop_after_another(fake):
    for text in ("One", "Two"):
        run_apart(say_async(None, text))
    assert fake.said() == ["One", "Two"]


@pytest.mark.parametrize("transport", [lambda: None, httpx.AsyncHTTPTransport])
def test_a_chat_that_is_cancelled_while_it_posts_loses_no_turn(fake, transport):
    posting, cancelled = threading.Event(), threading.Event()

    def hang_once(route, body):
        if route == "messages" and not posting.is_set():
            posting.set()
            cancelled.wait()
            return 503
        return 200

    async def serve():
        async with AsyncClient(transport=transport()) as hub:
            chat = asyncio.create_task(say_async(hub, "One"))
            await asyncio.to_thread(posting.wait)
            chat.cancel()
            await asyncio.wait([chat])
            cancelled.set()
            return await asyncio.to_thread(eventually, fake.said)

    fake.fault = hang_once
    assert run_apart(serve()) == ["One"]


PROGRAM = """
import asyncio, multiprocessing, os, sys
from openai import AsyncOpenAI, OpenAI
from memoryhub_client import Client, with_memory

def say(llm, hub, text):
    wrapped = with_memory(llm, hub, user_id=text)
    return wrapped.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])

hub = Client()
say(OpenAI(), hub, "parent")
child = multiprocessing.get_context("fork").Process(target=lambda: say(OpenAI(), hub, "pooled"))
child.start()
if not (forked := os.fork()):
    say(OpenAI(), hub, "forked")
    sys.exit()
asyncio.run(say(AsyncOpenAI(), None, "async"))
"""


def test_a_program_and_its_forked_children_each_flush_their_own_turns_at_exit(fake):
    users, posts = ["parent", "pooled", "forked", "async"], []

    def down_until_all_have_spoken(route, body):
        is_down = {user_id for user_id, _ in posts} != set(users)
        if route == "messages":
            posts.append((body["user_id"], is_down))
        return 503 if is_down else 200

    fake.fault = down_until_all_have_spoken
    ended = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=90, check=True)
    assert sorted(user_id for user_id, failed in posts if not failed) == sorted(users), ended.stderr
    assert [fake.said(user_id) for user_id in users] == [[user_id] for user_id in users]
