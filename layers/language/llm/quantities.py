"""The numbers, months and weekdays of a text by their value, so that "9k" bears out "9,000" and "03-14" "March"."""

import re
from collections.abc import Iterator
from functools import cache

from layers.language import lexicon
from layers.language.cues import narrow, plain

Value = float | str

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_LIST_MARK = re.compile(r"\(\d\)|(?<![^\s:;,。])\d(?:\)|、|\.(?= [a-z]))(?<!\w\w\.)")
_CLOCK = re.compile(r"\b(\d{1,2})(?::(\d\d))? ?([ap])\.?m\b|(下午|晚上?)(\d{1,2})")
_WHOLE_HOUR = re.compile(r"(?<=\d):00\b")
_DIGITS = re.compile(r"(\d+(?:\.\d+)?) ?(k\b|m\b|w\b|thousand|million|[百千万亿]+)?", re.ASCII)
_SCALES = {"k": 1e3, "w": 1e4, "m": 1e6, "thousand": 1e3, "million": 1e6}
_NUMERALS = re.compile("(?<![\\d百千万亿])[零〇一二两俩三四五六七八九十百千万亿]{1,20}")
_CAPITALISED = re.compile(r"\b[A-Z][a-z]+")
_WORD = re.compile(r"[a-z]+")


def unsupported(text: str, source: str) -> list[str]:
    """Those of the text that the source lacks, as they are written."""
    known = _borne_out_by(source)
    return list(dict.fromkeys(written for written, readings in _stated_in(text) if not readings & known))


def without_numbers(text: str) -> str:
    return _NUMERALS.sub(" ", _DIGITS.sub(" ", _spelled().sub(" ", plain(text))))


def _stated_in(text: str) -> Iterator[tuple[str, set[Value]]]:
    """Each with the values that would bear it out. "One" and 一 are mostly no numbers, and need none."""
    folded = _LIST_MARK.sub(" ", _folded(text))
    afternoon = {max(one.start(1), one.start(5)) for one in _CLOCK.finditer(folded) if one[3] != "a"}
    for found in _DIGITS.finditer(folded):
        yield found[0].strip(), {_scaled(found), _scaled(found) + 12 * (found.start() in afternoon)}
    for found in _spelled().finditer(folded):
        if (value := _english(found[0])) > 1 and found[0] not in lexicon.words("llm", "loose_numbers"):
            yield found[0], {value}
    for found in _NUMERALS.finditer(folded):
        if (value := _chinese(found[0])) > 1 and _counts(found):
            yield found[0], {value}
    for word in _CAPITALISED.findall(narrow(text)):
        if names := _calendar(word.lower()):
            yield word, names


def _borne_out_by(source: str) -> set[Value]:
    folded = _folded(source)
    known: set[Value] = {_scaled(found) for found in _DIGITS.finditer(folded)}
    known |= {float(found[1]) for found in _DIGITS.finditer(folded) if found[2] in ("m", "w")}  # metres, watts
    known |= {_english(found[0]) for found in _spelled().finditer(folded)}
    known |= {_chinese(run) for run in _NUMERALS.findall(folded)}
    known |= {int(one[1] or one[5]) + 12.0 for one in _CLOCK.finditer(folded) if one[3] != "a"}
    words = set(_WORD.findall(folded))
    known |= {name for word in words for name in _calendar(word)}
    known |= {f"month {int(month)}" for month in lexicon.pattern("llm", "month_in_digits").findall(folded)}
    months = lexicon.table("llm")["months"]
    return known | {float(number) for number, month in enumerate(months, start=1) if words & set(month.split())}


def _folded(text: str) -> str:
    return _WHOLE_HOUR.sub("", _THOUSANDS.sub("", plain(text)))


def _calendar(word: str) -> set[Value]:
    table = lexicon.table("llm")
    return {
        f"{unit} {number}"
        for unit in ("month", "weekday")
        for number, names in enumerate(table[f"{unit}s"], start=1)
        if word.removesuffix("s") in names.split()
    }


def _scaled(found: re.Match[str]) -> float:
    scale = found[2] and (_SCALES.get(found[2]) or _chinese(found[2]))
    return round(float(found[1]) * (scale or 1), 6)


@cache
def _spelled() -> re.Pattern[str]:
    """A number in words. Only a scale or a multiple of ten is continued, so that "two three" is two numbers."""
    table: dict[str, int] = lexicon.table("llm")["numbers"]
    scale = "|".join(word for word, value in table.items() if value >= 100)
    tens = "|".join(word for word, value in table.items() if 20 <= value < 100)
    units = "|".join(word for word, value in table.items() if value < 10)
    small = rf"(?:(?:{tens})[- ](?:{units})|{'|'.join(table)})\b"
    return re.compile(rf"\b{small}(?: (?:{scale})\b(?: (?:and )?(?!{scale}){small})?)*", re.ASCII)


def _english(words: str) -> float:
    table: dict[str, int] = lexicon.table("llm")["numbers"]
    total = section = 0
    for value in (table[word] for word in _WORD.findall(words)[:20] if word != "and"):
        if value >= 1000:
            total, section = total + (section or 1) * value, 0
        else:
            section = (section or 1) * value if value == 100 else section + value
    return float(total + section)


def _chinese(numerals: str) -> float:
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


def _counts(numerals: re.Match[str]) -> bool:
    """Not in 十分, 千万 or 三明治: a number has a measure after it, a word such as 周 before it, or several places."""
    text, (start, end) = numerals.string, numerals.span()
    if lexicon.pattern("llm", "no_number").match(text, start):
        return False
    is_placed = lexicon.pattern("llm", "before_number").search(text, max(start - 2, 0), start)
    return len(numerals[0]) > 1 or bool(is_placed or lexicon.pattern("llm", "measure").match(text, end))
