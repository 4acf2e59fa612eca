"""Who or what a clause is about."""

import re
from dataclasses import replace
from functools import cache

from layers.language.cues import fold, has_chinese
from layers.language.entities import find_entities
from layers.language.names_en import is_ordinary
from layers.language.statements.attributes import attribute_named, bare, type_of_role
from layers.language.statements.claim import SOMEONE, SPEAKER, Claim, Referent, Step
from layers.language.statements.grammar import compiled, phrase, role_words, shapes

_POSSESSIVE = re.compile(r"'s |的")
# The time of a meeting is a detail of the meeting, and no thing of its own.
_ITS_TIME = re.compile(r"(?:时间|日期|(?<!start)(?<!end) (?:time|date))$")


def read_subject(clause: str, *, last_mentioned: Referent = SOMEONE) -> tuple[Referent, str] | None:
    """The clause's subject, and what is said of it."""
    for shape in shapes("subject"):
        if not (found := shape.fullmatch(clause)):
            continue
        groups = found.groupdict()
        root, path, rest = groups.get("root"), groups.get("path"), groups["rest"]
        start = last_mentioned if groups.get("pronoun") else SPEAKER
        if root and phrase("pointer").match(root):  # "That is a great summary"
            return None
        if root and not is_a_name(root):  # "Dinner is at 7"
            path = f"{root}'s {path}" if path else root
        elif root:
            start = (Step(name=root),)
        about = (*start, *read_path(path or ""))
        if about and rest.startswith("的") and (owned := read_subject("我" + rest)):  # 我妹妹的生日是…
            return (*about, *owned[0]), owned[1]
        return about, rest
    return None


def is_a_name(words: str) -> bool:
    """Of words that have the shape of one: "Dinner" has a capital, and 周会 begins with a surname."""
    if has_chinese(words):
        return find_entities(f"是{words}") == [words] or words[0] in "小老阿"
    return " " in words or not is_ordinary(words)


def read_path(path: str) -> Referent:
    """ "sister Nora's husband" as steps. Whatever is not a role is a thing."""
    if path.startswith("最"):
        return (Step(path),)
    steps = []
    for part in filter(None, _POSSESSIVE.split(path)):
        if found := _named_role().fullmatch(part.strip(" ,")):
            steps.append(Step(role_words()[fold(found["role"])], (found["name"] or "").strip()))
        elif (found := _role_then_noun().fullmatch(part)) and attribute_named(found["noun"]):  # 同事生日
            steps += [Step(role_words()[found["role"]]), Step(found["noun"])]
        else:
            steps.append(Step(bare(part) if attribute_named(part) else _ITS_TIME.sub("", bare(part))))
    return tuple(step for step in steps if step != Step())


def mentions(text: str) -> tuple[Referent, ...]:
    """Every "my sister Nora" in a text."""
    return tuple((Step(role_words()[fold(found["role"])], found["name"]),) for found in _mention().finditer(text))


def person_in(claim: Claim) -> Referent:
    """Whom a "she" after this claim would stand for, if anyone."""
    if claim.attribute in role_words() and claim.value:
        return (*claim.about, Step(claim.attribute, claim.value))
    if claim.about and claim.about != SOMEONE and type_of_role(claim.about[-1].role) != "thing":
        return claim.about
    return claim.mentions[-1] if claim.mentions else ()


def with_referent(claim: Claim, last_mentioned: Referent) -> Claim:
    """A card stands alone in a prompt, where "She lives in Rome" must say who does."""
    if last_mentioned == SOMEONE or not last_mentioned or not phrase("pronoun").match(claim.text):
        return claim
    who = "'s ".join(" ".join(filter(None, step)) for step in last_mentioned)
    return replace(claim, text=f"({who}) {claim.text}")


def chain_in(query: str) -> Referent | None:
    """The longest chain of possessives that a question follows, such as "my manager's manager" or "Dana's vet"."""
    chains = []
    for found in _chain().finditer(query):
        root = found["root"] or found["root_zh"]
        start = (Step(name=root),) if root else SPEAKER
        chains.append((*start, *read_path(found["path"] or found["path_zh"])))
    return max(chains, key=len, default=None)


@cache
def _named_role() -> re.Pattern[str]:
    return compiled(r"(?:(?:new|old|current|next-door) |新)?(?P<role>{role})(?:,? ?(?P<name>{name}|{name_zh}))?")


@cache
def _role_then_noun() -> re.Pattern[str]:
    return compiled(r"(?P<role>(?![a-z]){role})(?P<noun>.{2,6})")


@cache
def _mention() -> re.Pattern[str]:
    return compiled(r"\b(?:my|our) (?:new |old )?(?P<role>{role}),? (?P<name>{name})")


@cache
def _chain() -> re.Pattern[str]:
    english = r"\b(?:my|our|(?P<root>{capital})['’]s) (?P<path>(?:{role}'s )*{role})\b"
    chinese = r"(?:我们?的?|(?P<root_zh>{name_zh})的)(?P<path_zh>(?:{role}的)*{role})"
    return compiled(f"{english}|{chinese}")
