"""Where a card's words begin and end. The reader's edges are not exact, so they move out to those of a clause."""

import re
from collections.abc import Sequence
from dataclasses import replace

from layers.language.cues import has_chinese
from layers.language.questions import is_question, is_request
from layers.language.sentences import Span, sentence_spans, trimmed
from layers.language.statements.kinds import Kind
from layers.language.statements.tags import Tagged

EDGES = " \n,;:，；：、–—"
# How far an edge may move. In a question, the rest of the clause is mostly what is asked.
REACH, REACH_IN_CHINESE, REACH_IN_A_QUESTION = 120, 14, 16

_BREAK = r"[;:](?!\d)|[，；：\n]| [-–—] |[–—](?!\d)|(?<=\]) "
_COMMA = r",(?!\d)"
_AND = r"(?:and|but|so|because|although|though|which|since)\b"
_I, _MY = r"(?:i|im|ive|we)\b", r"(?:my|our)\b"
_SUBJECT = rf"(?:{_I}|{_MY}|(?:it|its|s?he|they|you|there|that[’']?s)\b)"
_JOINT = re.compile(rf"(?i){_BREAK}|{_COMMA}| {_AND}")
_AFTER_A_JOINT = re.compile(rf"(?i)(?:{_BREAK}|{_COMMA}|\b{_AND})\s*\Z")
_CLAUSE_BEGINS = re.compile(rf"(?i){_BREAK}|{_COMMA}| (?={_AND} {_SUBJECT})")
_CLAUSE_ENDS = re.compile(rf"(?i){_BREAK}|{_COMMA} ?(?:{_SUBJECT}|(?!and){_AND})|,? {_AND} {_SUBJECT}")
_MAY_END_BEFORE = re.compile(rf"(?i),? (?:{_AND}|{_SUBJECT})")
_OPENS_WITH_I = re.compile(rf"(?i)(?:{_AND} )?{_I}")
_OPENS_WITH_MY = re.compile(rf"(?i){_MY}")
# "It isn't true that I ski" must not become "I ski".
_GOVERNS = re.compile(rf"(?i)\b{_I}|\bn(?:ot|ever)\b|n[’']t\b|\b(?:that|if|whether) \Z")
# "So Young" is a name, and "O-" a blood group.
_DANGLING = re.compile(rf"^(?:(?:and|but|so) |(?:And|But|So) (?=I\b|[a-z])|[-–—] )|,? {_AND}$| [-–—]$")
_STOPS = re.compile(r"[.!。！…]*")


def rejoined(text: str, tagged: Sequence[Tagged]) -> list[Tagged]:
    """A claim that begins in the middle of a phrase is a piece of the one before it."""
    whole = list(tagged[:1])
    for one in tagged[1:]:
        last, sentence = whole[-1], sentence_of(text, one)
        if last.span.end > sentence.start and not has_chinese(sentence.of(text)) and not _may_begin(text, one):
            flags = last.flags | (one.flags & {"change", "fix"})
            whole[-1] = replace(last, span=Span(last.span.start, one.span.end), flags=flags)
        else:
            whole.append(one)
    return whole


def sentence_of(text: str, tagged: Tagged) -> Span:
    """A rule may run over several."""
    spans = [span for span in sentence_spans(text) if span.start < tagged.span.end and tagged.span.start < span.end]
    return Span(spans[0].start, spans[-1].end)


def own_words(text: str, tagged: Tagged, every: Sequence[Tagged]) -> str:
    """`every` are the turn's claims, none of whose words it takes."""
    span, sentence = tagged.span, sentence_of(text, tagged)
    earliest = max([sentence.start, *(one.span.end for one in every if one.span.end <= span.start)])
    latest = min([sentence.end, *(one.span.start for one in every if one.span.start >= span.end)])
    first = max([earliest, *(one.end() for one in _CLAUSE_BEGINS.finditer(text, earliest, span.start))])
    last = _end_of_clause(text, tagged, latest)
    clause = Span(first, last).of(text)
    reach = REACH_IN_CHINESE if has_chinese(text) else REACH_IN_A_QUESTION if _asks(clause) else REACH
    reach = 0 if clause.endswith("?") else reach
    lead_in = Span(first, span.start).of(text)
    is_needed = not _may_begin(text, tagged) or (_GOVERNS.search(lead_in) and not _after_a_joint(text, span.start))
    start = first if is_needed and len(lead_in) <= reach else span.start
    end = last if last - span.end <= reach else span.end
    stops = _STOPS.match(text, end)
    words = trimmed(text, start, stops.end() if stops else end).of(text).strip(EDGES)
    return _DANGLING.sub("", words) or span.of(text)


def _may_begin(text: str, tagged: Tagged) -> bool:
    """ "My wife Anna" can stand alone, wherever it is said. "My favourites", after "some of", cannot."""
    start = tagged.span.start
    if _OPENS_WITH_I.match(text, start) or (tagged.kind == Kind.RELATION and _OPENS_WITH_MY.match(text, start)):
        return True
    return _after_a_joint(text, start)


def _after_a_joint(text: str, start: int) -> bool:
    return bool(_AFTER_A_JOINT.search(text[max(start - 16, 0) : start]) or _JOINT.match(text, max(start - 1, 0)))


def _end_of_clause(text: str, tagged: Tagged, latest: int) -> int:
    """A list runs on past its commas."""
    end = tagged.span.end
    if _MAY_END_BEFORE.match(text, end) and tagged.part("value"):
        return end
    for joint in _JOINT.finditer(text, end, min(latest, end + REACH)):
        rest = text[joint.end() : latest].strip()
        if _CLAUSE_ENDS.match(text, joint.start()) or _asks(rest):
            return joint.start()
    return latest


def _asks(words: str) -> bool:
    return is_question(words) or is_request(words)
