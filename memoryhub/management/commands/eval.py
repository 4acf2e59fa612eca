"""`memoryhub eval`: measure recall, and fail if it is below a floor."""

import json
from argparse import ArgumentTypeError
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from tqdm import tqdm

from layers.core import inference
from layers.core.errors import HubError
from layers.core.jobs import finish_jobs
from layers.core.models import Depth, Workspace
from layers.language.text import storable
from memoryhub.management.arguments import add_encoding, migrate_if_new
from services.evaluation import runs
from services.evaluation.alerts import notice_of
from services.evaluation.benchmark import score_suite
from services.evaluation.models import Alert
from services.evaluation.scores import MeanScore, Metric, Scores, summarise
from services.evaluation.suites import History, read_suite

# 1 is any other failure, and 2 a wrong argument.
BELOW_THE_FLOOR = 3
FLOORED = [metric for metric in Metric.values if metric != Metric.TOKENS]


@dataclass
class Outcome:
    """The figures of one workspace or suite."""

    name: str
    questions: int
    figures: dict[str, MeanScore]
    groups: dict[str, dict[str, MeanScore]]
    """By golden set, or by a suite's kind of question."""
    evaluation_id: str | None = None
    alert: str | None = None
    below_floor: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, scored: Iterable[tuple[str, Scores]]) -> "Outcome":
        groups = defaultdict(list)
        for group, scores in scored:
            groups[group].append(scores)
        everything = [scores for group in groups.values() for scores in group]
        by_group = {group: summarise(groups[group]) for group in sorted(groups) if group}
        return cls(name, len(everything), summarise(everything), by_group)


def floor(given: str) -> tuple[str, float]:
    """Read a `--floor` as its metric and least value."""
    metric, _, least = given.rpartition("=")
    metric = metric.lower().replace("@", "_at_") or Metric.IN_PROMPT.value
    if metric not in FLOORED:
        raise ArgumentTypeError(f"the metric is one of {', '.join(FLOORED)}")
    if not 0 <= float(least) <= 1:
        raise ArgumentTypeError("a floor is between 0 and 1")
    return metric, float(least)


class Command(BaseCommand):
    help = "Evaluate recall on a workspace's golden questions, or on suite files. See docs/engineer.md."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "targets", nargs="+", metavar="WORKSPACE|FILE", help="a file is a suite in JSON Lines, or LoCoMo's own"
        )
        parser.add_argument("--depth", choices=Depth.values, default="", help="a workspace's run is then a trial")
        parser.add_argument(
            "--floor",
            type=floor,
            action="append",
            default=[],
            metavar="[METRIC=]VALUE",
            help=f"exit with {BELOW_THE_FLOOR} below it; the metric is in_prompt unless named; may be repeated",
        )
        add_encoding(parser)
        parser.add_argument("--json", action="store_true", help="print one JSON object")

    def handle(self, *args: Any, targets: list[str], depth: str, **options: Any) -> None:
        migrate_if_new()  # a CI job starts from an empty home
        found = {target: _find(target, options["encoding"] or "", self.stderr.write) for target in targets}
        inference.prepare(self.stderr.write)
        outcomes = []
        for name, target in found.items():
            outcome = (
                _run(target, depth, self.stderr.write)
                if isinstance(target, Workspace)
                else _run_suite(name, target, depth)
            )
            outcome.below_floor = _shortfalls(outcome.figures, options["floor"])
            outcomes.append(outcome)
            if not options["json"]:
                self._print(outcome)
        faults = [f"{outcome.name}: {fault}" for outcome in outcomes for fault in outcome.below_floor]
        if options["json"]:
            self.stdout.write(json.dumps({"passed": not faults, "results": list(map(asdict, outcomes))}, indent=2))
        if faults:
            raise CommandError("\n".join(faults), returncode=BELOW_THE_FLOOR)

    def _print(self, outcome: Outcome) -> None:
        self.stdout.write(f"{outcome.name}: {outcome.questions} questions, with 95% intervals")
        for metric, figure in outcome.figures.items():
            digits = 0 if metric == Metric.TOKENS else 3
            value, low, high = (f"{number:.{digits}f}" for number in (figure.value, figure.low, figure.high))
            self.stdout.write(f"  {metric:14}{value:>6}  {low} to {high}")
        for group, figures in outcome.groups.items() if len(outcome.groups) > 1 else ():
            shown = [f"{one} {figures[one].value:.3f}" for one in ("in_prompt", "recall_at_10") if one in figures]
            self.stdout.write(f"  {group} ({figures[Metric.TOKENS].count}): {', '.join(shown)}")
        if outcome.alert:
            self.stdout.write(f"Alert: {outcome.alert}")


def _find(target: str, encoding: str, warn: Callable[[str], None]) -> Workspace | list[History]:
    if workspace := Workspace.objects.filter(name=storable(target)).first():
        return workspace
    if not Path(target).exists():
        raise CommandError(f"There is no workspace or file named {target!r}.")
    return read_suite(Path(target), encoding, warn)


def _run(workspace: Workspace, depth: str, warn: Callable[[str], None]) -> Outcome:
    evaluation = runs.queue_evaluation(workspace=workspace, actor="command", depth=depth)
    try:
        finish_jobs(workspace.pk, None)
    except HubError as error:
        evaluation.refresh_from_db()
        if not evaluation.finished_at:
            raise
        warn(f"The evaluation is done, but another job was not. {error}")
    outcome = Outcome.of(workspace.name, evaluation.results.values_list("question__golden_set__name", "scores"))
    outcome.evaluation_id = str(evaluation.pk)
    if alert := Alert.objects.filter(evaluation=evaluation).first():
        outcome.alert = notice_of(alert).words
    return outcome


def _run_suite(name: str, histories: list[History], depth: str) -> Outcome:
    total = sum(len(history.questions) for history in histories)
    scored = tqdm(score_suite(histories, depth=depth), total=total, unit=" questions", leave=False, disable=None)
    return Outcome.of(name, ((question.kind, scores) for question, scores in scored))


def _shortfalls(figures: Mapping[str, MeanScore], floors: Iterable[tuple[str, float]]) -> list[str]:
    """Describe each floor that is missed. One that nothing measures is missed too."""
    return [
        f"{metric} is {figures[metric].value:.4f}, below the floor of {least:g}."
        if metric in figures
        else f"no question measures {metric}."
        for metric, least in floors
        if metric not in figures or round(figures[metric].value, 5) < least
    ]
