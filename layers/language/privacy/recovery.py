"""What restores an account: backup codes, and the secrets of authenticator apps."""

import re
from collections.abc import Iterator

from layers.language.privacy.findings import Finding, expression, matches_at

GAP = r"(?:[\s,，、;|\"'`*•-]|\\n){1,12}+"
REACH = 160  # characters between a secret and the words that name it
_CODE = (
    r"(?!\d{4}-\d\d-\d\d\b|\d{4}-\d{4}\b(?<=(?:19|20)\d\d))"
    r"(?:\d{4,5} \d{3,5}(?: \d{4}(?! \d))?|(?=[a-z-]{0,40}\d)[a-z\d]{3,12}(?:-[a-z\d]{3,12}){1,11}"
    r"|(?=[a-z]{0,39}\d)[a-z\d]{5,40}|[a-z]{4}-[a-z]{4}|[a-z]{5}-[a-z]{5})(?![\w@(/-]|\.\w)"
)
_CODES = re.compile(rf"(?<![\w./#$=-]){_CODE}(?:(?:{GAP}(?:and |or )?|和|或)(?:\d\d?[.)、] ?)?{_CODE})*+", re.ASCII)
_DIRECT = re.compile(r"(?: (?:for|of|from)(?: [\w.@-]{1,30}){1,3}?)?(?: is| are| was|是|为)?[\s:=\"'`*-]{0,8}")
_BASE32 = re.compile(
    r"(?<![\w/])(?:[A-Z2-7]{16,128}+|(?=[a-z]{0,31}[2-7])[a-z2-7]{16,128}+"
    r"|[A-Z2-7]{4}(?:[ -][A-Z2-7]{4}\b){3,15}|(?=[a-z ]{0,18}[2-7])[a-z2-7]{4}(?: [a-z2-7]{4}\b){3,15})(?!\w)",
    re.ASCII,
)


def recovery_secrets(text: str, lower: str) -> Iterator[Finding]:
    yield from _backup_codes(lower)
    yield from _authenticator_secrets(text, lower)


def _names(lower: str, of: str) -> list[re.Match[str]]:
    return matches_at(expression(f"{of}_names"), lower, f"{of}_signs")


def _backup_codes(lower: str) -> Iterator[Finding]:
    """A list of codes soon after their name, or one code right after it."""
    done = 0
    for name in _names(lower, "backup_code"):
        if name.start() < done:
            continue
        for first in _CODES.finditer(lower, name.end(), name.end() + REACH):
            codes = _CODES.match(lower, first.start())
            if not codes or expression("measures").match(codes[0]):
                continue
            if not re.search(r"\d", codes[0]) and codes[0].count("-") < 3:  # "well-kept"
                continue
            is_list = re.search(r"[\s,，、;]", codes[0]) and len(codes[0]) > 12
            if is_list or _DIRECT.fullmatch(lower, name.end(), codes.start()):
                done = codes.end()
                yield Finding(*codes.span(), "backup_code")
                break


def _authenticator_secrets(text: str, lower: str) -> Iterator[Finding]:
    for name in _names(lower, "authenticator"):
        start = _BASE32.search(text, name.end(), name.end() + REACH)
        secret = start and _BASE32.match(text, start.start())
        if secret:
            yield Finding(*secret.span(), "token")
