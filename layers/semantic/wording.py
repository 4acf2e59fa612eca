"""What two reports of a habit must share. Words decide: "before work" and "after work" embed alike."""

from collections.abc import Iterator
from functools import lru_cache

from layers.language import joints
from layers.language.cues import Cue, cue, fold, has_chinese, plain
from layers.language.questions import is_question
from layers.language.sentences import sentence_spans
from layers.language.smalltalk import is_small_talk
from layers.language.statements.voice import voice_of
from layers.language.terms import terms

LONGEST_DOING = 120


@lru_cache(maxsize=1024)
def doings(text: str) -> tuple[str, ...]:
    """The short sentences of a turn in which its speaker reports, in their own voice, something that they did."""
    return tuple(
        sentence
        for sentence in _own_statements(text)
        if len(sentence) <= LONGEST_DOING
        and (_cue("doing").at(plain(sentence)) or _cue("unsaid_subject").at(plain(sentence)))
        and not _cue("no_doing").is_in(plain(sentence))
        and activity(sentence)
    )


def timeless(sentence: str) -> str:
    return " ".join(_cue("occasion").blank(fold(sentence)).split()).strip(" ,.!。")


def activity(sentence: str) -> frozenset[str]:
    """What was done, whenever it was and in whichever tense it is told."""
    return frozenset(_telling_terms(_cue("light").blank(timeless(sentence))))


def _telling_terms(words: str) -> Iterator[str]:
    # Chinese verbs split (游了个泳), so characters count and their pairs do not.
    yield from (term for term in terms(words) if len(term) == 1 or not has_chinese(term))
    yield from (found[0] for found in _cue("telling").matches(words))


def _own_statements(text: str) -> Iterator[str]:
    """Its sentences that are neither asked nor quoted. What follows a colon at the end of a line was pasted."""
    voice = voice_of(text)
    for span in sentence_spans(voice.text):
        sentence = span.of(voice.text)
        if sentence.endswith((":", "：")):
            return
        if not voice.is_quoted(span):
            yield from (_past_pleasantries(one) for one in joints.split(sentence, []) if not is_question(one))


def _past_pleasantries(clause: str) -> str:
    opening, _, rest = clause.partition(", ")
    return rest if rest and is_small_talk(opening) else clause


def _cue(key: str) -> Cue:
    return cue("recurring", key)
