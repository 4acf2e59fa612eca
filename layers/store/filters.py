"""LangGraph's filters. They run here and not in SQL, which cannot read a sealed value."""

import operator
from collections.abc import Callable
from typing import Any

from layers.core.errors import InvalidInput

Test = Callable[[Any], bool]
Comparison = Callable[[Any, Any], bool]


def _ordering(compare: Comparison) -> Comparison:
    """As numbers where both read as numbers, or else as texts, such as ISO dates. Anything else has no order."""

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
    """An unknown operator is refused even if there is nothing to test."""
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
