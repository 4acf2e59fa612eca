"""What two sentences must share to count as one. Words decide: "before work" and "after work" embed alike."""

import re
from collections.abc import Iterator
from functools import lru_cache

from layers.language.cues import HAN, Cue, cue, fold, has_chinese, plain
from layers.language.questions import is_question
from layers.language.sentences import sentence_spans
from layers.language.statements.voice import voice_of
from layers.language.terms import terms

LONGEST_DOING = 120
_WORD = re.compile(rf"[{HAN}]|[^\W_{HAN}]+(?:[.,:'/-][^\W_{HAN}]+)*|[^\s\w.,;:!?'\"()…。、–—]")
_ONGOING = re.compile(r"\bhave (?:\w+ly |also )?been (\w+)ing\b")
_CAPITAL = re.compile(r"(?<=\S )A\b")


def gist(text: str) -> tuple[str, ...]:
    """A sentence's words without those that only colour it. They are not stemmed: anime is not animals.

    Their order counts, except that a phrase may move from one end to the other: "On Fridays I swim".
    """
    words = plain(_CAPITAL.sub("capital-a", text))  # a vitamin or a grade, and no article
    words = _ONGOING.sub(r"\1", _replaced(_replaced(words, "disliking", "not like"), "liking", "like"))
    kept = _WORD.findall(_cue("filler").blank(words))
    if has_chinese(text):  # with no spaces, a turned phrase cannot be told from another word: 牛奶, 奶牛
        return tuple(kept)
    return min((tuple(kept[start:] + kept[:start]) for start in range(len(kept))), default=(words,))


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


def _replaced(words: str, key: str, by: str) -> str:
    for found in reversed(_cue(key).matches(words)):
        words = f"{words[: found.start()]} {by} {words[found.end() :]}"
    return " ".join(words.split())


def _own_statements(text: str) -> Iterator[str]:
    """Its sentences that are neither asked nor quoted. What follows a colon at the end of a line was pasted."""
    voice = voice_of(text)
    for span in sentence_spans(voice.text):
        sentence = span.of(voice.text)
        if sentence.endswith((":", "：")):
            return
        if not is_question(sentence) and not voice.is_quoted(span):
            yield sentence


def _cue(key: str) -> Cue:
    return cue("recurring", key)
