"""The runs behind a skill, each laid along its steps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from django.db.models import F, Window
from django.db.models.functions import RowNumber

from layers.core.policy import Skills
from layers.procedural.models import Run, Skill
from layers.procedural.paths import Path, is_ignored, taken_steps
from layers.procedural.steps import Step

SHOWN_OF_EACH_OUTCOME = 5


@dataclass
class Call:
    tool: str
    error: str
    is_step: bool
    """It is the call that made its column's step."""
    times: int = 1


@dataclass
class Cell:
    """A step's own call, with the extra ones that led up to it. The last cell also has those that came after."""

    calls: list[Call] = field(default_factory=list)

    @property
    def is_missing(self) -> bool:
        return not any(call.is_step for call in self.calls)


@dataclass(frozen=True)
class Row:
    run: Run
    cells: list[Cell]


def rows_of(skill: Skill, rules: Skills) -> list[Row]:
    """Successes and then failures. The latest run of each route comes first, so that few rows show much variety."""
    if not skill.tools:
        return []
    place = Window(RowNumber(), partition_by=["route", "outcome"], order_by=F("at").desc())
    varied = skill.runs().annotate(place=place).order_by("place", "-at").values_list("pk", flat=True)
    shown = [pk for outcome in Run.Outcome for pk in varied.filter(outcome=outcome)[:SHOWN_OF_EACH_OUTCOME]]
    runs = Run.objects.select_related("subject").defer("sketches", "vector").in_bulk(shown)
    return [Row(runs[pk], lay_along(runs[pk].steps, tuple(skill.tools), rules.ignored_tools)) for pk in shown]


def lay_along(steps: Sequence[Step], path: Path, ignored: Collection[str]) -> list[Cell]:
    """Bookkeeping is left out, and a call that repeats the one before it is counted with it."""
    steps = [step for step in steps if step.tool in path or not is_ignored(step.tool, ignored)]
    column_of = {call: column for column, call in enumerate(taken_steps(steps, path)) if call is not None}
    cells = [Cell() for _tool in path]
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
