"""Detecting credentials that have a fixed place in a command line, a configuration format or a cookie."""

import re
from collections.abc import Iterator
from functools import cache

from layers.language.lexicon import table, words
from layers.language.privacy.findings import SensitiveSpan, expression, matches_at
from layers.language.privacy.passwords import is_placeholder, is_random, kind_of_name

# --- Command lines

_FLAG = re.compile(r" --?[A-Za-z]")
_QUOTED = re.compile(r"""\\?"([^"\n]{0,200}?)\\?"|'(?!(?:[sdtm]|ve|re|ll)? )([^'\n]{0,200})'""")
_END = r"[\n`。]|\\n|&&|[|;](?=\s)|(?<=\w)\.(?= )"
# A word of a command, or what ends a command. A backslash carries a command over to the next line.
_PIECE = re.compile(rf"\\\r?\n|(?P<end>{_END})|(?P<word>(?:{_QUOTED.pattern}|(?!{_END})[!#-&(-~])++)")
_NAMED_FLAG = re.compile(r"--?(?!(?:no|ask|skip|with|use|prompt|show|reset|generate)-)[A-Za-z][\w.-]{1,40}")
# Ports, files, other flags, and OpenSSL's ways to say where a password is.
_NO_SECRET = re.compile(
    r"[\d.]+:[\d:]+(?:/\w+)?|(?:~|\.{0,2})/\w.*|-.*|[<>].*|(?:env|file|fd):.*|stdin|\[.*\]|[a-z_]+=.+"
)


def secrets_in_commands(text: str) -> Iterator[SensitiveSpan]:
    """Find credentials in command lines: the value of `--password`, and of `-p` where the program reads it as one."""
    done = 0
    while flag := _FLAG.search(text, done):
        start = _line_start(text, done, flag.start())
        done = _line_end(text, flag.end())
        for command in _commands(text, start, done):
            yield from _in_command(command)


def _line_start(text: str, floor: int, place: int) -> int:
    start = text.rfind("\n", floor, place)
    while start > floor and text.endswith(("\\", "\\\r"), floor, start):
        start = text.rfind("\n", floor, start)
    return max(start, floor)


def _line_end(text: str, place: int) -> int:
    end = text.find("\n", place)
    while end > 0 and text.endswith(("\\", "\\\r"), 0, end):
        end = text.find("\n", end + 1)
    return len(text) if end < 0 else end


def _commands(text: str, start: int, end: int) -> Iterator[list[re.Match[str]]]:
    """Split a line into commands, each as a list of its words."""
    command: list[re.Match[str]] = []
    for piece in _PIECE.finditer(text, start, end):
        if piece["word"]:
            command.append(piece)
            # A whole command may stand in quotes, as after `sh -c`.
            for quoted in _QUOTED.finditer(text, *piece.span()) if " -" in piece[0] else ():
                yield from _commands(text, *quoted.span(quoted.lastindex or 0))
        elif piece["end"]:
            yield command
            command = []
    yield command


def _in_command(command: list[re.Match[str]]) -> Iterator[SensitiveSpan]:
    """Find the secrets in one command. The flags are those of the program named last: ssh in `sshpass -e ssh -p 22`."""
    flags: dict[str, str] = {}
    previous = ""
    has_one_flag = sum(word[0].startswith("-") for word in command) == 1
    for word, following in zip(command, [*command[1:], None], strict=False):
        name = word[0].rpartition("/")[2].lstrip("(").removesuffix(".exe").lower()
        if name in words("privacy", "conjunctions"):
            flags = {}
        elif not word[0].startswith("-"):
            named = _programs().get(f"{previous} {name}", _programs().get(name))
            is_argument = flags and previous in words("privacy", "naming_flags")
            flags = flags if named is None or is_argument else named
        elif found := _in_flag(word, following, flags):
            # "redis-cli -a failed" is a sentence, where `redis-cli -h db -a foobared` is a command.
            is_sentence = has_one_flag and expression("descriptions").fullmatch(word.string, found.start, found.end)
            if not is_sentence:
                yield found
        previous = name


def _in_flag(word: re.Match[str], following: re.Match[str] | None, flags: dict[str, str]) -> SensitiveSpan | None:
    """Find the secret that a flag takes, whether joined to it, after `=` or as the following word."""
    flag, equals, _ = word[0].partition("=")
    short = word[0][:2]
    if flag in flags:
        form = flags[flag]
    elif flags.get(short) == "joined" or (short in flags and not re.fullmatch("-[a-z-]+", flag)):
        return _secret(word.string, word.start() + 2, word.end(), flags[short])
    elif _NAMED_FLAG.fullmatch(flag) and (kind := kind_of_name(flag)):
        form = "token" if kind == "token" else "password"
    elif re.fullmatch("-[A-Za-z]{2,4}", flag) and flags.get(f"-{flag[-1]}") == "login":
        form = "login"  # as in `curl -su`
    else:
        return None
    if equals:
        return _secret(word.string, word.start() + len(flag) + 1, word.end(), form)
    return _secret(word.string, *following.span(), form) if following and form != "joined" else None


def _secret(text: str, start: int, end: int, form: str) -> SensitiveSpan | None:
    """The secret part of an argument, without its quotes, its user's name or the full stop after it."""
    argument = text[start:end]
    quoted = re.fullmatch(r"""\\?(["'])(.*?)\\?\1[.,;:?)\]]*""", argument)
    if quoted:
        start, end = start + quoted.start(2), start + quoted.end(2)
    else:
        end = start + len(argument.rstrip(".,;:?)\\"))
    lead = re.match(r"[^:%,]*[:%,]" if form == "login" else "(?:pass:)?", text[start:end])
    if not lead or is_placeholder(text[start:end]):
        return None
    start += lead.end()
    value = text[start:end]
    if len(value) < 3 or is_placeholder(value) or (form == "token" and not is_random(value, 8)):
        return None
    is_talk = value.lower() in words("privacy", "after_flags")
    if not quoted and not lead[0] and (is_talk or _NO_SECRET.fullmatch(value)):
        return None
    return SensitiveSpan(start, end, "token" if form == "token" else "password")


@cache
def _programs() -> dict[str, dict[str, str]]:
    """For each program, its flags that take a secret, with the form that the secret has."""
    programs: dict[str, dict[str, str]] = {}
    for entry in table("privacy")["commands"]:
        flags = {flag: form for form, listed in entry.items() if form != "programs" for flag in listed.split()}
        programs |= dict.fromkeys(entry["programs"].split(", "), flags)
    return programs


# --- Formats

_PARTS = {
    "<quoted>": r"""\\?(?:"([^"\n]{1,200}?)\\?"|'([^'\n]{1,200})')""",
    "<secret>": r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|(?![-/<|])([!#-&(-_a-~]{1,200}+)(?<![.,;:])"""
    r"|(?![-/<|])([!#-&(-_a-~]{1,200})[.,;:](?![!-~]))",
    "<word>": r"""(?:"[^"\n]{1,100}"|'[^'\n]{1,100}'|(?!-)[!-~]{1,100}+)""",
}


def passwords_in_formats(text: str, lower: str) -> Iterator[SensitiveSpan]:
    """Find passwords with a fixed place: an address, SQL, `.netrc`, `.pgpass`, a command's last argument."""
    for form in [form for sign, form in _formats() if sign in lower]:
        for found in form.finditer(lower):
            start, end = found.span(found.lastindex or 0)
            is_talk = lower[start - 1] == " " and lower[start:end] in words("privacy", "after_flags")
            if not is_talk and not is_placeholder(text[start:end]):
                yield SensitiveSpan(start, end, "password")


@cache
def _formats() -> list[tuple[str, re.Pattern[str]]]:
    return [
        (sign, re.compile(re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], form), re.ASCII | re.MULTILINE))
        for sign, form in table("privacy")["formats"]
    ]


# --- Cookies

_VALUE = r"[\w%.:|~+/=$!*@#-]"
# As a header has it, or a dictionary.
_COOKIE = re.compile(rf"""([\w.$%-]{{1,80}}+)(?:="?|["']: ?["'])(\[token removed\]|{_VALUE}*+)""", re.ASCII)
_BETWEEN = re.compile(r'(?:"(?=;))?(?:; ?(?:secure|httponly|partitioned|expires=[^;\n]{1,40}))*+[;,] ?')
_NEXT_ENTRY = re.compile(r"""["'],\s{0,12}["']""")
_ALONE = re.compile(rf"{_VALUE}{{16,}}+(?!\()", re.ASCII)
_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")


def cookies(text: str, lower: str) -> Iterator[SensitiveSpan]:
    """Find the values of cookies that keep someone logged in. Others, such as `theme=dark`, stay."""
    done = 0
    for opening in matches_at(expression("cookie_openings"), lower, "cookie_signs"):
        if opening.end() < done:
            continue
        done = opening.end()
        alone = _ALONE.match(text, done)
        if alone and "=" not in alone[0].rstrip("="):
            done = alone.end()
            if "cookie" in opening[0] and "://" not in alone[0] and _is_secret("", alone[0]):
                yield SensitiveSpan(alone.start(), alone.start() + len(alone[0].rstrip(".")), "token")
        while cookie := _COOKIE.match(text, done):
            value = cookie[2].rstrip(".")
            if _is_secret(cookie[1].lower(), value):
                yield SensitiveSpan(cookie.start(2), cookie.start(2) + len(value), "token")
            between = (_NEXT_ENTRY if "{" in opening[0] else _BETWEEN).match(lower, cookie.end())
            done = (between or cookie).end()


def _is_secret(name: str, value: str) -> bool:
    if name in _ATTRIBUTES or is_placeholder(value):
        return False
    is_session = expression("session_cookies").search(name)
    return is_random(value, 6 if is_session else 16) or bool(is_session and re.fullmatch(r"[A-Za-z\d]{10,}", value))
