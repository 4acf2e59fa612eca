"""Where the nodes and edges of a graph go: one column for each step away from the entity in focus."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar
from unicodedata import east_asian_width

Key = TypeVar("Key", bound=Hashable)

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


class Layout(Generic[Key]):
    """A node is placed beside the one that it is first reached from. Every leaf has a row of its own."""

    def __init__(self, focus: Key, pairs: Iterable[tuple[Key, Key]]) -> None:
        self._children = _tree(focus, list(pairs))
        self.spots: dict[Key, Spot] = {}
        self._rows = 0
        self._place(focus, 0)
        self.height = self._rows * ROW - (ROW - NODE_HEIGHT) + 2 * MARGIN
        self.width = max(spot.x for spot in self.spots.values()) + NODE_WIDTH + 2 * SWING + MARGIN

    def curve(self, source: Key, target: Key) -> Curve:
        """It runs from the source to the target, so that a marker at its end shows the direction."""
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

    def _place(self, key: Key, column: int) -> None:
        first_row = self._rows
        for child in self._children[key]:
            self._place(child, column + 1)
        self._rows += not self._children[key]
        middle = (first_row + self._rows - 1) * ROW // 2
        self.spots[key] = Spot(MARGIN + column * COLUMN, MARGIN + NODE_HEIGHT // 2 + middle)


def fitted(text: str, room: int) -> str:
    """Cut to `room` Latin letters, of which a Chinese character takes two. SVG cannot do that itself."""
    used = 0
    for at, character in enumerate(text):
        used += 2 if east_asian_width(character) in "WF" else 1
        if used > room:
            return f"{text[: at - 1]}…"
    return text


def _tree(focus: Key, pairs: list[tuple[Key, Key]]) -> dict[Key, list[Key]]:
    children: dict[Key, list[Key]] = {focus: []}
    reached = [focus]
    for key in reached:
        for other in (target if source == key else source for source, target in pairs if key in (source, target)):
            if other not in children:
                children[other] = []
                children[key].append(other)
                reached.append(other)
    return children
