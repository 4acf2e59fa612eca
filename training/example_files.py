"""What the kinds of example file share: where they are, how a fault is told, and which examples are kept aside."""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

EXAMPLES = Path(__file__).with_name("examples")
# One example in this many is kept out of training, to be scored.
KEPT_ASIDE = 16


class BadExample(ValueError):
    """Its message names the file and the line."""


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after its place for a message, such as "zh.txt:12"."""
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), start=1):
        if line.strip():
            yield f"{path.name}:{number}", line.strip()


def is_kept_aside(text: str) -> bool:
    """By its text alone, so that adding examples moves none from one side to the other."""
    return zlib.crc32(text.encode()) % KEPT_ASIDE == 0


def marked_lines(path: Path, marks: Iterable[str], noun: str) -> Iterator[tuple[str, str, str]]:
    """Each marked line as the text of the last line with # before it, its own mark, and its own text."""
    marks, heading = tuple(marks), ""
    for place, line in numbered_lines(path):
        mark, _, text = line.partition(" ")
        if not text or mark not in ("#", *marks):
            raise BadExample(f"{place}: a line is one of #, {', '.join(marks)}, a space and a {noun}.")
        if mark == "#":
            heading = text
        elif heading:
            yield heading, mark, text
        else:
            raise BadExample(f"{place}: no line with # comes before it.")
