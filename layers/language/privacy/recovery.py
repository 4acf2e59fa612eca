"""What restores a wallet or an account: seed phrases, backup codes, and the secrets of authenticator apps."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

from layers.language.lexicon import words
from layers.language.privacy.findings import Finding, expression, matches_at
from layers.language.privacy.passwords import is_talk

_NUMBERING = r"(?:#?\d\d?[.):、]? {0,2})?"
_GAP = r"(?:[\s,，、;|\"'`*•-]|\\n){1,12}+"
_SHORTEST_SEED = 12
_SEED_ALONE = re.compile(r"\s*+((?:[a-z]{3,8}+ ){11}(?:(?:[a-z]{3,8}+ ){12})?[a-z]{3,8}+)\s*+")
_REACH = 160  # characters between a secret and the words that name it
_CODE = (
    r"(?!\d{4}-\d\d-\d\d\b|\d{4}-\d{4}\b(?<=(?:19|20)\d\d))"
    r"(?:\d{4,5} \d{3,5}(?: \d{4}(?! \d))?|(?=[a-z-]{0,40}\d)[a-z\d]{3,12}(?:-[a-z\d]{3,12}){1,11}"
    r"|(?=[a-z]{0,39}\d)[a-z\d]{5,40}|[a-z]{4}-[a-z]{4}|[a-z]{5}-[a-z]{5})(?![\w@(/-]|\.\w)"
)
_CODES = re.compile(rf"(?<![\w./#$=-]){_CODE}(?:(?:{_GAP}(?:and |or )?|和|或)(?:\d\d?[.)、] ?)?{_CODE})*+", re.ASCII)
_DIRECT = re.compile(r"(?: (?:for|of|from)(?: [\w.@-]{1,30}){1,3}?)?(?: is| are| was|是|为)?[\s:=\"'`*-]{0,8}")
_BASE32 = re.compile(
    r"(?<![\w/])(?:[A-Z2-7]{16,128}+|(?=[a-z]{0,31}[2-7])[a-z2-7]{16,128}+"
    r"|[A-Z2-7]{4}(?:[ -][A-Z2-7]{4}\b){3,15}|(?=[a-z ]{0,18}[2-7])[a-z2-7]{4}(?: [a-z2-7]{4}\b){3,15})(?!\w)",
    re.ASCII,
)


def recovery_secrets(text: str, lower: str) -> Iterator[Finding]:
    yield from _seed_phrases(lower)
    yield from _backup_codes(lower)
    yield from _authenticator_secrets(text, lower)


def _names(lower: str, of: str) -> list[re.Match[str]]:
    return matches_at(expression(f"{of}_names"), lower, f"{of}_signs")


def _seed_phrases(lower: str) -> Iterator[Finding]:
    """Twelve or more short words with no grammar between them, near a name for them or sent alone."""
    alone = _SEED_ALONE.fullmatch(lower)
    if alone and _is_seed_unnamed(alone[1]):
        yield Finding(*alone.span(1), "seed_phrase")
    names = _names(lower, "seed")
    if not names:
        return
    places = [name.start() for name in names]
    unnamed = expression("seed_names").sub(lambda name: "." * len(name[0]), lower)
    for run in _word_run().finditer(unnamed):
        near = names[bisect_left(places, run.start() - _REACH) : bisect_left(places, run.end() + _REACH)]
        # A wallet is also the first thing on a packing list.
        is_named = any("," not in run[0] or not expression("wallets").fullmatch(name[0]) for name in near)
        if is_named and not is_talk(" ".join(re.findall("[a-z]+", run[0])), most=1 / 3):
            yield Finding(*run.span(), "seed_phrase")


def _is_seed_unnamed(run: str) -> bool:
    """The words that wallets draw from are rarely inflected."""
    inflected = re.findall(r"(?:[^su]s|[^e]ed|\w{3}ing)\b", run)
    return len(inflected) <= 1 and bool(_word_run().fullmatch(run)) and not is_talk(run, most=0.2)


@cache
def _word_run() -> re.Pattern[str]:
    """Commas part all of its words or none, unlike those of a sentence."""
    word = rf"(?!(?:{'|'.join(sorted(words('privacy', 'never_in_seeds')))})\b)[a-z]{{3,8}}+(?![\w'’:])"
    more = f"{{{_SHORTEST_SEED - 1},}}+"
    gaps = (r"(?:[\s|`*•-]|\\n){1,12}+", rf"(?=[\"']?[,，、;\n]){_GAP}")
    rest = "|".join(rf"(?:{gap}{_NUMBERING}(?:\| )?{word}){more}" for gap in gaps)
    english = rf"(?<![\w'’])(?:1[.):、]? {{0,2}})?{word}(?:{rest})"
    chinese = rf"(?<![一-鿿])(?:1[.、] ?)?[一-鿿](?:{_GAP}{_NUMBERING}[一-鿿](?![一-鿿])){more}"
    return re.compile(f"{english}|{chinese}", re.ASCII)


def _backup_codes(lower: str) -> Iterator[Finding]:
    """A list of codes soon after their name, or one code right after it."""
    done = 0
    for name in _names(lower, "backup_code"):
        if name.start() < done:
            continue
        for first in _CODES.finditer(lower, name.end(), name.end() + _REACH):
            codes = _CODES.match(lower, first.start())
            if not codes or expression("measures").match(codes[0]):
                continue
            if not re.search(r"\d", codes[0]) and codes[0].count("-") < 3:  # "well-kept"
                continue
            is_list = re.search(r"[\s,，、;]", codes[0]) and len(codes[0]) > 12
            if is_list or _DIRECT.fullmatch(lower, name.end(), codes.start()):
                done = codes.end()
                yield Finding(*codes.span(), "backup_code")
                break


def _authenticator_secrets(text: str, lower: str) -> Iterator[Finding]:
    for name in _names(lower, "authenticator"):
        start = _BASE32.search(text, name.end(), name.end() + _REACH)
        secret = start and _BASE32.match(text, start.start())
        if secret:
            yield Finding(*secret.span(), "token")
