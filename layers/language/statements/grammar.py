"""The expressions of data/statements.toml. Unlike cues they keep the text's case, which tells a name from a word."""

import re
from functools import cache

from layers.language import lexicon
from layers.language.lexicon import expression, narrow

FILE = "statements"


def compiled(source: str) -> re.Pattern[str]:
    """Compile an expression, in which `{role}` stands for any word for a relative, colleague or pet."""
    return expression(FILE, f"(?i){source.replace('{role}', _roles())}")


@cache
def phrase(key: str) -> re.Pattern[str]:
    """A table's expressions as one, the English ones as whole words."""
    entries = lexicon.table(FILE)[key]
    english = [rf"(?<![\w'])(?:{source})(?:\b|(?<!\w))" for source in entries.get("en", [])]
    return compiled("|".join([*english, *entries.get("zh", [])]))


def without(key: str, text: str) -> str:
    """Remove from a text whatever the table `key` matches."""
    return " ".join(phrase(key).sub("", text).split()).replace(" ,", ",").strip(" ,")


def has_negation(text: str) -> bool:
    return phrase("negation").search(narrow(text).replace("n't", " not")) is not None


@cache
def role_words() -> dict[str, str]:
    """Each word for a relative, colleague or pet, with the role that it stands for."""
    groups = lexicon.table("roles").values()
    return {word: role for group in groups for role, words in group.items() for word in [role, *words]}


@cache
def _roles() -> str:
    return f"(?:{'|'.join(sorted(role_words(), key=len, reverse=True))})"
