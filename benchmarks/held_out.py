"""Recall@10 under weights that have not seen the history: `.venv/bin/python -m benchmarks.held_out FILE [--deep]`.

The default weights were fitted on the measured suites. Here each history is asked under weights that were fitted from
zero on the file's other histories.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.scratch import scratch_database
from benchmarks.suites import messages_behind, share_found

# The reranker reads only the best candidates, so its weight cannot be fitted over all of them.
UNFITTED = "reranker"


def unseen_policies(histories, end_users):
    from layers.core.policy import Policy, Weights
    from services.evaluation.benchmark import SIGNALS, examples_of
    from services.evaluation.fitting import fit

    examples = [example for pair in zip(histories, end_users, strict=True) for example in examples_of(*pair, Policy())]
    for end_user in end_users:
        others = [example for example in examples if example.group != str(end_user.pk)]
        weights = fit(others, np.zeros(len(SIGNALS)), np.zeros(len(SIGNALS))).tolist()
        yield Policy(
            weights=Weights(**{name: one for name, one in zip(SIGNALS, weights, strict=True) if name != UNFITTED})
        )


def recall_at_ten(end_user, question, policy, depth):
    from services.evaluation.benchmark import zoned
    from services.recall.pipeline import search
    from services.recall.request import Ask

    ask = Ask(
        workspace=end_user.workspace,
        user_id=end_user.external_id,
        query=question.query,
        at=zoned(question.at),
        depth=depth,
    )
    found = search(ask, limit=30, policy=policy, wakes=False)
    return share_found(question.evidence, messages_behind([{"sources": one.record.sources} for one in found])[:10])


def run(file, depths):
    from services.evaluation.benchmark import load_history, scratch_workspace
    from services.evaluation.suites import read_suite

    histories = read_suite(file)
    if len(histories) < 2:
        raise SystemExit("With one history nothing can be held out.")
    with scratch_workspace() as workspace:
        end_users = [load_history(workspace, str(number), history) for number, history in enumerate(histories)]
        policies = list(unseen_policies(histories, end_users))
        for depth in depths:
            by_kind = defaultdict(list)
            for history, end_user, policy in zip(histories, end_users, policies, strict=True):
                for question in history.questions:
                    share = recall_at_ten(end_user, question, policy, depth)
                    for kind in ("all", question.kind):
                        by_kind[kind].append(share)
            print(f"{depth}:", ", ".join(f"{kind} {fmean(shares):.3f}" for kind, shares in by_kind.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--deep", action="store_true", help="also measure deep recall")
    options = parser.parse_args()
    with scratch_database():
        run(options.file, ["fast", "deep"] if options.deep else ["fast"])


if __name__ == "__main__":
    main()
