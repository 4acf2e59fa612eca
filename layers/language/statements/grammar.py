"""The expressions of data/statements.toml. Unlike cues they keep the text's case, which tells a name from a word."""

import re
from functools import cache

from layers.language import lexicon
from layers.language.cues import expression

FILE = "statements"


def compiled(source: str) -> re.Pattern[str]:
    return expression(FILE, f"(?i){source.replace('{role}', _roles())}")


@cache
def shapes(key: str) -> tuple[re.Pattern[str], ...]:
    """A table's expressions one by one, so that each may have the same named groups."""
    entries = lexicon.table(FILE)[key]
    return tuple(compiled(source) for language in ("en", "zh") for source in entries.get(language, []))


@cache
def phrase(key: str, file: str = FILE) -> re.Pattern[str]:
    """A table's expressions as one, the English ones as whole words."""
    entries = lexicon.table(file)[key]
    english = [rf"(?<![\w'])(?:{source})(?:\b|(?<!\w))" for source in entries.get("en", [])]
    return compiled("|".join([*english, *entries.get("zh", []), *entries.get("any", [])]))


def first_shape(key: str, text: str) -> re.Match[str] | None:
    return next(filter(None, (shape.fullmatch(text) for shape in shapes(key))), None)


def reworded(text: str) -> str:
    """The plain form of a sentence, if data/rewordings.toml knows one."""
    for shape, plain in _rewordings("en") if text.isascii() else (*_rewordings("zh"), *_rewordings("en")):
        if found := shape.fullmatch(text):
            return found.expand(plain)
    return text


def without(key: str, text: str) -> str:
    return " ".join(phrase(key).sub("", text).split()).replace(" ,", ",").strip(" ,")


@cache
def role_words() -> dict[str, str]:
    """Each word for a relative, colleague or pet, with the role that it stands for."""
    groups = lexicon.table("roles").values()
    return {word: role for group in groups for role, words in group.items() for word in [role, *words]}


@cache
def _rewordings(language: str) -> tuple[tuple[re.Pattern[str], str], ...]:
    return tuple((compiled(source), plain) for source, plain in lexicon.table("rewordings")[language])


@cache
def _roles() -> str:
    return f"(?:{'|'.join(sorted(role_words(), key=len, reverse=True))})"
