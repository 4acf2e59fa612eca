"""A user's name and password written as a pair: "login: ada / X", "账号密码：ada/X", "root:X"."""

import re
from collections.abc import Iterator

from layers.language.privacy.findings import Finding, choice, matches_at
from layers.language.privacy.passwords import is_placeholder, is_strong, is_talk

_PAIR = re.compile(
    r"""["'`]?(?P<user>[\w.@+\\-]{1,64}+)["'`]?(?P<between> {0,2}[/|:] {0,2}|, ?|，| and | ?和 ?| - | )"""
    r"""["'`]?(?P<password>\[password removed\]|[!#-&(-_a-~]{3,100}+)""",
    re.ASCII,
)
_BEFORE_SLASH = re.compile(r"(?<![\w.+/:@-])(?=[\w.+@-]{1,64}+ / )", re.ASCII)
_PATH = re.compile(r"[/-].*|[\w.-]++/.*|\d+\?.*|[\w.-]+\.[a-z]{2,4}|v?\d+(?:\.\d+)+.*|\d{1,5}|.*@.*\.[a-z]+")


def logins(text: str, lower: str) -> Iterator[tuple[int, Finding | None]]:
    """Where each pair's user name starts, and its password, unless that is gone already."""
    unnamed = _BEFORE_SLASH.finditer(lower) if " / " in lower else ()
    for opening in (*matches_at(choice("login_openings"), lower, "login_signs"), *unnamed):
        pair = _PAIR.match(text, opening.end())
        if not pair:
            continue
        password = pair["password"].rstrip(".,;:?)>")
        start = pair.start("password")
        if password.endswith(" removed]"):
            yield pair.start("user"), None
        elif _is_password(password, pair, opening.lastgroup):
            yield pair.start("user"), Finding(start, start + len(password), "password")


def _is_password(password: str, pair: re.Match[str], opening: str | None) -> bool:
    """The less that the words before a pair say, the more it must look like a password."""
    in_address = "://" in pair.string[max(0, pair.start() - 8) : pair.start()]
    if is_placeholder(password) or _PATH.fullmatch(password) or in_address:
        return False
    user, is_marked = pair["user"], pair["between"].strip() in ("/", "|", ":")
    if opening == "both":
        is_pair = is_marked or not is_talk(user)
        return (is_pair and is_strong(password)) or (is_marked and not is_talk(password))
    if len(password) < 6 or not is_strong(password) or (pair["between"] == ": " and "@" not in user):
        return False
    if is_marked and opening == "login":
        return not password.lower().startswith(("oauth", "auth0", "saml", "office365"))
    if is_marked and (opening == "user" or "@" in user):
        return _has_all(password, r"\d", r"[A-Z!@#$%^&*]|\d{3}")
    if is_marked and user.islower() and _has_all(password, r"\d[A-Za-z]+\d", "[A-Z]", "[a-z]", r"^\w{8,}$"):
        return True
    return (is_marked or user in ("root", "admin")) and _has_all(
        password, r"^\w[^(]*$", r"\d", "[A-Z]", "[a-z]", "[!@#$%^&*]"
    )


def _has_all(password: str, *patterns: str) -> bool:
    return all(re.search(pattern, password) for pattern in patterns)
