"""Describing a run without one user's names, ids and values, so that the whole workspace may learn from it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, TypedDict

from layers.language import lexicon
from layers.language.entities import find_entities, is_ordinary
from layers.language.lexicon import expression, fold, narrow
from layers.language.terms import terms
from layers.language.tool_calls import fields_of, leaves
from layers.procedural.paths import Step, tool_words

# --- Masking a text

GAP = "…"
LONGEST_VALUE = 80
LONGEST_MASKED = 1000

_LETTERS = "A-Za-zÀ-ɏ"
_CODED = re.compile(
    rf"""[$€£¥#@~/\\]*(?<![{_LETTERS}\d])[{_LETTERS}\d]*(?:\d|[{_LETTERS}\d][_@/\\.:=+][_@/\\.:=+]*[{_LETTERS}\d])
        (?:[!#-&(*-+\-./:=?@\\_~,]*[{_LETTERS}\d])*%?
    | "[^"]*" | `[^`]*` | (?<![{_LETTERS}])'[^']*'(?![{_LETTERS}]) | 「[^」]*」 | 《[^》]*》 | \{{[^{{}}]*\}}
    | [零一二两三四五六七八九十百千万]{{2,}}""",
    re.VERBOSE,
)
_CAPITAL = re.compile(rf"(?<![{_LETTERS}'])(?!I\b)[A-ZÀ-Þ][{_LETTERS}]*(?:'s)?")
_OPENS_SENTENCE = re.compile(r"(?:^|[.!?:;]\s|\n)\W*$")
LATIN_WORD = re.compile(rf"[{_LETTERS}]+(?:'[a-z]+)?")
_EMAIL = re.compile(r"([^@\s]+)@[^@\s]+")
_GAPS = re.compile(rf"\(?{GAP}(?:[\s,()-]*{GAP})*\)?")


class Mask:
    """Takes one run's names, ids and values out of a text that the whole workspace will read.

    The words of its tools' and arguments' names belong to the agent, and stay.
    """

    def __init__(self, user_id: str, steps: Sequence[Step]) -> None:
        self.agent_words = {
            word for step in steps for name in (step.tool, *step.arguments) for word in tool_words(name)
        }
        personal = lexicon.pattern("tasks", "personal_keys")
        given = [value for step in steps for _, value in leaves(step.arguments)]
        own = [value for step in steps for key, value in fields_of(step.result or "") if personal.search(key)]
        own += [value for step in steps for key, value in leaves(step.arguments) if personal.search(key)]
        own += [address[1] for value in given if (address := _EMAIL.fullmatch(value)) and not is_common(address[1])]
        parts = [part for value in (user_id, *own) for part in re.findall(r"[^\W\d_]{3,}", value[:LONGEST_VALUE])]
        parts = [part for part in parts if fold(part) not in lexicon.words("tasks", "harmless")]
        values = {fold(value.strip()) for value in (user_id, *given, *own, *parts) if len(value) <= LONGEST_VALUE}
        self._values = {value for value in values if len(value) > 1 and value not in self.agent_words}

    def __call__(self, text: str) -> str:
        text = narrow(text[:LONGEST_MASKED])
        hidden = [False] * len(text)
        for start, end in self._spans(text):
            hidden[start:end] = [True] * (end - start)
        masked = "".join(GAP if is_hidden else letter for letter, is_hidden in zip(text, hidden, strict=True))
        return closed_up(masked)

    def _spans(self, text: str) -> list[tuple[int, int]]:
        folded = fold(text)
        # An argument that is most of the task, such as a search query, is the task's wording and no value in it.
        values = [value for value in self._values if value in folded and len(value.split()) < max(3, _half(text))]
        named = [fold(name) for name in find_entities(text) if not self._is_agents(name)]
        found = [match.span() for match in _CODED.finditer(text) if not self._is_agents(match[0])]
        found += [
            match.span()
            for match in _CAPITAL.finditer(text)
            if not self._is_agents(match[0]) and not _OPENS_SENTENCE.search(text[: match.start()])
        ]
        return found + _people(folded) + _occurrences(folded, [*values, *named])

    def _is_agents(self, words: str) -> bool:
        """Whether these words all come from the names of the agent's tools and arguments."""
        return words[0].isalpha() and not any(map(str.isdigit, words)) and self.agent_words >= set(tool_words(words))


def is_common(word: str) -> bool:
    """Whether it is an everyday or a technical word, which tells nothing of who wrote it."""
    word = fold(word)
    forms = {word, word.partition("'")[0], word.removesuffix("s"), word.removesuffix("d"), word.removesuffix("ed")}
    listed = (lexicon.words("tasks", key) for key in ("technical", "harmless", "dangling", "acts", "looks_up"))
    return not terms(word) or word.endswith("n't") or any(map(is_ordinary, forms)) or any(forms & one for one in listed)


def closed_up(text: str) -> str:
    """Leave one gap where several stand together, and single spaces."""
    return " ".join(_GAPS.sub(GAP, text).split())


def _people(folded: str) -> list[tuple[int, int]]:
    """Find the people's names that no capital gives away."""
    spans = [word.span() for word in LATIN_WORD.finditer(folded) if word[0].removesuffix("'s") in _given_names()]
    no_names = lexicon.words("names_zh", "common_words")
    people = expression("names_zh", lexicon.table("tasks")["person_zh"]).finditer(folded)
    return spans + [person.span("name") for person in people if person["name"][:2] not in no_names]


@cache
def _given_names() -> frozenset[str]:
    """Return the known given names, less those that are words too, such as "bill" and "will"."""
    lists = [("ordinary_words", "words"), ("entities", "never"), ("entities", "months"), ("tasks", "technical")]
    return lexicon.words("known_names", "given").difference(*(lexicon.words(*one) for one in lists))


def _half(text: str) -> int:
    return len(text.split()) // 2


def _occurrences(folded: str, values: Collection[str]) -> list[tuple[int, int]]:
    return [
        match.span()
        for value in values
        for match in re.finditer(rf"(?<![a-z0-9]){re.escape(value)}(?:'s)?(?![a-z0-9])", folded)
    ]


# --- Sketches

MOST_LEAVES, MOST_ARGUMENTS, DEEPEST_SHAPE = 20, 40, 3
# "1" and "no" are in every text, so they count only under their own key.
SHORTEST_TELLING = 3
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


class Argument(TypedDict):
    """An argument without its value: its shape, and where the value had appeared before."""

    shape: dict[str, Any]
    said: bool
    """The user had said it."""
    said_first: bool
    """Before any result held it."""
    held_by: list[tuple[int, str]]
    """The earlier calls whose results held it, each with its key there."""
    repeats: list[tuple[int, str]]
    """The earlier calls that were given the same value, each with its argument's name."""


class Sketch(TypedDict):
    """A tool call without its values. Mining reads these, never the run itself."""

    tool: str
    error: str
    arguments: dict[str, Argument]


def steps_in(sketches: Sequence[Sketch]) -> list[Step]:
    """Turn sketches into steps with only tools and errors, which is all that a path is made from."""
    return [Step(one["tool"], error=one["error"]) for one in sketches]


def sketch(task: str, user_id: str, steps: Sequence[Step], mask: Mask) -> list[Sketch]:
    """Sketch each of a run's calls."""
    history = _History(f"{user_id}\n{task}")
    sketches = []
    for step in steps:
        history.said.append(fold(step.said))
        given = list(step.arguments.items())[:MOST_ARGUMENTS]
        arguments = {name: history.argument(name, value) for name, value in given}
        sketches.append(Sketch(tool=step.tool, error=mask(step.error), arguments=arguments))
        history.add(step)
    return sketches


def shape_of(value: Any, depth: int = 0) -> dict[str, Any]:
    """Describe a value's type as a small JSON Schema."""
    if isinstance(value, list):
        return {
            "type": "array",
            **({"items": shape_of(value[0], depth + 1)} if value and depth < DEEPEST_SHAPE else {}),
        }
    if isinstance(value, dict):
        fields = list(value.items())[: MOST_ARGUMENTS if depth < DEEPEST_SHAPE else 0]
        return {"type": "object", "properties": {name: shape_of(item, depth + 1) for name, item in fields}}
    is_date = isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value)
    return {"type": _TYPES[type(value)], **({"format": "date"} if is_date else {})}


class _History:
    """What the agent knew before a call."""

    def __init__(self, opening: str) -> None:
        self.opening = fold(opening)
        self.said: list[str] = []
        self.steps: list[Step] = []
        self.results: list[tuple[dict[str, list[str]], str]] = []

    def add(self, step: Step) -> None:
        result, keys = "" if step.error else step.result or "", dict[str, list[str]]()
        for key, value in fields_of(result):
            keys.setdefault(fold(value), []).append(key)
        self.steps.append(step)
        self.results.append((keys, "" if keys else fold(result)))

    def argument(self, name: str, value: Any) -> Argument:
        """Describe an argument and its origin. A list or an object is from wherever half of its values are."""
        parts = [(key, fold(text)) for key, text in leaves(value, name)][:MOST_LEAVES]
        found = [self._holders(key, text) for key, text in parts]
        votes = Counter(call for holders in found for call in holders)
        held_by = sorted(call for call, count in votes.items() if 2 * count >= len(parts))
        is_plain = not isinstance(value, list | dict)
        return Argument(
            shape=shape_of(value),
            said=self._was_said(parts, len(self.said)),
            said_first=self._was_said(parts, held_by[0] + 1 if held_by else len(self.said)),
            held_by=[(call, found[0][call] if is_plain else "") for call in held_by],
            repeats=[
                (call, other)
                for call, step in enumerate(self.steps)
                for other, given in step.arguments.items()
                if other == name and given == value
            ],
        )

    def _holders(self, key: str, text: str) -> dict[int, str]:
        """Return the earlier calls whose results hold a value, each with its key there."""
        found = {}
        for call, (keys, prose) in enumerate(self.results):
            if key in (under := keys.get(text, [])):
                found[call] = key
            elif len(text) >= SHORTEST_TELLING and (under or _has_word(prose, text)):
                found[call] = under[0] if under else ""
        return found

    def _was_said(self, parts: Sequence[tuple[str, str]], up_to: int) -> bool:
        said = "\n".join([self.opening, *self.said[:up_to]]).replace("_", " ")
        return bool(parts) and 2 * sum(_has_word(said, text.replace("_", " ")) for _, text in parts) >= len(parts)


def _has_word(text: str, word: str) -> bool:
    return word in text and re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", text) is not None
