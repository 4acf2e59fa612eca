"""The query encoder's examples: statements with the requests that need them, and requests by what they want."""

from pathlib import Path
from typing import NamedTuple

from layers.language.model_io import Wants
from training.example_files import BadExample, marked_lines, numbered_lines

MARKS = {"?": "fact", "*": "many", "+": "task", "-": "general"}


class Request(NamedTuple):
    text: str
    wants: str
    statement: str = ""
    """The one that it was written for, if any. A `general` request does not need it."""

    @property
    def needed(self) -> str:
        return "" if self.wants == "general" else self.statement


def read_needs(path: Path) -> list[Request]:
    return [Request(text, MARKS[mark], statement) for statement, mark, text in marked_lines(path, MARKS, "text")]


def read_requests(path: Path) -> list[Request]:
    requests = []
    for place, line in numbered_lines(path):
        wants, _, text = line.partition(" ")
        if not text or wants not in Wants._fields:
            raise BadExample(f"{place}: a line is one of {', '.join(Wants._fields)}, a space and a request.")
        requests.append(Request(text, wants))
    return requests
