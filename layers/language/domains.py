"""Life domains, which bring "hates cilantro" to mind for "recommend a dinner place" though no word is shared."""

import re
from collections import defaultdict
from functools import cache

from layers.language import lexicon
from layers.language.heads import Head
from layers.language.lexicon import excerpt, fold, has_chinese
from layers.language.model_io import Vector

DOMAINS: tuple[str, ...] = tuple(lexicon.table("domains")["words"])

_WORD = re.compile(r"[a-z]+")
TECHNICAL = {"programming", "databases"}
_KEYWORD_BONUS = 0.3
_STATEMENT_FLOOR, _STATEMENT_MOST = 0.2, 4
_LAST_RESORT_FLOOR = 0.12  # a fact with no domain is found only by its own words
_QUERY_FLOOR, _QUERY_MOST = 0.3, 3


def statement_domains(text: str, vector: Vector, head: Head) -> list[str]:
    """The domains in which a fact should come to mind, likeliest first."""
    scores = _scores(text, vector, head)
    for domain in _domains_by_keyword(text, "bears_on"):
        scores[domain] += _KEYWORD_BONUS
    return _best(scores, _STATEMENT_FLOOR, _STATEMENT_MOST) or _best(scores, _LAST_RESORT_FLOOR, 1)


def query_domains(text: str, vector: Vector, head: Head) -> list[str]:
    """The domains that a request touches, likeliest first. General knowledge touches none."""
    scores, named = _scores(text, vector, head), _domains_by_keyword(text, "words")
    if named & TECHNICAL:  # its words are borrowed: one slices a list, and freezes a row
        scores = {domain: score for domain, score in scores.items() if domain in named | TECHNICAL}
    return _best(scores, _QUERY_FLOOR, _QUERY_MOST)


def _scores(text: str, vector: Vector, head: Head) -> dict[str, float]:
    """Score each domain by the head's odds, with a bonus where the text has one of its keywords."""
    scores = head.probabilities(vector)
    for domain in _domains_by_keyword(text, "words"):
        scores[domain] += _KEYWORD_BONUS
    return scores


def _best(scores: dict[str, float], floor: float, most: int) -> list[str]:
    likely = [domain for domain, score in scores.items() if score >= floor]
    return sorted(likely, key=scores.__getitem__, reverse=True)[:most]


def _domains_by_keyword(text: str, table: str) -> set[str]:
    """Return the domains that have a keyword in the text."""
    folded = fold(excerpt(text))
    words = {form for word in _WORD.findall(folded) for form in (word, word.removesuffix("s"))}
    if has_chinese(folded):
        words.update(_chinese_keywords(table).findall(folded))
    index = _index(table)
    return {domain for word in words & index.keys() for domain in index[word]}


@cache
def _index(table: str) -> dict[str, list[str]]:
    index = defaultdict(list)
    for domain, words in lexicon.table("domains")[table].items():
        for word in words.split():
            index[word].append(domain)
    return dict(index)


@cache
def _chinese_keywords(table: str) -> re.Pattern[str]:
    return re.compile("|".join(sorted(filter(has_chinese, _index(table)), key=len, reverse=True)))
