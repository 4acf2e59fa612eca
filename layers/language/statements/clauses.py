"""Splitting a sentence at its commas and conjunctions, where they join parts that can stand alone."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from layers.language.lexicon import fold, has_chinese
from layers.language.restatements import ENDING, is_telling
from layers.language.sentences import Span, is_question, is_request
from layers.language.statements.subjects import opening_subject

_JOINT = re.compile(
    r"(?:[,;]| [-–—])? (?:and|but|so|though|although) (?:also |then )?| [-–—] |[–—](?!\d)|[,;] "
    r"|(?:[，；]|(?<![ -~])[,;])(?:但是?|不过|而且|然后|可是|所以)?"
)
_I = re.compile(r"(?:i|we)\b|我")
_SPEAKER = re.compile(r"(?:i|we|my|our)\b|.{0,4}我")
_ANYONE = re.compile(r"(?:i|we|my|our|s?he|they|his|her|their|the|it|its|there)\b|.{0,4}[我他她]")
# With more, it is a list, and each joint costs a look at the rest.
MOST_JOINTS = 24


class KnownFact(NamedTuple):
    """What a sentence is known to state, in a card's words."""

    text: str
    value: str


class _Placed(NamedTuple):
    """A known fact, and where it stands in the sentence."""

    span: Span
    unsaid: str
    """The card's first words, if the sentence has them only once for several facts."""
    value: str


def has_joint(sentence: str) -> bool:
    return _JOINT.search(sentence) is not None


def split(sentence: str, facts: Iterable[KnownFact]) -> list[str]:
    """Split a sentence into clauses, each with the subject that it leaves unsaid.

    A part that cannot stand alone stays with another. Only `facts` can tell "I live in Oslo and work at Acme" from "I
    like salt and vinegar".
    """
    joints = [Span(*found.span()) for found in _JOINT.finditer(sentence)][:MOST_JOINTS]
    placed = [one for fact in facts if (one := _place(fact, sentence, joints))]
    clauses, start, unsaid = [], 0, ""
    for place, joint in enumerate(joints):
        left = Span(start, joint.start)
        right = Span(joint.end, joints[place + 1].start if place + 1 < len(joints) else len(sentence))
        if _are_apart(sentence, left, right, placed):
            clauses.append(_with_its_mark(unsaid + left.of(sentence), sentence))
            start, unsaid = right.start, _unsaid(sentence, clauses[-1], left, right, placed)
    return [*clauses, unsaid + sentence[start:]]


def _place(fact: KnownFact, sentence: str, joints: Sequence[Span]) -> _Placed | None:
    """Find a fact's words in the sentence, either whole or, after a joint, without their first words."""
    text, said = fact.text.rstrip(ENDING), fold(sentence)
    if (start := said.find(fold(text))) >= 0:
        return _Placed(Span(start, start + len(text)), "", fold(fact.value))
    for gap in re.finditer(" ", text):
        rest = fold(text[gap.end() :])
        for joint in joints:
            if said.startswith(rest, joint.end):
                return _Placed(Span(joint.end, joint.end + len(rest)), text[: gap.end()], fold(fact.value))
    return None


def _are_apart(sentence: str, left: Span, right: Span, placed: Sequence[_Placed]) -> bool:
    """Whether the parts on either side of a joint can each stand alone."""
    before, after = fold(left.of(sentence)), fold(right.of(sentence))
    begins_a_fact = any(right.start <= one.span.start < right.end for one in placed)
    if not begins_a_fact and any(one.span.start < left.end and right.start < one.span.end for one in placed):
        return all(_I.match(part) and is_telling(part) for part in (before, after))
    has_a_fact = any(left.start <= one.span.start < left.end for one in placed)
    if not (has_a_fact or _asks(before) or (_ANYONE.match(before) and is_telling(before))):
        return False
    if begins_a_fact or (_SPEAKER.match(after) and is_telling(after)):
        return True
    # The question mark after "rice and beans?" is the whole sentence's.
    is_set_off = has_a_fact and sentence[left.end : right.start].strip() != "and"
    return _asks(after.rstrip(ENDING)) or (is_set_off and is_question(sentence[right.start :]))


def _asks(words: str) -> bool:
    return is_question(words) or is_request(words)


def _with_its_mark(clause: str, sentence: str) -> str:
    return f"{clause}?" if is_question(clause) and is_question(sentence) else clause


def _unsaid(sentence: str, previous: str, left: Span, right: Span, placed: Sequence[_Placed]) -> str:
    """The words of the previous clause that the next one leans on."""
    fact = next((one for one in placed if one.span.start == right.start), None)
    words = right.of(sentence)
    if fact is None or fact.unsaid or _ANYONE.match(fold(words)):
        return fact.unsaid if fact else ""
    values = [one.value for one in placed if left.start <= one.span.start < left.end]
    if fact.value and values and fold(words).startswith(fact.value):  # "My son likes plums and figs"
        return previous[: max(fold(previous).find(values[-1]), 0)]
    subject = "" if words[0].isupper() else opening_subject(previous)
    return subject if has_chinese(subject) or not subject else f"{subject} "
