"""Passwords that have a fixed place in a format: an address, SQL, `.netrc`, `.pgpass`, a command's last argument."""

import re
from collections.abc import Iterator
from functools import cache

from layers.language.lexicon import table, words
from layers.language.privacy.findings import Finding
from layers.language.privacy.passwords import is_placeholder

_PARTS = {
    "<quoted>": r"""\\?(?:"([^"\n]{1,200}?)\\?"|'([^'\n]{1,200})')""",
    "<secret>": r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|(?![-/<|])([!#-&(-_a-~]{1,200}+)(?<![.,;:])"""
    r"|(?![-/<|])([!#-&(-_a-~]{1,200})[.,;:](?![!-~]))",
    "<word>": r"""(?:"[^"\n]{1,100}"|'[^'\n]{1,100}'|(?!-)[!-~]{1,100}+)""",
}


def passwords_in_formats(text: str, lower: str) -> Iterator[Finding]:
    for form in [form for sign, form in _formats() if sign in lower]:
        for found in form.finditer(lower):
            start, end = found.span(found.lastindex or 0)
            is_talk = lower[start - 1] == " " and lower[start:end] in words("privacy", "after_flags")
            if not is_talk and not is_placeholder(text[start:end]):
                yield Finding(start, end, "password")


@cache
def _formats() -> list[tuple[str, re.Pattern[str]]]:
    return [
        (sign, re.compile(re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], form), re.ASCII | re.MULTILINE))
        for sign, form in table("privacy")["formats"]
    ]
