"""The reader's examples: a user's turn, with its claims marked in it."""

import re
from dataclasses import dataclass
from pathlib import Path

from layers.language.sentences import Span
from layers.language.statements.kinds import Kind
from training.example_files import BadExample, numbered_lines

# What a user can ask for besides stating something. These have no attribute.
ACTS = ("forget", "private", "retract")
KINDS = (*map(str, Kind), *ACTS)
ATTRIBUTES = (
    *("other", "name", "age", "birthday", "home", "hometown", "address", "phone", "email", "occupation", "employer"),
    *("school", "partner", "child", "parent", "sibling", "friend", "manager", "pet", "car", "diet", "allergy"),
    *("health", "medication", "speaks", "likes", "prefers", "uses", "has", "does"),
)
FLAGS = ("change", "no")
# The marks around each part of a claim.
PARTS = {"value": "«»", "about": "⟨⟩", "attribute": "‹›"}
LINE_BREAK = "⏎"

_CLAIM = re.compile(r"⟦(?P<labels>[a-z ]+)\|(?P<words>[^⟦⟧]+)⟧")
_PART = re.compile("|".join(f"{marks[0]}(?P<{name}>[^«»⟨⟩‹›]+){marks[1]}" for name, marks in PARTS.items()))
_ANY_MARK = re.compile("[⟦⟧«»⟨⟩‹›]")


@dataclass(frozen=True)
class Claim:
    span: Span
    kind: str
    attribute: str
    flags: frozenset[str]
    parts: tuple[tuple[str, Span], ...]
    """Where its value, whom it is about and the attribute's own words stand in the turn."""

    def part(self, name: str) -> Span | None:
        return next((span for part, span in self.parts if part == name), None)


@dataclass(frozen=True)
class Turn:
    text: str
    before: str
    claims: tuple[Claim, ...]


def read_turns(path: Path) -> list[Turn]:
    turns, before = [], ""
    for place, line in numbered_lines(path):
        mark, _, text = line.replace(LINE_BREAK, "\n").partition(" ")
        if mark == "<" and text and not before:
            before = text
        elif mark == ">" and text:
            try:
                turns.append(parse_turn(text, before))
            except BadExample as error:
                raise BadExample(f"{place}: {error}") from None
            before = ""
        else:
            raise BadExample(f"{place}: a line is > and a turn, and one line with < may come before it.")
    return turns


def parse_turn(marked: str, before: str = "") -> Turn:
    text, claims, read = "", [], 0
    for found in _CLAIM.finditer(marked):
        text += marked[read : found.start()]
        words, parts = _parts_of(found["words"], len(text))
        claims.append(Claim(Span(len(text), len(text) + len(words)), *_labels_of(found["labels"]), parts))
        text, read = text + words, found.end()
    text += marked[read:]
    if stray := _ANY_MARK.search(text):
        raise BadExample(f"{stray[0]} is unpaired, nested or outside a claim.")
    return Turn(text, before, tuple(claims))


def _parts_of(marked: str, offset: int) -> tuple[str, tuple[tuple[str, Span], ...]]:
    words, parts, read = "", [], 0
    for found in _PART.finditer(marked):
        name = str(found.lastgroup)
        words += marked[read : found.start()]
        parts.append((name, Span(offset + len(words), offset + len(words) + len(found[name]))))
        words, read = words + found[name], found.end()
    return words + marked[read:], tuple(parts)


def _labels_of(labels: str) -> tuple[str, str, frozenset[str]]:
    kind, *rest = labels.split() or [""]
    if kind in ACTS and not rest:
        return kind, ATTRIBUTES[0], frozenset()
    if kind in ACTS or kind not in KINDS or not rest or rest[0] not in ATTRIBUTES or not set(rest[1:]) <= set(FLAGS):
        raise BadExample(f"“{labels}” is neither an act, nor a kind and an attribute with flags.")
    return kind, rest[0], frozenset(rest[1:])
