"""Kill each part of a scaled-out hub under load: `.venv/bin/python -m benchmarks.faults`.

It needs docker-compose and redis-server, but no container engine. It exits with 1 if a promise is broken.
"""

import itertools
import os
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from statistics import median

import django
import psycopg

from benchmarks.stack import temporary_stack
from tests.support.hub import Client, eventually

CLIENTS = 32
TURNS = 5
PAUSE_SECONDS = 1
DOWN_SECONDS = 5
CALM_SECONDS = 4
SLOWEST_REFUSAL = 2
SLOWEST_ANSWER = 10
# Twice, since a process that has reconnected is not in the state that it started in.
VICTIMS = ("worker-1", "web-1", "redis-1", "postgres-1") * 2
CUT_OFF = "cut off"


@dataclass
class Call:
    phase: str
    server: str
    route: str
    status: int | str
    seconds: float


class Load:
    """Clients that send again what was not acknowledged.

    Like a balancer, they take the web servers in turn, and leave out one that has failed until it is healthy.
    """

    def __init__(self, webs, key):
        self.clients = {web.name: Client(f"http://127.0.0.1:{web.port}", key) for web in webs}
        self.phase, self.calls, self.acknowledged = "no fault", [], set()
        self.left_out, self._stopping = set(), threading.Event()

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(CLIENTS + 1) as pool:
            tasks = [pool.submit(self._browse), *(pool.submit(self._talk, number) for number in range(CLIENTS))]
            try:
                yield
            finally:
                self._stopping.set()
            for task in tasks:
                task.result()

    def _talk(self, number):
        user, servers = {"user_id": f"user-{number}"}, itertools.cycle(self.clients)
        time.sleep(2 * PAUSE_SECONDS * number / CLIENTS)
        for turn in itertools.count():
            text = f"I put parcel {number * 10_000 + turn} on the shelf in the garage."
            message = {"id": str(turn), "role": "user", "content": text}
            post = {**user, "conversation_id": str(turn // TURNS), "messages": [message]}
            while text not in self.acknowledged:
                server = next(name for name in servers if name not in self.left_out or len(self.left_out) > 1)
                if self._call(server, "messages", post) == 202:
                    self.acknowledged.add(text)
                time.sleep(PAUSE_SECONDS)
                self._call(server, "recall", {**user, "query": "Where did I put the parcel?"})
                if self._stopping.wait(PAUSE_SECONDS):
                    return

    def _browse(self):
        # A session's cookie makes the console ask the database.
        while not self._stopping.wait(PAUSE_SECONDS):
            for route in ("/readyz", "/metrics", "/console/"):
                self._call("web-2", route, headers={"Cookie": f"memoryhub_session={'a' * 32}"})

    def _call(self, server, route, body=None, headers=None):
        started = time.monotonic()
        try:
            status = self.clients[server].request("POST" if body else "GET", route, body, headers).status
        except (OSError, HTTPException):
            status = CUT_OFF
            self.left_out.add(server)
        self.calls.append(Call(self.phase, server, route, status, time.monotonic() - started))
        return status


def rows(stack, query):
    with psycopg.connect(stack.database_url) as session:
        return session.execute(query).fetchall()


def kill_and_restart(stack, load, service):
    load.phase = service.name
    service.kill()
    time.sleep(DOWN_SECONDS)
    service.start()
    started = time.monotonic()
    service.wait_until_healthy()
    load.left_out.discard(service.name)
    print(
        f"{service.name} was killed, and was healthy {time.monotonic() - started:.1f} s after its restart", flush=True
    )
    time.sleep(CALM_SECONDS)


def is_allowed(call):
    if call.status == CUT_OFF:
        return call.server == call.phase and call.seconds < SLOWEST_ANSWER
    if call.status == 503:
        return call.phase == "postgres-1" and call.seconds < SLOWEST_REFUSAL
    return call.status < 400 and call.seconds < SLOWEST_ANSWER


def judge_calls(calls):
    for (phase, status), group in itertools.groupby(sorted(calls, key=_kind), _kind):
        seconds = [call.seconds for call in group]
        print(f"{phase:12} {status:8} {len(seconds):5} calls, p50 {median(seconds):.3f} s, most {max(seconds):.3f} s")
    wrong = Counter((call.phase, call.route, call.status) for call in calls if not is_allowed(call))
    return [f"{count} wrong or slow answers: {kind}" for kind, count in wrong.items()]


def _kind(call):
    return call.phase, str(call.status)


def judge_store(stack, acknowledged):
    texts = rows(stack, "SELECT text FROM core_memory WHERE layer = 'episodic' AND text LIKE 'I put parcel%'")
    episodes = Counter(text for (text,) in texts)
    lost, doubled = len(acknowledged - set(episodes)), sum(count > 1 for count in episodes.values())
    print(f"{len(acknowledged)} messages acknowledged, {lost} lost, {doubled} stored twice")
    jobs = rows(stack, "SELECT lane, state, count(*) FROM core_job GROUP BY 1, 2 ORDER BY 1, 2")
    print("Jobs:", ", ".join(f"{count} {lane} {state}" for lane, state, count in jobs))
    faults = {
        "Messages were lost or doubled": lost or doubled or not acknowledged,
        "A job did not end well": any(state != "done" for _, state, _ in jobs),
        "A queue was not worked on": not {"main", "llm", "media"} <= {lane for lane, _, _ in jobs},
        "The hub's role is a superuser": rows(stack, "SHOW is_superuser") != [("off",)],
    }
    return [fault for fault, found in faults.items() if found]


def post_image(client):
    """Its file goes from a web server to the media worker, and its description comes from the LLM's worker."""
    from tests.support.media import image_part, picture  # needs the apps to be loaded

    message = {"role": "user", "content": [image_part(picture("Gate 42"))]}
    client.post("messages", user_id="photographer", conversation_id="c", messages=[message])


def run(stack):
    load = Load(stack.webs, stack.start())
    with load.running():
        time.sleep(CALM_SECONDS)
        for name in VICTIMS:
            kill_and_restart(stack, load, stack.services[name])
        load.phase = "recovered"
        post_image(load.clients["web-1"])
        time.sleep(CALM_SECONDS)
    faults, stopped = judge_calls(load.calls), time.monotonic()
    eventually(lambda: time.sleep(1) or not rows(stack, "SELECT 1 FROM core_job WHERE state IN ('queued', 'running')"))
    print(f"The last job ended {time.monotonic() - stopped:.0f} s after the load")
    faults += judge_store(stack, load.acknowledged)
    return faults + judge_recovery(stack)


def judge_recovery(stack):
    """A heartbeat from before the faults could still pass its check."""
    for service in stack.roles:
        service.heartbeat.unlink(missing_ok=True)
    for service in stack.services.values():
        service.wait_until_healthy(seconds=30)
    for service in stack.roles:
        service.process.terminate()
    statuses = {service.name: service.process.wait(10) for service in stack.roles}
    return [f"{name} answered SIGTERM with status {status}" for name, status in statuses.items() if status]


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "memoryhub.settings"
    django.setup()
    from tests.support.llm import ScriptedLlm  # needs the apps to be loaded

    llm = ScriptedLlm()
    llm.says("image", {"description": "A sign for a gate."})
    with temporary_stack(MEMORYHUB_LLM_URL=llm.url, MEMORYHUB_LLM_MODEL="scripted") as stack:
        if faults := run(stack):
            sys.exit("\n".join(faults))
    print("Every promise held.")


if __name__ == "__main__":
    main()
