"""Whether reports from several days tell of one habit. No database is involved."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from layers.language.runtime import Vector
from layers.semantic.extraction import Turn
from layers.semantic.wording import LONGEST_DOING, activity

FEWEST_DAYS = 3
ALIKE = 0.6
# A report may say this many times as much as the habit that it supports.
MOST_DETAIL = 3


@dataclass(frozen=True, eq=False)
class Report:
    """One sentence in which the speaker did something."""

    turn: Turn
    sentence: str
    vector: Vector
    """Of the sentence without its time."""

    @cached_property
    def activity(self) -> frozenset[str]:
        return activity(self.sentence)

    def bears_out(self, words: frozenset[str], vector: Vector) -> bool:
        """It says all that the other sentence does, names and numbers included, and means much the same."""
        return (
            words <= self.activity
            and len(self.activity) <= MOST_DETAIL * len(words)
            and ("not" in words) == ("not" in self.activity)
            and float(vector @ self.vector) >= ALIKE
        )


@dataclass(frozen=True)
class Habit:
    typical: Report
    reports: list[Report]

    @property
    def days(self) -> int:
        """A long text that comes back to the letter was pasted, and counts once."""
        days = {}
        for report in self.reports:
            episode = report.turn.episode
            days[episode.text if len(episode.text) > LONGEST_DOING else episode.pk] = episode.said_on
        return len(set(days.values()))

    @property
    def typicality(self) -> float:
        return fmean(float(self.typical.vector @ report.vector) for report in self.reports)


def habit_behind(report: Report, reports: Sequence[Report]) -> Habit | None:
    """The habit that `report` is one case of, in the words that the most days bear out. `reports` include it."""
    habits = [
        Habit(one, [other for other in reports if other.bears_out(one.activity, one.vector)])
        for one in reports
        if report.bears_out(one.activity, one.vector)
    ]
    return max(
        (habit for habit in habits if habit.days >= FEWEST_DAYS),
        # "This morning" would date a card that holds for every morning.
        key=lambda habit: (habit.days, habit.typical.turn.episode.happened_on is None, habit.typicality),
        default=None,
    )
