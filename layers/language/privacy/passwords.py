"""Credentials that only their name gives away: "my password is X", "密码是X", `api_key=X`, a field called `pin`."""

import re
from collections.abc import Iterator

from layers.language.lexicon import words
from layers.language.privacy.findings import Finding, choice, expression

_KINDS = ("password", "pin", "token")
_VALUE = re.compile(
    r"""\\?(?:"([^"\n]{1,200}?)\\?"|'([^'\n]{1,200})'|`([^`\n]{1,200})`|\*\*([^*\s]{1,200})\*\*"""
    r"|[“‘「]([^”’」\n]{1,200})[”’」])"
    r"|((?:(?!&\w{1,30}=|[;,]\w{1,30}[=:]|\\n|</)[!#-&(-_a-~])++)"
)
_CLAUSE_END = re.compile(r" ?(?:[\n.,;!)\"，。；]|$|- |(?:and|but|so|if|btw|please|for|now)\b)")
_PHRASE = re.compile(r"[a-z]+(?: [a-z]+){2,9}(?= ?(?:[\n.,;!]|$))")
_CODE = re.compile(r"[A-Za-z_][A-Za-z_.]*(?:[(\[](?:$|[A-Za-z_)]).*)|[a-z_]+(?:\.[A-Za-z_]+)+|(?:https?:/|~)?/\w.*")
_LAST_WORD = re.compile(r"([!#-&(-_a-~]++)[\"'`”]?$")
_READ_AGAIN = 40  # of a long value that was no secret; reading all of it again for each name in it would be quadratic
_PIN = re.compile(r"\d{3,8}|\d(?:[ -]\d){3,7}")


def named_secrets(text: str, lower: str) -> Iterator[Finding]:
    done = 0
    for name in expression("secret_stems").finditer(lower):
        if name.start() < done:
            continue
        link = choice("links").match(lower, name.end())
        kind = link and kind_of_name(text[max(0, name.start() - 30) : name.end()])
        value = link and kind and _VALUE.match(text, link.end())
        if not (link and kind and value):
            continue
        start, end = value.span(value.lastindex or 0)
        quoted = value.lastindex != _VALUE.groups
        if not quoted:
            end = start + len(text[start:end].rstrip(".,;:?)]}>"))
        phrase = name[0] == "passphrase" and _PHRASE.match(lower, start)
        end = phrase.end() if phrase else end
        closed = quoted or link.lastgroup == "assigned" or bool(_CLAUSE_END.match(lower, end))
        measure = expression("units", " ?{}").match(lower, end)
        if not measure and _is_secret(text[start:end], kind, link.lastgroup, quoted=quoted, closed=closed):
            done = end
            yield Finding(start, end, kind)
        else:
            done = end - _READ_AGAIN


def passwords_named_after(text: str, lower: str) -> Iterator[Finding]:
    """As in "use X as the password"."""
    for name in expression("named_after").finditer(lower) if "password" in lower or "密码" in lower else ():
        value = _LAST_WORD.search(text, max(0, name.start() - 64), name.start())
        if value and _is_secret(value[1], "password", "bare", quoted=False, closed=True):
            yield Finding(*value.span(1), "password")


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
    folder = key.lower() == "pwd" and value.startswith("/")
    return None if count or folder or is_placeholder(value) else kind


def is_placeholder(value: str) -> bool:
    """`$TOKEN`, `<your key>`, `****`, or the mark left by an earlier removal."""
    return bool(expression("placeholders").fullmatch(value[:200].strip().lower()))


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
    parts = value.split(" ")
    ordinary = 3 * sum(part in words("privacy", "ordinary") for part in parts) >= len(parts)
    if quoted:
        return ordinary and len(parts) > 1
    return ordinary or bool(expression("descriptions").fullmatch(parts[0]))
