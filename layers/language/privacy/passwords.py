"""Credentials that only their name gives away: "my password is X", "密码是X", `api_key=X`, a field called `pin`."""

import re
from collections.abc import Iterator
from functools import cache

from layers.language.lexicon import table, words
from layers.language.privacy.findings import Finding, expression

_KINDS = ("password", "pin", "token")
_VALUE = re.compile(
    r"""\\?(?:"([^"\n]{1,200}?)\\?"|'([^'\n]{1,200})'|`([^`\n]{1,200})`|\*\*([^*\s]{1,200})\*\*"""
    r"|[“‘「]([^”’」\n]{1,200})[”’」])"
    r"|((?:(?!&\w{1,30}=|[;,]\w{1,30}[=:]|\\n|</)[!#-&(-_a-~]){1,4096})"
)
_CLAUSE_END = re.compile(r" ?(?:[\n.,;!)\"，。；]|$|- |(?:and|but|so|if|btw|please|for|now)\b)")
_PHRASE = re.compile(r"[a-z]+(?: [a-z]+){2,9}(?= ?(?:[\n.,;!]|$))")
_CODE = re.compile(r"[A-Za-z_][A-Za-z_.]*(?:[(\[](?:$|[A-Za-z_)]).*)|[a-z_]+(?:\.[A-Za-z_]+)+|(?:https?:/|~)?/\w.*")
_PIN = re.compile(r"\d{3,8}|\d(?:[ -]\d){3,7}")


def named_secrets(text: str, lower: str) -> Iterator[Finding]:
    done = 0
    for name in expression("secret_stems").finditer(lower):
        if name.start() < done:
            continue
        kind = kind_of_name(text[max(0, name.start() - 30) : name.end()])
        link = kind and _link().match(lower, name.end())
        value = link and _VALUE.match(text, link.end())
        if not (kind and link and value):
            continue
        start, end = value.span(value.lastindex or 0)
        quoted = value.lastindex != _VALUE.groups
        if not quoted:
            end = start + len(text[start:end].rstrip(".,;:?)]}>"))
        if name[0] == "passphrase" and link.lastgroup != "bare" and (phrase := _PHRASE.match(lower, start)):
            end = phrase.end()
        if expression("units", " ?{}").match(lower, end):
            continue
        closed = quoted or link.lastgroup == "assigned" or bool(_CLAUSE_END.match(lower, end))
        if _is_secret(text[start:end], kind, link.lastgroup, quoted=quoted, closed=closed):
            done = end
            yield Finding(start, end, kind)


def kind_of_name(name: str) -> str | None:
    """The kind of credential that these words end by naming: `dbPassword`, `X-Api-Key`, "my PIN"."""
    plain = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", name[-40:]).lower()
    if expression("harmless_names", "{}$").search(plain):
        return None
    return next((kind for kind in _KINDS if expression(f"{kind}_names", "{}$").search(plain)), None)


def kind_of_field(key: str, value: str) -> str | None:
    """The kind of credential that a field holds whole, going by its key."""
    kind = kind_of_name(key) if value and expression("secret_stems").search(key.lower()) else None
    if kind == "pin":
        return kind if _PIN.fullmatch(value) else None
    count = kind == "token" and len(value) < 8 and value.isdigit()
    return None if not kind or count or is_placeholder(value) else kind


def is_placeholder(value: str) -> bool:
    """`$TOKEN`, `<your key>`, `****`, or the mark left by an earlier removal."""
    return bool(expression("placeholders").fullmatch(value[:200].strip().lower()))


@cache
def _link() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{name}>{link})" for name, link in table("privacy")["links"].items()), re.ASCII)


def _is_secret(value: str, kind: str, link: str | None, *, quoted: bool, closed: bool) -> bool:
    if len(value) < 3 or is_placeholder(value) or (not quoted and _CODE.fullmatch(value)):
        return False
    if kind == "pin":
        return bool(_PIN.fullmatch(value))
    digits, letters = bool(re.search(r"\d", value)), bool(re.search("[A-Za-z]", value))
    if kind == "token":
        random = (digits and letters) or len(re.findall("[a-z][A-Z]", value)) > 4
        return " " not in value and len(value) >= (16 if link == "bare" else 8) and random
    if link == "bare":
        return digits and " " not in value and len(value) >= 6 and not re.fullmatch(r"\d+-[a-z-]+|[\d/.-]+-\d\d", value)
    if digits or re.search(r"[@#$%^&*+=_~]|[a-z][A-Z!]", value):
        return len(value) >= 4 and not expression("descriptions").fullmatch(value.lower())
    return closed and (link == "chinese" or not _describes(value.lower().rstrip("!"), quoted=quoted))


def _describes(value: str, *, quoted: bool) -> bool:
    """Whether it says something about a password ("is wrong", "is expired") rather than being one."""
    first = value.partition(" ")[0]
    if quoted:
        return " " in value and first in words("privacy", "ordinary")
    return first in words("privacy", "ordinary") or bool(expression("descriptions").fullmatch(first))
