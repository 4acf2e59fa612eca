"""The names, titles and codes in a text, found by their shape and their company rather than by a model."""

import re
from collections.abc import Iterator

from layers.language import lexicon
from layers.language.cues import excerpt, fold, has_chinese, narrow
from layers.language.names_en import english_names, is_ordinary
from layers.language.names_zh import chinese_names
from layers.language.sentences import Span

_MOST = 20
_LONGEST = 80
_TITLE = re.compile(r"《([^《》\n]{1,60})》|(?<![A-Za-z0-9])(?:\"([^\"\n]{2,60})\"|'([A-Z][^'\n]{1,60})'(?![A-Za-z]))")
_TOKEN = re.compile(r"(?<![\w@#$])#?\w++(?:[-./@+]\w++)*+(?:\+\+|#)?", re.ASCII)
_URL = re.compile(r"https?://[!-~]+")
_LOOKS_CODED = re.compile(r"[\d_@#+]|[a-z]\.[a-z]{2}")


def find_entities(text: str) -> list[str]:
    """Up to twenty entities, as written and in order of appearance."""
    text = excerpt(text)
    narrowed = _URL.sub(lambda url: " " * len(url[0]), narrow(text))
    spans = [*_titles(narrowed), *_codes(narrowed), *english_names(narrowed)]
    if has_chinese(narrowed):
        spans += chinese_names(narrowed)
    found: dict[str, str] = {}
    position = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start >= position and 0 < span.end - span.start <= _LONGEST:
            found.setdefault(fold(span.of(text)), span.of(text))
            position = span.end
    return list(found.values())[:_MOST]


def _titles(text: str) -> Iterator[Span]:
    for quoted in _TITLE.finditer(text):
        group = quoted.lastindex or 0
        words = quoted[group].rstrip(",.!? ")
        if group == 1 or _is_title(words):
            yield Span(quoted.start(group), quoted.start(group) + len(words))


def _is_title(quoted: str) -> bool:
    """Tells a title from quoted speech: its longer words have capitals, or in Chinese it is short and unbroken."""
    if has_chinese(quoted):
        return 2 <= len(quoted) <= 10 and quoted.isalnum() and not lexicon.pattern("entities", "speech").search(quoted)
    words = quoted.split()
    if not words or (len(words) == 1 and is_ordinary(quoted)):
        return False
    capitalised = [words[0], words[-1], *(word for word in words if len(word) > 4)]
    return quoted[0].isalnum() and not any(word[0].islower() for word in capitalised)


def _codes(text: str) -> Iterator[Span]:
    if not _LOOKS_CODED.search(text):
        return
    for token in _TOKEN.finditer(text):
        if not token[0].isalpha() and _is_code(token[0], text[max(0, token.start() - 30) : token.start()]):
            yield Span(*token.span())


def _is_code(token: str, before: str) -> bool:
    if token.isdigit():
        is_labelled = len(token) >= 3 and lexicon.pattern("entities", "label").search(before) is not None
        return is_labelled or (len(token) >= 7 and not token.endswith("000"))
    if len(token) > _LONGEST or lexicon.pattern("entities", "measure").fullmatch(token):
        return False
    return lexicon.pattern("entities", "code").fullmatch(token) is not None
