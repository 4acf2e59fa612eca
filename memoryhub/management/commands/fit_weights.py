"""`memoryhub fit_weights`: fit the ranking's weights and the odds to labelled questions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from tqdm import tqdm

from layers.core import inference
from layers.core.policy import Policy, policy_of
from layers.core.policy_drafts import nested, publish_changes, settings_of
from memoryhub.management.arguments import add_encoding, workspace_named
from services.evaluation.benchmark import examples_of, load_history, scratch_workspace
from services.evaluation.fitting import Example
from services.evaluation.suites import History, read_suite
from services.evaluation.tuning.labels import Gain, gain_of, held_out, refit, with_odds


class Command(BaseCommand):
    help = "Fit the ranking's weights and the odds to labelled questions. docs/formats.md describes the files."
    requires_migrations_checks = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="JSON Lines, gzipped or not")
        parser.add_argument("--publish", metavar="WORKSPACE", help="publish the result there, if it is a real gain")
        add_encoding(parser)

    def handle(self, *args: Any, files: list[Path], publish: str | None, **options: Any) -> None:
        suites = {path: read_suite(path, options["encoding"] or "", self.stderr.write) for path in files}
        workspace = workspace_named(publish) if publish else None
        policy = policy_of(workspace) if workspace else Policy()
        inference.prepare(self.stderr.write)
        examples = _measure(suites, policy)
        everything = [example for suite in examples.values() for example in suite]
        changes, live = refit(everything, policy), settings_of(policy)
        gain = self._report(examples, everything, policy)
        gains = [gain] if gain else []
        if gain:
            changes, of_odds = with_odds(everything, policy, changes, gain)
            if of_odds:
                gains.append(of_odds)
                self.stdout.write(f"Accuracy of the odds: now {of_odds.before:.3f}, fitted {of_odds.after:.3f}")
        self.stdout.write(f"\n{'Setting':32}{'now':>8}{'fitted':>8}" if changes else "\nThe labels move no weight.")
        for name, value in changes.items():
            self.stdout.write(f"{name:32}{live[name]:8.2f}{value:8.2f}")
        if workspace is None:
            return
        if not (changes and any(gain.is_real for gain in gains)):
            raise CommandError("No real gain was shown, so nothing was published. set_policy publishes any weights.")
        reason = f"Weights fitted to {len(everything)} questions"
        version = publish_changes(workspace=workspace, changes=nested(changes), reason=reason, actor="command")
        self.stdout.write(f"\nPublished as policy {version} of {workspace}.")

    def _report(
        self, examples: Mapping[Path, Sequence[Example]], everything: Sequence[Example], policy: Policy
    ) -> Gain | None:
        """Print each file's gain on held-out histories, and return that of all. None if it cannot be measured."""
        if len({example.group for example in everything}) == 1:
            self.stdout.write("With one history nothing can be held out, so the gain is unknown.")
            return None
        unseen = held_out(everything, policy)
        self.stdout.write("Mean reciprocal rank of the evidence, on histories left out of the fit")
        everything = [example for example in everything if example.wanted]
        for path, every in examples.items():
            if not (suite := [example for example in every if example.wanted]):
                continue
            gain = gain_of(suite, policy, unseen)
            self.stdout.write(
                f"{path.name}: {len(suite)} questions, now {gain.before:.3f}, fitted {gain.after:.3f}, "
                f"a change of {gain.low:+.3f} to {gain.high:+.3f}"
            )
        return gain_of(everything, policy, unseen) if everything else None


def _measure(suites: Mapping[Path, Sequence[History]], policy: Policy) -> dict[Path, list[Example]]:
    """Load each history into a scratch workspace, and return its questions as examples to fit, by file."""
    histories = [(path, history) for path, suite in suites.items() for history in suite if history.questions]
    examples: dict[Path, list[Example]] = {path: [] for path in suites}
    with scratch_workspace() as workspace:
        for number, (path, history) in enumerate(tqdm(histories, unit=" histories")):
            examples[path] += examples_of(history, load_history(workspace, str(number), history), policy)
    return examples
