"""Whether a sentence states a known fact again in other words, as "Since you have asthma…" does."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from layers.language.cues import HAN, fold
from layers.language.cutting import FEWEST_TERMS, unescaped
from layers.language.terms import terms

Words = frozenset[str]

_LISTENER = re.compile(r"\byou(?:'[rv]e|'d)?\b|(?P<owns>\byour\b|[你您]的)|[你您]")
_SPEAKER = re.compile(r"\bi(?:'m|'ve)?\b|(?P<owns>\bmy\b|我的)|我")
# What follows one of these is no longer asserted of the pronoun before it.
_ASSERTION_ENDS = re.compile(
    r"[,;:!?，。；：！？]|'ll\b|\b(?:can|could|may|might|must|should|will|would)\b"
    r"|可以|应该|[想要会能]"
)
_SUPPOSING = re.compile(r"(?:\bif|\bunless|\bwhether|如果|要是|假如)\s*$")
_TOKEN = re.compile(rf"[{HAN}]|[^\W{HAN}]+(?:['-][^\W{HAN}]+)*")
# How far from its pronoun a fact may begin, in words or Chinese characters.
NEAR, NEAR_AN_OWNER = 5, 3
_FILLERS = frozenset(terms("still really actually currently now got always 还 一 直 现 患"))


def words_of(text: str) -> Words:
    """Its terms, without those that have 我, which a reply turns into 你."""
    return frozenset(term for term in terms(unescaped(text)) if "我" not in term)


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
    """Its value is a name or a number, and so means the same wherever it stands."""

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
        return self._is_asserted(_LISTENER, sentence, loosely=True)

    def is_told_by_the_user_in(self, sentence: str) -> bool:
        """Stricter, since the user's own words are worth more than a reply's."""
        return self.is_possible_in(words_of(sentence)) and self._is_asserted(_SPEAKER, sentence, loosely=False)

    def is_possible_in(self, words: Words) -> bool:
        return any(part and part <= words for part in (self.value, self.words))

    def _is_asserted(self, pronouns: re.Pattern[str], sentence: str, *, loosely: bool) -> bool:
        folded = fold(sentence)
        for pronoun in pronouns.finditer(folded):
            if _SUPPOSING.search(folded[max(pronoun.start() - 10, 0) : pronoun.start()]):
                continue
            said = _ASSERTION_ENDS.split(folded[pronoun.end() : pronoun.end() + 200], maxsplit=1)[0]
            said_words = words_of(said)
            is_whole, owns = self.words <= said_words, bool(pronoun["owns"])
            if not (is_whole or (self.is_possible_in(said_words) and (owns or (loosely and self.is_a_name)))):
                continue
            if not self._begins_within(NEAR_AN_OWNER if owns else NEAR, said, loosely=loosely):
                continue
            # "You and your sister live in Leeds" states both facts.
            is_subject = is_whole and not owns and _is_joint_subject(said)
            rivals = [one for one in self.lookalikes if not (is_subject and one.of_another)]
            if not self._is_better_explained(said_words, rivals):
                return True
        return False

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
