"""What we know of attributes without being told: their usual names, and how many values each holds."""

import re
from functools import cache

from layers.language import lexicon
from layers.language.lexicon import fold
from layers.language.statements.grammar import role_words

FILE = "attributes"
_FAVOURITE = re.compile(r"^(?:favou?rite|preferred|go-to) |^最(?:喜欢|爱)[吃喝看听]?的")
_NEWNESS = re.compile(r"\b(?:new|current|old|previous|former|correct|real|actual)\b ?|^新的?|^现在的")
_TOOL_WORDS = 4


def bare(phrase: str) -> str:
    """Fold a noun phrase, and drop the words that only say which version is meant, such as "new"."""
    return _NEWNESS.sub("", fold(phrase)).strip()


def attribute_named(phrase: str) -> str:
    """The attribute that "my <phrase>" names, or nothing if it names a thing."""
    phrase = bare(phrase)
    if _FAVOURITE.match(phrase):
        return _FAVOURITE.sub("favourite ", phrase).replace("color", "colour")
    if phrase in _synonyms():
        return _synonyms()[phrase]
    is_noun = phrase.rpartition(" ")[2] in lexicon.words(FILE, "nouns")
    return phrase if is_noun or re.search(f"(?:{lexicon.table(FILE)['nouns_zh']})$", phrase) else ""


def asked_by(attribute: str) -> str:
    """The words that a question about this attribute is likely to have."""
    table = lexicon.table(FILE)
    if attribute in ("details", "does", "has", "is", "likes", "prefers", "wants"):
        return ""
    synonyms = [*table["synonyms"].get(attribute, []), *(w for w, role in role_words().items() if role == attribute)]
    return " ".join([attribute, table["asked_by"].get(attribute, ""), *synonyms])


def tool_category(value: str) -> str:
    """Return the category of the tool that a value names, or "".

    A tool's name stands early in the value. Many are also words, so in a longer value it needs its capital.
    """
    opening = " ".join(value.split()[:_TOOL_WORDS])
    for category, names in _tools().items():
        found = names.search(fold(opening))
        if found and (len(value.split()) < _TOOL_WORDS or not opening[found.start()].islower()):
            return category
    return ""


def is_tool(attribute: str) -> bool:
    return attribute in _tools()


def topic_of(attribute: str) -> str:
    """Return the part of a life that an attribute belongs to, or "" if it could be any."""
    topics: dict[str, list[str]] = lexicon.table(FILE)["topics"]
    listed = (topic for topic, names in topics.items() if attribute in names)
    return next(listed, "tools" if is_tool(attribute) else "")


def is_fixed(attribute: str) -> bool:
    """Whether it has one value for good, so that a second is a conflict however late it comes."""
    return attribute in lexicon.table(FILE)["fixed"] or attribute in ("mother", "father")


def is_one_at_a_time(attribute: str) -> bool:
    """Whether an attribute holds one value at a time, as a manager does, or whatever "my <attribute>" names."""
    is_listed = attribute in lexicon.table("roles")["only"] or attribute in lexicon.table(FILE)["single_tools"]
    return is_listed or attribute == "home" or bool(attribute and attribute_named(attribute))


def relation_for(attribute: str) -> tuple[str, str] | None:
    """The type of relation that a value of this attribute stands in, and the type of entity that it is."""
    if attribute in role_words():
        return attribute, type_of_role(attribute)
    if is_tool(attribute):
        return "uses", "product"
    relation = lexicon.table(FILE)["relations"].get(attribute)
    return (relation[0], relation[1]) if relation else None


def type_of_role(role: str) -> str:
    """Return the type of entity that fills a role: "pet", "person" or "thing"."""
    if role in lexicon.table("roles")["pets"]:
        return "pet"
    return "person" if not role or role in role_words() else "thing"


def is_one_of_many(role: str) -> bool:
    return role in lexicon.table("roles")["many"]


def are_alternatives(one: str, other: str) -> bool:
    """Whether two values pick different options from one group of alternatives."""

    def chosen(value: str, group: str) -> set[str]:
        words = fold(value)
        return {option for option in group.split() if re.search(rf"(?<![a-z])(?:{option.replace('/', '|')})", words)}

    picks = ((chosen(one, group), chosen(other, group)) for group in lexicon.table(FILE)["alternatives"]["groups"])
    return any(first and second and not first & second for first, second in picks)


@cache
def _synonyms() -> dict[str, str]:
    return {word: name for name, words in lexicon.table(FILE)["synonyms"].items() for word in [name, *words]}


@cache
def _tools() -> dict[str, re.Pattern[str]]:
    table = lexicon.table(FILE)
    categories = table["single_tools"] | table["tools"]
    return {name: re.compile(rf"(?<![a-z])(?:{names})(?![a-z]| (?:to|for a)\b)") for name, names in categories.items()}
