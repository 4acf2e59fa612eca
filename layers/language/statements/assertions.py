"""What a speaker asserts in their own voice, as against what they ask, order, suppose, quote or paste."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from layers.language.cues import Cue, cue, fold, has_chinese, plain
from layers.language.questions import is_question
from layers.language.sentences import Span, sentence_spans, trimmed, unwrapped
from layers.language.smalltalk import is_small_talk
from layers.language.statements.directives import is_for_one_reply
from layers.language.statements.endings import is_ending, says
from layers.language.statements.parsing import parse, spelled_out, standing_orders, without_opening

_FENCED = re.compile(r"```.*?(?:```|\Z)|^>[^\n]*|\[(?:photo|image):[^\]]*\]?", re.DOTALL | re.MULTILINE)
_QUOTED = re.compile(r"\"[^\"]*\"|(?<!\S)\"\w[^\"]*\Z|「[^」]*」|(?<!\w)'(?:[^'\n]|(?<=\w)'(?=\w))*'(?!\w)")
_CODE = re.compile(r"[{}]|[=!<>+]=|=>|->|\w\(\)|\);|</?\w+>|\w = \S|___|\?[a-z0-9]|^(?:#|//|--|\$ )")
_LETTERS = re.compile(r"[^\W_].*[^\W_]")
_CLAUSE_EDGES = " ,;:-–—"
_LONGEST_TITLE = 50
_GROUNDS = ("personal", "standing", "rule", "correction", "appointment", "telegraphic", "third_party", "taste")


def asserted_sentences(text: str, asked: str = "") -> list[str]:
    """The parts of one turn that might be lasting statements. `asked` is the question that the turn replies to."""
    found = []
    text = unwrapped(text)
    voiced = _own_voice(text)
    is_reply = any(_cue(key).is_in(plain(asked)) for key in ("asks_taste", "asks_fact"))
    for span in sentence_spans(voiced):
        sentence = span.of(voiced)
        for part in _asserted_parts(sentence):
            said = part.of(span.of(text))
            is_known = tells_an_ending(said) or tells_what_one_is(said)
            if (is_known or _might_last(part.of(sentence), is_reply)) and not is_small_talk(said):
                found.append(said)
        if _cue("hands_over").is_in(sentence) and not _is_standing(sentence):
            break
        is_reply = is_reply and not found and not is_question(sentence)
    return found


def tells_something(text: str) -> bool:
    """Whether a turn is more than small talk, questions, requests, and pasted code or quotations."""
    voiced = _own_voice(unwrapped(text))
    for span in sentence_spans(voiced):
        sentence = span.of(voiced)
        if _CODE.search(sentence) or not _LETTERS.search(sentence) or is_small_talk(sentence):
            continue
        if not _asks(sentence[_past_lead_in(sentence) :]) or any(_asserted_parts(sentence)):
            return True
    return False


def _cue(key: str) -> Cue:
    return cue("assertions", key)


def _own_voice(text: str) -> str:
    """The text folded, without its code and the words of others. Every character keeps its offset."""
    unfenced = _FENCED.sub(lambda match: "\n" * len(match[0]), fold(text))
    voiced = _QUOTED.sub(_unless_a_title, unfenced)
    # Folding turns Chinese stops into ASCII ones, which end a sentence only before a space.
    return "".join(was if was in "！？；" and now != "\n" else now for was, now in zip(text, voiced, strict=True))


def _unless_a_title(quoted: re.Match[str]) -> str:
    """A title or a name in quotation marks is part of the speaker's own sentence."""
    words = quoted[0]
    if words == quoted.string:  # nobody else is named, so the marks are decoration
        return f"\n{words[1:-1]}\n"
    is_speech = len(words) > _LONGEST_TITLE or cue("traits", "first_person").is_in(words) or words[-2] in ".!?。"
    is_named = len(words) <= _LONGEST_TITLE and _cue("before_a_title").is_in(quoted.string[: quoted.start()][-30:])
    return "\n" * len(words) if is_speech and not is_named else words


def _asserted_parts(sentence: str) -> Iterator[Span]:
    folded = fold(sentence)
    if _CODE.search(folded):
        return
    start = _past_lead_in(folded)
    body = folded[start:]
    if is_for_one_reply(spelled_out(without_opening(body))):
        yield from _asides(folded, start)
    elif parts := _order_and_reason(folded, start):
        yield from parts
    elif _is_standing(body):
        yield Span(start, len(folded))
    elif _cue("supposes").is_in(body) or _cue("reports").is_in(body):
        return
    elif _asks(body) or _cue("turns_to_asking").is_in(body):
        yield from _asides(folded, start)
    else:
        yield Span(start, len(folded))


def _order_and_reason(folded: str, start: int) -> list[Span]:
    """Each is judged alone, so that the reason neither narrows the order nor ends with it."""
    joint = next((found for found in cue("directives", "reason").matches(folded) if found.start() > start), None)
    if not joint or is_question(folded):
        return []
    order = Span(start, joint.end("last"))
    found = standing_orders(without_opening(order.of(folded)))
    is_apart = bool(found) and (found[0][1].withdraws or found[0][1].is_known)
    return [order, trimmed(folded, joint.end(), len(folded))] if is_apart else []


def _past_lead_in(folded: str) -> int:
    """Where the sentence proper begins. "Speaking of jazz, I love it" needs its lead-in, and keeps it."""
    lead_in = _cue("lead_in").at(folded)
    if not lead_in or _cue("points_back").at(folded, lead_in.end()):
        return 0
    return trimmed(folded, lead_in.end(), len(folded)).start


def _is_standing(folded: str) -> bool:
    order = without_opening(folded)
    if is_question(folded) and not _cue("polite_order").is_in(order):
        return False
    return any(map(cue("lasting", "standing").is_in, {folded, order})) or is_sure_order(order)


def is_sure_order(sentence: str) -> bool:
    """Its wording alone shows that it sets or withdraws a standing instruction."""
    orders = standing_orders(without_opening(sentence))
    return bool(orders) and (orders[0][1].is_known or parse(sentence)[0].only_ends)


def tells_an_ending(sentence: str) -> bool:
    return says("hint", sentence) and any(is_ending(claim.attribute) for claim in parse(sentence))


def tells_what_one_is(aside: str) -> bool:
    return _cue("as_what").at(plain(aside)) is not None


def _is_own_aside(aside: str, rest: str) -> bool:
    """ "As a doctor, what would you advise?" gives the assistant a part."""
    if not tells_what_one_is(aside) or _cue("as_a_part").is_in(rest):
        return False
    return _cue("about_oneself").is_in(rest) or not _cue("as_a_calling").is_in(aside)


def _asks(folded: str) -> bool:
    return is_question(folded) or _cue("task").at(folded) is not None


def _asides(folded: str, start: int) -> Iterator[Span]:
    """The runs of clauses in a question or an order where speakers tell something of themselves."""
    if handover := _cue("hands_over").matches(folded):
        folded = folded[: handover[0].start()]
    cuts = [match.end() for match in _cue("clause_break").matches(folded) if match.end() > start]
    clauses = [Span(*ends) for ends in pairwise([start, *cuts, len(folded)])]
    telling, marks = False, []
    for clause in clauses:
        words = clause.of(folded).strip()
        is_all = len(clauses) == 1
        if tells_what_one_is(aside := words.rstrip(_CLAUSE_EDGES)):
            telling = False
            marks.append(_is_own_aside(aside, folded[clause.end :]) and not is_all)
            continue
        telling = not (is_all or _opens_asking(words)) and (telling or _cue("tells").at(words) is not None)
        marks.append(telling)
    for tells, run in groupby(zip(marks, clauses, strict=True), key=lambda pair: pair[0]):
        if tells:
            spans = [span for _, span in run]
            yield _without_joints(folded, spans[0].start, spans[-1].end)


def _opens_asking(clause: str) -> bool:
    if _cue("tells").at(clause) and not has_chinese(clause):
        return _cue("task").at(clause) is not None
    return _asks(clause.rstrip(",")) or _cue("asking_clause").at(clause) is not None


def _without_joints(folded: str, start: int, end: int) -> Span:
    start, end = trimmed(folded, start, end)
    words = _cue("trailing_joint").blank(folded[start:end]).rstrip(_CLAUSE_EDGES + "?")
    return Span(start, start + len(words))


def _might_last(sentence: str, is_reply: bool) -> bool:
    folded = plain(sentence)
    if not _LETTERS.search(folded) or folded.endswith(":") or _cue("reaction").at(folded):
        return False
    if is_reply or has_chinese(folded) or any(cue("lasting", key).is_in(folded) for key in _GROUNDS):
        return True
    return _is_standing(folded) or cue("lasting", "third_party").is_in(spelled_out(folded))  # "She's allergic"
