"""What the runs say of a skill: which are behind it, which it would reach, and how its canary does."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from django.db.models import Count, F, Q, Window
from django.db.models.functions import RowNumber
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext as _

from dashboard.display import Chart, as_text, list_url
from layers.core.policy import SkillSettings
from layers.procedural import release
from layers.procedural.canary import FEWEST_RUNS, ArmComparison, CanaryVerdict, SkillMatch, Tally, screen
from layers.procedural.models import Arm, Run, Skill, Topic
from layers.procedural.paths import Path, Step, is_ignored, taken_steps
from layers.procedural.skill_names import open_example
from layers.procedural.topics import PathRuns, Pattern, vector_of

# --- The runs behind a skill

SHOWN_OF_EACH_OUTCOME = 5


@dataclass
class Call:
    tool: str
    error: str
    is_step: bool
    """It is the call that made its column's step."""
    times: int = 1


@dataclass
class StepCell:
    """A step's own call, with the extra ones that led up to it. The last cell also has those that came after."""

    calls: list[Call] = field(default_factory=list)

    @property
    def is_missing(self) -> bool:
        return not any(call.is_step for call in self.calls)


@dataclass(frozen=True)
class AlignedRun:
    run: Run
    cells: list[StepCell]


def rows_of(skill: Skill, rules: SkillSettings) -> list[AlignedRun]:
    """Some runs of a skill, each laid along its steps: successes, and then failures.

    The latest run of each route comes first, so that few rows show much variety.
    """
    if not skill.tools:
        return []
    place = Window(RowNumber(), partition_by=["route", "outcome"], order_by=F("at").desc())
    varied = skill.runs().annotate(place=place).order_by("place", "-at").values_list("pk", flat=True)
    shown = [pk for outcome in Run.Outcome for pk in varied.filter(outcome=outcome)[:SHOWN_OF_EACH_OUTCOME]]
    runs = Run.objects.select_related("end_user").defer("sketches", "vector").in_bulk(shown)
    return [AlignedRun(runs[pk], lay_along(runs[pk].steps, tuple(skill.tools), rules.ignored_tools)) for pk in shown]


def lay_along(steps: Sequence[Step], path: Path, ignored: Collection[str]) -> list[StepCell]:
    """Sort a run's calls into a cell for each step of the path.

    Bookkeeping is left out, and a call that repeats the one before it is counted with it.
    """
    steps = [step for step in steps if step.tool in path or not is_ignored(step.tool, ignored)]
    column_of = {call: column for column, call in enumerate(taken_steps(steps, path)) if call is not None}
    cells = [StepCell() for _tool in path]
    column, last = 0, None
    for number, step in enumerate(steps):
        if number not in column_of and last and (last.tool, last.error) == (step.tool, step.error):
            last.times += 1
            continue
        last = Call(step.tool, step.error, is_step=number in column_of)
        cells[column_of.get(number, column)].calls.append(last)
        if last.is_step:
            column = min(column_of[number] + 1, len(path) - 1)
    return cells


# --- The tasks that it would reach

RECENT = 200
SHOWN_OF_EACH = 4


@dataclass(frozen=True)
class ReachedRun:
    run: Run
    similarity: float
    strayed: bool
    """The run took another path than the skill's."""


@dataclass(frozen=True)
class SkillReach:
    looked_at: int
    hits: list[ReachedRun]
    """The nearest first."""

    @property
    def strays(self) -> list[ReachedRun]:
        return [hit for hit in self.hits if hit.strayed]

    @property
    def shown(self) -> list[ReachedRun]:
        """The nearest runs that strayed, and the least alike of the rest, which say most about its reach."""
        return [*self.strays[:SHOWN_OF_EACH], *[hit for hit in self.hits if not hit.strayed][-SHOWN_OF_EACH:]]


def reach_of(skill: Skill, rules: SkillSettings) -> SkillReach:
    """Which recent tasks a skill would have been loaded for, by the rule that recall applies."""
    passages = list(skill.memory.passages.order_by("-space").values_list("space", "vector"))
    space = passages[0][0]
    recent = Run.objects.filter(workspace=skill.workspace_id, space=space).order_by("-at", "-id")
    runs = list(recent.only("task", "outcome", "at", "path", "broke", "route", "vector")[:RECENT])
    if not runs:
        return SkillReach(0, [])
    tasks = np.stack([vector_of(run.vector) for run in runs])
    others = Topic.objects.filter(workspace=skill.workspace_id, space=space, size__gte=rules.least_successes)
    rivals = list(others.exclude(pk=skill.topic_id).values_list("centre", flat=True)) if skill.topic_id else []
    similarities = _nearest(tasks, [vector for of, vector in passages if of == space])
    trigger = skill.content.trigger
    for place, run in enumerate(runs):
        example = open_example(run.task)
        if example and example in trigger:
            similarities[place] = max(similarities[place], rules.least_similarity)
    hits = [
        ReachedRun(run, similarity, _strayed(run, skill))
        for run, similarity, rival in zip(runs, similarities, _nearest(tasks, rivals), strict=True)
        if screen(_match(skill, similarity, rival), None, rules) is None
    ]
    return SkillReach(len(runs), sorted(hits, key=lambda hit: -hit.similarity))


def _nearest(tasks: np.ndarray, stored: list[object]) -> list[float]:
    """Each task's highest cosine with any of the stored vectors."""
    if not stored:
        return [0.0] * len(tasks)
    return [round(float(cosine), 3) for cosine in (tasks @ np.stack([vector_of(one) for one in stored]).T).max(axis=1)]


def _match(skill: Skill, similarity: float, rival: float) -> SkillMatch:
    release = (skill.state, skill.canary_percent, skill.trial)
    return SkillMatch(skill.pk, skill.family, skill.version, *release, skill.tools, similarity, rival)


def _strayed(run: Run, skill: Skill) -> bool:
    route = PathRuns(run.route, tuple(run.path), run.broke, successes=0, failures=0)
    return bool(skill.tools) and not Pattern.among([route], tuple(skill.tools)).routes


# --- Findings in a line


@dataclass(frozen=True)
class SkillFinding:
    tone: str
    headline: str
    detail: str


def record_of(skill: Skill) -> Tally:
    """Tally the runs that followed a skill's path, whether or not their agent had been given it."""
    won = Count("pk", filter=Q(outcome=Run.Outcome.SUCCESS))
    return Tally.of(skill.runs().values("end_user").annotate(runs=Count("pk"), won=won).values_list("runs", "won"))


def of_record(record: Tally, rules: SkillSettings, *, overreaches: bool) -> SkillFinding:
    """Say how well its runs support a skill."""
    if not record.runs:
        return SkillFinding("warning", _("No evidence yet"), _("No run is known to have followed these steps."))
    detail = ngettext(
        "%(won)d of %(runs)d runs on this path succeeded, all for %(users)d user.",
        "%(won)d of %(runs)d runs on this path succeeded, for %(users)d different users.",
        record.users,
    ) % {"won": record.successes, "runs": record.runs, "users": record.users}
    if record.successes < rules.least_success_rate * record.runs:
        return SkillFinding("bad", _("It often fails"), detail)
    if record.users == 1:
        return SkillFinding("warning", _("Seen with one user only"), detail)
    if overreaches:
        return SkillFinding("warning", _("Most tasks that it matches went another way"), detail)
    if record.interval()[0] < rules.least_success_rate:
        return SkillFinding("accent", _("Promising, but not proven"), detail)
    return SkillFinding("good", _("Well supported"), detail)


def of_trial(comparison: ArmComparison) -> SkillFinding:
    """Say how a canary does against its control."""
    canary, control = comparison.canary, comparison.control
    if comparison.verdict is CanaryVerdict.TOO_FEW:
        words = _("Each arm needs %(fewest)d runs. The canary has %(canary)d, and the control has %(control)d.")
        counts = {"fewest": FEWEST_RUNS, "canary": canary.runs, "control": control.runs}
        return SkillFinding("", _("Too few runs to tell"), words % counts)
    low, high = (f"{100 * end:+.0f}".replace("-", "−") for end in comparison.interval)
    detail = _(
        "%(canary)s of runs succeeded with it, and %(control)s without. "
        "The true difference is very likely between %(low)s and %(high)s points."
    ) % {"canary": f"{canary.rate:.0%}", "control": f"{control.rate:.0%}", "low": low, "high": high}
    if comparison.verdict is CanaryVerdict.BETTER:
        return SkillFinding("good", _("Clearly better than the control"), detail)
    if comparison.verdict is CanaryVerdict.WORSE:
        return SkillFinding("bad", _("Clearly worse than the control"), detail)
    return SkillFinding("accent", _("No clear difference yet"), detail)


# --- A canary against its control

COLOURS = {Arm.CANARY: "var(--accent)", Arm.CONTROL: "var(--muted)"}


@dataclass(frozen=True)
class CanaryArm:
    arm: Arm
    tally: Tally
    runs_url: str

    @property
    def rate(self) -> str:
        return f"{self.tally.rate:.0%}"

    @property
    def interval(self) -> str:
        return "{:.0%} – {:.0%}".format(*self.tally.interval())


@dataclass(frozen=True)
class CanaryTrial:
    finding: SkillFinding
    sides: list[CanaryArm]
    chart: Chart | None


def side_of(skill: Skill, arm: Arm, tally: Tally) -> CanaryArm:
    return CanaryArm(arm, tally, list_url(Run, skill.workspace_id, **{arm.value: skill.pk}))


def trial_of(skill: Skill) -> CanaryTrial | None:
    """A skill's latest trial, if it has ever been a canary."""
    if not skill.trial:
        return None
    comparison = release.compare(skill)
    sides = [side_of(skill, Arm.CANARY, comparison.canary), side_of(skill, Arm.CONTROL, comparison.control)]
    has_runs = any(side.tally.runs for side in sides)
    return CanaryTrial(of_trial(comparison), sides, _chart(sides) if has_runs else None)


def was_withdrawn(skill: Skill) -> bool:
    """Whether the skill's last move was a withdrawal by the hub. A person may give the same word as their reason."""
    last = skill.transitions.latest("pk")
    return last.reason == release.WITHDRAWN and last.actor.startswith("job:")


def _chart(sides: list[CanaryArm]) -> Chart:
    layout = {
        "showlegend": False,
        "xaxis": {"range": [-0.03, 1.03], "tickformat": ".0%", "dtick": 0.25},
        "yaxis": {
            "range": [len(sides) - 0.5, -0.7],
            "tickvals": list(range(len(sides))),
            "ticktext": [as_text(side.arm.label) for side in sides],
            "showgrid": False,
        },
    }
    points = [_point(side, place) for place, side in enumerate(sides) if side.tally.runs]
    return Chart(gettext("The success rate of each arm, with its 95 percent interval"), points, layout)


def _point(side: CanaryArm, place: int) -> dict[str, Any]:
    rate, (low, high), colour = side.tally.rate, side.tally.interval(), COLOURS[side.arm]
    return {
        "type": "scatter",
        "mode": "markers+text",
        "x": [rate],
        "y": [place],
        "text": [side.rate],
        "textposition": "top center",
        "textfont": {"color": "var(--text)"},
        "cliponaxis": False,
        "marker": {"size": 12, "color": colour},
        "error_x": {"array": [high - rate], "arrayminus": [rate - low], "color": colour, "thickness": 2, "width": 5},
        "hovertext": [as_text(f"{side.arm.label}: {side.rate} ({side.interval})")],
        "hoverinfo": "text",
    }
