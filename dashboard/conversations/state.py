"""Where a conversation stands."""

from dataclasses import dataclass
from functools import cached_property

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard.links import url_of
from layers.recall.threads import standing_points
from layers.working.digests import Kind, Point
from layers.working.models import Conversation
from layers.working.points import by_weight
from layers.working.summaries import entities_in_play
from layers.working.turns import STAGE_TURNS, Noted, Turn, turns_of

MESSAGES_A_PAGE = 5 * STAGE_TURNS
POINTS_IN_VIEW, MOST_POINTS = 8, 200
KINDS = {
    Kind.CONSTRAINT: _("Constraint"),
    Kind.DECISION: _("Decision"),
    Kind.OPEN: _("Open item"),
    Kind.PROMISE: _("Promise"),
    Kind.GOAL: _("Goal"),
    Kind.STATE: _("Progress"),
    Kind.FACT: _("Fact"),
}


@dataclass(frozen=True)
class Shown:
    turn: Turn
    point: Point
    url: str = ""
    stands: bool = True

    @property
    def label(self) -> StrOrPromise:
        return KINDS[self.point.kind]


class State:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.turns = turns_of(conversation)
        self.standing: list[Noted] = standing_points(conversation, self.turns)
        self.entities = entities_in_play(self.turns)

    @cached_property
    def points(self) -> list[Shown]:
        """The weightiest first, each with the address of its message in the timeline."""
        url = url_of(self.conversation)
        return [
            Shown(one.turn, one.point, f"{url}?p={one.turn.position // MESSAGES_A_PAGE + 1}#m{one.turn.number}")
            for one in by_weight(self.standing)[:MOST_POINTS]
        ]

    @property
    def points_in_view(self) -> list[Shown]:
        return self.points[:POINTS_IN_VIEW]

    @property
    def points_folded(self) -> list[Shown]:
        return self.points[POINTS_IN_VIEW:]

    @property
    def points_unshown(self) -> int:
        return len(self.standing) - len(self.points)

    def points_of(self, turn: Turn) -> list[Shown]:
        """Those of its digest, standing or not, and then those that its cards add."""
        standing = [one.point for one in self.standing if one.turn.pk == turn.pk]
        return [Shown(turn, one, stands=one in standing) for one in dict.fromkeys([*turn.digest.points, *standing])]
