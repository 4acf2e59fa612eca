"""Taking one user's names, ids and values out of a text that the whole workspace will read."""

import re
from collections.abc import Collection, Sequence
from functools import cache

from layers.language import lexicon
from layers.language.cues import expression, fold, narrow
from layers.language.entities import find_entities
from layers.language.names_en import is_ordinary
from layers.language.terms import terms
from layers.language.tool_json import fields_of, leaves
from layers.procedural.paths import tool_words
from layers.procedural.steps import Step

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
    """It knows a run's values. The words of its tools' and arguments' names belong to the agent, and stay."""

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
        return words[0].isalpha() and not any(map(str.isdigit, words)) and self.agent_words >= set(tool_words(words))


def is_common(word: str) -> bool:
    """An everyday or a technical word, which tells nothing of who wrote it."""
    word = fold(word)
    forms = {word, word.partition("'")[0], word.removesuffix("s"), word.removesuffix("d"), word.removesuffix("ed")}
    listed = (lexicon.words("tasks", key) for key in ("technical", "harmless", "dangling", "acts", "looks_up"))
    return not terms(word) or word.endswith("n't") or any(map(is_ordinary, forms)) or any(forms & one for one in listed)


def closed_up(text: str) -> str:
    """With one gap where several stand together."""
    return " ".join(_GAPS.sub(GAP, text).split())


def _people(folded: str) -> list[tuple[int, int]]:
    """The names that no capital gives away."""
    spans = [word.span() for word in LATIN_WORD.finditer(folded) if word[0].removesuffix("'s") in _given_names()]
    no_names = lexicon.words("names_zh", "common_words")
    people = expression("names_zh", lexicon.table("tasks")["person_zh"]).finditer(folded)
    return spans + [person.span("name") for person in people if person["name"][:2] not in no_names]


@cache
def _given_names() -> frozenset[str]:
    """Less those that are words too, such as "bill" and "will"."""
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
