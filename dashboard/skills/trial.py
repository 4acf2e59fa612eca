"""A canary against its control."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext

from dashboard.charts import Chart, as_text
from dashboard.links import list_url
from dashboard.skills import verdicts
from layers.procedural import trials
from layers.procedural.canary import Tally
from layers.procedural.models import Arm, Run, Skill

COLOURS = {Arm.CANARY: "var(--accent)", Arm.CONTROL: "var(--muted)"}


@dataclass(frozen=True)
class Side:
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
class Trial:
    finding: verdicts.Finding
    sides: list[Side]
    chart: Chart | None


def side_of(skill: Skill, arm: Arm, tally: Tally) -> Side:
    return Side(arm, tally, list_url(Run, skill.workspace_id, **{arm.value: skill.pk}))


def trial_of(skill: Skill) -> Trial | None:
    """Its latest, if it has ever been a canary."""
    if not skill.trial:
        return None
    comparison = trials.compare(skill)
    sides = [side_of(skill, Arm.CANARY, comparison.canary), side_of(skill, Arm.CONTROL, comparison.control)]
    has_runs = any(side.tally.runs for side in sides)
    return Trial(verdicts.of_trial(comparison), sides, _chart(sides) if has_runs else None)


def was_withdrawn(skill: Skill) -> bool:
    """By the hub. A person may give the same word as their reason."""
    last = skill.transitions.latest("pk")
    return last.reason == trials.WITHDRAWN and last.actor.startswith("job:")


def _chart(sides: list[Side]) -> Chart:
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


def _point(side: Side, place: int) -> dict[str, Any]:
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
