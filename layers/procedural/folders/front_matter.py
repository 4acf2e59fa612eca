"""The YAML between the two `---` lines at the top of a SKILL.md."""

import json
import math
import re
from typing import Any

import yaml
from django.utils.translation import gettext

from layers.procedural.folders.faults import Unreadable

LONGEST, DEEPEST = 20_000, 10
_UNQUOTED = re.compile(r"""(?m)^(name|description):[ \t]+([^\s"'|>&#].*(?:\n[ \t]+\S.*)*)""")
_TAKEN_FOR_SYNTAX = re.compile(r":(?:\s|$)|\s#\S|\t|^[\[{@`%!]|^\*\S*\s|^[-?]\s")


def write(*, name: str, description: str, metadata: dict[str, str]) -> str:
    # The reference parser ends the front matter at any `---`, even inside a value.
    has_rule = "---" in description
    value = yaml.safe_dump(description, default_style='"', allow_unicode=True, width=math.inf)
    described = "description: " + value.replace("---", r"-\x2d-") if has_rule else _dumped(description=description)
    return f"---\n{_dumped(name=name)}{described}{_dumped(metadata=metadata)}---\n"


def read(lines: list[str]) -> tuple[dict[str, Any], int]:
    """Its fields, in which every plain value is a string, and how many of the lines it takes up."""
    start = next((at for at, line in enumerate(lines) if line.strip()), None)
    if start is None:
        raise Unreadable(gettext("The file is empty."))
    if lines[start].strip() != "---":
        words = gettext("A SKILL.md begins with a line of ---, then its name: and description:, then --- again.")
        raise Unreadable(words, start + 1)
    end = next((at for at in range(start + 1, len(lines)) if lines[at].rstrip() in ("---", "...")), None)
    if end is None:
        raise Unreadable(gettext("The front matter is not closed by a line of ---."), start + 1)
    text = "\n".join(lines[start + 1 : end])
    if len(text) > LONGEST:
        raise Unreadable(gettext("The front matter is longer than %(most)d characters.") % {"most": LONGEST})
    return _fields(_mended(text), first_line=start + 2), end + 1


def _dumped(**fields: object) -> str:
    return yaml.safe_dump(fields, allow_unicode=True, width=math.inf)


def _mended(text: str) -> str:
    """Spaces for tabs, and quotes around a value like `Use when: order #7 is late`. Lines keep their numbers."""

    def quoted(found: re.Match[str]) -> str:
        key, value = found.groups()
        if not _TAKEN_FOR_SYNTAX.search(value):
            return found[0]
        return f"{key}: {json.dumps(' '.join(value.split()), ensure_ascii=False)}" + "\n" * value.count("\n")

    indented = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), text)
    return _UNQUOTED.sub(quoted, "\n".join(line.rstrip() for line in indented.split("\n")))


def _fields(text: str, first_line: int) -> dict[str, Any]:
    try:
        _check_shape(text)
        node = yaml.compose(text, yaml.BaseLoader)
        fields = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # the last two, for an escape beyond Unicode
        mark = getattr(error, "problem_mark", None)
        words = gettext("The front matter is not valid YAML. Check its indents, and put its values in quotes.")
        raise Unreadable(words, first_line + mark.line if mark else None) from None
    if node is None or not isinstance(fields, dict):
        raise Unreadable(gettext("The front matter must have lines such as “name: …” and “description: …”."))
    if len(fields) != len(node.value):
        raise Unreadable(gettext("The front matter gives one of its fields twice."))
    return fields


def _check_shape(text: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.AliasEvent):
            raise Unreadable(gettext("The front matter uses a YAML alias (*name). Write the value out, in quotes."))
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST:
            raise Unreadable(gettext("The front matter is nested more than %(most)d levels deep.") % {"most": DEEPEST})
