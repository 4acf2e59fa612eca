"""The page of one entity's surroundings, as a picture and as a table."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from unicodedata import east_asian_width
from uuid import UUID

from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard.labels import entity_label, term_label
from layers.core.models import EndUser
from layers.semantic import graph
from layers.semantic.models import Entity
from layers.semantic.profile import EntityDescription, describe

# --- Layout

NodeKey = TypeVar("NodeKey", bound=Hashable)

NODE_WIDTH, NODE_HEIGHT = 150, 44
COLUMN, ROW = 310, 56
MARGIN = 14
# How far an edge within one column swings out of it.
SWING = 56


@dataclass(frozen=True)
class Spot:
    """The middle of a node's left side."""

    x: int
    y: int


@dataclass(frozen=True)
class Curve:
    path: str
    label: Spot
    anchor: str


class Layout(Generic[NodeKey]):
    """Where a graph's nodes and edges go: one column for each step away from the focus.

    A node is placed beside the one that it is first reached from. Every leaf has a row of its own.
    """

    def __init__(self, focus: NodeKey, pairs: Iterable[tuple[NodeKey, NodeKey]]) -> None:
        self._children = _tree(focus, list(pairs))
        self.spots: dict[NodeKey, Spot] = {}
        self._rows = 0
        self._place(focus, 0)
        self.height = self._rows * ROW - (ROW - NODE_HEIGHT) + 2 * MARGIN
        self.width = max(spot.x for spot in self.spots.values()) + NODE_WIDTH + 2 * SWING + MARGIN

    def curve(self, source: NodeKey, target: NodeKey) -> Curve:
        """An edge's SVG path. It runs from source to target, so that a marker at its end shows the direction."""
        start, end = self.spots[source], self.spots[target]
        if start.x == end.x:
            x = start.x + NODE_WIDTH
            path = f"M{x} {start.y + 10}C{x + SWING} {start.y + 10} {x + SWING} {end.y + 10} {x} {end.y + 10}"
            return Curve(path, Spot(x + 30, start.y + 20), "start")
        (near, left), (far, right) = sorted([(source, start), (target, end)], key=lambda pair: pair[1].x)
        x, bend = left.x + NODE_WIDTH, left.x + NODE_WIDTH + 40
        points = [(x, left.y), (bend, left.y), (bend, right.y), (bend + 40, right.y), (right.x, right.y)]
        first, second, third, fourth, fifth = (f"{px} {py}" for px, py in points)
        outward, inward = f"M{first}C{second} {third} {fourth}L{fifth}", f"M{fifth}L{fourth}C{third} {second} {first}"
        # The place above the line belongs to the edge that the node was reached by.
        rise = -6 if far in self._children[near] else 15
        return Curve(outward if near == source else inward, Spot(right.x - 12, right.y + rise), "end")

    def _place(self, key: NodeKey, column: int) -> None:
        first_row = self._rows
        for child in self._children[key]:
            self._place(child, column + 1)
        self._rows += not self._children[key]
        middle = (first_row + self._rows - 1) * ROW // 2
        self.spots[key] = Spot(MARGIN + column * COLUMN, MARGIN + NODE_HEIGHT // 2 + middle)


def fitted(text: str, room: int) -> str:
    """Cut a text to `room` Latin letters, of which a Chinese character takes two. SVG cannot do that itself."""
    used = 0
    for at, character in enumerate(text):
        used += 2 if east_asian_width(character) in "WF" else 1
        if used > room:
            return f"{text[: at - 1]}…"
    return text


def _tree(focus: NodeKey, pairs: list[tuple[NodeKey, NodeKey]]) -> dict[NodeKey, list[NodeKey]]:
    """Each node's children, in a breadth-first walk from the focus."""
    children: dict[NodeKey, list[NodeKey]] = {focus: []}
    reached = [focus]
    for key in reached:
        for other in (target if source == key else source for source, target in pairs if key in (source, target)):
            if other not in children:
                children[other] = []
                children[key].append(other)
                reached.append(other)
    return children


# --- An entity's surroundings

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


class GraphViewForm(forms.Form):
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
class EdgeLine:
    label: str
    style: str
    curve: Curve


@dataclass(frozen=True)
class Exploration:
    """An entity with its stated and inferred links, laid out for drawing."""

    about: EntityDescription
    around: graph.Neighbourhood
    inferred: list[graph.SuggestedLink]
    layout: Layout[Key]

    node_width = NODE_WIDTH
    node_height = NODE_HEIGHT

    def nodes(self) -> list[Node]:
        placed = [(one, False) for one in self.around.entities] + [(guess.entity, True) for guess in self.inferred]
        nodes = [
            Node(one, fitted(entity_label(one), NODE_ROOM), self.layout.spots[one.pk, inferred], inferred)
            for one, inferred in placed
        ]
        # The order in which Tab reaches them.
        return sorted(nodes, key=lambda node: (node.spot.x, node.spot.y))

    def links(self) -> list[graph.Edge]:
        """The stated links for the table, those of the entity in focus first."""
        away = self.around.distances
        return sorted(
            self.around.edges, key=lambda edge: (min(away[edge.source.pk], away[edge.target.pk]), not edge.holds)
        )

    def lines(self) -> list[EdgeLine]:
        """The lines to draw. Relations between the same two entities share one."""
        by_pair: dict[frozenset[Entity], list[graph.Edge]] = {}
        for edge in sorted(self.around.edges, key=lambda edge: not edge.holds):
            by_pair.setdefault(frozenset({edge.source, edge.target}), []).append(edge)
        guessed = [
            EdgeLine(gettext("inferred"), "inferred", self.layout.curve(*_guessed(self.about.entity, guess)))
            for guess in self.inferred
        ]
        return [*guessed, *map(self._line, by_pair.values())]

    def labelled(self) -> list[EdgeLine]:
        """The lines that get a label: one of any whose labels would cover each other. The table names them all."""
        return list({line.curve.label: line for line in self.lines()}.values())

    def _line(self, edges: list[graph.Edge]) -> EdgeLine:
        first, more = edges[0], f" +{len(edges) - 1}" if edges[1:] else ""
        style = "ended" if not first.holds else "disputed" if first.disputed else "holds"
        label = fitted(term_label(first.type), EDGE_ROOM - len(more)) + more
        return EdgeLine(label, style, self.layout.curve(*_stated(first)))


def explore(end_user: EndUser, asked: dict[str, Any]) -> tuple[GraphViewForm, Exploration | None]:
    """The form, and the graph around the entity that is asked for, or else around the user.

    The graph is None if no card tells of anything yet.
    """
    known = graph.known_entities(workspace=end_user.workspace).filter(end_user=end_user).order_by("-is_user", "name")
    form = GraphViewForm(asked, known)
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


def _guessed(focus: Entity, guess: graph.SuggestedLink) -> tuple[Key, Key]:
    return (focus.pk, False), (guess.entity.pk, True)
