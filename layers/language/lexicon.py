"""Word lists and patterns, kept as TOML files in `data/` so that they can be read and extended without code."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "data" / f"{name}.toml").read_text(encoding="utf-8"))


def lines(name: str) -> list[str]:
    """Those of a text file, without its comments."""
    text = (files(__package__) / "data" / f"{name}.txt").read_text(encoding="utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("#")]


@cache
def words(name: str, key: str) -> frozenset[str]:
    """The entries of a list, or the words of a string."""
    entries = table(name)[key]
    return frozenset(entries.split() if isinstance(entries, str) else entries)


@cache
def pattern(name: str, key: str) -> re.Pattern[str]:
    """One case-blind expression that matches wherever any of the listed ones does."""
    return re.compile("|".join(f"(?:{entry})" for entry in table(name)[key]), re.IGNORECASE)
