"""The reader's examples: a user's turn, with its claims marked in it."""

import re
from dataclasses import dataclass
from pathlib import Path

from layers.language.sentences import Span
from layers.language.statements.claim import Act, ClaimKind
from layers.language.statements.tags import ATTRIBUTES, FLAGS, PARTS, Tagged
from training.example_files import BadExample, numbered_lines

# The marks around each part of a claim.
MARKS = dict(zip(PARTS, ("«»", "⟨⟩", "‹›", "〔〕"), strict=True))
LINE_BREAK = "⏎"

_CLAIM = re.compile(r"⟦(?P<labels>[a-z ]+)\|(?P<words>[^⟦⟧]+)⟧")
_PART = re.compile("|".join(f"{marks[0]}(?P<{name}>[^«»⟨⟩‹›〔〕]+){marks[1]}" for name, marks in MARKS.items()))
_ANY_MARK = re.compile("[⟦⟧«»⟨⟩‹›〔〕]")


@dataclass(frozen=True)
class Turn:
    text: str
    before: str
    claims: tuple[Tagged, ...]
    is_marked: bool = True
    """If not, all that is known is that it holds a claim, and perhaps that this tells a change."""


def unmarked(text: str, *, is_change: bool) -> Turn:
    flags = frozenset(["change"] if is_change else [])
    return Turn(text, "", (Tagged(Span(0, len(text)), ClaimKind.PROFILE, ATTRIBUTES[0], flags, ()),), is_marked=False)


def read_sentences(path: Path) -> list[Turn]:
    """Each line is a label and a sentence. Only `none` and `change` tell more than that it holds a claim or an act."""
    labelled = [line.split(" ", 1) for _, line in numbered_lines(path)]
    return [
        Turn(text, "", ()) if label == "none" else unmarked(text, is_change=label == "change")
        for label, text in labelled
    ]


def read_turns(path: Path) -> list[Turn]:
    return [turn for person in read_people(path) for turn in person]


def read_people(path: Path) -> list[list[Turn]]:
    """The turns under each `#`, which are one person's."""
    people: list[list[Turn]] = [[]]
    before = ""
    for place, line in numbered_lines(path):
        mark, _, text = line.replace(LINE_BREAK, "\n").partition(" ")
        if mark == "#" and not before:
            people.append([])
        elif mark == "<" and text and not before:
            before = text
        elif mark == ">" and text:
            try:
                people[-1].append(parse_turn(text, before))
            except BadExample as error:
                raise BadExample(f"{place}: {error}") from None
            before = ""
        else:
            raise BadExample(f"{place}: a line is > and a turn, and one line with < may come before it.")
    return list(filter(None, people))


def parse_turn(marked: str, before: str = "") -> Turn:
    text, claims, read = "", [], 0
    for found in _CLAIM.finditer(marked):
        text += marked[read : found.start()]
        words, parts = _parts_of(found["words"], len(text))
        claims.append(Tagged(Span(len(text), len(text) + len(words)), *_labels_of(found["labels"]), parts))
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
    if kind in tuple(Act) and not rest:
        return kind, ATTRIBUTES[0], frozenset()
    if kind not in tuple(ClaimKind) or not rest or rest[0] not in ATTRIBUTES or not set(rest[1:]) <= set(FLAGS):
        raise BadExample(f"“{labels}” is neither an act, nor a kind and an attribute with flags.")
    return kind, rest[0], frozenset(rest[1:])
