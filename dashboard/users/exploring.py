"""One entity's surroundings, as a picture and as a table."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard.labels import entity_label, term_label
from dashboard.users import drawing
from dashboard.users.drawing import Curve, Layout, Spot, fitted
from layers.core.models import Subject
from layers.semantic import graph
from layers.semantic.models import Entity
from layers.semantic.profile import Description, describe

# More would not be a picture any more. Each is a click away from its own neighbours.
MOST_DRAWN = 60
MOST_INFERRED = 5
DEPTH = 2
# In Latin letters.
NODE_ROOM, EDGE_ROOM = 15, 16
# An entity, and whether an inferred link leads to it. That gets a node of its own, so as not to bend the stated ones.
Key = tuple[UUID, bool]


class EntityField(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, obj: Entity) -> str:
        return entity_label(obj)


class ViewForm(forms.Form):
    depth = forms.TypedChoiceField(
        label=_("Steps away"), choices=[(n, n) for n in range(1, graph.DEEPEST + 1)], coerce=int
    )
    ended = forms.BooleanField(label=_("Show links that have ended"), required=False)

    def __init__(self, asked: dict[str, Any], entities: QuerySet[Entity]) -> None:
        super().__init__({"depth": DEPTH} | asked)
        self.fields["entity"] = EntityField(entities, label=_("Entity"), required=False, empty_label=None)


@dataclass(frozen=True)
class Node:
    entity: Entity
    name: str
    spot: Spot
    inferred: bool


@dataclass(frozen=True)
class Line:
    label: str
    style: str
    curve: Curve


@dataclass(frozen=True)
class Exploration:
    about: Description
    around: graph.Neighbourhood
    inferred: list[graph.Suggestion]
    layout: Layout[Key]

    node_width = drawing.NODE_WIDTH
    node_height = drawing.NODE_HEIGHT

    def nodes(self) -> list[Node]:
        placed = [(one, False) for one in self.around.entities] + [(guess.entity, True) for guess in self.inferred]
        nodes = [
            Node(one, fitted(entity_label(one), NODE_ROOM), self.layout.spots[one.pk, inferred], inferred)
            for one, inferred in placed
        ]
        # The order in which Tab reaches them.
        return sorted(nodes, key=lambda node: (node.spot.x, node.spot.y))

    def links(self) -> list[graph.Edge]:
        """Those of the entity in focus first."""
        away = self.around.distances
        return sorted(
            self.around.edges, key=lambda edge: (min(away[edge.source.pk], away[edge.target.pk]), not edge.holds)
        )

    def lines(self) -> list[Line]:
        """Relations between the same two entities share a line."""
        by_pair: dict[frozenset[Entity], list[graph.Edge]] = {}
        for edge in sorted(self.around.edges, key=lambda edge: not edge.holds):
            by_pair.setdefault(frozenset({edge.source, edge.target}), []).append(edge)
        guessed = [
            Line(gettext("inferred"), "inferred", self.layout.curve(*_guessed(self.about.entity, guess)))
            for guess in self.inferred
        ]
        return [*guessed, *map(self._line, by_pair.values())]

    def labelled(self) -> list[Line]:
        """Of lines whose labels would cover each other, one. The table names them all."""
        return list({line.curve.label: line for line in self.lines()}.values())

    def _line(self, edges: list[graph.Edge]) -> Line:
        first, more = edges[0], f" +{len(edges) - 1}" if edges[1:] else ""
        style = "ended" if not first.holds else "disputed" if first.disputed else "holds"
        label = fitted(term_label(first.type), EDGE_ROOM - len(more)) + more
        return Line(label, style, self.layout.curve(*_stated(first)))


def explore(subject: Subject, asked: dict[str, Any]) -> tuple[ViewForm, Exploration | None]:
    """Around the entity that is asked for, or else the user. None if no card tells of anything yet."""
    known = graph.known_entities(workspace=subject.workspace).filter(subject=subject).order_by("-is_user", "name")
    form = ViewForm(asked, known)
    # A link may name an entity whose last card has since been archived. The page then says so, and shows the user.
    form.is_valid()
    if (focus := form.cleaned_data.get("entity") or known.first()) is None:
        return form, None
    depth, ended = form.cleaned_data.get("depth", DEPTH), form.cleaned_data["ended"]
    around = graph.neighbours(entity=focus, depth=depth, ended=ended, limit=MOST_DRAWN)
    inferred = graph.suggestions(entity=focus, limit=MOST_INFERRED)
    stated = map(_stated, sorted(around.edges, key=lambda edge: not edge.holds))
    layout = Layout((focus.pk, False), [*stated, *(_guessed(focus, guess) for guess in inferred)])
    return form, Exploration(describe(entity=focus), around, inferred, layout)


def _stated(edge: graph.Edge) -> tuple[Key, Key]:
    return (edge.source.pk, False), (edge.target.pk, False)


def _guessed(focus: Entity, guess: graph.Suggestion) -> tuple[Key, Key]:
    return (focus.pk, False), (guess.entity.pk, True)
