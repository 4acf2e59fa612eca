"""Card, identity, account and phone numbers, told from other numbers by their checks and by the words before them."""

import re
from collections.abc import Iterator

import phonenumbers
from stdnum import iban, luhn
from stdnum.cn import ric
from stdnum.us import ssn

from layers.language.privacy.findings import SensitiveSpan, choice, expression


def _standing_alone(shape: str) -> re.Pattern[str]:
    """Compile a shape so that it matches no piece of a longer number, a decimal, a path, a UUID or a hash."""
    return re.compile(rf"(?<![\w/*+])(?<!\w-)(?<!\d\.)(?:{shape})(?![\w*@]|-\w|\.\d)", re.ASCII)


_CARD = _standing_alone(r"\d{13,19}|\d{4}([ .-])\d{4}\1\d{4}\1\d{4}(?:\1\d{3})?|\d{4}([ -])\d{6}\2\d{4,5}")
_BIRTHDAY = re.compile(r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])\d{3}[\dX]")
_IDENTITY = _standing_alone(
    r"\d{6} ?\d{8} ?\d{3}[\dXx]|\d{15}|\d{3}[ -]\d\d[ -]\d{4}"
    r"|[A-Z]{0,2}\d{6,12}[A-Z]?|[A-Z]{2}(?: \d\d){3} [A-D]|\d{3} \d{3} \d{3,4}"
)
_IBAN = _standing_alone(r"[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?")
_PHONE = _standing_alone(r"\+?(?:\d{1,3}[ -]?)?(?:\(\d{1,4}\)[ -]?)?\d(?:[ .-]?\d){5,13}")
_NOT_PHONE = re.compile(r"\d{4}([.-])\d\d?\1\d\d?(?: \d+)?|\d\d?([.-])\d\d?\2\d{4}|\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}")
_AMERICAN = re.compile(r"(?:1[ .-]?)?(?:\([2-9]\d\d\)[ -]?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}")
_CHINESE = re.compile(r"(?:86[ -]?)?1\d\d[ -]?\d{4}[ -]?\d{4}|\(?0\d{2,3}[ )-]+\d{4}[ -]?\d{3,4}")
_CLAUSE_BREAK = re.compile(r"[\d。!?？;；，,\n]|(?<!\bno)\.")
_CUE_REACH = 40
_MANY_DIGITS = re.compile(r"\d(?:[ .()-]{0,2}\d){5}", re.ASCII)


def has_long_number(text: str) -> bool:
    return bool(_MANY_DIGITS.search(text))


def cards(text: str) -> Iterator[SensitiveSpan]:
    """Find payment card numbers, and a security code that follows one."""
    for found in _CARD.finditer(text):
        digits, cue = _digits(found[0]), _cue(found)
        if cue == "other":
            continue
        if found[1] and len(digits) == 19 and not _is_card(digits) and _is_card(digits[:16]):
            yield SensitiveSpan(found.start(), found.end() - 4, "card")
            yield SensitiveSpan(found.end() - 3, found.end(), "pin")
        elif cue == "card" or (cue != "id" and _is_card(digits)):
            yield SensitiveSpan(*found.span(), "card")


def national_ids(text: str) -> Iterator[SensitiveSpan]:
    """Find identity numbers and IBANs."""
    for found in _IDENTITY.finditer(text):
        cue, number = _cue(found), found[0]
        if cue == "id" or (cue != "other" and (_is_resident_id(number) or _is_ssn(number))):
            yield SensitiveSpan(*found.span(), "national_id")
    for found in _IBAN.finditer(text):
        for number in (found[0], found[0].rpartition(" ")[0]):  # a word in capitals may follow
            if iban.is_valid(number, check_country=False):
                yield SensitiveSpan(found.start(), found.start() + len(number), "national_id")


def phones(text: str) -> Iterator[SensitiveSpan]:
    for found in _PHONE.finditer(text):
        if len(_digits(found[0])) < 7 or _NOT_PHONE.fullmatch(found[0]):
            continue
        cue = _cue(found)
        if cue == "phone" or (cue != "other" and _is_phone(found[0])):
            yield SensitiveSpan(*found.span(), "phone")


def _cue(number: re.Match[str]) -> str | None:
    """Return what the nearest words before a number say it is, with no other number or clause in between."""
    before = number.string[max(0, number.start() - _CUE_REACH) : number.start()]
    clause = _CLAUSE_BREAK.split(before.lower().replace("_", " ").rstrip())[-1]
    cues = [cue.lastgroup for cue in choice("cues").finditer(clause)]
    return cues[-1] if cues else None


def _digits(number: str) -> str:
    return re.sub(r"\D", "", number)


def _is_card(digits: str) -> bool:
    return bool(expression("card_issuers").fullmatch(digits)) and luhn.is_valid(digits) and not _is_resident_id(digits)


def _is_resident_id(number: str) -> bool:
    """Whether it is a Chinese resident id. `ric.is_valid` also wants a known county, and cards outlive counties."""
    number = number.replace(" ", "").upper()
    return bool(_BIRTHDAY.fullmatch(number)) and ric.calc_check_digit(number) == number[-1]


def _is_ssn(number: str) -> bool:
    return number.count("-") == 2 and ssn.is_valid(number)


def _is_phone(number: str) -> bool:
    """Whether a number is a phone's without a cue: it has a country code, or is written as in America or China."""
    region = "US" if _AMERICAN.fullmatch(number) else "CN" if _CHINESE.fullmatch(number) else None
    if not region and not number.startswith("+"):
        return False
    try:
        parsed = phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return False
    return phonenumbers.is_valid_number(parsed) if region == "CN" else phonenumbers.is_possible_number(parsed)
