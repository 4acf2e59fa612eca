"""The labelled sentences in `data/examples/`: under a `[label]`, one to a line, with any domains after a bar."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

PASSING = "passing"
REQUEST = "request"
ANSWER = "answer"
EVASION = "evasion"
"""Every other label is a kind of lasting statement."""


@dataclass(frozen=True)
class Example:
    text: str
    label: str
    domains: tuple[str, ...] | None
    """None where nobody said, which is not the same as no domain."""

    @property
    def is_lasting(self) -> bool:
        return self.label not in (PASSING, REQUEST, ANSWER, EVASION)


def read_examples() -> list[Example]:
    sources = sorted((files("layers.language") / "data" / "examples").iterdir(), key=lambda source: source.name)
    return [example for source in sources for example in _parse(source.read_text(encoding="utf-8"))]


def _parse(source: str) -> Iterator[Example]:
    label = ""
    for line in source.splitlines():
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("#"):
            text, bar, domains = line.partition("|")
            yield Example(text.strip(), label, tuple(domains.split()) if bar else None)
