"""A skill as the text of a SKILL.md, and back. No database is involved."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any
from unicodedata import normalize

import yaml
from django.utils.translation import gettext

from layers.core.errors import InvalidInput
from layers.language.lexicon import has_chinese
from layers.procedural import skill_steps
from layers.procedural.content import LONGEST_INSTRUCTIONS, LONGEST_TRIGGER, SkillContent
from layers.procedural.skill_steps import CHINESE, ENGLISH, UnreadableSkill, read_json, section_of, sections_of

# --- Folder names

LONGEST_SLUG = 64
# File systems count bytes, and allow 255. This leaves room for a number.
MOST_BYTES = 240


def slug_of(name: str) -> str:
    """Return a skill's folder name. The format allows the letters of any script, so Chinese stays readable."""
    folded = normalize("NFKC", normalize("NFKC", name).casefold().lower())
    slug = "-".join(re.findall(r"[^\W_]+", re.sub("['’]", "", folded)))
    slug = normalize("NFKC", slug).encode()[:MOST_BYTES].decode(errors="ignore")
    return _cut(slug, LONGEST_SLUG) or "skill"


def unique_slugs(names: Iterable[str]) -> list[str]:
    """Return a folder name for each name. A repeat is numbered from 2, and never takes another's own slug."""
    plain = [slug_of(name) for name in names]
    taken = set(plain)
    slugs: list[str] = []
    for slug in plain:
        if slug in slugs:
            numbered = (f"{_cut(slug, LONGEST_SLUG - 1 - len(str(number)))}-{number}" for number in count(2))
            slug = next(one for one in numbered if one not in taken)
            taken.add(slug)
        slugs.append(slug)
    return slugs


def is_same_name(one: str, other: str) -> bool:
    """Say whether two names are one skill's. A skill written elsewhere may have no name but its slug."""
    return one.casefold() in (other.casefold(), slug_of(other)) or slug_of(one) == other.casefold()


def _cut(slug: str, length: int) -> str:
    return slug[:length].rstrip("-")


# --- The front matter: the YAML between the two `---` lines at the top

LONGEST, DEEPEST = 20_000, 10
_UNQUOTED = re.compile(r"""(?m)^(name|description):[ \t]+([^\s"'|>&#].*(?:\n[ \t]+\S.*)*)""")
_TAKEN_FOR_SYNTAX = re.compile(r":(?:\s|$)|\s#\S|\t|^[\[{@`%!]|^\*\S*\s|^[-?]\s")


def write_front_matter(*, name: str, description: str, metadata: dict[str, str]) -> str:
    # The reference parser ends the front matter at any `---`, even inside a value.
    has_rule = "---" in description
    value = yaml.safe_dump(description, default_style='"', allow_unicode=True, width=math.inf)
    described = "description: " + value.replace("---", r"-\x2d-") if has_rule else _dumped(description=description)
    return f"---\n{_dumped(name=name)}{described}{_dumped(metadata=metadata)}---\n"


def read_front_matter(lines: list[str]) -> tuple[dict[str, Any], int]:
    """Return the front matter's fields, with every plain value a string, and how many lines it takes up."""
    start = next((at for at, line in enumerate(lines) if line.strip()), None)
    if start is None:
        raise UnreadableSkill(gettext("The file is empty."))
    if lines[start].strip() != "---":
        words = gettext("A SKILL.md begins with a line of ---, then its name: and description:, then --- again.")
        raise UnreadableSkill(words, start + 1)
    end = next((at for at in range(start + 1, len(lines)) if lines[at].rstrip() in ("---", "...")), None)
    if end is None:
        raise UnreadableSkill(gettext("The front matter is not closed by a line of ---."), start + 1)
    text = "\n".join(lines[start + 1 : end])
    if len(text) > LONGEST:
        raise UnreadableSkill(gettext("The front matter is longer than %(most)d characters.") % {"most": LONGEST})
    return _fields(_mended(text), first_line=start + 2), end + 1


def _dumped(**fields: object) -> str:
    return yaml.safe_dump(fields, allow_unicode=True, width=math.inf)


def _mended(text: str) -> str:
    """Mend hand-written YAML: spaces for tabs, and quotes around `Use when: #7 is late`. Lines keep their numbers."""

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
        raise UnreadableSkill(words, first_line + mark.line if mark else None) from None
    if node is None or not isinstance(fields, dict):
        raise UnreadableSkill(gettext("The front matter must have lines such as “name: …” and “description: …”."))
    if len(fields) != len(node.value):
        raise UnreadableSkill(gettext("The front matter gives one of its fields twice."))
    return fields


def _check_shape(text: str) -> None:
    """Refuse aliases and deep nesting, with which a small file could fill the memory."""
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.AliasEvent):
            raise UnreadableSkill(
                gettext("The front matter uses a YAML alias (*name). Write the value out, in quotes.")
            )
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST:
            raise UnreadableSkill(
                gettext("The front matter is nested more than %(most)d levels deep.") % {"most": DEEPEST}
            )


# --- The whole file

# In `metadata`. It says that the body is in our notation: another author's “## Steps” are prose, and name no tools.
MARK = "memoryhub-skill"
_TITLE = re.compile(r" {0,3}#\s+(\S.*)")


@dataclass(frozen=True)
class SkillFile:
    """What a SKILL.md holds."""

    content: SkillContent
    family: str
    """Of the skill that it was exported from, if it was."""
    unkept: list[str]
    """Fields of the front matter that a skill has no place for."""


def write(content: SkillContent, *, slug: str, family: str) -> str:
    """Return a skill as the text of a SKILL.md."""
    words = CHINESE if has_chinese(content.name + content.trigger) else ENGLISH
    sections = {
        "steps": "\n".join(skill_steps.write(content.steps, words)),
        "cautions": "\n".join(f"- {caution}" for caution in content.cautions),
        "parameters": _schema_block(content),
    }
    blocks = [f"# {content.name}", *(f"## {words[name]}\n\n{text}" for name, text in sections.items() if text)]
    if prose := content.instructions:
        needs_heading = any(sections.values()) or any(map(section_of, prose.split("\n")))
        blocks.append(f"## {words['instructions']}\n\n{prose}" if needs_heading else prose)
    top = write_front_matter(name=slug, description=content.trigger, metadata={MARK: family})
    return top + "\n" + "\n\n".join(blocks) + "\n"


def read(text: str, *, folder: str = "") -> SkillFile:
    """Read a SKILL.md, or raise `UnreadableSkill`. `folder` names a skill whose front matter does not."""
    lines = text.split("\n")
    top, start = read_front_matter(lines)
    name, trigger = _text_in(top, "name") or folder, _text_in(top, "description")
    metadata = top["metadata"] if isinstance(top.get("metadata"), dict) else {}
    title, after_title = _title(lines, start)
    # Another author's title may be just “Overview”, which would make all of their skills versions of one.
    if title and (MARK in metadata or not name or slug_of(title) == slug_of(name)):
        name, start = title, after_title
    body = _body(lines, start) if MARK in metadata else {"instructions": "\n".join(lines[start:])}
    unkept = [key for key in top if key not in ("name", "description", "metadata")]
    unkept += [f"metadata.{key}" for key in metadata if key != MARK]
    return SkillFile(_checked({"name": name, "trigger": trigger, **body}), str(metadata.get(MARK, "")), unkept)


def _schema_block(content: SkillContent) -> str:
    """Return the parameters as a block of JSON, or nothing if the steps imply them all."""
    if content.parameters == content.changed({"parameters": {}}).parameters:
        return ""
    return f"```json\n{json.dumps(content.parameters, ensure_ascii=False, indent=2)}\n```"


def _text_in(top: dict[str, Any], key: str) -> str:
    if not isinstance(value := top.get(key, ""), str):
        raise UnreadableSkill(gettext("The front matter's “%(key)s” must be text. Put it in quotes.") % {"key": key})
    return " ".join(value.split())


def _title(lines: list[str], start: int) -> tuple[str, int]:
    """Return the body's title, if it begins with one, and the index of the line after it."""
    first = next((at for at in range(start, len(lines)) if lines[at].strip()), None)
    if first is not None and (found := _TITLE.match(lines[first])):
        return found[1], first + 1
    return "", start


def _body(lines: list[str], start: int) -> dict[str, Any]:
    found = sections_of(lines, start)
    return {
        "steps": skill_steps.read(found.lists["steps"]),
        "cautions": [item.text for item in found.lists["cautions"] if item.text],
        "parameters": read_json(found.schema, found.schema_line) if found.schema else {},
        "instructions": "\n".join(found.prose),
    }


def _checked(fields: dict[str, Any]) -> SkillContent:
    for key, name in (("name", "name"), ("trigger", "description")):
        if not fields[key]:
            raise UnreadableSkill(gettext("The front matter has no “%(key)s”.") % {"key": name})
    if len(fields["trigger"]) > LONGEST_TRIGGER:
        raise UnreadableSkill(
            gettext("The description is longer than %(most)d characters.") % {"most": LONGEST_TRIGGER}
        )
    if len(fields["instructions"].strip()) > LONGEST_INSTRUCTIONS:
        words = gettext("The instructions are longer than %(most)d characters.")
        raise UnreadableSkill(words % {"most": LONGEST_INSTRUCTIONS})
    try:
        return SkillContent.checked(fields)
    except InvalidInput as error:
        # `SkillContent` counts its steps from 0, and the file from 1.
        place = " ".join(str(int(part) + 1) if part.isdecimal() else part for part in error.field.split("."))
        raise UnreadableSkill(f"{place}: {error}") from None
