"""Whether a sentence states a known fact again in other words, as "Since you have asthma…" does."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from layers.language import lexicon
from layers.language.cues import HAN, fold, has_chinese
from layers.language.cutting import FEWEST_TERMS, MODALS, SUPPOSING, unescaped
from layers.language.statements.grammar import without
from layers.language.terms import terms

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
    """Its terms, without those that have 我, which a reply turns into 你."""
    return in_digits(term for term in terms(unescaped(text)) if "我" not in term)


def value_words(value: str) -> Words:
    """A value's telling words. Single letters count, since they are sizes and blood types."""
    words = [*terms(without("light", value)), *map(fold, _LETTER.findall(value))]
    return in_digits(words or terms(value) or [fold(value)])


def in_digits(some_terms: Iterable[str]) -> Words:
    """Give a number one spelling, so that "14th" and "fourteen" are "14"."""
    numbers = _numbers()
    return frozenset(_ORDINAL.sub("", one) if one[:1].isdigit() else numbers.get(one, one) for one in some_terms)


def is_in_the_same_words(one: str, other: str) -> bool:
    """Emphasis aside. A phrase may have moved from one end to the other, as in "On Fridays I swim"."""
    first, second = (_TOKEN.findall(_EMPHASIS.sub(" ", fold(text))) for text in (one, other))
    turns = 1 if has_chinese(one) else len(first)  # with no spaces, a turned phrase is another word: 牛奶, 奶牛
    return any(first[start:] + first[:start] == second for start in range(turns))


def has_any(text: str, gists: Collection[Words]) -> bool:
    """Whether it has all the words of one of the gists."""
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
    """One way in which a fact was put."""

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
        """For a reply to the fact, in which its value alone will do."""
        words = words_of(sentence)
        return self.is_possible_in(words) and not self._is_better_explained(words, self.lookalikes)

    def is_told_to_the_user_in(self, sentence: str) -> bool:
        words = words_of(sentence)
        if not self.is_possible_in(words):
            return False
        is_whole = self.words <= words
        if is_whole and len(self.words) >= FEWEST_TERMS and not any(self.words <= one.words for one in self.lookalikes):
            return not self._is_better_explained(words, self.lookalikes)
        return self._is_given_away_in(sentence) or self._is_asserted(_LISTENER, sentence, loosely=True)

    def is_told_by_the_user_in(self, sentence: str) -> bool:
        """Stricter, since the user's own words are worth more than a reply's."""
        if not self.is_possible_in(words_of(sentence)):
            return False
        return self._is_given_away_in(sentence) or self._is_asserted(_SPEAKER, sentence, loosely=False)

    def is_possible_in(self, words: Words) -> bool:
        return any(part and part <= words for part in (self.value, self.words))

    def _is_given_away_in(self, sentence: str) -> bool:
        return self.is_unique and not self.is_a_count and self.is_named_in(sentence)

    def _is_asserted(self, pronouns: re.Pattern[str], sentence: str, *, loosely: bool) -> bool:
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
        def fit(fact: Words) -> tuple[int, int]:
            return len(fact & words), -len(fact - words)

        return any(fit(one.words) > fit(self.words) for one in rivals)


def _is_joint_subject(said: str) -> bool:
    return said.lstrip().startswith(("and ", "both ", "also ", "和", "跟", "们"))
