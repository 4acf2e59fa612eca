"""Detecting credentials by their own shape: tokens, private keys, backup codes and seed phrases."""

import hmac
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import groupby

from mnemonic import Mnemonic

from layers.language.lexicon import table, words
from layers.language.privacy.findings import SensitiveSpan, expression, matches_at
from layers.language.privacy.passwords import is_placeholder, is_talk

# --- Providers' tokens and private keys

_LONG_RUN = re.compile(r"(?<![\w.:/+=-])[\w.:/+=-]{20,}", re.ASCII)
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=%[23][0-9A-Fa-f])"
# AWS's secret has no prefix, and is known by the key's id that comes with it.
_AWS_ID = re.compile(r"(?:AKIA|ASIA)[A-Z0-9]{16}")
_AWS_SECRET = re.compile(r"(?<![\w/+])(?=[\w/+]{0,39}[A-Z])[A-Za-z0-9/+]{40}(?![\w/+])", re.ASCII)
_SCHEME = re.compile(
    r"bearer +(?=[\w.~+/-]{0,64}\d)([\w.~+/-]{12,}=*)"
    r"|authorization[\"']? ?[:=] ?[\"']?(?:bearer|basic|token) +([\w.~+/-]{8,}=*)",
    re.ASCII,
)
_BREAK = r"(?:\s|\\{1,4}[nr])"
_KEY_NAME = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?"
_KEY_START = re.compile(rf"(?:-{{1,5}} ?)?BEGIN {_KEY_NAME}(?: ?-{{1,5}})?|PuTTY-User-Key-File-\d: [\w-]+")
_KEY_END = re.compile(rf"END {_KEY_NAME}(?: ?-{{1,5}})?|Private-MAC: \w+")
_KEY_MATTER = re.compile(r"[A-Za-z0-9+/]{16}")
_CUT_KEY = re.compile(
    rf"(?:{_BREAK}++(?:Proc-Type|DEK-Info|Version|Comment|Encryption|P\w+-Lines): [^\n\\]{{0,100}}"
    rf"|(?:{_BREAK}|[>\"'])*+[A-Za-z0-9+/=]{{16,}}+)++"
    rf"(?:{_BREAK}++[A-Za-z0-9+/=]++(?=\s*+\Z))?"
)


def tokens(text: str, lower: str) -> Iterator[SensitiveSpan]:
    """Find providers' API tokens, and the values of Bearer and Authorization headers."""
    for run in _LONG_RUN.finditer(text):
        for found in _providers().finditer(text, run.start(), run.end()):
            if not re.fullmatch(r"[a-z_-]+|.{0,14}[xX*_-]{12,}", found[0]):
                yield SensitiveSpan(*found.span(), "token")
    if _AWS_ID.search(text):
        yield from (SensitiveSpan(*found.span(), "token") for found in _AWS_SECRET.finditer(text))
    if "bearer" in lower or "authorization" in lower:
        for found in _SCHEME.finditer(lower):
            start = found.start(found.lastindex or 0)
            value = text[start : found.end()].rstrip(".")
            if not is_placeholder(value):
                yield SensitiveSpan(start, start + len(value), "token")


def private_keys(text: str) -> Iterator[SensitiveSpan]:
    """Find private keys, each to its last line, or as far as it looks like a key if that was cut off.

    A header alone is only talk of a key.
    """
    if "PRIVATE KEY" not in text and "PuTTY-" not in text:
        return
    starts = list(_KEY_START.finditer(text))
    for number, start in enumerate(starts, 1):
        limit = starts[number].start() if number < len(starts) else len(text)
        end = _KEY_END.search(text, start.end(), limit) or _CUT_KEY.match(text, start.end(), limit)
        if end and _KEY_MATTER.search(text, start.end(), end.end()):
            yield SensitiveSpan(start.start(), end.end(), "private_key")


@cache
def _providers() -> re.Pattern[str]:
    """Compile one pattern for all providers' tokens, on first use, since detect-secrets is slow to import.

    Many of its patterns stop inside a token, so each is made to run on to the token's end.
    """
    shapes = list(table("privacy")["token_shapes"])
    for path, chosen in table("privacy")["detect_secrets"].items():
        module, name = path.split(".")
        known = getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist
        shapes += (known[index].pattern for index in chosen)
    return re.compile(rf"(?:(?<![A-Za-z0-9])|{_AFTER_ESCAPE})(?:{'|'.join(shapes)})[\w-]*", re.ASCII)


# --- Backup codes, and the secrets of authenticator apps

GAP = r"(?:[\s,，、;|\"'`*•-]|\\n){1,12}+"
REACH = 160  # characters between a secret and the words that name it
_CODE = (
    r"(?!\d{4}-\d\d-\d\d\b|\d{4}-\d{4}\b(?<=(?:19|20)\d\d))"
    r"(?:\d{4,5} \d{3,5}(?: \d{4}(?! \d))?|(?=[a-z-]{0,40}\d)[a-z\d]{3,12}(?:-[a-z\d]{3,12}){1,11}"
    r"|(?=[a-z]{0,39}\d)[a-z\d]{5,40}|[a-z]{4}-[a-z]{4}|[a-z]{5}-[a-z]{5})(?![\w@(/-]|\.\w)"
)
_CODES = re.compile(rf"(?<![\w./#$=-]){_CODE}(?:(?:{GAP}(?:and |or )?|和|或)(?:\d\d?[.)、] ?)?{_CODE})*+", re.ASCII)
_DIRECT = re.compile(r"(?: (?:for|of|from)(?: [\w.@-]{1,30}){1,3}?)?(?: is| are| was|是|为)?[\s:=\"'`*-]{0,8}")
_BASE32 = re.compile(
    r"(?<![\w/])(?:[A-Z2-7]{16,128}+|(?=[a-z]{0,31}[2-7])[a-z2-7]{16,128}+"
    r"|[A-Z2-7]{4}(?:[ -][A-Z2-7]{4}\b){3,15}|(?=[a-z ]{0,18}[2-7])[a-z2-7]{4}(?: [a-z2-7]{4}\b){3,15})(?!\w)",
    re.ASCII,
)


def recovery_secrets(text: str, lower: str) -> Iterator[SensitiveSpan]:
    """Find what restores an account: backup codes, and the secrets of authenticator apps."""
    yield from _backup_codes(lower)
    yield from _authenticator_secrets(text, lower)


def _names(lower: str, of: str) -> list[re.Match[str]]:
    return matches_at(expression(f"{of}_names"), lower, f"{of}_signs")


def _backup_codes(lower: str) -> Iterator[SensitiveSpan]:
    """Find a list of codes soon after their name, or one code right after it."""
    done = 0
    for name in _names(lower, "backup_code"):
        if name.start() < done:
            continue
        for first in _CODES.finditer(lower, name.end(), name.end() + REACH):
            codes = _CODES.match(lower, first.start())
            if not codes or expression("measures").match(codes[0]):
                continue
            if not re.search(r"\d", codes[0]) and codes[0].count("-") < 3:  # "well-kept"
                continue
            is_list = re.search(r"[\s,，、;]", codes[0]) and len(codes[0]) > 12
            if is_list or _DIRECT.fullmatch(lower, name.end(), codes.start()):
                done = codes.end()
                yield SensitiveSpan(*codes.span(), "backup_code")
                break


def _authenticator_secrets(text: str, lower: str) -> Iterator[SensitiveSpan]:
    for name in _names(lower, "authenticator"):
        start = _BASE32.search(text, name.end(), name.end() + REACH)
        secret = start and _BASE32.match(text, start.start())
        if secret:
            yield SensitiveSpan(*secret.span(), "token")


# --- Seed phrases

_SHORTEST = 12
_USUAL_SIZES = (12, 24)
_NUMBERING = r"(?:#?\d\d?[.):、]? {0,2})?"
_WORD = re.compile("[a-z]+|[一-鿿]")
_SHORT_WORDS = re.compile(
    rf"\b[a-z]{{3,8}}+(?:[\s,]{{1,12}}+{_NUMBERING}[a-z]{{3,8}}+\b){{{_SHORTEST - 1},}}+", re.ASCII
)
# It leaves room for a few slips, and for a word or two around the phrase.
_LEAST_SHARE_LISTED = 0.8


def seed_phrases(lower: str) -> Iterator[SensitiveSpan]:
    """Find the phrases that restore a wallet. The less that names one, the more of BIP 39 it has to follow."""
    yield from _by_checksum(lower)
    yield from _by_name(lower)


def _by_checksum(lower: str) -> Iterator[SensitiveSpan]:
    """Find phrases that a wallet would accept. A shopping list may be all listed words too, but rarely adds up."""
    for run in _SHORT_WORDS.finditer(lower):
        for is_listed, group in groupby(_WORD.finditer(lower, *run.span()), lambda word: word[0] in _listed_words()):
            streak = list(group)
            if is_listed and len(streak) >= _SHORTEST and any(map(_adds_up, _phrases_in([word[0] for word in streak]))):
                yield SensitiveSpan(streak[0].start(), streak[-1].end(), "seed_phrase")


def _phrases_in(streak: list[str]) -> set[str]:
    """Return the stretches that may be the phrase. Words around it may be on the list too, as "check" is."""
    return {" ".join(part) for size in (*_USUAL_SIZES, len(streak)) for part in (streak[:size], streak[-size:])}


def _adds_up(phrase: str) -> bool:
    """Whether a phrase passes BIP 39's checksum, or Electrum's, which draws on the same words."""
    version = hmac.digest(b"Seed version", phrase.encode(), "sha512").hex()
    return _english().check(phrase) or version.startswith(("01", "100", "101", "102"))


def _by_name(lower: str) -> Iterator[SensitiveSpan]:
    """Find twelve or more short words with no grammar between them, near a name for them."""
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
            yield SensitiveSpan(*run.span(), "seed_phrase")


@cache
def _english() -> Mnemonic:
    return Mnemonic("english")


@cache
def _listed_words() -> frozenset[str]:
    languages = ("english", "chinese_simplified", "chinese_traditional")
    return frozenset(word for language in languages for word in Mnemonic(language).wordlist)


@cache
def _word_run() -> re.Pattern[str]:
    """Compile the pattern of a list of words. Commas part all of its words or none, unlike those of a sentence."""
    word = rf"(?!(?:{'|'.join(sorted(words('privacy', 'never_in_seeds')))})\b)[a-z]{{3,8}}+(?![\w'’:])"
    more = f"{{{_SHORTEST - 1},}}+"
    gaps = (r"(?:[\s|`*•-]|\\n){1,12}+", rf"(?=[\"']?[,，、;\n]){GAP}")
    rest = "|".join(rf"(?:{gap}{_NUMBERING}(?:\| )?{word}){more}" for gap in gaps)
    english = rf"(?<![\w'’])(?:1[.):、]? {{0,2}})?{word}(?:{rest})"
    chinese = rf"(?<![一-鿿])(?:1[.、] ?)?[一-鿿](?:{GAP}{_NUMBERING}[一-鿿](?![一-鿿])){more}"
    return re.compile(f"{english}|{chinese}", re.ASCII)
