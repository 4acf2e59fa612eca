"""What the two kinds of example file share: where they are, how a fault is told, and which examples are kept aside."""

import zlib
from collections.abc import Iterator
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
