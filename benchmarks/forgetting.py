"""Recall and store size around a sweep and a purge: `.venv/bin/python -m benchmarks.forgetting FILE`.

The first history of a suite is posted at the pace of its own dates. Every other question is asked along the way, as
soon as its evidence has been said; the rest are held out. With `--crowd N`, it times the sweep's queries instead.
"""

import argparse
import gzip
import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path
from statistics import fmean, median
from time import perf_counter
from typing import Any

from django.db import connection, transaction
from django.utils import timezone

from benchmarks.scratch import scratch_database

USER, ACTOR = "ada", "benchmark"
TABLES = ("core_memory", "core_passage", "core_revision", "episodic_episode", "semantic_card")
Question = dict[str, Any]


@contextmanager
def undone() -> Iterator[None]:
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


class Trial:
    def __init__(self, history: dict[str, Any]) -> None:
        from layers.core.workspaces import ensure_workspace

        self.workspace = ensure_workspace(name="forgetting", actor=ACTOR)
        self.messages = history["messages"]
        self.used, self.held_out = history["questions"][::2], history["questions"][1::2]

    def live(self) -> None:
        from layers.core.jobs import finish_jobs
        from layers.core.workspaces import ensure_end_user
        from layers.working.posting import Incoming, post_messages
        from tests.support.ageing import let_pass

        said, waiting, last = set(), self.used, datetime.fromisoformat(self.messages[0]["at"])
        for name, group in groupby(self.messages, key=lambda message: message["conversation_id"]):
            turns = [
                Incoming(one["role"], one["content"], one["id"], one.get("name", ""), datetime.fromisoformat(one["at"]))
                for one in group
            ]
            let_pass((turns[0].at - last) / timedelta(days=1))
            post_messages(workspace=self.workspace, user_id=USER, conversation_id=name, messages=turns, actor=ACTOR)
            finish_jobs(self.workspace.pk, ensure_end_user(workspace=self.workspace, user_id=USER).pk)
            said, last = said | {turn.id for turn in turns}, turns[0].at
            for question in waiting:
                if said.issuperset(question["evidence"]):
                    self.ask(question)
            waiting = [question for question in waiting if not said.issuperset(question["evidence"])]

    def ask(self, question: Question) -> tuple[float, int, float]:
        """The share of its evidence that loads, the tokens, and the milliseconds."""
        from services.recall.pipeline import recall
        from services.recall.request import Ask

        at, began = question.get("at") and datetime.fromisoformat(question["at"]), perf_counter()
        recalled = recall(Ask(workspace=self.workspace, user_id=USER, query=question["query"], at=at))
        found = {source["message_id"] for one in recalled.memories for source in one.record.sources}
        share = fmean(message in found for message in set(question["evidence"]))
        return share, recalled.trace.tokens, 1000 * (perf_counter() - began)

    def alone(self, question: Question) -> tuple[float, int, float]:
        """What one question wakes must not help the next."""
        with undone():
            return self.ask(question)

    def set_policy(self, **changes: Any) -> None:
        from layers.core.policy import Policy, changed_policy, policy_at, publish_policy

        publish_policy(workspace=self.workspace, policy=changed_policy(Policy(), changes), actor=ACTOR)
        policy_at.cache_clear()  # a version that was rolled back is used again

    def report(self, moment: str) -> None:
        from layers.core.models import Memory, Passage

        with connection.cursor() as cursor:
            sizes = (f"(SELECT coalesce(sum(pg_column_size(t.*)), 0) FROM {table} t)" for table in TABLES)
            cursor.execute(f"SELECT {' + '.join(sizes)}")
            (size,) = cursor.fetchone()
        print(
            f"{moment}: {Memory.objects.filter(state='active').count()} active of {Memory.objects.count()} memories, "
            f"{Passage.objects.count()} passages, {size / 1000:,.0f} kB; "
            f"held out {_summary([self.alone(one) for one in self.held_out])}; "
            f"asked before {fmean(self.alone(one)[0] for one in self.used):.3f}",
            flush=True,
        )

    def forget(self, changes: dict[str, Any]) -> None:
        from layers.core.policy import Forgetting
        from tests.support.ageing import sweep

        rules = Forgetting(**changes)
        with undone():
            self.set_policy(forgetting=changes)
            sweep(rules.experience_idle_days + 1)
            self.report(f"{changes or 'defaults'}, swept")
            sweep(rules.grace_days + 1)
            self.report(f"{changes or 'defaults'}, purged")


def _summary(figures: list[tuple[float, int, float]]) -> str:
    shares, tokens, times = zip(*figures, strict=True)
    return f"{fmean(shares):.3f} with {fmean(tokens):.0f} tokens in {median(times):.0f} ms"


def time_queries(count: int) -> None:
    """One user's episodes, stored evenly over a year. A third have been loaded, and a third are important."""
    from layers.core.models import Memory, Revision, Usage
    from layers.core.policy import Forgetting
    from layers.core.workspaces import ensure_end_user, ensure_workspace
    from services.forgetting import retention, sweep

    workspace, now, rules = ensure_workspace(name="crowd", actor=ACTOR), timezone.now(), Forgetting()
    end_user = ensure_end_user(workspace=workspace, user_id=USER)
    words = {"text": "A remark.", "confidence": 1, "said_on": now.date()}
    alike = {"workspace": workspace, "end_user": end_user, "layer": "episodic", "kind": "conversation", **words}
    times = [now - timedelta(days=365 * (1 - n / count)) for n in range(count)]
    memories = [Memory(importance=(0.4, 0.4, 0.8)[n % 3], at=at, created_at=at, **alike) for n, at in enumerate(times)]
    Memory.objects.bulk_create(memories, batch_size=2000)
    Revision.objects.bulk_create((Revision(memory=one, created_at=one.at, **words) for one in memories), 2000)
    Usage.objects.bulk_create((Usage(memory=one, loads=2, last_loaded_at=now) for one in memories[::3]), 2000)

    def timed(name: str, rows: Any) -> None:
        began = perf_counter()
        found = len(rows)
        print(f"{name}: {found} rows in {1000 * (perf_counter() - began):,.0f} ms", flush=True)

    for state in ("before any sweep", "once swept"):
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")
        timed(f"{state}, a batch to archive", sweep.to_archive(end_user, rules)[: sweep.BATCH])
        timed(f"{state}, the next to go", retention.going(workspace, rules, by=now + timedelta(days=30))[:50])
        Memory.objects.filter(pk__in=sweep.to_archive(end_user, rules).values("pk")).update(state="archived")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--also", type=json.loads, action="append", default=[], help='changes, as {"line": 0.25}')
    parser.add_argument("--crowd", type=int, help="how many memories the one user has")
    options = parser.parse_args()
    if not (options.file or options.crowd):
        parser.error("give a suite's file, or --crowd")
    with scratch_database():
        if options.crowd:
            time_queries(options.crowd)
            return
        with (gzip.open if options.file.suffix == ".gz" else open)(options.file, "rt", encoding="utf-8") as lines:
            trial = Trial(json.loads(next(lines)))
        trial.live()
        trial.report("before")
        for changes in ({}, *options.also):
            trial.forget(changes)


if __name__ == "__main__":
    main()
