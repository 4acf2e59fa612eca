"""Seed phrases, which restore a wallet. The less that names one, the more of BIP 39 it has to follow."""

import hmac
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from itertools import groupby

from mnemonic import Mnemonic

from layers.language.lexicon import words
from layers.language.privacy.findings import Finding, expression, matches_at
from layers.language.privacy.passwords import is_talk
from layers.language.privacy.recovery import GAP, REACH

_SHORTEST = 12
_USUAL_SIZES = (12, 24)
_NUMBERING = r"(?:#?\d\d?[.):、]? {0,2})?"
_WORD = re.compile("[a-z]+|[一-鿿]")
_SHORT_WORDS = re.compile(
    rf"\b[a-z]{{3,8}}+(?:[\s,]{{1,12}}+{_NUMBERING}[a-z]{{3,8}}+\b){{{_SHORTEST - 1},}}+", re.ASCII
)
# It leaves room for a few slips, and for a word or two around the phrase.
_LEAST_SHARE_LISTED = 0.8


def seed_phrases(lower: str) -> Iterator[Finding]:
    yield from _by_checksum(lower)
    yield from _by_name(lower)


def _by_checksum(lower: str) -> Iterator[Finding]:
    """Those that a wallet would accept. A shopping list may be all listed words too, but rarely adds up."""
    for run in _SHORT_WORDS.finditer(lower):
        for is_listed, group in groupby(_WORD.finditer(lower, *run.span()), lambda word: word[0] in _listed_words()):
            streak = list(group)
            if is_listed and len(streak) >= _SHORTEST and any(map(_adds_up, _phrases_in([word[0] for word in streak]))):
                yield Finding(streak[0].start(), streak[-1].end(), "seed_phrase")


def _phrases_in(streak: list[str]) -> set[str]:
    """The words before or after a phrase may be on the list too, as "check" is."""
    return {" ".join(part) for size in (*_USUAL_SIZES, len(streak)) for part in (streak[:size], streak[-size:])}


def _adds_up(phrase: str) -> bool:
    """By BIP 39's checksum, or by Electrum's, which draws on the same words."""
    version = hmac.digest(b"Seed version", phrase.encode(), "sha512").hex()
    return _english().check(phrase) or version.startswith(("01", "100", "101", "102"))


def _by_name(lower: str) -> Iterator[Finding]:
    """Twelve or more short words with no grammar between them, near a name for them."""
    names = matches_at(expression("seed_names"), lower, "seed_signs")
    if not names:
        return
    places = [name.start() for name in names]
    unnamed = expression("seed_names").sub(lambda name: "." * len(name[0]), lower)
    for run in _word_run().finditer(unnamed):
        near = names[bisect_left(places, run.start() - REACH) : bisect_left(places, run.end() + REACH)]
        parts = _WORD.findall(run[0].replace("\\n", " "))
        is_listed = sum(part in _listed_words() for part in parts) >= _LEAST_SHARE_LISTED * len(parts)
        # Some wallets have word lists of their own, so a plain name is enough. "Wallet" also heads a packing list.
        is_named = any(is_listed or not expression("vague_seed_names").fullmatch(name[0]) for name in near)
        if is_named and not is_talk(" ".join(parts), most=1 / 3):
            yield Finding(*run.span(), "seed_phrase")


@cache
def _english() -> Mnemonic:
    return Mnemonic("english")


@cache
def _listed_words() -> frozenset[str]:
    languages = ("english", "chinese_simplified", "chinese_traditional")
    return frozenset(word for language in languages for word in Mnemonic(language).wordlist)


@cache
def _word_run() -> re.Pattern[str]:
    """Commas part all of its words or none, unlike those of a sentence."""
    word = rf"(?!(?:{'|'.join(sorted(words('privacy', 'never_in_seeds')))})\b)[a-z]{{3,8}}+(?![\w'’:])"
    more = f"{{{_SHORTEST - 1},}}+"
    gaps = (r"(?:[\s|`*•-]|\\n){1,12}+", rf"(?=[\"']?[,，、;\n]){GAP}")
    rest = "|".join(rf"(?:{gap}{_NUMBERING}(?:\| )?{word}){more}" for gap in gaps)
    english = rf"(?<![\w'’])(?:1[.):、]? {{0,2}})?{word}(?:{rest})"
    chinese = rf"(?<![一-鿿])(?:1[.、] ?)?[一-鿿](?:{GAP}{_NUMBERING}[一-鿿](?![一-鿿])){more}"
    return re.compile(f"{english}|{chinese}", re.ASCII)
