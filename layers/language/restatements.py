"""Finding where a text states a known fact, in its words or in others, and cutting that out."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any
from xml.sax.saxutils import escape

from layers.language import lexicon
from layers.language.lexicon import HAN, fold, has_chinese
from layers.language.sentences import sentence_spans, sentences
from layers.language.statements.claim import ANSWERED
from layers.language.statements.grammar import without
from layers.language.terms import terms

# --- Cutting a statement out of texts that hold it

ENDING = ".!?。！？…;；,， \n"
# Marks where words were cut, until the space around them is closed up. No stored text has it.
_HOLE = "\0"
_EMPTIED_LINE = re.compile(r"^[ \t]*\0[\0 \t]*\n", re.M)
_HOLES = re.compile(r"(?<![ \t])[ \t]+\0[\0 \t]*$|(?<!\S)\0[\0 \t]*|\0", re.M)
MODALS = r"\b(?:can|could|may|might|must|should|will|would)\b"
# What rotations the "I live in York" that follows it into a supposition or a question.
SUPPOSING = r"(?:\b(?:if|unless|whether)|如果|要是|假如)\s*"
_NOT_ASSERTED = rf"(?:{SUPPOSING}|(?:{MODALS}|\bdo) +)(?=i\b|我)"
_ESCAPED = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
# A phrase begins after a gap, after an escape of JSON's, or with 我, which begins a clause though nothing marks it.
_START = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4})|(?=我))"
_END = r"[了的啊呀吗呢吧啦哦]*(?![^\W_])"
# With fewer terms a phrase is "Yes" or "York", which elsewhere means something else.
FEWEST_TERMS, FEWEST_TERMS_IN_CHINESE = 2, 4


class Phrases:
    """Finds the telling sentences of some texts in other texts, whatever their case, spacing or XML or JSON form."""

    def __init__(self, texts: Iterable[str], *, sparing: Iterable[str] = (), within_runs: bool = False) -> None:
        """A text of `sparing` is left whole. `within_runs` finds a phrase in a longer run of Chinese too."""
        self.telling = {one for text in texts for one in _units(text) if is_telling(one)}
        start, end = (f"(?:{_START}|(?<=[{HAN}]))", f"(?:{_END}|(?=[{HAN}]))") if within_runs else (_START, _END)
        ending = f"[{re.escape(ENDING.strip())}]*"
        spared = _either({one for text in sparing for one in _units(text)})
        sought = _either(self.telling)
        spared = f"{spared}|{_NOT_ASSERTED}(?:{sought})"
        self._pattern = re.compile(f"(?P<spared>{spared}){_END}|{start}(?:{sought}){end}{ending}", re.I)

    def cut(self, text: str) -> str:
        """Return the text without the phrases."""
        left = self._pattern.sub(lambda found: found[0] if found["spared"] else _HOLE, text)
        return text if left == text else _closed_up(left)


def cut_within(value: Any, cut: Callable[[str], str]) -> Any:
    """Apply `cut` to every string of a JSON value."""
    if isinstance(value, dict):
        return {key: cut_within(one, cut) for key, one in value.items()}
    if isinstance(value, list):
        return [cut_within(one, cut) for one in value]
    return cut(value) if isinstance(value, str) else value


def rewrite_sentences(text: str, rewrite: Callable[[str], str]) -> str:
    """Apply `rewrite` to each sentence. One that comes back empty is removed with its space."""
    left = text
    for span in reversed(sentence_spans(text)):
        if (new := rewrite(span.of(text))) != span.of(text):
            left = left[: span.start] + (new or _HOLE) + left[span.end :]
    return text if left == text else _closed_up(left)


def as_sentences(some_clauses: Iterable[str]) -> str:
    """Join clauses into a text, giving each a capital and a closing mark."""

    def ended(clause: str) -> str:
        stop, question_mark = ("。", "？") if has_chinese(clause) else (". ", "? ")
        words = clause.rstrip(ENDING)
        words = words[:1].upper() + words[1:] if words.partition(" ")[0].islower() else words
        return words + (question_mark if clause.endswith(("?", "？")) else stop)

    return "".join(map(ended, some_clauses)).strip()


def key_of(sentence: str) -> str:
    """Return a sentence in a form for comparing: folded, with single spaces and no closing mark."""
    return " ".join(fold(sentence).split()).strip(ENDING)


def unescaped(text: str) -> str:
    """Undo JSON's escapes. Tool calls and their results are often JSON, in which 榴莲 is `\\u69b4\\u83b2`."""
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)


def _units(text: str) -> set[str]:
    """Split a text into the phrases to look for. A question and its answer are one, since it may have had others."""
    return {one.strip(ENDING) for one in ([text] if f"?{ANSWERED}" in fold(text) else sentences(text))} - {""}


def _either(phrases: Iterable[str]) -> str:
    """Build a pattern that matches any of the phrases, plain or escaped."""
    spellings = {
        spelling
        for one in phrases
        for spelling in (one, escape(one), json.dumps(one)[1:-1], json.dumps(one, ensure_ascii=False)[1:-1])
    }
    longest_first = sorted(spellings, key=len, reverse=True)
    return "|".join(r"\s+".join(map(re.escape, one.split())) for one in longest_first) or "(?!)"


def is_telling(phrase: str) -> bool:
    """Whether a phrase has enough terms to mean the same wherever it stands."""
    return len(set(terms(phrase))) >= (FEWEST_TERMS_IN_CHINESE if has_chinese(phrase) else FEWEST_TERMS)


def _closed_up(text: str) -> str:
    """Close up the holes that cutting left. No other space changes, since code and tables need theirs."""
    if not any(character.isalnum() for character in text):
        return ""
    return _HOLES.sub("", _EMPTIED_LINE.sub("", text)).strip()


# --- Recognising a known fact in other words, as in "Since you have asthma…"

Words = frozenset[str]

# "As a nurse, you…" says it of the listener, as "your" does.
_ROLE = r"\bas an?(?= [^,]{1,60}, your?\b)|作为(?=[^,]{1,20}, ?[你您])"
_LISTENER = re.compile(rf"\byou(?:'[rv]e|'d)?\b|(?P<owns>\byour\b|[你您]的|{_ROLE})|[你您]")
_SPEAKER = re.compile(r"\bi(?:'m|'ve)?\b|(?P<owns>\bmy\b|我的)|我")
# What follows one of these is no longer asserted of the pronoun before it.
_ASSERTION_ENDS = re.compile(rf"[,;:!?，。；：！？]|'ll\b|{MODALS}|可以|应该|[想要会能]")
_SUPPOSED = re.compile(f"{SUPPOSING}$")
_UNASSERTED = re.compile(rf"(?:{SUPPOSING}|(?:{MODALS}|\bdo) +)$")
_LETTER = re.compile(r"\b[A-HJ-Z]\b[+-]?", re.ASCII)
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)$")
# A number with no more digits is an age or a count, and elsewhere counts something else.
MOST_DIGITS_OF_A_COUNT = 3
_TOKEN = re.compile(rf"[{HAN}]|[^\W{HAN}]+(?:['-][^\W{HAN}]+)*")
# How far from its pronoun a fact may begin, in words or Chinese characters.
NEAR, NEAR_AN_OWNER = 5, 3
_EMPHASIS = re.compile(r"\b(?:really|actually|truly|absolutely|still)\b|真的|确实|非常|很|[啊呀啦]")
_FILLERS = frozenset(terms("still really actually currently now got always 还 一 直 现 患"))


def words_of(text: str) -> Words:
    """Return a text's terms, without those that have 我, which a reply rotations into 你."""
    return in_digits(term for term in terms(unescaped(text)) if "我" not in term)


def value_words(value: str) -> Words:
    """Return a value's telling words. Single letters count, since they are sizes and blood types."""
    words = [*terms(without("light", value)), *map(fold, _LETTER.findall(value))]
    return in_digits(words or terms(value) or [fold(value)])


def in_digits(some_terms: Iterable[str]) -> Words:
    """Give a number one spelling, so that "14th" and "fourteen" are "14"."""
    numbers = _numbers()
    return frozenset(_ORDINAL.sub("", one) if one[:1].isdigit() else numbers.get(one, one) for one in some_terms)


def is_in_the_same_words(one: str, other: str) -> bool:
    """Whether two texts have the same words, emphasis aside. A phrase may have changed ends: "On Fridays I swim"."""
    first, second = (_TOKEN.findall(_EMPHASIS.sub(" ", fold(text))) for text in (one, other))
    rotations = 1 if has_chinese(one) else len(first)  # with no spaces, a turned phrase is another word: 牛奶, 奶牛
    return any(first[start:] + first[:start] == second for start in range(rotations))


def has_any(text: str, gists: Collection[Words]) -> bool:
    """Whether a text has all the words of one of the gists."""
    words = words_of(text) if gists else frozenset()
    return any(gist <= words for gist in gists)


@cache
def _numbers() -> dict[str, str]:
    return {term: str(number) for word, number in lexicon.table("llm")["numbers"].items() for term in terms(word)}


@dataclass(frozen=True)
class Lookalike:
    """Another fact that has this one's value, as "My sister lives in Leeds" has that of "I live in Leeds"."""

    words: Words
    of_another: bool
    """It is about someone or something else."""


@dataclass(frozen=True)
class Wording:
    """One way in which a fact was put, which can tell whether another sentence states that fact."""

    words: Words
    value: Words
    lookalikes: Collection[Lookalike] = ()
    is_a_name: bool = False
    """Its value is a name or a number, and so means the same wherever it is said of the user."""
    is_unique: bool = False
    """Its value is a phone number or the like, which cannot be written without giving the fact away."""

    @property
    def is_a_count(self) -> bool:
        digits = "".join(self.value)
        return digits.isdigit() and len(digits) <= MOST_DIGITS_OF_A_COUNT

    def is_named_in(self, sentence: str) -> bool:
        """Whether a sentence names the fact. This is for a reply to the fact, in which its value alone will do."""
        words = words_of(sentence)
        return self.is_possible_in(words) and not self._is_better_explained(words, self.lookalikes)

    def is_told_to_the_user_in(self, sentence: str) -> bool:
        """Whether a sentence states the fact of its listener, as "Since you have asthma…" does."""
        words = words_of(sentence)
        if not self.is_possible_in(words):
            return False
        is_whole = self.words <= words
        if is_whole and len(self.words) >= FEWEST_TERMS and not any(self.words <= one.words for one in self.lookalikes):
            return not self._is_better_explained(words, self.lookalikes)
        return self._is_given_away_in(sentence) or self._is_asserted(_LISTENER, sentence, loosely=True)

    def is_told_by_the_user_in(self, sentence: str) -> bool:
        """Whether a sentence states the fact of its speaker. It is stricter: a user's words are worth more."""
        if not self.is_possible_in(words_of(sentence)):
            return False
        return self._is_given_away_in(sentence) or self._is_asserted(_SPEAKER, sentence, loosely=False)

    def is_possible_in(self, words: Words) -> bool:
        """Whether the words include its whole value or its whole wording."""
        return any(part and part <= words for part in (self.value, self.words))

    def _is_given_away_in(self, sentence: str) -> bool:
        return self.is_unique and not self.is_a_count and self.is_named_in(sentence)

    def _is_asserted(self, pronouns: re.Pattern[str], sentence: str, *, loosely: bool) -> bool:
        """Whether the fact follows one of the pronouns as an assertion, and not as a supposition or a question."""
        folded = fold(sentence)
        for pronoun in pronouns.finditer(folded):
            owns, lead = bool(pronoun["owns"]), folded[max(pronoun.start() - 10, 0) : pronoun.start()]
            if (_SUPPOSED if owns else _UNASSERTED).search(lead):  # "Will my asthma flare up?" takes it for granted
                continue
            said = _ASSERTION_ENDS.split(folded[pronoun.end() : pronoun.end() + 200], maxsplit=1)[0]
            said_words = words_of(said)
            is_whole = self.words <= said_words
            if not (is_whole or self._is_value_enough_in(said, owns=owns, loosely=loosely)):
                continue
            if not self._begins_within(NEAR_AN_OWNER if owns else NEAR, said, loosely=loosely):
                continue
            # "You and your sister live in Leeds" states both facts.
            is_subject = is_whole and not owns and _is_joint_subject(said)
            rivals = [one for one in self.lookalikes if not (is_subject and one.of_another)]
            if not self._is_better_explained(said_words, rivals):
                return True
        return False

    def _is_value_enough_in(self, said: str, *, owns: bool, loosely: bool) -> bool:
        """Whether its value alone states the fact in the words that follow a pronoun."""
        words = words_of(said)
        if not self.is_possible_in(words):
            return False
        if self.is_a_count:  # "you're 34", but not "you ran 34 km"
            return words <= self.words
        if loosely:
            return owns or self.is_a_name
        if all(has_chinese(word) and len(word) > 1 for word in self.words - self.value):
            return owns  # the fact is only that they have it, as in 我有哮喘
        # "My Python script" is about a script.
        tokens = [words_of(token) for token in _TOKEN.findall(said)]
        return owns and not any(one & self.value and after - self.words for one, after in pairwise(tokens))

    def _begins_within(self, reach: int, said: str, *, loosely: bool) -> bool:
        """Whether the fact begins soon after the pronoun. Strictly, only words that say nothing may come between."""
        tokens = _TOKEN.findall(said)[:reach]
        first = next((place for place, token in enumerate(tokens) if self.words & words_of(token)), None)
        return first is not None and (loosely or all(words_of(one) <= _FILLERS for one in tokens[:first]))

    def _is_better_explained(self, words: Words, rivals: Collection[Lookalike]) -> bool:
        """Whether one of the rival facts fits the words better than this one does."""

        def fit(fact: Words) -> tuple[int, int]:
            return len(fact & words), -len(fact - words)

        return any(fit(one.words) > fit(self.words) for one in rivals)


def _is_joint_subject(said: str) -> bool:
    return said.lstrip().startswith(("and ", "both ", "also ", "和", "跟", "们"))
