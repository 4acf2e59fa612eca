from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from django.core.management.base import BaseCommand, CommandError, CommandParser
from tqdm import tqdm

from layers.core import inference
from layers.core.models import Workspace
from layers.core.policy import Policy, Weights, policy_of, publish_policy
from layers.evaluation.examples import SIGNALS, examples_of
from layers.evaluation.fitting import Example, fit, held_out_weights, recall_at
from layers.evaluation.scratch import load_history, scratch_workspace
from layers.evaluation.suites import History, read_suite
from layers.recall.keywords import Floats


class Command(BaseCommand):
    help = "Fit the ranking's weights to labelled questions. docs/recall.md describes the files."
    requires_migrations_checks = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="JSON Lines, gzipped or not")
        parser.add_argument("--publish", metavar="WORKSPACE", help="make the result this workspace's next policy")

    def handle(self, *args: Any, files: list[Path], publish: str | None, **options: Any) -> None:
        suites = {path: read_suite(path) for path in files}
        workspace = Workspace.objects.filter(name=publish).first() if publish else None
        if publish and workspace is None:
            raise CommandError(f"There is no workspace named {publish!r}.")
        policy = policy_of(workspace) if workspace else Policy()
        inference.prepare(self.stderr.write)
        examples = _measure(suites)
        everything = [example for suite in examples.values() for example in suite]
        start = np.array([getattr(policy.weights, name) for name in SIGNALS])
        fitted = fit(everything, start).round(2)
        self._report(examples, start, fitted, held_out_weights(everything, start))
        if workspace:
            weights = Weights(**dict(zip(SIGNALS, fitted.tolist(), strict=True)))
            version = publish_policy(
                workspace=workspace,
                policy=policy.model_copy(update={"weights": weights}),
                actor="command",
                reason=f"Weights fitted to {len(everything)} questions",
            )
            self.stdout.write(f"\nPublished as policy {version} of {workspace}.")

    def _report(
        self, examples: Mapping[Path, Sequence[Example]], start: Floats, fitted: Floats, held_out: Mapping[str, Floats]
    ) -> None:
        self.stdout.write(f"{'Signal':24}{'now':>8}{'fitted':>8}")
        for name, old, new in zip(SIGNALS, start, fitted, strict=True):
            self.stdout.write(f"{name:24}{old:8.2f}{new:8.2f}")
        self.stdout.write("\nEvidence recall@10")
        for path, suite in examples.items():
            now, best = (fmean(recall_at(10, example, weights) for example in suite) for weights in (start, fitted))
            line = f"{path.name}: {len(suite)} questions, now {now:.3f}, fitted {best:.3f}"
            if held_out:
                unseen = fmean(recall_at(10, example, held_out[example.group]) for example in suite)
                line += f", on histories left out of the fit {unseen:.3f}"
            self.stdout.write(line)
        if not held_out:
            self.stdout.write("With one history nothing can be held out, so the fitted figure is too hopeful.")


def _measure(suites: Mapping[Path, Sequence[History]]) -> dict[Path, list[Example]]:
    histories = [(path, history) for path, suite in suites.items() for history in suite if history.questions]
    examples: dict[Path, list[Example]] = {path: [] for path in suites}
    with scratch_workspace() as workspace:
        for number, (path, history) in enumerate(tqdm(histories, unit=" histories")):
            examples[path] += examples_of(history, load_history(workspace, str(number), history))
    return examples
