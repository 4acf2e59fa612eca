"""A default hub's start, memory, and poise beside an import: `.venv/bin/python -m benchmarks.footprint FILE`."""

import argparse
import json
import subprocess
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter, sleep
from typing import Any

import httpx

from benchmarks.suites import read_histories, write
from tests.support.hub import COMMAND, Client, Hub, eventually, temporary_hub

RECALLS = 150
PARTS = 5
# Of every so many requests in the long run, one is a recall and the others are cheap reads.
RECALL_EVERY = 20


def megabytes(hub: Hub) -> str:
    """Shared pages, such as Postgres's buffers, count once."""
    sizes = [(process.name() == "postgres", process.memory_full_info().pss / 2**20) for process in hub.family()]
    return f"{sum(size for _, size in sizes):.0f} ({sum(size for is_postgres, size in sizes if is_postgres):.0f})"


def recall_times(http: httpx.Client, questions: list[dict[str, Any]]) -> tuple[float, float]:
    times = []
    for question in islice(cycle(questions), RECALLS):
        began = perf_counter()
        http.post("/recall", json={"user_id": "ada", "query": question["query"]}).raise_for_status()
        times.append(1000 * (perf_counter() - began))
    return median(times), quantiles(times, n=20)[-1]


def beside_an_import(hub: Hub, agent: Client, http: httpx.Client, history: dict[str, Any]) -> None:
    file = hub.folder / "chats.jsonl"
    with file.open("w") as lines:
        for copy in range(30):
            turns = [{"role": "user", "content": f"{one['content']} ({copy})"} for one in history["messages"]]
            print(json.dumps({"messages": turns}), file=lines)
    idle = recall_times(http, history["questions"])
    command = [COMMAND, "import", file, "--workspace", "default", "--user", "newcomer"]
    with subprocess.Popen(command, env=hub.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as loader:
        eventually(lambda: agent.get("memories", user_id="newcomer", limit=1)["results"])
        busy, waits = recall_times(http, history["questions"]), []
        for number in range(10):
            began = perf_counter()
            agent.tell("bo", f"My locker is number {number}.")
            waits.append(perf_counter() - began)
            sleep(0.3)
        if loader.poll() is not None:
            raise SystemExit("The import ended before the measurement did.")
        loader.terminate()
    print(
        f"Recall p50 and p95: idle {idle[0]:.0f} and {idle[1]:.0f} ms, in an import {busy[0]:.0f} and {busy[1]:.0f} ms"
    )
    print(f"Another user's message meanwhile: median {median(waits):.2f} s, longest {max(waits):.2f} s", flush=True)


def long_run(hub: Hub, http: httpx.Client, questions: list[dict[str, Any]], requests: int) -> None:
    sizes, asked = [megabytes(hub)], cycle(questions)
    for number in range(1, requests + 1):
        if number % RECALL_EVERY:
            http.get("/memories", params={"user_id": f"user-{number}", "limit": 1}).raise_for_status()
        else:
            query = f"{next(asked)['query']} ({number})"
            http.post("/recall", json={"user_id": "ada", "query": query}).raise_for_status()
        if number % (requests // PARTS) == 0:
            sizes.append(megabytes(hub))
    print(f"Over {requests:,} requests: {', '.join(sizes)} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--requests", type=int, default=100_000, help="0 leaves the long run out")
    options = parser.parse_args()
    history = max(read_histories(options.file), key=lambda one: len(one["messages"]))
    with temporary_hub() as hub:
        hub.start().stop()
        began = perf_counter()
        hub.start()
        print(f"Warm start: {perf_counter() - began:.1f} s", flush=True)
        agent = Client(hub.url, hub.key)
        http = httpx.Client(base_url=f"{hub.url}/api/v1", headers={"Authorization": f"Bearer {agent.key}"})
        write(agent, "ada", history["messages"])
        recall_times(http, history["questions"])
        print(f"All processes, after writes and recalls: {megabytes(hub)} MB, with Postgres's in brackets", flush=True)
        if options.requests:
            long_run(hub, http, history["questions"], options.requests)
        beside_an_import(hub, agent, http, history)


if __name__ == "__main__":
    main()
