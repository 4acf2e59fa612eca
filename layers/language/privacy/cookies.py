"""The values of cookies that keep someone logged in. Others, such as `theme=dark`, stay."""

import re
from collections.abc import Iterator

from layers.language.privacy.findings import Finding, expression, matches_at
from layers.language.privacy.passwords import is_placeholder, is_random

_VALUE = r"[\w%.:|~+/=$!*@#-]"
# As a header has it, or a dictionary.
_COOKIE = re.compile(rf"""([\w.$%-]{{1,80}}+)(?:="?|["']: ?["'])(\[token removed\]|{_VALUE}*+)""", re.ASCII)
_BETWEEN = re.compile(r'(?:"(?=;))?(?:; ?(?:secure|httponly|partitioned|expires=[^;\n]{1,40}))*+[;,] ?')
_NEXT_ENTRY = re.compile(r"""["'],\s{0,12}["']""")
_ALONE = re.compile(rf"{_VALUE}{{16,}}+(?!\()", re.ASCII)
_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")


def cookies(text: str, lower: str) -> Iterator[Finding]:
    done = 0
    for opening in matches_at(expression("cookie_openings"), lower, "cookie_signs"):
        if opening.end() < done:
            continue
        done = opening.end()
        alone = _ALONE.match(text, done)
        if alone and "=" not in alone[0].rstrip("="):
            done = alone.end()
            if "cookie" in opening[0] and "://" not in alone[0] and _is_secret("", alone[0]):
                yield Finding(alone.start(), alone.start() + len(alone[0].rstrip(".")), "token")
        while cookie := _COOKIE.match(text, done):
            value = cookie[2].rstrip(".")
            if _is_secret(cookie[1].lower(), value):
                yield Finding(cookie.start(2), cookie.start(2) + len(value), "token")
            between = (_NEXT_ENTRY if "{" in opening[0] else _BETWEEN).match(lower, cookie.end())
            done = (between or cookie).end()


def _is_secret(name: str, value: str) -> bool:
    if name in _ATTRIBUTES or is_placeholder(value):
        return False
    is_session = expression("session_cookies").search(name)
    return is_random(value, 6 if is_session else 16) or bool(is_session and re.fullmatch(r"[A-Za-z\d]{10,}", value))
