"""Quality and speed over HTTP, on a fresh hub: `.venv/bin/python -m benchmarks.suites FILE... [--depth deep]`.

docs/formats.md describes the files, and docs/measurements.md the figures.
"""

import argparse
import gzip
import json
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from statistics import fmean, median, quantiles
from time import perf_counter
from typing import Any

from tests.support.hub import Client, eventually, temporary_hub


def write(agent: Client, user_id: str, messages: list[dict[str, Any]], *, singly: bool = False) -> float:
    """Seconds from the first post until the last job is done. A post holds a conversation, or `singly` one message."""
    began = perf_counter()
    for conversation_id, turns in groupby(messages, key=lambda message: message["conversation_id"]):
        for post in [[turn] for turn in turns] if singly else [list(turns)]:
            job = agent.post("messages", user_id=user_id, conversation_id=conversation_id, messages=post)["job_id"]
    eventually(lambda: agent.get(f"jobs/{job}")["state"] in ("done", "failed"), seconds=3600)
    agent.wait_for(job)
    return perf_counter() - began


def messages_behind(memories: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(source["message_id"] for memory in memories for source in memory["sources"]))


def share_found(evidence: list[str], found: list[str]) -> float:
    return fmean(message in found for message in set(evidence))


def read_histories(path: Path) -> list[dict[str, Any]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def measure(agent: Client, path: Path, depth: str) -> str:
    histories = read_histories(path)
    seconds, figures = 0.0, defaultdict(list)
    for history in histories:
        user_id = f"{path.name}/{history['id']}"
        seconds += write(agent, user_id, history["messages"])
        for question in history["questions"]:
            ask = {"user_id": user_id, "query": question["query"], "at": question.get("at"), "depth": depth}
            began = perf_counter()
            recalled = agent.post("recall", **ask)
            figures["ms"].append(1000 * (perf_counter() - began))
            figures["tokens"].append(recalled["tokens"])
            first_ten = messages_behind(agent.post("search", limit=30, **ask)["results"])[:10]
            for name, found in (("top", first_ten), ("prompt", messages_behind(recalled["memories"]))):
                figures[name].append(share_found(question["evidence"], found))
    return (
        f"{path.name}: recall@10 {fmean(figures['top']):.3f}, in the prompt {fmean(figures['prompt']):.3f} "
        f"with {fmean(figures['tokens']):.0f} tokens, p50 {median(figures['ms']):.0f} ms, "
        f"p95 {quantiles(figures['ms'], n=20)[-1]:.0f} ms, "
        f"{sum(len(history['messages']) for history in histories) / seconds:.0f} messages a second"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--depth", choices=["fast", "deep"], default="fast")
    options = parser.parse_args()
    with temporary_hub() as hub:
        agent = hub.start().client("benchmark")
        for path in options.files:
            print(measure(agent, path, options.depth), flush=True)


if __name__ == "__main__":
    main()
