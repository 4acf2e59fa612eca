"""Recall against tokens: `.venv/bin/python -m benchmarks.curve FILE... [--odds 0.02 0.05 ...]`.

Each question is recalled under each `threshold.least_odds`. docs/measurements.md describes the figures.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from benchmarks.scratch import scratch_database
from benchmarks.suites import share_found

# A summary of more messages points to none in particular.
MOST_SOURCES = 3


def point(loaded, least_odds):
    """`loaded` are pairs of a history and its user."""
    from layers.core.policy import Policy, Threshold
    from services.evaluation.benchmark import zoned
    from services.recall.pipeline import rehearse
    from services.recall.request import Ask

    policy, figures = Policy(threshold=Threshold(least_odds=least_odds)), defaultdict(list)
    for history, user in loaded:
        for question in history.questions:
            ask = Ask(workspace=user.workspace, user_id=user.external_id, query=question.query, at=zoned(question.at))
            recalled = rehearse(ask, policy=policy)
            sources = [{source["message_id"] for source in one.record.sources} for one in recalled.memories]
            helps = [not ids.isdisjoint([*question.evidence, *(question.useful or ())]) for ids in sources]
            figures["tokens"].append(recalled.trace.tokens)
            if question.useful is not None:
                figures["items that help"] += helps
            if question.evidence:
                shown = [message for ids in sources if len(ids) <= MOST_SOURCES for message in ids]
                figures["in the prompt"].append(share_found(question.evidence, shown))
            else:
                figures["silent"].append(all(helps))
    return ", ".join(f"{name} {fmean(some):.{0 if name == 'tokens' else 3}f}" for name, some in figures.items() if some)


def run(files, odds):
    from services.evaluation.benchmark import load_history, scratch_workspace
    from services.evaluation.suites import read_suite

    for file in files:
        with scratch_workspace() as workspace:
            loaded = [(one, load_history(workspace, str(number), one)) for number, one in enumerate(read_suite(file))]
            for least_odds in odds:
                print(f"{file.name} at {least_odds}: {point(loaded, least_odds)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--odds", nargs="+", type=float, default=[0.03, 0.05, 0.1, 0.2])
    options = parser.parse_args()
    with scratch_database():
        run(options.files, options.odds)


if __name__ == "__main__":
    main()
