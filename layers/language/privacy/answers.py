"""A credential sent alone, which only the question before it gives away."""

import re

from layers.language.privacy.detection import mark
from layers.language.privacy.findings import choice, expression, narrowed
from layers.language.privacy.passwords import is_placeholder, is_strong, is_talk

_LONGEST_ANSWER = 240
_QUESTION_REACH = 400  # from the end of the turn
_CODE = re.compile(r"\d{3,10}|\d{1,4}(?:[ -]\d{1,4}){1,7}|(?=.*\d)[A-Za-z\d]{3,8}(?:-[A-Za-z\d]{3,8}){0,7}")
_SENTENCE = re.compile(r"(?:[^.!?。？\n]|\.(?=\w))+[.!?。？]?")


def bare_answer(text: str) -> tuple[int, int] | None:
    """Where the value is, in a text that is no more than a value: "X", "Sure, it's X."."""
    if len(text) > _LONGEST_ANSWER:
        return None
    lower = narrowed(text).lower().rstrip()
    opening = expression("answer_openings", r"\s*(?:{}[\s,，.:!-]*){{0,3}}[\"'`“]?").match(lower)
    start = opening.end() if opening else 0
    value = expression("answer_closings", r"[\"'`”]?[\s,，.。]*(?:{}[.!。]?)?$").split(lower[start:])[0]
    is_phrase = re.fullmatch(r"[a-z]+(?: [a-z]+){2,23}", value) and not is_talk(value)
    is_value = re.fullmatch(r"[!-~]{3,}", value) or _CODE.fullmatch(value)
    return (start, start + len(value)) if is_value or is_phrase else None


def without_answered_secret(question: str, text: str) -> str:
    """With a mark for its value, if `text` is a bare answer and `question` asks for a credential."""
    span = bare_answer(text)
    request = span and _asked_for(question)
    if not span or not request:
        return text
    (start, end), (kind, is_plain) = span, request
    value = narrowed(text)[start:end]
    if is_placeholder(value) or re.fullmatch(r".+@.+\.[a-z]+|https?:.*|.*\?", value):
        return text
    if kind == "pin":
        fits = bool(_CODE.fullmatch(value))
    elif " " in value:
        fits = is_plain and (kind == "phrase" or (value.count(" ") >= 3 and not is_talk(value, most=0)))
    else:
        may_be_a_word = is_plain and kind != "token" and len(value) >= 6
        fits = is_strong(value) or (may_be_a_word and not is_talk(value.rstrip("!")))
    return text[:start] + mark("password" if kind == "phrase" else kind) + text[end:] if fits else text


def _asked_for(question: str) -> tuple[str, bool] | None:
    """The kind of credential that the turn asks to be told, and whether it asks plainly or only hints."""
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
