"""The words and marks of a body with steps, which writing and reading share.

The words are part of the format, and so are not translated with the console: a file must read the same everywhere.
"""

import json
import math
import re
from typing import Any

from django.utils.translation import gettext

from layers.language.text import is_storable
from layers.procedural.content import PLACEHOLDER
from layers.procedural.folders.faults import Unreadable

ENGLISH = {
    "steps": "Steps",
    "cautions": "Cautions",
    "parameters": "Parameters",
    "instructions": "Instructions",
    "call": "Call",
    "user": "from the user",
    "step": "from step {step}",
    "agent": "worked out by you",
    "field": "field",
    "colon": ": ",
    "comma": ", ",
    "stop": ". ",
}
CHINESE = {
    "steps": "步骤",
    "cautions": "注意事项",
    "parameters": "参数",
    "instructions": "说明",
    "call": "调用",
    "user": "来自用户",
    "step": "来自第 {step} 步",
    "agent": "由你确定",
    "field": "字段",
    "colon": "：",
    "comma": "，",
    "stop": "。",
}
DEEPEST_JSON = 40
_SECTIONS = {
    words[section].casefold(): section
    for words in (ENGLISH, CHINESE)
    for section in ("steps", "cautions", "parameters", "instructions")
}


def section_of(line: str) -> str | None:
    """The section that this line is the heading of."""
    heading = re.match(r" {0,3}##(?!#)(.*)", line)
    return _SECTIONS.get(heading[1].strip().rstrip("#:： ").casefold()) if heading else None


def code(text: str) -> str:
    """A Markdown code span."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def take_code(text: str) -> tuple[str, str] | None:
    """What the code span at the start holds, and the text after it."""
    runs = re.finditer("`+", text)
    if (opening := next(runs, None)) is None or opening.start():
        return None
    closing = next((run for run in runs if run[0] == opening[0]), None)
    return (text[opening.end() : closing.start()].strip(), text[closing.end() :]) if closing else None


def write_name(name: str) -> str:
    is_plain = name and name.isprintable() and not name.startswith('"')
    return code(name if is_plain else json.dumps(name, ensure_ascii=False))


def read_name(text: str, line: int) -> str:
    return str(read_json(text, line)) if text.startswith('"') else text


def write_value(value: Any) -> str:
    is_placeholder = isinstance(value, str) and PLACEHOLDER.fullmatch(value)
    return code(value if is_placeholder else json.dumps(value, ensure_ascii=False))


def read_value(text: str, line: int) -> Any:
    """What does not begin like JSON is a string, as a placeholder is."""
    is_json = re.match(
        r'["\[“]|\{\s*["\'“}]|(?:true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)$', text
    )
    return read_json(text, line) if is_json else text


def read_json(text: str, line: int) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Unreadable(gettext("This is not valid JSON."), line + getattr(error, "lineno", 1) - 1) from None
    if not _can_store(value, DEEPEST_JSON):
        words = gettext("This JSON holds NaN, infinity, NUL or half a character, or is more than %(most)d levels deep.")
        raise Unreadable(words % {"most": DEEPEST_JSON}, line)
    return value


def _can_store(value: Any, room: int) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return room > 0 and all(_can_store(item, room - 1) for item in value)
    if isinstance(value, float):
        return math.isfinite(value)
    return not isinstance(value, str) or is_storable(value)
