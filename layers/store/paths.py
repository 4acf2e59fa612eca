"""LangGraph's paths into a value: `$`, `a.b`, `a[0]`, `a[-1]`, `a[*].b`, `a.*` and `{a,b.c}`."""

import re
from typing import Any

WHOLE = "$"
_STEP = re.compile(r"\[[^\]]*\]|\{[^}]*\}|[^.\[{]+")
_PLACE = re.compile(r"\[\s*(-?\d+)\s*\]")


def values_at(value: Any, path: str) -> list[Any]:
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
