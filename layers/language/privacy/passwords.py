"""Detecting credentials that only the words around them give away."""

import re
from collections.abc import Iterator

from layers.language.lexicon import words
from layers.language.privacy.findings import SensitiveSpan, choice, expression, matches_at

# --- Named credentials

_KINDS = ("password", "pin", "token")
_VALUE = re.compile(
    r"""\\?(?:"([^"\n]{1,200}?)\\?"|'([^'\n]{1,200})'|`([^`\n]{1,200})`|\*\*([^*\s]{1,200})\*\*"""
    r"|[“‘「]([^”’」\n]{1,200})[”’」])"
    r"|((?:(?!&\w{1,30}=|[;,]\w{1,30}[=:]|\\n|</)[!#-&(-_a-~])++)"
)
_CLAUSE_END = re.compile(r" ?(?:[\n.,;!)\"，。；]|$|- |(?:and|but|so|if|btw|please|for|now)\b)")
_PHRASE = re.compile(
    r"[a-z][\w'!@#$%&*-]{0,20}+(?: [\w'!@#$%&*-]{1,20}+){1,11}?"
    r"(?= ?(?:[\r\n.,;)，。；（]|$|- )| (?:\(|(?:and|but|so|if|btw|please|for|because|which)\b))",
    re.ASCII,
)
_CHINESE_PHRASE = re.compile(r"[一-鿿]{4,20}+\d{0,8}+(?=[\r\n，。；,;!]|$)")
_SETTING = re.compile(r"\b(?:set|reset|changed) (?:my|the|our) ")
_ONE_WORD = re.compile(r"""["'`]?([!#-&(-_a-~]{1,100}+)""")
_POSTAL_CODE = re.compile(r"[1-8]\d\d ?\d{3}(?!\d)")
_PLACE = re.compile(r"(?:(?:\b(?:to|in|at)|,) ([A-Z][a-z]+) ?[,(（-]?|(?:^|\n|: )([A-Z][a-z]{3,}),) ?\Z")
_NEARBY = 80  # characters, in which other words tell what a name means
_CODE = re.compile(
    r"(?:[a-z]+\d\.)?[A-Za-z_][A-Za-z_.]*(?:[(\[](?:$|[A-Za-z_)]).*)|[a-z_]+(?:\.[A-Za-z_]+)+|(?:https?:/|~)?/\w.*"
)
_LAST_WORD = re.compile(r"([!#-&(-_a-~]++)[\"'`”]?$")
_PASS_VARIABLE = re.compile(r"(?<!FIRST)(?<!SECOND)(?<!LOW)(?<!HIGH)(?<!MUST)(?<!RENDER)(?<=[A-Z])_PASS$")
_READ_AGAIN = 40  # of a long value that was no secret; reading all of it again for each name in it would be quadratic
_PIN = re.compile(r"\d{3,8}|\d(?:[ -]\d){3,7}")


def named_secrets(text: str, lower: str, names: list[re.Match[str]]) -> Iterator[SensitiveSpan]:
    """Find credentials that their name gives away: "my password is X", "密码是X", `api_key=X`.

    `names` are the places where a credential may be named.
    """
    done = 0
    for name in names:
        link = choice("links").match(lower, name.end()) if name.start() >= done else None
        if not link:
            continue
        kind = kind_of_name(text[max(0, name.start() - 30) : name.end()])
        if not kind and name[0] == "pass" and _is_short_for_password(text, lower, name, link):
            kind = "password"
        if kind == "password" and (phrase := _phrase(text, lower, name, link)):
            done = phrase.end
            yield phrase
            continue
        value = _VALUE.match(text, link.end()) if kind else None
        if not (kind and value):
            continue
        start, end = value.span(value.lastindex or 0)
        quoted = value.lastindex != _VALUE.groups
        if not quoted:
            end = start + len(text[start:end].rstrip(".,;:?)]}>"))
        closed = quoted or link.lastgroup == "assigned" or bool(_CLAUSE_END.match(lower, end))
        harmless = expression("units", " ?{}").match(lower, end) or (kind == "pin" and _is_postal(text, name, start))
        if not harmless and _is_secret(text[start:end], kind, link.lastgroup, quoted=quoted, closed=closed):
            done = end
            yield SensitiveSpan(start, end, kind)
        else:
            done = end - _READ_AGAIN


def _is_short_for_password(text: str, lower: str, name: re.Match[str], link: re.Match[str]) -> bool:
    """Whether "pass" is no ticket and no test's result: it follows a user's name, or labels what looks like one."""
    before = lower[max(0, name.start() - _NEARBY) : name.start()]
    value = _ONE_WORD.match(text, link.end())
    is_other = expression("other_passes", r"(?:\b{}[ _-]|[a-z])\Z").search(before)
    if not value or is_other or re.match("[Tt]est(?:_|[A-Z])", value[1]):
        return False
    if expression("account_names", r"{}(?: is|是|\W)").search(before):
        return is_strong(value[1]) or (link.lastgroup in ("labelled", "assigned") and not value[1][0].isdigit())
    opens_clause = re.search(r"(?:^|[^\w ]|\b(?:my|the|his|her|our|new|temp|and)\b) *$", before, re.ASCII)
    is_verb = link.lastgroup == "bare" and ("=" in value[1] or text[link.end()] == "`")
    is_own_line = before[-1:] in "\n" and link[0] == ": " and text[value.end() : value.end() + 1] in "\r\n"
    fits = is_strong(value[1]) or (is_own_line and not is_talk(value[1]))
    return bool(opens_clause) and not is_verb and len(value[1]) >= 6 and fits


def _phrase(text: str, lower: str, name: re.Match[str], link: re.Match[str]) -> SensitiveSpan | None:
    """Find a password of several words without quotes, which runs to the end of its clause."""
    is_expected, start = name[0].endswith(("phrase", "短语", "口令")), link.end()
    if link.lastgroup == "bare":
        was_set = lower.startswith("to ", start) and _SETTING.search(lower, max(0, name.start() - 40), name.start())
        if not was_set:
            return None
        start += len("to ")
    chinese = _CHINESE_PHRASE.match(text, start) if is_expected else None
    if chinese and not expression("chinese_talk").search(chinese[0]):
        return SensitiveSpan(*chinese.span(), "password")
    phrase = _PHRASE.match(lower, start)
    if not phrase:
        return None
    parts = text[phrase.start() : phrase.end()].split(" ")
    is_labelled = link[0].rstrip().endswith((":", "="))
    if is_expected:
        fits = not is_talk(phrase[0], most=0.5 if is_labelled else 0.3) and not is_strong(parts[0])
    else:
        is_long = len(parts) >= (3 if is_labelled else 4)
        fits = is_long and all(part.isalpha() for part in parts[:3]) and not is_talk(phrase[0], most=0)
    return SensitiveSpan(*phrase.span(), "password") if fits else None


def _is_postal(text: str, name: re.Match[str], start: int) -> bool:
    """Whether a "PIN" is India's postal code, which has six digits and stands in an address."""
    number = _POSTAL_CODE.match(text, start)
    before = text[max(0, name.start() - _NEARBY) : name.start()]
    if not number or not name[0].startswith("pin") or expression("pin_owners", r"\b{}[ _-]?\Z").search(before.lower()):
        return False
    after = text[number.end() : number.end() + _NEARBY // 2]
    around = f"{before} {after if 'code' in name[0] or after.startswith(',') else ''}".lower()
    if name[0] == "pincode" or expression("postal_words", r"\b{}\b|邮编|地址|印度").search(around):
        return not re.search(r"\bmy $", before.lower()) or "code" in name[0]
    place = _PLACE.search(before)
    follows_a_place = place and not is_talk(place[1] or place[2]) and " is " not in text[name.end() : start]
    return bool(follows_a_place) and not expression("pin_owners", r"\b{}\b").search(around)


def passwords_named_after(text: str, lower: str) -> Iterator[SensitiveSpan]:
    """Find passwords that stand before their name, as in "use X as the password"."""
    for name in expression("named_after").finditer(lower) if "password" in lower or "密码" in lower else ():
        value = _LAST_WORD.search(text, max(0, name.start() - 64), name.start())
        if value and _is_secret(value[1], "password", "bare", quoted=False, closed=True):
            yield SensitiveSpan(*value.span(1), "password")


def kind_of_name(name: str) -> str | None:
    """The kind of credential that these words end by naming: `dbPassword`, `X-Api-Key`, "my PIN"."""
    plain = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", name[-40:]).lower()
    if _PASS_VARIABLE.search(name[-40:]):
        return "password"
    if expression("harmless_names", "{}$").search(plain):
        return None
    return next((kind for kind in _KINDS if expression(f"{kind}_names", "{}$").search(plain)), None)


def kind_of_field(key: str, value: str) -> str | None:
    """The kind of credential that a field holds whole, going by its key."""
    named = choice("whole_fields").search(key.lower())
    if named and not is_placeholder(value) and not re.fullmatch(r"\d{1,2}", value):
        return named.lastgroup
    if key.lower() == "pass" and is_strong(value):
        return "password"
    kind = kind_of_name(key) if value and expression("secret_stems").search(key.lower()) else None
    if kind == "pin":
        is_postal = key.lower() == "pincode" and _POSTAL_CODE.fullmatch(value)
        return kind if _PIN.fullmatch(value) and not is_postal else None
    count = kind == "token" and len(value) < 8 and value.isdigit()
    folder = key.lower() == "pwd" and value.startswith("/")
    return None if count or folder or is_placeholder(value) else kind


def is_placeholder(value: str) -> bool:
    """Whether a value only stands in for a secret: `$TOKEN`, `<your key>`, `****`, or an earlier removal's mark."""
    value = value[:200].strip()
    return bool(expression("placeholders").fullmatch(value.lower()) or re.fullmatch(r"\$[A-Z_]+\d?|%[A-Z_]+%", value))


def is_random(value: str, shortest: int) -> bool:
    """Whether it looks generated, as a token does."""
    if len(value) < shortest or " " in value:
        return False
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value)) or len(re.findall("[a-z][A-Z]", value)) > 4


def is_strong(value: str) -> bool:
    """Whether it looks like a password with no name beside it: it is no word, identifier, date or measure."""
    if not re.fullmatch(r"[!-~]{5,200}", value) or _CODE.fullmatch(value):
        return False
    if expression("measures").fullmatch(value.lower()) or expression("descriptions").fullmatch(value.lower()):
        return False
    return bool(re.search(r"\d|[A-Za-z][@#$%^&*+!~]+[A-Za-z]|[A-Za-z][@#$%^&]", value)) and not is_placeholder(value)


def is_talk(value: str, *, most: float = 0.25) -> bool:
    """Whether more than this share of its words are ones that people say about a password, or in place of one."""
    parts = value.lower().split(" ")
    known = words("privacy", "ordinary"), words("privacy", "talk")
    flags = [any(part in listed for listed in known) for part in parts]
    # "Correct horse battery staple" is the passphrase that everyone knows.
    flags[0] = parts[:2] != ["correct", "horse"] and (flags[0] or bool(expression("descriptions").fullmatch(parts[0])))
    return sum(flags) > most * len(parts)


def _is_secret(value: str, kind: str, link: str | None, *, quoted: bool, closed: bool) -> bool:
    """Whether a value that follows a credential's name is one.

    `link` says how name and value are joined, and `closed` that the value ends its clause.
    """
    if len(value) < 3 or is_placeholder(value) or (not quoted and _CODE.fullmatch(value)):
        return False
    if kind == "pin":
        return bool(_PIN.fullmatch(value))
    if kind == "token":
        return is_random(value, 16 if link == "bare" else 8)
    digits = bool(re.search(r"\d", value))
    if link == "bare":
        return digits and len(value) >= 6 and not re.fullmatch(r"-.*|.* .*|\d+-[a-z-]+|[\d/.-]+-\d\d", value)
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


# --- Logins

_PAIR = re.compile(
    r"""["'`]?(?P<user>[\w.@+\\-]{1,64}+)["'`]?(?P<between> {0,2}[/|:] {0,2}|, ?|，| and | ?和 ?| - | )"""
    r"""["'`]?(?P<password>\[password removed\]|[!#-&(-_a-~]{3,100}+)""",
    re.ASCII,
)
_BEFORE_SLASH = re.compile(r"(?<![\w.+/:@-])(?=[\w.+@-]{1,64}+ / )", re.ASCII)
_PATH = re.compile(r"[/-].*|[\w.-]++/.*|\d+\?.*|[\w.-]+\.[a-z]{2,4}|v?\d+(?:\.\d+)+.*|\d{1,5}|.*@.*\.[a-z]+")


def logins(text: str, lower: str) -> Iterator[tuple[int, SensitiveSpan | None]]:
    """Find a user name and a password written as a pair: "login: ada / X", "账号密码：ada/X", "root:X".

    Yield where the user name starts, and the password, which is None if it has been removed already.
    """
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
            yield pair.start("user"), SensitiveSpan(start, start + len(password), "password")


def _is_password(password: str, pair: re.Match[str], opening: str | None) -> bool:
    """Whether the second of a pair is a password. The less the words before say, the more it must look like one."""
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
