"""Cards left per 10,000 episodes after distillation: `.venv/bin/python -m benchmarks.distillation FILE...`.

It runs the real jobs in this process, on a database of its own. docs/formats.md describes the files, whose questions
are not needed.
"""

import argparse
import gzip
import json
from collections import Counter
from pathlib import Path
from time import perf_counter

from benchmarks.scratch import scratch_database


def measure(path: Path, most_histories: int | None, show: bool) -> str:
    # Models cannot be imported before Django knows its home.
    from layers.core.jobs import finish_jobs
    from layers.core.models import Layer, Memory
    from layers.core.workspaces import ensure_workspace
    from layers.semantic.models import Card
    from services.evaluation.benchmark import load_history
    from services.evaluation.suites import History
    from services.writing.distilling import queue_distillation

    workspace = ensure_workspace(name=path.name, actor="benchmark")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        histories = [History.model_validate(json.loads(line)) for line in lines][:most_histories]
    seconds, counts = 0.0, Counter[str]()
    for number, history in enumerate(histories):
        end_user = load_history(workspace, str(number), history)
        began, job = perf_counter(), queue_distillation(end_user)
        finish_jobs(workspace.pk, end_user.pk)
        seconds += perf_counter() - began
        job.refresh_from_db()
        counts.update(job.counts)
    cards = Card.objects.filter(memory__workspace=workspace).select_related("memory")
    # A suite's plans and passing states have run out by today, but were current when its user last spoke.
    left = cards.filter(ending__in=["", Card.Ending.EXPIRED])
    for card in cards if show else []:
        print(card.memory.end_user_id, card.origin, card.memory.kind, card.ending or "current", repr(card.memory.text))
    own = Memory.objects.filter(workspace=workspace, layer=Layer.EPISODIC, episode__role="user").count()
    kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(card.memory.kind for card in left).most_common())
    return (
        f"{path.name}: {len(left) / counts['episodes'] * 10_000:.0f} cards per 10,000 episodes. "
        f"{len(histories)} users, {counts['episodes']} episodes ({own} their own), {len(left)} cards ({kinds}). "
        f"Distillation promoted {counts['promoted']} and merged {counts['merged']} in {seconds:.1f} s."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--histories", type=int, metavar="N", help="only the first N of each file")
    parser.add_argument("--show", action="store_true", help="print every card")
    options = parser.parse_args()
    with scratch_database():
        for path in options.files:
            print(measure(path, options.histories, options.show), flush=True)


if __name__ == "__main__":
    main()
