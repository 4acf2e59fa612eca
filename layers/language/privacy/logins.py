"""A user's name and password written as a pair: "login: ada / X", "账号密码：ada/X", "root:X"."""

import re
from collections.abc import Iterator

from layers.language.privacy.findings import Finding, choice, matches_at
from layers.language.privacy.passwords import is_placeholder, is_strong, is_talk

_PAIR = re.compile(
    r"""["'`]?(?P<user>[\w.@+\\-]{1,64}+)["'`]?(?P<between> {0,2}[/|:] {0,2}|, ?|，| and | - | )"""
    r"""["'`]?(?P<password>\[password removed\]|[!#-&(-_a-~]{3,100}+)""",
    re.ASCII,
)
_ADDRESS = re.compile(r"(?<![\w.+/:@-])(?=[\w.+-]{1,64}+@[\w.-]{1,64}+ / )", re.ASCII)
_PATH = re.compile(r"/.*|[\w.-]++/.*|\d+\?.*|[\w.-]+\.[a-z]{2,4}|v?\d+(?:\.\d+)+.*|\d{1,5}|.*@.*\.[a-z]+")


def logins(text: str, lower: str) -> Iterator[tuple[int, Finding | None]]:
    """Where each pair's user name starts, and its password, unless that is gone already."""
    after_addresses = _ADDRESS.finditer(lower) if "@" in lower and " / " in lower else ()
    for opening in (*matches_at(choice("login_openings"), lower, "login_signs"), *after_addresses):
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
    if is_placeholder(password) or _PATH.fullmatch(password):
        return False
    is_marked = pair["between"].strip() in ("/", "|", ":")
    if opening == "both":
        is_pair = is_marked or (pair["user"].isalpha() and not is_talk(pair["user"])) or "@" in pair["user"]
        return (is_pair and is_strong(password)) or (is_marked and not is_talk(password))
    if "://" in pair.string[max(0, pair.start() - 8) : pair.start()]:
        return False
    if not is_marked or (pair["between"] == ": " and "@" not in pair["user"]) or not is_strong(password):
        return False
    if opening == "login":
        return len(password) >= 6 and not password.lower().startswith(("oauth", "auth0", "saml", "office365"))
    return len(password) >= 6 and bool(re.search(r"[A-Z!@#$%^&*]|\d{3}", password)) and bool(re.search(r"\d", password))
