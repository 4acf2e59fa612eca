"""Reading a tool's arguments and its result, which are often JSON and need not be."""

import json
from collections.abc import Iterator
from typing import Any

from layers.language import lexicon
from layers.language.text import mended_json

LONGEST_ERROR = 500
DEEPEST = 12
# What a result reports that is flagged as failed, and says no more.
FAILED = "failed"
# Such a status tells how the call went, and not how a thing stands.
_OF_THE_CALL = ("ok", "success", "error")


def arguments_in(text: str) -> dict[str, Any]:
    """Parse a call's arguments. A model wrote them, so whatever is no JSON object goes under "input"."""
    parsed = _json_in(text)
    return parsed if isinstance(parsed, dict) else {"input": text} if text.strip() else {}


def error_in(result: str) -> str:
    """The error that a result reports, if it is one."""
    parsed = _json_in(result)
    if isinstance(parsed, dict):
        return _error_field(parsed)[:LONGEST_ERROR]
    if not lexicon.pattern("tasks", "failed").match(result[:LONGEST_ERROR]):
        return ""
    lines = result.strip().splitlines()
    return (lines[-1] if lines[0].startswith("Traceback") else " ".join(lines))[:LONGEST_ERROR]


def error_told(error: str, result: str) -> str:
    """Return the error that a caller's own `error` tells: a message, an object that holds one, a flag or a code."""
    if error in ("false", "0", "{}", "[]"):
        return ""
    if error == "true":
        return (error_in(result) or result or FAILED)[:LONGEST_ERROR]
    parsed = _json_in(error)
    return (_error_field({"error": parsed}) if isinstance(parsed, dict | list) else error)[:LONGEST_ERROR]


def fields_of(result: str) -> list[tuple[str, str]]:
    """The plain values in a JSON result, each with the key that it stands under."""
    return list(leaves(_json_in(result)))


def states_in(result: str, tool: str) -> dict[str, str]:
    """The status that a JSON result gives each thing, by the thing's id.

    An id is `order_id` for a tool that has "order" in its name, or an `id` that is no bare number. Any other may be
    of the thing's owner, or stand in two tables.
    """
    states = {}
    for fields in _objects(_json_in(result)):
        plain = {key.lower(): str(value) for key, value in fields.items() if isinstance(value, str | int)}
        state = plain.get("status") or plain.get("state")
        own = next((value for key, value in plain.items() if _is_own_id(key, value, tool)), None)
        if state and own and state.lower() not in _OF_THE_CALL:
            states[own] = state.lower()
    return states


def _is_own_id(key: str, value: str, tool: str) -> bool:
    noun = key.removesuffix("id").rstrip("_")
    return key.endswith("id") and (noun in tool.lower() if noun else not value.isdigit())


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(inner)


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each string and number of a JSON value, with the key that it stands under."""
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from leaves(item, inner)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, key)
    elif value is not None and not isinstance(value, bool) and str(value).strip():
        yield key, str(value)


def _error_field(result: dict[str, Any]) -> str:
    """Return the message of a JSON result that reports a failure, or "" if it reports none."""
    flagged = (
        str(result.get("status")).lower() in ("error", "failed", "failure")
        or any(result.get(key) is False for key in ("ok", "success"))
        or any(result.get(key) is True for key in ("is_error", "isError"))
    )
    error = result.get("error") or result.get("errors")
    if not (error or flagged):
        return ""
    told = error if isinstance(error, str | dict | list) else result
    texts = list(leaves(told, "message"))
    return next((text for key, text in texts if key in ("message", "msg", "detail", "reason", "text")), FAILED)


def _json_in(text: str) -> Any:
    """Parse JSON into a value that Postgres can store. Return None if it is no JSON."""
    try:
        return mended_json(json.loads(text, parse_constant=str, parse_float=_finite), DEEPEST)
    except (ValueError, RecursionError):
        return None


def _finite(number: str) -> float | str:
    return number if abs(float(number)) == float("inf") else float(number)
