"""Whether a model's sentence is borne out by the words that it was written from."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from functools import cache

from layers.language import lexicon
from layers.language.cues import HAN, count_chinese, cue, has_chinese, plain
from layers.language.entities import find_entities
from layers.language.llm.quantities import unsupported, without_numbers
from layers.language.names_en import is_ordinary
from layers.language.sentences import sentences
from layers.language.smalltalk import is_yes_or_no
from layers.language.statements.figures import differ_in_sign_or_currency
from layers.language.terms import canonical, terms

# The share of a text's telling words that its source must have. A summary is freer with words than a card may be.
CARD_SUPPORT, SUMMARY_SUPPORT = 0.5, 0.35
# A clause that has this share of its words from one of the source's must agree with it on what is denied.
SAME_CLAUSE = 0.75
# A sentence that has this share of its words in a clause's own order is a copy of it.
COPIED = 0.6
_WORD = re.compile(rf"[^\W\d_{HAN}]+")
_TOKEN = re.compile(rf"[{HAN}]|[^\W{HAN}]+")
_SUBJECT = re.compile(r"[A-Z][A-Za-z]*[a-rt-z](?= (?:[a-z]+[a-rt-z]s|can|must|should)\b)")
_CLAUSE_END = re.compile("[,;:，；：]")


class Cause(StrEnum):
    NAME = "name"
    NUMBER = "number"
    LANGUAGE = "language"
    DENIAL = "denial"
    WORDS = "words"


@dataclass(frozen=True)
class Fault:
    cause: Cause
    what: str = ""


def inventions(text: str, source: str) -> list[Fault]:
    """The names, numbers and dates of the text that its source lacks, or that it is in another language."""
    if _is_translated(text, source):
        return [Fault(Cause.LANGUAGE)]
    faults = [Fault(Cause.NAME, name) for name in _names(text) if not mentions(source, name)]
    faults += [Fault(Cause.NUMBER, written) for written in unsupported(text, source)]
    return faults + [Fault(Cause.NUMBER)] * differ_in_sign_or_currency(text, source)


def statement_faults(text: str, said: str, *, setting: str = "") -> list[Fault]:
    """For one statement, which must also deny what the nearest clause denies, and nothing else.

    `setting` may lend it names and words, as a question does to its answer. Only to a yes or a no may it lend all.
    """
    source, clauses = f"{setting}\n{said}", _clauses(said)
    if faults := inventions(text, source):
        return faults
    is_own = support(text, said) or any(map(is_yes_or_no, clauses[:1]))
    if not is_own or _share(_telling(text), source) < CARD_SUPPORT or _swaps_a_word(text, clauses, source):
        return [Fault(Cause.WORDS)]
    return [Fault(Cause.DENIAL)] * any(_contradicts(own, clauses, least=0) for own in _clauses(text))


def summary_faults(text: str, source: str) -> list[Fault]:
    """For several sentences. Names and numbers do not count as shared words, since a translation keeps them."""
    if faults := inventions(text, source):
        return faults
    words = _telling(text) - set(terms(" ".join(find_entities(text))))
    if not support(text, source) or _share(words, source) < SUMMARY_SUPPORT:
        return [Fault(Cause.WORDS)]
    if any(_is_stray(sentence, source) for sentence in sentences(text)):
        return [Fault(Cause.WORDS)]
    claims, clauses = filter(_makes_a_claim, _clauses(text)), _clauses(source)
    return [Fault(Cause.DENIAL)] * any(_contradicts(own, clauses, least=SAME_CLAUSE) for own in claims)


def gives_orders(text: str) -> bool:
    """To a model that reads it. What the text tells it to write would be borne out, word for word."""
    return cue("llm", "orders").is_in(plain(text))


def mentions(source: str, name: str) -> bool:
    """A name may be inflected, or put together from parts that the source has apart."""
    if has_chinese(name):
        return canonical(name) in canonical(source)
    return set(terms(name)) <= set(terms(source))


def support(text: str, source: str) -> float:
    """The share of the text's terms that the source has."""
    own = set(terms(text))
    return _share(own, source) if own else 0


def _share(own: set[str], source: str) -> float:
    return len(own.intersection(terms(source))) / len(own) if own else 1


def _telling(text: str) -> set[str]:
    """Its stems and Chinese characters, less numbers, denials, and words such as "prefers" that any rewording adds."""
    bare = without_numbers(cue("llm", "framing").blank(cue("llm", "denial").blank(plain(text))))
    return {term for term in terms(bare) if term.isalpha() and (len(term) == 1 or not has_chinese(term))} - _framing()


@cache
def _framing() -> frozenset[str]:
    table = lexicon.table("llm")
    return frozenset(terms(" ".join([table["framing_words"], table["usual_words"], *table["months"]])))


def _swaps_a_word(text: str, clauses: list[str], source: str) -> bool:
    """A paraphrase may bring words of its own. A copy with "shellfish" in the place of "peanuts" may not."""
    own, invented = _TOKEN.findall(plain(text)), _telling(text).difference(terms(source))
    for theirs in map(_TOKEN.findall, clauses if invented else []):
        matcher = SequenceMatcher(None, own, theirs, autojunk=False)
        if sum(block.size for block in matcher.get_matching_blocks()) >= COPIED * len(own):
            for _, start, end, first, last in matcher.get_opcodes():
                dropped = _telling(" ".join(theirs[first:last])).difference(terms(text))
                if dropped and invented.intersection(terms(" ".join(own[start:end]))):
                    return True
    return False


def _is_stray(sentence: str, source: str) -> bool:
    """It tells something, and has no word and no figure of the source's."""
    return bool(_telling(sentence)) and not support(sentence, source) and without_numbers(sentence) == plain(sentence)


def _names(text: str) -> list[str]:
    """The finder of entities passes over an unknown name that opens a sentence, and over small letters in Chinese."""
    subjects = [found[0] for one in sentences(text) if (found := _SUBJECT.match(one)) and not is_ordinary(found[0])]
    foreign = [word for word in _WORD.findall(text) if len(word) > 2] if _share_of_chinese(text) > 0.5 else []
    usual = lexicon.words("llm", "usual_words")
    return [name for name in dict.fromkeys([*subjects, *find_entities(text), *foreign]) if canonical(name) not in usual]


def _is_translated(text: str, source: str) -> bool:
    """Between scripts. A translation within one shares few words with its source, and is caught by that."""
    own, theirs = _share_of_chinese(text), _share_of_chinese(source)
    return (own > 0.5 and theirs == 0) or (own == 0 and theirs > 0.5 and support(text, source) < 1)


def _share_of_chinese(text: str) -> float:
    characters = count_chinese(text)
    return characters / (characters + len(_WORD.findall(text)) or 1)


def _clauses(text: str) -> list[str]:
    parts = (part for sentence in sentences(text) for part in _CLAUSE_END.split(sentence))
    return [clause.strip() for part in parts for clause in cue("llm", "clause").split(plain(part)) if clause.strip()]


def _makes_a_claim(clause: str) -> bool:
    """Unlike the item in "Open: the band", and a limit, which may be worded either way round."""
    is_bare = len(terms(without_numbers(clause))) < (4 if has_chinese(clause) else 2) and not _negates(clause)
    return not is_bare and not cue("llm", "unsettled").is_in(clause)


def _contradicts(clause: str, others: list[str], *, least: float) -> bool:
    """Whether each of the clauses that are most like it denies what it affirms, or the reverse."""
    if not (own := _telling(clause)) or not others:
        return False
    shares = [_share(own, other) for other in others]
    if (best := max(shares)) < least:
        return False
    if not best:  # its words are the question's, and the answer is a yes or a no
        return is_yes_or_no(others[0]) and _negates(others[0]) != _negates(clause)
    return all(
        _denials(other) != _denials(clause) for other, share in zip(others, shares, strict=True) if share == best
    )


def _negates(clause: str) -> bool:
    return cue("llm", "denial").is_in(clause)


def _denials(clause: str) -> int:
    """Two do not cancel out: "not allergic to peanuts" needs a source that says so."""
    return _negates(clause) + cue("llm", "aversion").is_in(clause)
