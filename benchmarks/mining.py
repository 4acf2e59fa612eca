"""The time to mine 10,000 runs, and to learn from one more: `.venv/bin/python -m benchmarks.mining FILE`.

FILE is JSON Lines, gzipped or not, of bodies for `POST /runs`. Its runs are read once, and then copied with a call
dropped or added here and there, so that the copies take many different paths.
"""

import argparse
import gzip
import json
import random
from copy import copy
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from uuid6 import uuid7

from benchmarks.scratch import scratch_database

RUNS = 10_000


def measure(bodies: list[dict[str, Any]]) -> None:
    from django.db import connection

    from layers.core.jobs import finish_jobs
    from layers.core.policy import SkillSettings
    from layers.core.workspaces import ensure_end_user, ensure_workspace
    from layers.procedural.models import Run, Skill
    from layers.procedural.runs import record_run, set_path
    from memoryhub.api.runs import RunSerializer
    from services.writing.runs import mine_all

    workspace, dice = ensure_workspace(name="benchmark", actor="benchmark"), random.Random(0)

    def milliseconds_a_run() -> float:
        times = []
        for body in bodies:
            given = RunSerializer(data=body | {"id": None}, context={"workspace": workspace})
            given.is_valid(raise_exception=True)
            record_run(workspace=workspace, actor="benchmark", **given.validated_data)
            began = perf_counter()
            finish_jobs(workspace.pk, ensure_end_user(workspace=workspace, user_id=body["user_id"]).pk)
            times.append(1000 * (perf_counter() - began))
        return median(times)

    print(f"A run's job among the first {len(bodies)}: {milliseconds_a_run():.0f} ms", flush=True)
    originals = list(Run.objects.all())
    calls = [call for run in originals for call in run.sketches]
    copies = [copy(run) for run in islice(cycle(originals), RUNS - len(originals))]
    for run in copies:
        run.pk, run.topic, run.episode, run.job, run.calls = uuid7(), None, None, None, []
        run.external_id, run.sketches = str(run.pk), [call for call in run.sketches if dice.random() > 0.05]
        if dice.random() < 0.2:
            run.sketches.insert(dice.randint(0, len(run.sketches)), dice.choice(calls))
        set_path(run, SkillSettings())
    Run.objects.bulk_create(copies, batch_size=500)
    connection.cursor().execute("ANALYZE")
    began = perf_counter()
    topics = mine_all(workspace, actor="benchmark")
    seconds, paths = perf_counter() - began, Run.objects.values("route").distinct().count()
    found = f"{topics} kinds of task, {Skill.objects.filter(state='candidate').count()} candidates"
    print(f"Grouping and mining {RUNS:,} runs on {paths} paths: {seconds:.1f} s, {found}", flush=True)
    print(f"A run's job after those: {milliseconds_a_run():.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    path = parser.parse_args().file
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines, scratch_database():
        measure([json.loads(line) for line in lines])


if __name__ == "__main__":
    main()
