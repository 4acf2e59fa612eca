"""Finding the names, titles and ids in a text, by their shape and their company and without a model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from layers.language import lexicon
from layers.language.lexicon import HAN, excerpt, expression, fold, has_chinese, narrow
from layers.language.sentences import Span
from layers.language.terms import canonical

# --- All entities: names, titles and codes

_MOST = 20
_LONGEST = 80
_TITLE = re.compile(r"《([^《》\n]{1,60})》|(?<![A-Za-z0-9])(?:\"([^\"\n]{2,60})\"|'([A-Z][^'\n]{1,60})'(?![A-Za-z]))")
_TOKEN = re.compile(r"(?<![\w@#$])#?\w++(?:[-./@+]\w++)*+(?:\+\+|#)?", re.ASCII)
_URL = re.compile(r"https?://[!-~]+")
_LOOKS_CODED = re.compile(r"[\d_@#+]|[a-z]\.[a-z]{2}")


def find_entities(text: str) -> list[str]:
    """Find up to twenty names, titles and codes, as written and in order of appearance."""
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
    """Whether a quotation is a title: its longer words have capitals, or in Chinese it is short and unbroken."""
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


# --- Names in English

_LETTER = "A-Za-zÀ-ÖØ-öø-ɏ"
_NAME_WORD = rf"(?:[A-ZÀ-ÖØ-Þ]|[a-z]{{1,3}}[A-Z])[{_LETTER}0-9]*+(?:(?:[-&]|'(?=[A-Z]))[A-Z0-9][{_LETTER}0-9]*+)*+"
_PARTICLE = r"(?:of(?: the)?|de|del|da|la|van|von|der|bin|&) "
_GAP = rf"(?:(?<=\b[DM]r)\.|(?<=\bMrs)\.|(?<=\b(?:Ms|St|Mt))\.|(?<=\b[A-HJ-Z])\.)? (?:{_PARTICLE})?"
_RUN = re.compile(rf"(?<![{_LETTER}0-9_']){_NAME_WORD}(?:{_GAP}{_NAME_WORD}){{0,7}}")
_WORD = re.compile(r"[^ .]+")
_MID_SENTENCE = re.compile(r"(?:[^\W_]|[,&/%]|\w[)\"'] ?)[ (]{0,2}\Z")
_HEADING = re.compile(r"(?:^|\n)[ \t]*(?:#{1,6} |(?:[-*•+]|\d{1,2}[.)]) +\**|\*\*)[^\n:*]{0,40}\Z")
_HEADING_END = re.compile(r"[^\n:*.,]{0,40}(?::|\*\*|\n|\Z)")
_REACH = 60


def english_names(text: str) -> Iterator[Span]:
    """Find runs of capitalised words, except those that only open a sentence or head a list."""
    for run in _RUN.finditer(text):
        words = list(_WORD.finditer(text, *run.span()))
        before = text[max(0, run.start() - _REACH) : run.start()]
        opens_sentence = not _MID_SENTENCE.search(before[-5:])
        words = _trimmed(words, opens_sentence)
        if not words:
            continue
        is_heading = _HEADING.search(before) and _HEADING_END.match(text, run.end())
        if is_heading and all(is_ordinary(word[0]) for word in words) and not _is_known(run[0]):
            continue
        is_first = opens_sentence and words[0].start() == run.start()
        if _is_name(words[0], is_first) if len(words) == 1 else not _is_shouted(words):
            yield Span(words[0].start(), words[-1].end())


def _trimmed(words: list[re.Match[str]], opens_sentence: bool) -> list[re.Match[str]]:
    """Trim a run: "Yesterday" and "I" off "Yesterday Dana I", and "Visiting" off an opening "Visiting Rome"."""
    never = lexicon.words("entities", "never")
    if opens_sentence and len(words) > 1 and is_ordinary(words[0][0]):
        opening = f"{words[0][0]} {words[1][0]}"
        if not (_is_known(words[0][0]) or _is_known(opening) or words[0][0].lower() in _starters()):
            words = words[1:]
    while words and (words[0][0].lower() in never or not _has_capital(words[0][0])):
        words = words[1:]
    while words and (words[-1][0].lower() in never or not _has_capital(words[-1][0])):
        words = words[:-1]
    return words


def _is_name(word: re.Match[str], opens_sentence: bool) -> bool:
    """Whether a word is a name by itself. At the start of a sentence its capital proves nothing."""
    name = word[0]
    if len(name) < 2 or word.string.startswith("'t", word.end()):
        return False
    if name.lower() in lexicon.words("entities", "months"):
        is_person = _precedes("person_acts", word) or _follows("to_person", word)
        return _is_known(name) and is_person and not _follows("before_month", word)
    if name.isupper():
        return len(name) <= 3 or not is_ordinary(name)
    if not opens_sentence or not name.istitle():
        return True
    if _is_known(name):
        return name.lower() not in lexicon.words("ordinary_words", "words") or _precedes("after_name", word)
    return not is_ordinary(name) and _precedes("after_name", word)


def _precedes(key: str, word: re.Match[str]) -> bool:
    return lexicon.pattern("entities", key).match(word.string, word.end()) is not None


def _follows(key: str, word: re.Match[str]) -> bool:
    return lexicon.pattern("entities", key).search(word.string, max(0, word.start() - 12), word.start()) is not None


def _is_shouted(words: list[re.Match[str]]) -> bool:
    return all(word[0].isupper() for word in words) and 2 * sum(is_ordinary(word[0]) for word in words) > len(words)


def _has_capital(word: str) -> bool:
    return word != word.lower()


def _starters() -> frozenset[str]:
    return lexicon.words("entities", "name_starters")


def _is_known(name: str) -> bool:
    entry = name.lower().replace(" ", "_")
    return any(entry in lexicon.words("known_names", kind) for kind in ("given", "places", "brands"))


def is_ordinary(word: str) -> bool:
    """Whether a word is everyday English, so that a capital alone does not make it a name."""
    word = word.lower().partition("-")[0]
    ordinary = lexicon.words("ordinary_words", "words")
    stems = (word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("er"))
    return (
        word in lexicon.words("entities", "never")
        or any(stem in ordinary for stem in stems)
        or lexicon.pattern("entities", "ordinary_ending").search(word) is not None
    )


# --- Names in Chinese


def chinese_names(text: str) -> Iterator[Span]:
    """Find names with no capitals to go by: known ones, surnames in telling company, and telling suffixes."""
    yield from (Span(*known.span()) for known in _known().finditer(text))
    yield from _people(text)
    yield from _suffixed(text)


def _people(text: str) -> Iterator[Span]:
    common_words = lexicon.words("names_zh", "common_words")
    for pattern in _patterns("people"):
        for person in pattern.finditer(text):
            start, end = person.span("name")
            if text[start : start + 2] not in common_words and text[max(0, start - 1) : start + 1] not in common_words:
                yield Span(start, end)


def _suffixed(text: str) -> Iterator[Span]:
    """Find places and organisations. Each reaches back from its suffix to a word that cannot be part of a name."""
    (suffixes,), (breaks,) = _patterns("suffix"), _patterns("name_break")
    for suffix in suffixes.finditer(text):
        stem = breaks.split(text[max(0, suffix.start() - 12) : suffix.start()])[-1]
        if 2 <= len(stem) <= 10 and stem not in lexicon.words("names_zh", "generic_stems"):
            yield Span(suffix.start() - len(stem), suffix.end())


@cache
def _known() -> re.Pattern[str]:
    names = lexicon.words("known_names", "places_zh") | lexicon.words("known_names", "brands_zh")
    return re.compile("|".join(sorted(names, key=len, reverse=True)))


@cache
def _patterns(key: str) -> list[re.Pattern[str]]:
    return [expression("names_zh", source) for source in lexicon.table("names_zh")[key]]


# --- Ids in a request

_LINK = r"(?:[\W_]|id|no|number|[编单]?号){0,12}"
# Letters before three digits or more are an id by themselves. Bare digits are one after the word for what they number.
_ID = re.compile(
    rf"(?<![a-z\d])(?P<prefixed>[a-z]{{1,6}}-?\d{{3,}})(?![a-z\d])"
    rf"|(?P<noun>(?<![a-z])[a-z]{{3,20}}|[{HAN}]{{2}})(?: (?:id|no\.?|number)|[编单]?号)?"
    r" ?#?(?P<bare>\d{4,})(?![a-z\d]|[.,]\d)"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
MOST_IDS = 8


@dataclass(frozen=True)
class Id:
    """An id such as an order's number, with a pattern that matches any id of the same series."""

    text: str
    series: re.Pattern[str]

    def is_in(self, text: str) -> bool:
        return bool(re.search(rf"(?<!\d){re.escape(self.text)}(?!\d)", canonical(text)))

    def has_sibling_in(self, text: str) -> bool:
        return bool(self.series.search(canonical(text)))


def ids_in(request: str) -> list[Id]:
    """Find the ids that a request names. A year is none."""
    found = []
    for one in _ID.finditer(canonical(excerpt(request))):
        text = one["prefixed"] or one["bare"]
        if not _YEAR.fullmatch(text):
            noun = re.escape(one["noun"]) + _LINK if one["noun"] else "(?<![a-z])"
            found.append(Id(text, re.compile(noun + re.sub(r"\d", r"\\d", text) + r"(?!\d)")))
    return found[:MOST_IDS]
