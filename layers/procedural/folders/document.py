"""A skill's `Content` as the text of a SKILL.md, and back. No database is involved."""

import json
import re
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext

from layers.core.errors import InvalidInput
from layers.language.cues import has_chinese
from layers.procedural.content import LONGEST_INSTRUCTIONS, LONGEST_TRIGGER, Content
from layers.procedural.folders import front_matter, step_list
from layers.procedural.folders.faults import Unreadable
from layers.procedural.folders.notation import CHINESE, ENGLISH, read_json, section_of
from layers.procedural.folders.sections import sections_of
from layers.procedural.folders.slugs import slug_of

# In `metadata`. It says that the body is in our notation: another author's “## Steps” are prose, and name no tools.
MARK = "memoryhub-skill"
_TITLE = re.compile(r" {0,3}#\s+(\S.*)")


@dataclass(frozen=True)
class Document:
    content: Content
    family: str
    """Of the skill that it was exported from, if it was."""
    unkept: list[str]
    """Fields of the front matter that a skill has no place for."""


def write(content: Content, *, slug: str, family: str) -> str:
    words = CHINESE if has_chinese(content.name + content.trigger) else ENGLISH
    sections = {
        "steps": "\n".join(step_list.write(content.steps, words)),
        "cautions": "\n".join(f"- {caution}" for caution in content.cautions),
        "parameters": _schema_block(content),
    }
    blocks = [f"# {content.name}", *(f"## {words[name]}\n\n{text}" for name, text in sections.items() if text)]
    if prose := content.instructions:
        needs_heading = any(sections.values()) or any(map(section_of, prose.split("\n")))
        blocks.append(f"## {words['instructions']}\n\n{prose}" if needs_heading else prose)
    top = front_matter.write(name=slug, description=content.trigger, metadata={MARK: family})
    return top + "\n" + "\n\n".join(blocks) + "\n"


def read(text: str, *, folder: str = "") -> Document:
    """`folder` names a skill whose front matter does not."""
    lines = text.split("\n")
    top, start = front_matter.read(lines)
    name, trigger = _text_in(top, "name") or folder, _text_in(top, "description")
    metadata = top["metadata"] if isinstance(top.get("metadata"), dict) else {}
    title, after_title = _title(lines, start)
    # Another author's title may be just “Overview”, which would make all of their skills versions of one.
    if title and (MARK in metadata or not name or slug_of(title) == slug_of(name)):
        name, start = title, after_title
    body = _body(lines, start) if MARK in metadata else {"instructions": "\n".join(lines[start:])}
    unkept = [key for key in top if key not in ("name", "description", "metadata")]
    unkept += [f"metadata.{key}" for key in metadata if key != MARK]
    return Document(_checked({"name": name, "trigger": trigger, **body}), str(metadata.get(MARK, "")), unkept)


def _schema_block(content: Content) -> str:
    """Empty if the steps imply it all."""
    if content.parameters == content.changed({"parameters": {}}).parameters:
        return ""
    return f"```json\n{json.dumps(content.parameters, ensure_ascii=False, indent=2)}\n```"


def _text_in(top: dict[str, Any], key: str) -> str:
    if not isinstance(value := top.get(key, ""), str):
        raise Unreadable(gettext("The front matter's “%(key)s” must be text. Put it in quotes.") % {"key": key})
    return " ".join(value.split())


def _title(lines: list[str], start: int) -> tuple[str, int]:
    first = next((at for at in range(start, len(lines)) if lines[at].strip()), None)
    if first is not None and (found := _TITLE.match(lines[first])):
        return found[1], first + 1
    return "", start


def _body(lines: list[str], start: int) -> dict[str, Any]:
    found = sections_of(lines, start)
    return {
        "steps": step_list.read(found.lists["steps"]),
        "cautions": [item.text for item in found.lists["cautions"] if item.text],
        "parameters": read_json(found.schema, found.schema_line) if found.schema else {},
        "instructions": "\n".join(found.prose),
    }


def _checked(fields: dict[str, Any]) -> Content:
    for key, name in (("name", "name"), ("trigger", "description")):
        if not fields[key]:
            raise Unreadable(gettext("The front matter has no “%(key)s”.") % {"key": name})
    if len(fields["trigger"]) > LONGEST_TRIGGER:
        raise Unreadable(gettext("The description is longer than %(most)d characters.") % {"most": LONGEST_TRIGGER})
    if len(fields["instructions"].strip()) > LONGEST_INSTRUCTIONS:
        words = gettext("The instructions are longer than %(most)d characters.")
        raise Unreadable(words % {"most": LONGEST_INSTRUCTIONS})
    try:
        return Content.checked(fields)
    except InvalidInput as error:
        # `Content` counts its steps from 0, and the file from 1.
        place = " ".join(str(int(part) + 1) if part.isdecimal() else part for part in error.field.split("."))
        raise Unreadable(f"{place}: {error}") from None
