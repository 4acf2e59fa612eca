"""MemoryHub over HTTP beside mem0 in process: `.venv/bin/python -m benchmarks.peer FILE --mem0-python PYTHON`.

Both get the same embedder and no LLM. They take turns, so that a change in the machine's speed hits both.
"""

import argparse
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import fmean, median, quantiles
from time import perf_counter
from typing import Any

import httpx

from benchmarks.suites import messages_behind, read_histories, share_found, write
from layers.language.encoders import Embedder
from layers.language.model_cache import ModelPurpose, obtain
from memoryhub.environment import read_environment
from tests.support.hub import Client, temporary_hub

DIMENSIONS = 384
QUESTIONS_A_TURN = 25
WARM_UP_MESSAGES = 60


@dataclass
class Figures:
    messages: int = 0
    write_seconds: float = 0
    milliseconds: list[float] = field(default_factory=list)
    recalls: list[float] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return self.messages / self.write_seconds

    @property
    def p50(self) -> float:
        return median(self.milliseconds)

    @property
    def p95(self) -> float:
        return quantiles(self.milliseconds, n=20)[-1]

    def __str__(self) -> str:
        return (
            f"recall@10 {fmean(self.recalls):.3f}, p50 {self.p50:.1f} ms, p95 {self.p95:.1f} ms, "
            f"{self.rate:.1f} messages a second"
        )


class Ours:
    def __init__(self, agent: Client, *, singly: bool) -> None:
        self._agent, self._singly = agent, singly
        self._http = httpx.Client(base_url=f"{agent.url}/api/v1", headers={"Authorization": f"Bearer {agent.key}"})

    def add(self, user: str, messages: list[dict[str, Any]]) -> float:
        return write(self._agent, user, messages, singly=self._singly)

    def ask(self, user: str, question: dict[str, Any]) -> tuple[float, list[str]]:
        """The time is a whole recall's, with its trace. The ten best messages are those of a search."""
        ask = {"user_id": user, "query": question["query"], "at": question.get("at")}
        began = perf_counter()
        self._http.post("/recall", json=ask).raise_for_status().json()
        seconds = perf_counter() - began
        found = self._http.post("/search", json=ask | {"limit": 30}).raise_for_status().json()["results"]
        return seconds, messages_behind(found)[:10]


class Theirs:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.setup = self._reply()

    def add(self, user: str, messages: list[dict[str, Any]]) -> float:
        return self._call(do="add", user=user, messages=messages)["seconds"]

    def ask(self, user: str, question: dict[str, Any]) -> tuple[float, list[str]]:
        reply = self._call(do="search", user=user, query=question["query"])
        return reply["seconds"], reply["messages"]

    def _call(self, **request: Any) -> dict[str, Any]:
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._reply()

    def _reply(self) -> dict[str, Any]:
        if not (line := self._process.stdout.readline()):
            raise SystemExit("mem0 has stopped. The lines above say why.")
        return json.loads(line)


@contextmanager
def running_mem0(python: str) -> Iterator[Theirs]:
    command = [python, "-I", Path(__file__).with_name("mem0_peer.py"), read_environment().embedder, str(DIMENSIONS)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Theirs(process)


def compare(sides: dict[Ours | Theirs, Figures], history: dict[str, Any]) -> None:
    user, questions = str(history["id"]), history["questions"]
    for side, figures in sides.items():
        figures.write_seconds += side.add(user, history["messages"])
        figures.messages += len(history["messages"])
    for first in range(0, len(questions), QUESTIONS_A_TURN):
        for side, figures in sides.items():
            for question in questions[first : first + QUESTIONS_A_TURN]:
                seconds, found = side.ask(user, question)
                figures.milliseconds.append(1000 * seconds)
                figures.recalls.append(share_found(question["evidence"], found))


def embedding_seconds(history: dict[str, Any]) -> float:
    """What the hub's embedder takes when it has every core, and nothing is parsed or stored."""
    embedder = _embedder()
    began = perf_counter()
    embedder.embed_passages(message["content"] for message in history["messages"])
    return perf_counter() - began


@cache
def _embedder() -> Embedder:
    environment = read_environment()
    return Embedder(obtain(environment.cache, ModelPurpose.EMBEDDER, environment.embedder, print), environment.threads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--mem0-python", required=True, help="of an environment with benchmarks/mem0-requirements.txt")
    parser.add_argument("--histories", type=int, help="only the first so many")
    parser.add_argument("--singly", action="store_true", help="post one message at a time, and not a conversation")
    options = parser.parse_args()
    histories = read_histories(options.file)[: options.histories]
    with temporary_hub(MEMORYHUB_RATE_LIMIT="0") as hub, running_mem0(options.mem0_python) as mem0:
        memoryhub = Ours(hub.start().client("benchmark"), singly=options.singly)
        first = histories[0]
        warm_up = {
            "id": "warm-up",
            "messages": first["messages"][:WARM_UP_MESSAGES],
            "questions": first["questions"][:5],
        }
        compare({memoryhub: Figures(), mem0: Figures()}, warm_up)
        sides = {memoryhub: (ours := Figures()), mem0: (theirs := Figures())}
        embedding = 0.0
        for history in histories:
            compare(sides, history)
            embedding += embedding_seconds(history)
    print(f"{ours.messages} messages and {len(ours.recalls)} questions; mem0: {mem0.setup}")
    print(f"MemoryHub: {ours}\nmem0:      {theirs}")
    print(f"Recall is {theirs.p50 / ours.p50:.1f}x as fast, with a p95 of {ours.p95 / ours.p50:.1f}x its p50.")
    print(f"Writes are {ours.rate / theirs.rate:.1f}x as fast.")
    ceiling = ours.messages / embedding
    print(f"The embedder alone reads {ceiling:.1f} messages a second, which would be {ceiling / theirs.rate:.1f}x.")


if __name__ == "__main__":
    main()
