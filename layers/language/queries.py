"""Reading a query: its intent, its words without filler, and what a follow-up borrows from earlier messages."""

import re
from collections.abc import Iterator, Sequence
from enum import Flag, auto

from layers.language import lexicon
from layers.language.entities import find_entities
from layers.language.lexicon import HAN, Cue, cue, excerpt, fold, plain
from layers.language.sentences import is_question, is_request, sentence_spans, sentences
from layers.language.smalltalk import is_small_talk

_WORD = re.compile(rf"[{HAN}]+|[^\W{HAN}]+(?:['.-][^\W{HAN}]+)*")
_SEPARATORS = re.compile(r"[\s,.!:;。、…~—-]*")
_LONGEST_TO_CLEAN = 6000  # beyond this it is a pasted document, and filler is the least of it
_LONGEST_FOLLOW_UP = 120
_MOST_OWN_WORDS = 4
_LONG_STORY = 200
_LARGEST_REQUEST_SHARE = 0.3
_MESSAGES_BACK = 4
_MESSAGE_LENGTH = 600
_MOST_NAMES = 3
_MOST_BORROWED = 6
_LONGEST_BORROWED = 40


class Intent(Flag):
    """What a query wants. Each member has a cue of its name in data/queries.toml."""

    RESUME = auto()  # wants the last conversation back
    ADVICE = auto()  # wants a recommendation, a plan or a choice
    WHEN = auto()  # wants a time, a duration or an order of events
    ASSISTANT_SAID = auto()  # wants something that the assistant said earlier
    PAST = auto()  # wants how things were before they changed
    RECOLLECTION = auto()  # wants what happened
    TASTES = auto()  # wants what the user likes, of any kind
    PROFILE = auto()  # wants whatever is known of the user


def read_intent(text: str) -> Intent:
    folded = plain(excerpt(text))
    intent = Intent(0)
    for name, member in Intent.__members__.items():
        if _cue(name.lower()).is_in(folded):
            intent |= member
    if Intent.RESUME in intent:  # "our last chat" is then the whole of it, not one answer
        intent &= ~Intent.ASSISTANT_SAID
    if Intent.ADVICE in intent and not _cue("advice").is_in(_cue("past_advice").blank(folded)):
        intent &= ~Intent.ADVICE
    return intent


def clean_query(text: str) -> str:
    """Strip filler and framing from a query. One that holds nothing else comes back as it is."""
    if len(text) > _LONGEST_TO_CLEAN:
        return text
    query = _after_rambling(" ".join(text.split()))
    kept = (_unframed(span.of(query)) for span in sentence_spans(query) if not _is_pleasantry(span.of(query)))
    return " ".join(filter(_WORD.search, kept)) or text.strip() or text


def buried_request(query: str) -> str:
    """Return what a long message asks at either end, if the rest would drown it, or else "".

    A request with no topic of its own, such as "What should I do?", needs the rest.
    """
    if len(query.encode()) < _LONG_STORY:  # in bytes, since a Chinese character says as much as three letters
        return ""
    every = sentences(query)
    for sentence in [*reversed(every[-2:]), *every[:1]]:
        is_brief = len(sentence) < _LARGEST_REQUEST_SHARE * len(query)
        if is_brief and (_asks(sentence) or Intent.ADVICE in read_intent(sentence)) and _topic_words(sentence):
            return sentence
    return ""


def is_follow_up(text: str) -> bool:
    """Whether a query leans on the messages before it for what it is about."""
    if len(text) > 2 * _LONGEST_FOLLOW_UP:
        return False
    query = clean_query(text)
    folded = plain(query)
    if len(folded) > _LONGEST_FOLLOW_UP or _cue("resume").is_in(folded):
        return False
    if _cue("bare_question").at(folded):
        return True
    if is_small_talk(text):
        return False
    if _cue("continuation").at(folded):
        return len(_topic_words(query)) <= _MOST_OWN_WORDS
    pointers = _cue("pointer").matches(_cue("empty_pointer").blank(folded))
    return bool(pointers) and not _has_antecedent(query, pointers[0])


def has_third_person(text: str) -> bool:
    return _cue("third_person").is_in(plain(excerpt(text)))


def complete_query(text: str, earlier: Sequence[str]) -> str:
    """Add to a follow-up the names and topic words that it leans on. `earlier` is the conversation, oldest first."""
    if not is_follow_up(text):
        return text
    own = fold(text)
    known = set(_WORD.findall(own))
    borrowed: dict[str, str] = {}
    for word in _earlier_words(earlier):
        key = fold(word)
        if key not in known and (key.isascii() or key not in own) and len(word) <= _LONGEST_BORROWED:
            borrowed.setdefault(key, word)
            known.update(_WORD.findall(key))
    return " ".join([text, *list(borrowed.values())[:_MOST_BORROWED]])


def _after_rambling(query: str) -> str:
    """Return what follows a marker such as "my question is", if that names a topic."""
    markers = _cue("real_question").matches(fold(query))
    if not markers:
        return query
    rest = query[markers[-1].end() :]
    return rest if _topic_words(rest[:_MESSAGE_LENGTH]) else query


def _is_pleasantry(sentence: str) -> bool:
    return is_small_talk(sentence) or _cue("preamble").at(fold(sentence)) is not None


def _unframed(sentence: str) -> str:
    """Strip a sentence's filler, and the frames at its ends such as "do you remember"."""
    folded = fold(sentence)
    start = _past_separators(folded, 0) if folded[0] in ",:;。、" else 0
    while frame := _cue("opening_frame").at(folded, start):
        start = _past_separators(folded, frame.end())
    if closing := _cue("closing_frame").matches(folded):
        end = len(folded[: closing[0].start()].rstrip(", "))
        # A final 吗 belongs to the question, unless it closed a frame such as 你还记得.
        if closing[0][0] != "吗" or _cue("asking_frame").is_in(folded[:start]):
            sentence, folded = (whole[:end] + whole[closing[0].end() :] for whole in (sentence, folded))
    pieces = []
    for filler in _cue("filler").matches(folded):
        if filler.start() >= start:
            pieces.append(sentence[start : filler.start()])
            start = filler.end()
    return "".join([*pieces, sentence[start:]]).strip()


def _past_separators(folded: str, position: int) -> int:
    separators = _SEPARATORS.match(folded, position)
    return separators.end() if separators else position


def _has_antecedent(query: str, pointer: re.Match[str]) -> bool:
    """Whether the query itself names what its first pronoun stands for, or says enough to be searched as it is."""
    before = query[: pointer.start()]
    if find_entities(before) or len(_topic_words(before)) >= 2 or _cue("own_subject").is_in(fold(before)):
        return True
    return pointer[0] not in lexicon.words("queries", "people") and len(_topic_words(query)) > _MOST_OWN_WORDS


def _earlier_words(earlier: Sequence[str]) -> Iterator[str]:
    """Yield words from the latest messages, back to a question that stood alone: that is where the topic was set."""
    messages: list[str] = []
    for message in reversed(earlier[-_MESSAGES_BACK:]):
        message = message[:_MESSAGE_LENGTH]
        if is_small_talk(message):
            continue
        messages.append(clean_query(message))
        if _asks(message) and not is_follow_up(message):
            break
    # A question names its topic in fewer words than its answer does.
    messages.sort(key=lambda message: not _asks(message))
    yield from list(dict.fromkeys(name for message in messages for name in find_entities(message)))[:_MOST_NAMES]
    for message in messages[:2]:
        yield from _topic_words(message)


def _asks(message: str) -> bool:
    return is_question(message) or is_request(message)


def _topic_words(text: str) -> list[str]:
    stop_words = lexicon.words("queries", "stop_words")
    folded = _cue("function_word").blank(fold(text))
    found = [word for word in _WORD.finditer(folded) if word[0].split("'")[0] not in stop_words]
    return [text[word.start() : word.start() + len(word[0].removesuffix("'s"))] for word in found]


def _cue(key: str) -> Cue:
    return cue("queries", key)
