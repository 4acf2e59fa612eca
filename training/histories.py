"""The examples that the odds are fitted on: histories, with requests and the messages that help."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from training.example_files import BadExample, numbered_lines

ROLES = {"U": "user", "A": "assistant", "C": "assistant", "T": "tool"}
LABELS = {"need": "evidence", "useful": "useful", "stale": "stale"}
ASKED_AFTER = timedelta(days=4)

_DAY = re.compile(r"= (\d{4}-\d\d-\d\d)")
_MESSAGE = re.compile(r"(?P<id>\d+) (?P<role>[UACT])(?::(?P<name>\S+))? (?P<text>.+)")
_REQUEST = re.compile(r"\? (?P<kind>\w+)(?P<labels>(?: (?:need|useful|stale)=[\d,]+)*) \| (?P<query>.+)")

Entry = dict[str, Any]


def read_histories(path: Path) -> list[Entry]:
    """Each is a line of a suite, as docs/formats.md describes it."""
    histories: list[Entry] = []
    day: datetime | None = None
    for place, line in numbered_lines(path):
        if line.startswith("# "):
            histories.append({"id": line[2:], "messages": [], "questions": []})
            day = None
        elif histories and (found := _DAY.fullmatch(line)):
            day = datetime.fromisoformat(found[1]).replace(hour=9, tzinfo=UTC)
        elif day and (found := _MESSAGE.fullmatch(line)):
            histories[-1]["messages"].append(_message(found, day, histories[-1]["messages"]))
        elif day and (found := _REQUEST.fullmatch(line)):
            histories[-1]["questions"].append(_question(found, day))
        else:
            raise BadExample(f"{place}: a history is a line with #, then dates with their messages, then requests.")
    return histories


def _message(found: re.Match[str], day: datetime, earlier: list[Entry]) -> Entry:
    text, at = found["text"].replace("⏎", "\n"), day + timedelta(seconds=10 * len(earlier))
    message = {
        "id": found["id"],
        "conversation_id": str(day.date()),
        "role": ROLES[found["role"]],
        "at": at.isoformat(),
    }
    if found["role"] == "C":
        name, _, arguments = text.partition(" ")
        call = {"id": found["id"], "type": "function", "function": {"name": name, "arguments": arguments}}
        return message | {"content": None, "tool_calls": [call]}
    if found["role"] == "T":
        answered = {one.get("tool_call_id") for one in earlier}
        message["tool_call_id"] = next(
            (one["id"] for one in earlier if "tool_calls" in one and one["id"] not in answered), ""
        )
    return message | {"name": found["name"], "content": text}


def _question(found: re.Match[str], day: datetime) -> Entry:
    given = dict(label.split("=") for label in found["labels"].split())
    labels = {field: given[name].split(",") if name in given else [] for name, field in LABELS.items()}
    return {"query": found["query"], "kind": found["kind"], "at": (day + ASKED_AFTER).isoformat(), **labels}
