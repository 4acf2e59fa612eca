"""Turns that state something only together with the question before them: a bare answer, and a firm no."""

from dataclasses import replace

from layers.language import lexicon
from layers.language.cues import has_chinese
from layers.language.questions import is_question
from layers.language.smalltalk import is_small_talk, is_yes_or_no
from layers.language.statements.claim import Claim, Marker
from layers.language.statements.grammar import FILE, first_shape, phrase, without
from layers.language.statements.kinds import Kind
from layers.language.statements.parsing import parse, spelled_out
from layers.language.statements.subjects import read_subject

LONGEST_ANSWER = 80
LONGEST_REFUSAL = 160
ANSWERED = " — "
_END = " .!?。"


def with_question(question: str, answer: str) -> str:
    return f"{question}{ANSWERED}{answer}"


def read_reply(answer: str, question: str) -> Claim | None:
    asked, said = spelled_out(question).strip(_END), spelled_out(answer).strip(_END)
    text = with_question(question, answer)
    if phrase("firm_refusal").search(said) and phrase("offer").search(asked) and len(said) <= LONGEST_REFUSAL:
        offered = without("offer", asked)
        return Claim(text, attribute="wants", value=offered, stance=-1, kind=Kind.CONSTRAINT, marker=Marker.CHANGE)
    if not _is_bare(answer, said) or phrase("passing_question").search(asked):
        return None
    return _completed(text, without("question_opening", asked), said, is_yes_or_no(answer))


def is_denial(answer: str) -> bool:
    return bool(phrase("negation").search(spelled_out(answer)) or phrase("bare_no").search(answer))


def _is_bare(answer: str, said: str) -> bool:
    if len(said) > LONGEST_ANSWER or is_question(answer) or phrase("no_answer").search(said):
        return False
    if is_yes_or_no(answer):
        return True
    is_a_sentence = read_subject(said) is not None and not phrase("answer_opening").match(said)[0]  # type: ignore[index]
    return not is_a_sentence and not is_small_talk(answer)


def _completed(text: str, asked: str, said: str, is_yes_no: bool) -> Claim | None:
    if not (found := first_shape("question", asked)):
        return None
    groups = {name.rstrip("0123456789"): words for name, words in found.groupdict().items() if words is not None}
    if is_yes_no or "other" in groups:
        is_open = bool(phrase("open_question").search(asked))
        if is_open == is_yes_no:  # "yes" answers no "where", and a musing no "do you"
            return None
        return Claim(
            text,
            value=asked if is_yes_no else f"{asked} {said}",
            stance=-1 if is_yes_no and is_denial(said) else 1,
            kind=Kind.PROFILE,
        )
    shape, attribute = next(iter(groups.items()))
    value = phrase("answer_opening").sub("", said, count=1) or said
    sentence = lexicon.table(FILE)["completions"][shape].format(attribute=attribute, answer=value)
    claim = parse(f"我的{attribute}是{value}" if shape == "my" and has_chinese(attribute) else sentence)[0]
    return replace(claim, text=text, kind=claim.kind or Kind.PROFILE)
