"""Reading the word lists and patterns in `data/`, and matching them against English and Chinese text."""

import re
import tomllib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, lru_cache, wraps
from importlib.resources import files
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

# --- Word lists and patterns, which are data so that they can be extended without code


@cache
def table(name: str) -> dict[str, Any]:
    """Load data/NAME.toml."""
    return tomllib.loads((files(__package__) / "data" / f"{name}.toml").read_text(encoding="utf-8"))


def lines(name: str) -> list[str]:
    """Return the lines of data/NAME.txt, without comments and blank ones."""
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


# --- Caching what was read from recent texts

# Enough for the sentences of the messages that are being stored, and of those that are embedded ahead of them.
TEXTS = 1024
LONGEST_TEXT = 2000

Others = ParamSpec("Others")
Result = TypeVar("Result", bound=Hashable)


def recent(read: Callable[Concatenate[str, Others], Result]) -> Callable[Concatenate[str, Others], Result]:
    """Cache a function's results for the last short texts. They are shared, so they must be immutable."""
    kept = cast(Callable[..., Result], lru_cache(maxsize=TEXTS)(read))

    @wraps(read)
    def reader(text: str, /, *others: Others.args, **named: Others.kwargs) -> Result:
        return (kept if len(text) <= LONGEST_TEXT else read)(text, *others, **named)

    return reader


# --- Folding text, and matching cues against it

HAN = "\u3400-\u4dbf\u4e00-\u9fff"

# Not NFKC, which moves offsets and takes quadratic time over a run of combining marks.
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | str.maketrans("’‘ʼ“”\u3000\u00a0İ", "'''\"\"  I")
_GAP = re.compile(r"[^\S\n]{2,}|[^\S \n]")
_PART = re.compile(r"\{([a-z_]+)\}")
_HAN = re.compile(f"[{HAN}]")
_NEVER = "(?!)"
_ENOUGH_TO_JUDGE = 6000


def narrow(text: str) -> str:
    """The text with ASCII for its full-width forms and curly quotes. Every character keeps its offset."""
    return text if text.isascii() else text.translate(_NARROW)


def fold(text: str) -> str:
    """The text narrowed and in lower case. Every character keeps its offset."""
    return narrow(text).lower()


@recent
def plain(text: str) -> str:
    """The text folded, with single spaces."""
    return _GAP.sub(" ", fold(text)).strip()


def excerpt(text: str) -> str:
    """Return a text, or the two ends of a very long one: people say what they mean before or after what they paste."""
    half = _ENOUGH_TO_JUDGE // 2
    return text if len(text) <= _ENOUGH_TO_JUDGE else f"{text[:half]}\n{text[-half:]}"


def has_chinese(text: str) -> bool:
    return not text.isascii() and _HAN.search(text) is not None


def count_chinese(text: str) -> int:
    return len(_HAN.findall(text))


@dataclass(frozen=True)
class Cue:
    """Phrases that give something away about a text, in English and Chinese.

    In a data file a cue is a table, with a list of expressions under `en` and another under `zh`. They are written in
    lower case with ASCII punctuation, and are matched against folded text: that is several times faster than a
    case-blind search. `{name}` stands for an entry of the file's `[parts]` table.
    """

    english: re.Pattern[str]
    chinese: re.Pattern[str]

    def is_in(self, folded: str) -> bool:
        return bool(self.english.search(folded) or (not folded.isascii() and self.chinese.search(folded)))

    def split(self, folded: str) -> list[str]:
        return [part for piece in self.english.split(folded) for part in self.chinese.split(piece) if part]

    def at(self, folded: str, position: int = 0) -> re.Match[str] | None:
        return self.english.match(folded, position) or self.chinese.match(folded, position)

    def matches(self, folded: str) -> list[re.Match[str]]:
        found = (match for pattern in self._patterns_for(folded) for match in pattern.finditer(folded))
        return sorted(found, key=re.Match.start)

    def blank(self, folded: str) -> str:
        """The text with spaces in place of this cue, so that no other cue reads the same words."""
        for pattern in self._patterns_for(folded):
            folded = pattern.sub(lambda match: " " * len(match[0]), folded)
        return folded

    def _patterns_for(self, folded: str) -> tuple[re.Pattern[str], ...]:
        return (self.english,) if folded.isascii() else (self.english, self.chinese)


@cache
def cue(name: str, key: str) -> Cue:
    """Compile the cue `key` of data/NAME.toml."""
    entries = table(name)[key]
    english, chinese = ("|".join(entries.get(language, [_NEVER])) for language in ("en", "zh"))
    return Cue(whole_words(name, english), expression(name, chinese))


def expression(name: str, source: str) -> re.Pattern[str]:
    """Compile an expression of a data file. Word boundaries are ASCII, so they hold beside a Chinese character."""
    return re.compile(_with_parts(name, source), re.ASCII)


def whole_words(name: str, source: str) -> re.Pattern[str]:
    """Compile an expression of a data file so that it matches only whole words."""
    return expression(name, rf"(?<!\w)(?:{source})(?:\b|(?<!\w))")


def _with_parts(name: str, source: str) -> str:
    def spelled_out(part: re.Match[str]) -> str:
        return f"(?:{_with_parts(name, table(name)['parts'][part[1]])})"

    return _PART.sub(spelled_out, source)
