"""A run's tool calls as steps, the path that they make, and how two paths compare. No database is involved."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from layers.language import lexicon
from layers.language.tool_calls import arguments_in, error_in
from layers.working.models import TOOL_ROLES, Role
from layers.working.posting import Incoming

# --- Steps


@dataclass(frozen=True)
class Step:
    """One tool call of a run, with its result and its error if it failed."""

    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)
    result: str | None = None
    """None if the caller did not send it."""
    error: str = ""
    said: str = ""
    """What the user said since the step before."""


def steps_of(messages: Sequence[Incoming]) -> list[Step]:
    """Pair each call with its result: the one with its id or, where either has none, the next."""
    steps: list[Step] = []
    waiting: list[tuple[str, int]] = []
    said: list[str] = []
    for message in (part for sent in messages for part in sent.as_stored):
        if message.role == Role.USER:
            said.append(message.text)
        elif message.role in TOOL_ROLES:
            place = _place_of_call([call for call, _ in waiting], message.tool_call_id)
            if place is not None:
                _, number = waiting.pop(place)
                steps[number] = replace(steps[number], result=message.text, error=_error_of(message))
        elif message.tool_calls:
            waiting = [(str(call["id"] or ""), len(steps) + at) for at, call in enumerate(message.tool_calls)] + waiting
            for call in message.tool_calls:
                function = call["function"]
                steps.append(Step(function["name"], arguments_in(function["arguments"]), said="\n".join(said)))
                said = []
    return steps


def _place_of_call(call_ids: list[str], answered: str) -> int | None:
    if answered and answered in call_ids:
        return call_ids.index(answered)
    return next((place for place, call in enumerate(call_ids) if not (call and answered)), None)


def _error_of(result: Incoming) -> str:
    """Return the error that a tool's result reports. Its sender's flag decides, and else its text."""
    return "" if result.is_error is False else error_in(result.text)


# --- Paths

Path = tuple[str, ...]

# A look-up changes nothing, so one more or less hardly makes another procedure.
LOOK_UP_WEIGHT = 0.5
# A run follows a path that accounts for this much of what it did.
LEAST_COVERAGE = 0.58
LONGEST_LOOP = 6
LONGEST_PATH = 60

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\da-zA-Z_]+")


def tool_words(tool: str) -> list[str]:
    """Split a tool's name into words: `get_order`, `getOrder` and `shop.get-order` alike."""
    return [word.lower() for word in _WORD.findall(tool)]


def own_name(tool: str) -> str:
    """Return a tool's name without its server's or its module's: `get_order` for `mcp__shop__get_order`."""
    return re.split(r"__|[./:]", tool)[-1] or tool


def real_steps(steps: Sequence[Step], ignored: Collection[str]) -> list[Step]:
    """Drop the steps that are the agent's bookkeeping."""
    return [step for step in steps if not is_ignored(step.tool, ignored)]


def path_of(real: Sequence[Step]) -> Path:
    """Return the tools that a run called, less errors that it got past and repeats of a step or of a loop."""
    path: list[str] = []
    for step in real:
        if not step.error or step is real[-1]:
            path.append(step.tool)
            if size := next((n for n in range(1, LONGEST_LOOP + 1) if path[-n:] == path[-2 * n : -n]), 0):
                del path[-size:]
    return tuple(path[:LONGEST_PATH])


def is_ignored(tool: str, ignored: Collection[str]) -> bool:
    name = "_".join(tool_words(own_name(tool)))
    return any(fnmatchcase(name, pattern) or fnmatchcase(tool, pattern) for pattern in ignored)


@lru_cache(maxsize=4096)
def only_looks(tool: str) -> bool:
    """Whether a tool's name says that it only looks something up."""
    words = set(tool_words(tool))
    looks = words & lexicon.words("tasks", "looks_up") or lexicon.pattern("tasks", "looks_up_zh").match(tool)
    first = next((word for word in tool_words(tool) if word in _verbs()), "")
    return bool(looks) and first not in lexicon.words("tasks", "acts") and not words & {"in", "out", "and", "or"}


def weight(tools: Iterable[str]) -> float:
    """Count the distinct tools, a look-up as less than one."""
    return sum(LOOK_UP_WEIGHT if only_looks(tool) else 1 for tool in set(tools))


def follows(taken: Path, path: Path) -> bool:
    """Whether a run took the path's steps in order, and did little else."""
    rest = iter(taken)
    return all(tool in rest for tool in path) and _weight(path) >= LEAST_COVERAGE * _weight(taken)


def broke_off(taken: Path, path: Path) -> bool:
    """Whether a run that ended in an error had been on this path until then."""
    return taken[-1] in path and follows(taken, path[: path.index(taken[-1]) + 1])


def likeness(one: Path, other: Path) -> float:
    """Rate from 0 to 1 how much of two paths is common to them."""
    return 2 * weight(common(one, other)) / (_weight(one) + _weight(other) or 1)


@lru_cache(maxsize=8192)
def common(one: Path, other: Path) -> Path:
    """Return the longest path that lies within both."""
    return tuple(one[place] for place, _ in aligned(one, other))


def aligned(one: Sequence[str], other: Sequence[str]) -> list[tuple[int, int]]:
    """Return the places in each of a longest common subsequence, the earliest where there is a choice."""
    lengths = [[0] * (len(other) + 1) for _ in range(len(one) + 1)]
    for i in reversed(range(len(one))):
        for j in reversed(range(len(other))):
            same = one[i] == other[j]
            lengths[i][j] = lengths[i + 1][j + 1] + 1 if same else max(lengths[i + 1][j], lengths[i][j + 1])
    pairs, i, j = [], 0, 0
    while i < len(one) and j < len(other):
        if one[i] == other[j]:
            pairs.append((i, j))
            i, j = i + 1, j + 1
        elif lengths[i + 1][j] >= lengths[i][j + 1]:
            i += 1
        else:
            j += 1
    return pairs


def taken_steps(steps: Sequence[Step], path: Path) -> list[int | None]:
    """Find, for each step of the path, the call of the run that made it: one that worked, if there was one."""
    places: list[int | None] = [None] * len(path)
    worked = ["" if step.error else step.tool for step in steps]
    for tools in ([step.tool for step in steps], worked):
        if len(pairs := aligned(path, tools)) >= sum(place is not None for place in places):
            places = [dict(pairs).get(number) for number in range(len(path))]
    return places


@lru_cache(maxsize=8192)
def _weight(path: Path) -> float:
    return weight(path)


def _verbs() -> frozenset[str]:
    return lexicon.words("tasks", "looks_up") | lexicon.words("tasks", "acts")
