"""Checking that an LLM's sentence is borne out by the words that it was written from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from functools import cache

from layers.language import lexicon
from layers.language.entities import find_entities, is_ordinary
from layers.language.lexicon import HAN, count_chinese, cue, has_chinese, narrow, plain
from layers.language.sentences import sentences
from layers.language.smalltalk import is_yes_or_no
from layers.language.statements.figures import differ_in_sign_or_currency
from layers.language.terms import canonical, terms

# --- Numbers, months and weekdays

Value = float | str

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_LIST_MARK = re.compile(r"\(\d\)|(?<![^\s:;,。])\d(?:\)|、|\.(?= [a-z]))(?<!\w\w\.)")
_CLOCK = re.compile(r"\b(\d{1,2})(?::(\d\d))? ?([ap])\.?m\b|(下午|晚上?)(\d{1,2})")
_WHOLE_HOUR = re.compile(r"(?<=\d):00\b")
_DIGITS = re.compile(r"(\d+(?:\.\d+)?) ?(k\b|m\b|w\b|thousand|million|[百千万亿]+)?", re.ASCII)
_SCALES = {"k": 1e3, "w": 1e4, "m": 1e6, "thousand": 1e3, "million": 1e6}
_NUMERALS = re.compile("(?<![\\d百千万亿])[零〇一二两俩三四五六七八九十百千万亿]{1,20}")
_CAPITALISED = re.compile(r"\b[A-Z][a-z]+")
_LATIN_WORD = re.compile(r"[a-z]+")


def unsupported(text: str, source: str) -> list[str]:
    """List the numbers, months and weekdays of the text that the source lacks, as they are written.

    They are compared by value, so that "9k" bears out "9,000", and "03-14" bears out "March".
    """
    known = _borne_out_by(source)
    return list(dict.fromkeys(written for written, readings in _stated_in(text) if not readings & known))


def without_numbers(text: str) -> str:
    return _NUMERALS.sub(" ", _DIGITS.sub(" ", _spelled_number().sub(" ", plain(text))))


def _stated_in(text: str) -> Iterator[tuple[str, set[Value]]]:
    """Yield each number or calendar name with the values that would bear it out.

    "One" and 一 are left out, since they are mostly no numbers.
    """
    folded = _LIST_MARK.sub(" ", _folded(text))
    afternoon = {max(one.start(1), one.start(5)) for one in _CLOCK.finditer(folded) if one[3] != "a"}
    for found in _DIGITS.finditer(folded):
        yield found[0].strip(), {_scaled(found), _scaled(found) + 12 * (found.start() in afternoon)}
    for found in _spelled_number().finditer(folded):
        value = _english_value(found[0])
        if value > 1 and found[0] not in lexicon.words("llm", "loose_numbers"):
            yield found[0], {value}
    for found in _NUMERALS.finditer(folded):
        value = _chinese_value(found[0])
        if value > 1 and _is_number(found):
            yield found[0], {value}
    for word in _CAPITALISED.findall(narrow(text)):
        if names := _calendar(word.lower()):
            yield word, names


def _borne_out_by(source: str) -> set[Value]:
    """Return every value that the source can be read to give."""
    folded = _folded(source)
    known: set[Value] = {_scaled(found) for found in _DIGITS.finditer(folded)}
    known |= {float(found[1]) for found in _DIGITS.finditer(folded) if found[2] in ("m", "w")}  # metres, watts
    known |= {_english_value(found[0]) for found in _spelled_number().finditer(folded)}
    known |= {_chinese_value(run) for run in _NUMERALS.findall(folded)}
    known |= {int(one[1] or one[5]) + 12.0 for one in _CLOCK.finditer(folded) if one[3] != "a"}
    words = set(_LATIN_WORD.findall(folded))
    known |= {name for word in words for name in _calendar(word)}
    known |= {f"month {int(month)}" for month in lexicon.pattern("llm", "month_in_digits").findall(folded)}
    months = lexicon.table("llm")["months"]
    return known | {float(number) for number, month in enumerate(months, start=1) if words & set(month.split())}


def _folded(text: str) -> str:
    return _WHOLE_HOUR.sub("", _THOUSANDS.sub("", plain(text)))


def _calendar(word: str) -> set[Value]:
    """Return what a word names in the calendar, such as "month 3" or "weekday 1"."""
    table = lexicon.table("llm")
    return {
        f"{unit} {number}"
        for unit in ("month", "weekday")
        for number, names in enumerate(table[f"{unit}s"], start=1)
        if word.removesuffix("s") in names.split()
    }


def _scaled(found: re.Match[str]) -> float:
    scale = found[2] and (_SCALES.get(found[2]) or _chinese_value(found[2]))
    return round(float(found[1]) * (scale or 1), 6)


@cache
def _spelled_number() -> re.Pattern[str]:
    """Build the pattern of a number in words. Only a scale or a ten is continued, so "two three" is two numbers."""
    table: dict[str, int] = lexicon.table("llm")["numbers"]
    scale = "|".join(word for word, value in table.items() if value >= 100)
    tens = "|".join(word for word, value in table.items() if 20 <= value < 100)
    units = "|".join(word for word, value in table.items() if value < 10)
    small = rf"(?:(?:{tens})[- ](?:{units})|{'|'.join(table)})\b"
    return re.compile(rf"\b{small}(?: (?:{scale})\b(?: (?:and )?(?!{scale}){small})?)*", re.ASCII)


def _english_value(words: str) -> float:
    table: dict[str, int] = lexicon.table("llm")["numbers"]
    total = section = 0
    for value in (table[word] for word in _LATIN_WORD.findall(words)[:20] if word != "and"):
        if value >= 1000:
            total, section = total + (section or 1) * value, 0
        else:
            section = (section or 1) * value if value == 100 else section + value
    return float(total + section)


def _chinese_value(numerals: str) -> float:
    table: dict[str, int] = lexicon.table("llm")["numerals"]
    values = [table[character] for character in numerals[:20]]
    if len(values) > 2 and max(values) < 10:  # a year, digit by digit
        return float("".join(map(str, values)))
    total = section = digit = 0
    for value in values:
        if value >= 10_000:
            total, section, digit = (total + section + digit or 1) * value, 0, 0
        elif value >= 10:
            section, digit = section + (digit or 1) * value, 0
        else:
            digit = value
    is_clipped = len(values) > 2 and values[-2] >= 100  # 三万五 is 35,000
    return float(total + section + digit * (values[-2] // 10 if is_clipped else 1))


def _is_number(numerals: re.Match[str]) -> bool:
    """Whether Chinese numerals are a number, unlike those in 十分, 千万 or 三明治.

    A number has a measure after it, a word such as 周 before it, or several places.
    """
    text, (start, end) = numerals.string, numerals.span()
    if lexicon.pattern("llm", "no_number").match(text, start):
        return False
    is_placed = lexicon.pattern("llm", "before_number").search(text, max(start - 2, 0), start)
    return len(numerals[0]) > 1 or bool(is_placed or lexicon.pattern("llm", "measure").match(text, end))


# --- Sentences and summaries

# The share of a text's telling words that its source must have. A summary is freer with words than a card may be.
CARD_SUPPORT, SUMMARY_SUPPORT = 0.5, 0.35
# A clause that has this share of its words from one of the source's must agree with it on what is denied.
SAME_CLAUSE = 0.75
# A sentence that has this share of its words in a clause's own order is a copy of it.
COPIED = 0.6
_WORD = re.compile(rf"[^\W\d_{HAN}]+")
_TOKEN = re.compile(rf"[{HAN}]|[^\W{HAN}]+")
_SUBJECT = re.compile(r"[A-Z][A-Za-z]*[a-rt-z](?= (?:[a-z]+[a-rt-z]s|can|must|should)\b)")
_CLAUSE_END = re.compile("[,;:，；：]")


class UngroundedPart(StrEnum):
    """What kind of thing in a text its source does not bear out."""

    NAME = "name"
    NUMBER = "number"
    LANGUAGE = "language"
    DENIAL = "denial"
    WORDS = "words"


@dataclass(frozen=True)
class Fault:
    """One way in which a text departs from its source. `what` is the name or number at fault, if there is one."""

    cause: UngroundedPart
    what: str = ""


def inventions(text: str, source: str) -> list[Fault]:
    """Find the names, numbers and dates of the text that its source lacks, or that it is in another language."""
    if _is_translated(text, source):
        return [Fault(UngroundedPart.LANGUAGE)]
    faults = [Fault(UngroundedPart.NAME, name) for name in _names(text) if not mentions(source, name)]
    faults += [Fault(UngroundedPart.NUMBER, written) for written in unsupported(text, source)]
    return faults + [Fault(UngroundedPart.NUMBER)] * differ_in_sign_or_currency(text, source)


def statement_faults(text: str, said: str, *, setting: str = "") -> list[Fault]:
    """Check one statement against what was said. It must deny what the nearest clause denies, and nothing else.

    `setting` may lend it names and words, as a question does to its answer. Only to a yes or a no may it lend all.
    """
    source, clauses = f"{setting}\n{said}", _clauses(said)
    if faults := inventions(text, source):
        return faults
    is_own = support(text, said) or any(map(is_yes_or_no, clauses[:1]))
    if not is_own or _share(_telling_words(text), source) < CARD_SUPPORT or _swaps_a_word(text, clauses, source):
        return [Fault(UngroundedPart.WORDS)]
    return [Fault(UngroundedPart.DENIAL)] * any(_contradicts(own, clauses, least=0) for own in _clauses(text))


def summary_faults(text: str, source: str) -> list[Fault]:
    """Check a summary against its source. Names and numbers are no shared words, since a translation keeps them."""
    if faults := inventions(text, source):
        return faults
    words = _telling_words(text) - set(terms(" ".join(find_entities(text))))
    if not support(text, source) or _share(words, source) < SUMMARY_SUPPORT:
        return [Fault(UngroundedPart.WORDS)]
    if any(_is_stray(sentence, source) for sentence in sentences(text)):
        return [Fault(UngroundedPart.WORDS)]
    claims, clauses = filter(_makes_a_claim, _clauses(text)), _clauses(source)
    return [Fault(UngroundedPart.DENIAL)] * any(_contradicts(own, clauses, least=SAME_CLAUSE) for own in claims)


def gives_orders(text: str) -> bool:
    """Whether a text gives orders to a model that reads it. What it dictates would be borne out, word for word."""
    return cue("llm", "orders").is_in(plain(text))


def mentions(source: str, name: str) -> bool:
    """Whether the source has a name. It may be inflected, or put together from parts that the source has apart."""
    if has_chinese(name):
        return canonical(name) in canonical(source)
    return set(terms(name)) <= set(terms(source))


def support(text: str, source: str) -> float:
    """The share of the text's terms that the source has."""
    own = set(terms(text))
    return _share(own, source) if own else 0


def _share(own: set[str], source: str) -> float:
    return len(own.intersection(terms(source))) / len(own) if own else 1


def _telling_words(text: str) -> set[str]:
    """Return a text's stems and Chinese characters, less numbers, denials and rewording's words such as "prefers"."""
    bare = without_numbers(cue("llm", "framing").blank(cue("llm", "denial").blank(plain(text))))
    return {term for term in terms(bare) if term.isalpha() and (len(term) == 1 or not has_chinese(term))} - _framing()


@cache
def _framing() -> frozenset[str]:
    table = lexicon.table("llm")
    return frozenset(terms(" ".join([table["framing_words"], table["usual_words"], *table["months"]])))


def _swaps_a_word(text: str, clauses: list[str], source: str) -> bool:
    """Whether the text copies a clause but swaps a word, as "shellfish" for "peanuts". A paraphrase may add words."""
    own, invented = _TOKEN.findall(plain(text)), _telling_words(text).difference(terms(source))
    for theirs in map(_TOKEN.findall, clauses if invented else []):
        matcher = SequenceMatcher(None, own, theirs, autojunk=False)
        if sum(block.size for block in matcher.get_matching_blocks()) >= COPIED * len(own):
            for _, start, end, first, last in matcher.get_opcodes():
                dropped = _telling_words(" ".join(theirs[first:last])).difference(terms(text))
                if dropped and invented.intersection(terms(" ".join(own[start:end]))):
                    return True
    return False


def _is_stray(sentence: str, source: str) -> bool:
    """Whether a sentence tells something, yet has no figure and no word of the source's."""
    return (
        bool(_telling_words(sentence))
        and not support(sentence, source)
        and without_numbers(sentence) == plain(sentence)
    )


def _names(text: str) -> list[str]:
    """Find the names in a text, with two kinds that `find_entities` passes over.

    Those are an unknown name that opens a sentence, and a word in small Latin letters within Chinese.
    """
    subjects = [found[0] for one in sentences(text) if (found := _SUBJECT.match(one)) and not is_ordinary(found[0])]
    foreign = [word for word in _WORD.findall(text) if len(word) > 2] if _share_of_chinese(text) > 0.5 else []
    usual = lexicon.words("llm", "usual_words")
    return [name for name in dict.fromkeys([*subjects, *find_entities(text), *foreign]) if canonical(name) not in usual]


def _is_translated(text: str, source: str) -> bool:
    """Whether one is Chinese and the other is not. A translation within a script is caught by sharing few words."""
    own, theirs = _share_of_chinese(text), _share_of_chinese(source)
    return (own > 0.5 and theirs == 0) or (own == 0 and theirs > 0.5 and support(text, source) < 1)


def _share_of_chinese(text: str) -> float:
    characters = count_chinese(text)
    return characters / (characters + len(_WORD.findall(text)) or 1)


def _clauses(text: str) -> list[str]:
    parts = (part for sentence in sentences(text) for part in _CLAUSE_END.split(sentence))
    return [clause.strip() for part in parts for clause in cue("llm", "clause").split(plain(part)) if clause.strip()]


def _makes_a_claim(clause: str) -> bool:
    """Whether a clause asserts something, unlike the item in "Open: the band" or a limit, which reads either way."""
    is_bare = len(terms(without_numbers(clause))) < (4 if has_chinese(clause) else 2) and not _negates(clause)
    return not is_bare and not cue("llm", "unsettled").is_in(clause)


def _contradicts(clause: str, others: list[str], *, least: float) -> bool:
    """Whether each of the clauses that are most like it denies what it affirms, or the reverse."""
    own = _telling_words(clause)
    if not own or not others:
        return False
    shares = [_share(own, other) for other in others]
    if (best := max(shares)) < least:
        return False
    if not best:  # its words are the question's, and the answer is a yes or a no
        return is_yes_or_no(others[0]) and _negates(others[0]) != _negates(clause)
    return all(
        _denials(other) != _denials(clause) for other, share in zip(others, shares, strict=True) if share == best
    )


def _negates(clause: str) -> bool:
    return cue("llm", "denial").is_in(clause)


def _denials(clause: str) -> int:
    """Count a clause's denial and its aversion. They do not cancel: "not allergic" needs a source that says so."""
    return _negates(clause) + cue("llm", "aversion").is_in(clause)
