"""The judge's examples: an old statement, and new ones that are labelled by what they do to it."""

from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from training.example_files import BadExample, numbered_lines


class Link(StrEnum):
    """In the order of the judge's outputs."""

    REPLACES = "R"
    CONFLICTS = "C"
    REPEATS = "S"
    STANDS_BESIDE = "O"


class Pair(NamedTuple):
    old: str
    new: str
    link: Link


def read_pairs(path: Path) -> list[Pair]:
    pairs, old = [], ""
    for place, line in numbered_lines(path):
        mark, _, text = line.partition(" ")
        if not text or mark not in ("#", *Link):
            raise BadExample(f"{place}: a line is one of #, {', '.join(Link)}, a space and a statement.")
        if mark == "#":
            old = text
        elif old:
            pairs.append(Pair(old, text, Link(mark)))
        else:
            raise BadExample(f"{place}: no line with # comes before it.")
    return pairs
