"""Telling who or what a clause is about."""

import re
from functools import cache

from layers.language.entities import find_entities, is_ordinary
from layers.language.lexicon import fold, has_chinese, narrow
from layers.language.statements.attributes import bare, type_of_role
from layers.language.statements.claim import (
    SOMEONE,
    SPEAKER,
    Claim,
    Referent,
    RelationStep,
)
from layers.language.statements.grammar import compiled, role_words

OPENS_WITH_I = re.compile(r"(?i)(?:i|my)\b|我")
_POSSESSIVE = re.compile(r"'s |的")
_OWN = re.compile(r"(?i)(?:(?:the )?user(?:'s |$)|(?:my|our|the)(?: |$)|(?:我们?|用户)家?的?)")
_PRONOUN = re.compile(r"(?i)(?:s?he|they|his|her|their|i|we|[他她它]们?的?)(?: |$)")


def referent_named(words: str) -> Referent:
    """Read "my sister Nora" or "Dana's vet" as steps from the speaker."""
    words = narrow(words).removesuffix("'s").removesuffix("的")
    if own := _OWN.match(words) or _PRONOUN.match(words):
        return read_path(words[own.end() :])
    first, *rest = _POSSESSIVE.split(words, maxsplit=1)
    if not first or _named_role().fullmatch(first):
        return read_path(words)
    return (RelationStep(name=first), *read_path("".join(rest)))


def role_in(text: str) -> str:
    """The first relative, colleague or pet that a text names by its role."""
    found = _role().search(fold(text))
    return role_words()[found["role"]] if found else ""


def opening_subject(clause: str) -> str:
    """Return the "I", "she" or "my sister Nora" with which a clause begins, or ""."""
    found = _subject().match(clause)
    return found[0] if found else ""


def is_a_name(words: str) -> bool:
    """Whether words with the shape of a name are one. "Dinner" has a capital too, and 周会 begins with a surname."""
    if has_chinese(words):
        return find_entities(f"是{words}") == [words] or words[0] in "小老阿"
    return " " in words or not is_ordinary(words)


def read_path(path: str) -> Referent:
    """Read "sister Nora's husband" as steps. Whatever is not a role is a thing."""
    steps = []
    for part in filter(None, _POSSESSIVE.split(path)):
        if found := _named_role().fullmatch(part.strip(" ,")):
            steps.append(RelationStep(role_words()[fold(found["role"])], (found["name"] or "").strip()))
        else:
            steps.append(RelationStep(bare(part)))
    return tuple(step for step in steps if step != RelationStep())


def mentions(text: str) -> tuple[Referent, ...]:
    """Find everyone whom a text introduces by role and name, as in "my sister Nora"."""
    return tuple(
        (RelationStep(role_words()[fold(found["role"])], found["name"]),) for found in _mention().finditer(text)
    )


def person_in(claim: Claim) -> Referent:
    """Whom a "she" after this claim would stand for, if anyone."""
    if claim.attribute in role_words() and claim.value:
        return (*claim.about, RelationStep(claim.attribute, claim.value))
    if claim.about and claim.about[:1] != SOMEONE and type_of_role(claim.about[-1].role) != "thing":
        return claim.about
    return claim.mentions[-1] if claim.mentions else ()


def chain_in(query: str) -> Referent | None:
    """The longest chain of possessives that a question follows, such as "my manager's manager" or "Dana's vet"."""
    chains = []
    for found in _chain().finditer(query):
        root = found["root"] or found["root_zh"]
        start = (RelationStep(name=root),) if root else SPEAKER
        chains.append((*start, *read_path(found["path"] or found["path_zh"])))
    return max(chains, key=len, default=None)


@cache
def _named_role() -> re.Pattern[str]:
    return compiled(r"(?:(?:new|old|current|next-door) |新)?(?P<role>{role})(?:,? ?(?P<name>{name}|{name_zh}))?")


@cache
def _subject() -> re.Pattern[str]:
    return compiled(r"(?:(?:my|our) {role}(?: {name})?|i|we|s?he|they)\b|我们?的?{role}|[我他她]们?(?![的家])")


@cache
def _role() -> re.Pattern[str]:
    return compiled(r"(?<![a-z])(?P<role>{role})s?(?![a-z])")


@cache
def _mention() -> re.Pattern[str]:
    return compiled(r"\b(?:my|our) (?:new |old )?(?P<role>{role}),? (?P<name>{name})")


@cache
def _chain() -> re.Pattern[str]:
    english = r"\b(?:my|our|(?P<root>{capital})['’]s) (?P<path>(?:{role}'s )*{role})\b"
    chinese = r"(?:我们?的?|(?P<root_zh>{name_zh})的)(?P<path_zh>(?:{role}的)*{role})"
    return compiled(f"{english}|{chinese}")
