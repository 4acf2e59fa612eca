"""The judge's examples: an old statement, and new ones that are labelled by what they do to it."""

from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from training.example_files import marked_lines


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
    return [Pair(old, new, Link(mark)) for old, mark, new in marked_lines(path, Link, "statement")]
