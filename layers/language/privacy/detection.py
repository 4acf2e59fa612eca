"""Running all the detectors of sensitive data on a text, and on an answer to a question for a credential."""

import re
from collections.abc import Collection, Iterator

from layers.language.privacy import commands, numbers, passwords, tables, tokens
from layers.language.privacy.findings import SensitiveSpan, choice, expression, matches_at, narrowed
from layers.language.privacy.passwords import is_placeholder, is_strong, is_talk

# --- Detecting and masking

PERSONAL_KINDS = ("phone", "email", "national_id", "health")
_EMAIL = re.compile(r"(?<![\w.%+*-])[\w.%+-]{1,64}+@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}", re.ASCII)
_NOT_EMAIL = re.compile(r"git@.*|.*\.(?:png|jpe?g|gif|svg|webp)")


def credentials(text: str) -> list[SensitiveSpan]:
    """Find every password, token, key and card number in a text. The spans may overlap."""
    text = narrowed(text)
    lower = text.lower()
    names = matches_at(expression("secret_stems"), lower, "secret_signs")
    pairs = dict(passwords.logins(text, lower))
    return [
        *tokens.private_keys(text),
        *tokens.tokens(text, lower),
        *tokens.seed_phrases(lower),
        *tokens.recovery_secrets(text, lower),
        *commands.passwords_in_formats(text, lower),
        *commands.secrets_in_commands(text),
        *commands.cookies(text, lower),
        *tables.secrets_in_tables(text, names),
        *filter(None, pairs.values()),
        # What follows "user / password:" is the user's name.
        *(found for found in passwords.named_secrets(text, lower, names) if found.start not in pairs),
        *passwords.passwords_named_after(text, lower),
        *(numbers.cards(text) if numbers.has_long_number(text) else ()),
    ]


def personal_data(text: str, kinds: Collection[str]) -> Iterator[SensitiveSpan]:
    """Find personal data of the given kinds. Of health, only the first mention is found."""
    text = narrowed(text)
    if "email" in kinds and "@" in text:
        addresses = (found for found in _EMAIL.finditer(text) if not _NOT_EMAIL.fullmatch(found[0]))
        yield from (SensitiveSpan(*found.span(), "email") for found in addresses)
    if ("national_id" in kinds or "phone" in kinds) and numbers.has_long_number(text):
        yield from numbers.national_ids(text) if "national_id" in kinds else ()
        yield from numbers.phones(text) if "phone" in kinds else ()
    if "health" in kinds:
        lower = text.lower()
        if found := expression("health_en", r"\b{}\b").search(lower) or expression("health_zh").search(lower):
            yield SensitiveSpan(*found.span(), "health")


def mark(kind: str) -> str:
    """Return the text that takes the place of a removed value."""
    return f"[{kind.replace('_', ' ')} removed]"


def masked(kind: str, identifier: str) -> str:
    """Mask an identifier, leaving enough for its owner to know it: 138****5678, a***@example.com."""
    if kind == "email":
        return f"{identifier[0]}***@{narrowed(identifier).rpartition('@')[2]}"
    places = [place for place, character in enumerate(identifier) if character.isalnum()]
    head = 3 if kind == "phone" and len(places) >= 11 else 0
    hidden = set(places[head : -4 if len(places) >= 9 else -2])
    return "".join("*" if place in hidden else character for place, character in enumerate(identifier))


# --- A credential sent alone, which only the question before it gives away

_LONGEST_ANSWER = 240
_QUESTION_REACH = 400  # from the end of the message
_NUMERIC_CODE = re.compile(r"\d{3,10}|\d{1,4}(?:[ -]\d{1,4}){1,7}|(?=.*\d)[A-Za-z\d]{3,8}(?:-[A-Za-z\d]{3,8}){0,7}")
_SENTENCE = re.compile(r"(?:[^.!?。？\n]|\.(?=\w))+[.!?。？]?")


def bare_answer(text: str) -> tuple[int, int] | None:
    """Find the value in a text that is no more than a value, such as "X" or "Sure, it's X."."""
    if len(text) > _LONGEST_ANSWER:
        return None
    lower = narrowed(text).lower().rstrip()
    opening = expression("answer_openings", r"\s*(?:{}[\s,，.:!-]*){{0,3}}[\"'`“]?").match(lower)
    start = opening.end() if opening else 0
    value = expression("answer_closings", r"[\"'`”]?[\s,，.。]*(?:{}[.!。]?)?$").split(lower[start:])[0]
    is_phrase = re.fullmatch(r"[a-z]+(?: [a-z]+){2,23}", value) and not is_talk(value)
    is_value = re.fullmatch(r"[!-~]{3,}", value) or _NUMERIC_CODE.fullmatch(value)
    return (start, start + len(value)) if is_value or is_phrase else None


def without_answered_secret(question: str, text: str) -> str:
    """Replace the value with a mark, if `text` is a bare answer and `question` asks for a credential."""
    span = bare_answer(text)
    request = span and _asked_for(question)
    if not span or not request:
        return text
    (start, end), (kind, is_plain) = span, request
    value = narrowed(text)[start:end]
    if is_placeholder(value) or re.fullmatch(r".+@.+\.[a-z]+|https?:.*|.*\?", value):
        return text
    if kind == "pin":
        fits = bool(_NUMERIC_CODE.fullmatch(value))
    elif " " in value:
        fits = is_plain and (kind == "phrase" or (value.count(" ") >= 3 and not is_talk(value, most=0)))
    else:
        may_be_a_word = is_plain and kind != "token" and len(value) >= 6
        fits = is_strong(value) or (may_be_a_word and not is_talk(value.rstrip("!")))
    return text[:start] + mark("password" if kind == "phrase" else kind) + text[end:] if fits else text


def _asked_for(question: str) -> tuple[str, bool] | None:
    """Return the kind of credential that a message asks for, and whether it asks plainly or only hints."""
    for sentence in reversed(_SENTENCE.findall(narrowed(question[-_QUESTION_REACH:]).lower())):
        if expression("no_requests").search(sentence):
            continue
        for name in choice("requested").finditer(sentence):
            before, after = sentence[: name.start()].lstrip(), sentence[name.end() :]
            is_prompt = len(before) <= 24 and re.fullmatch(r"(?:,? please)?[:?？] *", after)
            is_request = expression("before_requests").search(before) or expression("after_requests").match(after)
            is_plain = bool(is_prompt or is_request)
            if (is_plain or expression("before_hints").search(before)) and not expression("not_requested").match(after):
                return str(name.lastgroup), is_plain
    return None
