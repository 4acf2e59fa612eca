"""A LangGraph item's value: paths into it, filters on it, and its text as a memory."""

import json
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.utils.text import Truncator

from layers.core.errors import InvalidInput
from layers.language.sentences import Span
from layers.language.text import storable

# --- Paths

WHOLE = "$"
_STEP = re.compile(r"\[[^\]]*\]|\{[^}]*\}|[^.\[{]+")
_PLACE = re.compile(r"\[\s*(-?\d+)\s*\]")


def values_at(value: Any, path: str) -> list[Any]:
    """Return what a LangGraph path leads to in a value: `$`, `a.b`, `a[0]`, `a[-1]`, `a[*].b`, `a.*` or `{a,b.c}`."""
    found = [value]
    for step in [] if path == WHOLE else _STEP.findall(path):
        found = [inner for outer in found for inner in _below(outer, step)]
    return [one for one in found if one is not None]


def _below(value: Any, step: str) -> list[Any]:
    if isinstance(value, list):
        if place := _PLACE.fullmatch(step):
            return [value[int(place[1])]] if -len(value) <= int(place[1]) < len(value) else []
        return value if step in ("*", "[*]") else []
    if not isinstance(value, dict):
        return []
    if step.startswith("{"):
        paths = dict.fromkeys(path.strip() for path in step[1:-1].split(","))
        return [one for path in paths if path for one in values_at(value, path)]
    return list(value.values()) if step == "*" else [value.get(step)]


# --- Filters

Test = Callable[[Any], bool]
Comparison = Callable[[Any, Any], bool]


def _ordering(compare: Comparison) -> Comparison:
    """Make a comparison go by numbers where both sides read as numbers, or else by text, as for ISO dates.

    Anything else has no order.
    """

    def ordered(value: Any, bound: Any) -> bool:
        try:
            return compare(float(value), float(bound))
        except (TypeError, ValueError, OverflowError):
            return isinstance(value, str) and isinstance(bound, str) and compare(value, bound)

    return ordered


OPERATORS: dict[str, Comparison] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": _ordering(operator.gt),
    "$gte": _ordering(operator.ge),
    "$lt": _ordering(operator.lt),
    "$lte": _ordering(operator.le),
}


def compile_filter(wanted: dict[str, Any]) -> Test:
    """Turn a LangGraph filter into a test of a value. It runs here and not in SQL, which cannot read an encrypted one.

    An unknown operator is refused even if there is nothing to test.
    """
    if wanted.keys() & {"$and", "$or", "$not"}:
        raise InvalidInput("filter", "$and, $or and $not are not supported. Every field of a filter must match.")
    return _fields(wanted)


def _fields(wanted: dict[str, Any]) -> Test:
    tests = {key: _test(inner) for key, inner in wanted.items()}
    return lambda value: isinstance(value, dict) and all(test(value.get(key)) for key, test in tests.items())


def _test(wanted: Any) -> Test:
    if isinstance(wanted, dict):
        return _operators(wanted) if any(key.startswith("$") for key in wanted) else _fields(wanted)
    if isinstance(wanted, list):
        return _elements([_test(inner) for inner in wanted])
    return lambda value: bool(value == wanted)


def _elements(tests: list[Test]) -> Test:
    return lambda value: isinstance(value, list) and len(value) == len(tests) and all(map(operator.call, tests, value))


def _operators(wanted: dict[str, Any]) -> Test:
    if unknown := sorted(wanted.keys() - OPERATORS.keys()):
        raise InvalidInput("filter", f"Unsupported operator {unknown[0][:20]!r}. Use {', '.join(OPERATORS)}.")
    return lambda value: all(OPERATORS[name](value, bound) for name, bound in wanted.items())


# --- A value as text

LONGEST_PART = 2000
MOST_PARTS = 100
# These say nothing of what they hold, and would make every item's vector alike.
BARE_KEYS = {"content", "data", "memory", "text", "value"}


@dataclass(frozen=True)
class ValueText:
    text: str
    parts: list[Span]
    """What the paths lead to. With none, the text is only for people to read."""


def wording_of(value: dict[str, Any], paths: Sequence[str]) -> ValueText:
    """Word a value as the text of its memory, which people, prompts and the embedder read."""
    found = (_prose(one) for path in paths for one in values_at(value, path))
    texts = list(islice(filter(None, found), MOST_PARTS))
    parts, start = [], 0
    for text in texts:
        parts.append(Span(start, start + len(text)))
        start += len(text) + 1
    return ValueText("\n".join(texts) or _prose(value) or "{}", parts)


def _prose(value: Any) -> str:
    return Truncator(storable("\n".join(_lines(value, ()))).strip()).chars(LONGEST_PART, truncate="…")


def _lines(value: Any, keys: tuple[str, ...]) -> Iterator[str]:
    """Yield a line of `keys: value` for each plain value within a JSON value."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _lines(inner, keys if key in BARE_KEYS else (*keys, key[:80].replace("_", " ")))
    elif isinstance(value, list) and any(isinstance(inner, dict | list) for inner in value):
        for inner in value:
            yield from _lines(inner, keys)
    elif value not in (None, "", []):
        said = ", ".join(map(_scalar, value)) if isinstance(value, list) else _scalar(value)
        yield f"{' '.join(keys[-3:])}: {said}" if keys else said


def _scalar(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
