"""Whether a model's sentence is borne out by the words that it was written from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from layers.language import lexicon
from layers.language.cues import HAN, cue, has_chinese, plain
from layers.language.entities import find_entities
from layers.language.names_en import is_ordinary
from layers.language.sentences import sentences
from layers.language.statements.figures import differ_in_sign_or_currency
from layers.language.terms import canonical, terms

# The share of a text's terms that its source must have.
LEAST_SUPPORT = 0.5
_HAN = re.compile(f"[{HAN}]")
_WORD = re.compile(rf"[^\W\d_{HAN}]+")
_DIGITS = re.compile(r"\d+(?:\.\d+)?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_NUMERALS = re.compile("[零一二两三四五六七八九十百千万]+")
_CAPITALISED = re.compile(r"\b[A-Z][A-Za-z]+")


class Cause(StrEnum):
    NAME = "name"
    NUMBER = "number"
    LANGUAGE = "language"
    DENIAL = "denial"
    WORDS = "words"


@dataclass(frozen=True)
class Fault:
    cause: Cause
    what: str = ""


def inventions(text: str, source: str) -> list[Fault]:
    """The names and numbers of the text that its source lacks, or that it is in another language."""
    if _is_translated(text, source):
        return [Fault(Cause.LANGUAGE)]
    known = _numbers(source, loosely=True)
    faults = [Fault(Cause.NAME, name) for name in _names(text) if not mentions(source, name)]
    faults += [Fault(Cause.NUMBER, written) for value, written in _numbers(text).items() if value not in known]
    return faults + [Fault(Cause.NUMBER)] * differ_in_sign_or_currency(text, source)


def faults_of(text: str, source: str, *, least_support: float = LEAST_SUPPORT) -> list[Fault]:
    """Its inventions or else, if most of its words come from elsewhere, that."""
    return inventions(text, source) or [Fault(Cause.WORDS)] * (support(text, source) < least_support)


def statement_faults(text: str, said: str, *, setting: str = "") -> list[Fault]:
    """For one statement, which must also deny what the nearest sentence denies, and nothing else.

    `setting` may lend it names and words, as the question does to its answer.
    """
    if faults := faults_of(text, f"{setting}\n{said}"):
        return faults
    clauses = [clause for sentence in sentences(said) for clause in cue("llm", "clause").split(plain(sentence))]
    nearest = max(clauses, key=lambda clause: support(text, clause, ignoring=("not",)), default="")
    return [Fault(Cause.DENIAL)] * (_denies(text) != _denies(nearest))


def mentions(source: str, name: str) -> bool:
    """A name may be inflected, or put together from parts that the source has apart."""
    if has_chinese(name):
        return canonical(name) in canonical(source)
    return set(terms(name)) <= set(terms(source))


def support(text: str, source: str, *, ignoring: Iterable[str] = ()) -> float:
    own = set(terms(text)).difference(ignoring)
    return len(own & set(terms(source))) / len(own) if own else 0


def _names(text: str) -> list[str]:
    """The finder of entities passes over a sentence's first word, which is where a model likes to put a name."""
    usual = lexicon.words("llm", "usual_words")
    first = (found[0] for one in sentences(text) if (found := _CAPITALISED.match(one)))
    leading = [word for word in first if canonical(word) not in usual and _is_name_when_inside(word)]
    return [name for name in dict.fromkeys([*leading, *find_entities(text)]) if canonical(name) not in usual]


def _is_name_when_inside(word: str) -> bool:
    return not word.endswith(("ed", "ing", "ly")) and bool(terms(word)) and not is_ordinary(word)


def _numbers(text: str, *, loosely: bool = False) -> dict[float, str]:
    """By value. "One" and 一 are mostly no numbers, so they may bear a 1 out, and never need bearing out."""
    folded = _THOUSANDS.sub("", plain(text))
    spelled: dict[str, int] = lexicon.table("llm")["numbers"]
    words = {float(spelled[word]): word for word in _WORD.findall(folded) if word in spelled}
    numerals = {float(_value_of(run)): run for run in _NUMERALS.findall(folded)}
    found = {value: word for value, word in (words | numerals).items() if loosely or value > 1}
    return found | {float(digits): digits for digits in _DIGITS.findall(folded)}


def _value_of(numerals: str) -> int:
    table: dict[str, int] = lexicon.table("llm")["numerals"]
    total = section = digit = 0
    for value in (table[character] for character in numerals[:20]):
        if value == 10_000:
            total, section, digit = (total + section + digit or 1) * value, 0, 0
        elif value >= 10:
            section, digit = section + (digit or 1) * value, 0
        else:
            digit = value
    return total + section + digit


def _is_translated(text: str, source: str) -> bool:
    """Between scripts. A translation within one shares few words with its source, and is caught by that."""
    own, theirs = _share_of_chinese(text), _share_of_chinese(source)
    return (own > 0.5 and theirs == 0) or (own == 0 and theirs > 0.5 and support(text, source) < 1)


def _share_of_chinese(text: str) -> float:
    characters = len(_HAN.findall(text))
    return characters / (characters + len(_WORD.findall(text)) or 1)


def _denies(text: str) -> bool:
    return cue("llm", "denial").is_in(plain(text))
