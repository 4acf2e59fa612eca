"""Credentials that show what they are by their shape: providers' tokens and private keys."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from layers.language.lexicon import table
from layers.language.privacy.findings import Finding
from layers.language.privacy.passwords import is_placeholder

_LONG_RUN = re.compile(r"(?<![\w.:/+=-])[\w.:/+=-]{20,}", re.ASCII)
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=%[23][0-9A-Fa-f])"
# AWS's secret has no prefix, and is known by the key's id that comes with it.
_AWS_ID = re.compile(r"(?:AKIA|ASIA)[A-Z0-9]{16}")
_AWS_SECRET = re.compile(r"(?<![\w/+])(?=[\w/+]{0,39}[A-Z])[A-Za-z0-9/+]{40}(?![\w/+])", re.ASCII)
_SCHEME = re.compile(
    r"bearer +(?=[\w.~+/-]{0,64}\d)([\w.~+/-]{12,}=*)"
    r"|authorization[\"']? ?[:=] ?[\"']?(?:bearer|basic|token) +([\w.~+/-]{8,}=*)",
    re.ASCII,
)
_BREAK = r"(?:\s|\\{1,4}[nr])"
_KEY_NAME = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?"
_KEY_START = re.compile(rf"(?:-{{1,5}} ?)?BEGIN {_KEY_NAME}(?: ?-{{1,5}})?|PuTTY-User-Key-File-\d: [\w-]+")
_KEY_END = re.compile(rf"END {_KEY_NAME}(?: ?-{{1,5}})?|Private-MAC: \w+")
_KEY_MATTER = re.compile(r"[A-Za-z0-9+/]{16}")
_CUT_KEY = re.compile(
    rf"(?:{_BREAK}++(?:Proc-Type|DEK-Info|Version|Comment|Encryption|P\w+-Lines): [^\n\\]{{0,100}}"
    rf"|(?:{_BREAK}|[>\"'])*+[A-Za-z0-9+/=]{{16,}}+)++"
    rf"(?:{_BREAK}++[A-Za-z0-9+/=]++(?=\s*+\Z))?"
)


def tokens(text: str, lower: str) -> Iterator[Finding]:
    for run in _LONG_RUN.finditer(text):
        for found in _providers().finditer(text, run.start(), run.end()):
            if not re.fullmatch(r"[a-z_-]+|.{0,14}[xX*_-]{12,}", found[0]):
                yield Finding(*found.span(), "token")
    if _AWS_ID.search(text):
        yield from (Finding(*found.span(), "token") for found in _AWS_SECRET.finditer(text))
    if "bearer" in lower or "authorization" in lower:
        for found in _SCHEME.finditer(lower):
            start = found.start(found.lastindex or 0)
            value = text[start : found.end()].rstrip(".")
            if not is_placeholder(value):
                yield Finding(start, start + len(value), "token")


def private_keys(text: str) -> Iterator[Finding]:
    """To its last line, or as far as it looks like a key if that was cut off. A header alone is only talk of one."""
    if "PRIVATE KEY" not in text and "PuTTY-" not in text:
        return
    starts = list(_KEY_START.finditer(text))
    for number, start in enumerate(starts, 1):
        limit = starts[number].start() if number < len(starts) else len(text)
        end = _KEY_END.search(text, start.end(), limit) or _CUT_KEY.match(text, start.end(), limit)
        if end and _KEY_MATTER.search(text, start.end(), end.end()):
            yield Finding(start.start(), end.end(), "private_key")


@cache
def _providers() -> re.Pattern[str]:
    """Many of detect-secrets' patterns stop inside a token, so each runs on to its end. Its import is slow."""
    shapes = list(table("privacy")["token_shapes"])
    for path, chosen in table("privacy")["detect_secrets"].items():
        module, name = path.split(".")
        known = getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist
        shapes += (known[index].pattern for index in chosen)
    return re.compile(rf"(?:(?<![A-Za-z0-9])|{_AFTER_ESCAPE})(?:{'|'.join(shapes)})[\w-]*", re.ASCII)
