"""Why a text of the LLM's was held back. A fault is a `grounding.Cause` and the words at fault, if any."""

import re
from collections.abc import Sequence

from django.utils.translation import gettext_lazy as _

from dashboard.display import highlighted
from layers.language.llm.grounding import Cause

Faults = Sequence[Sequence[str]]

OF_WORDS = {
    Cause.NAME: _("The source does not name “%(words)s”."),
    Cause.NUMBER: _("The source does not have the number or date “%(words)s”."),
    Cause.DENIAL: _("The source says the opposite of “%(words)s”."),
    Cause.WORDS: _("The source does not say “%(words)s”."),
}
OF_THE_WHOLE = {
    Cause.NUMBER: _("A figure's sign or currency is not the source's."),
    Cause.LANGUAGE: _("It is in another language than the source."),
    Cause.DENIAL: _("One of the two denies what the other affirms."),
    Cause.WORDS: _("Most of its words are not in the source."),
}


def in_words(faults: Faults) -> list[str]:
    return [
        OF_WORDS[Cause(cause)] % {"words": words} if words else str(OF_THE_WHOLE[Cause(cause)])
        for cause, words in faults
    ]


def marked(text: str, faults: Faults) -> str:
    """HTML of the text, with the words at fault marked."""
    longest_first = sorted((words for _cause, words in faults if words), key=len, reverse=True)
    return highlighted(text, "|".join(map(_pattern, longest_first)) or "(?!)")


def _pattern(words: str) -> str:
    """Not within a longer word or number. A number's fault has lost its commas."""
    if words.replace(".", "").isdecimal():
        return rf"(?<!\d)(?<!\d\.){',?'.join(map(re.escape, words))}(?!\.?\d)"
    return rf"(?<![a-z]){re.escape(words)}(?![a-z])" if words.isascii() else re.escape(words)
