"""The query encoder's examples: statements with the requests that need them, and requests by what they want."""

from pathlib import Path
from typing import NamedTuple

from layers.language.query_encoder import Wants
from training.example_files import BadExample, numbered_lines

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
    requests, statement = [], ""
    for place, line in numbered_lines(path):
        mark, _, text = line.partition(" ")
        if not text or mark not in ("#", *MARKS):
            raise BadExample(f"{place}: a line is one of #, {', '.join(MARKS)}, a space and a text.")
        if mark == "#":
            statement = text
        elif statement:
            requests.append(Request(text, MARKS[mark], statement))
        else:
            raise BadExample(f"{place}: no line with # comes before it.")
    return requests


def read_requests(path: Path) -> list[Request]:
    requests = []
    for place, line in numbered_lines(path):
        wants, _, text = line.partition(" ")
        if not text or wants not in Wants._fields:
            raise BadExample(f"{place}: a line is one of {', '.join(Wants._fields)}, a space and a request.")
        requests.append(Request(text, wants))
    return requests
