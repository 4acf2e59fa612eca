"""What a clause says of its subject: an attribute, a value and a stance."""

import re
from dataclasses import replace
from functools import cache
from typing import Any

from layers.language import lexicon
from layers.language.cues import fold, has_chinese
from layers.language.statements import attributes
from layers.language.statements.claim import Claim, Marker, Referent, Step
from layers.language.statements.details import find_details
from layers.language.statements.grammar import compiled, first_shape, phrase, role_words, without
from layers.language.statements.subjects import is_a_name

_AUXILIARY = re.compile(r"^(?:(?P<be>am|is|are)|has)\b", re.IGNORECASE)
_PLACE_END = re.compile(r" (?:with|for|as|near|and|to be|after|in the|on the) ")
_PLACES = ("home", "employer", "school", "hometown", "occupation")
_SHORT_VALUE = 20
_OWNED = r"(?:(?P<count>\d+|one|two|three|four|five|six|[一二两三四五六])|an?) ?[个只条位]?"


def read_predicate(claim: Claim, words: str) -> Claim:
    """Fill in a claim whose subject is known."""
    words = _AUXILIARY.sub(lambda verb: "be" if verb["be"] else "have", words.strip())
    if denial := first_shape("denial", words):
        verb = denial.groupdict().get("verb")
        words, claim = f"{verb} {denial['rest']}" if verb else denial["rest"], replace(claim, stance=-1)
    last = claim.about[-1] if claim.about else Step()
    if len(claim.about) == 1 and not last.role and _names_a_time(words):  # "Standup is at 10"
        last = Step(fold(last.name))
        claim = replace(claim, about=(last,))
    if attributes.type_of_role(last.role) == "thing":
        return _of_a_thing(claim, last.role, words)
    if last.role and (named := first_shape("is_person", words)) and is_a_name(named["name"]):
        marker = _stronger(claim.marker, Marker.CHANGE if named["changed"] else Marker.NONE)
        return replace(
            claim, about=claim.about[:-1], attribute=last.role, value=named["name"], kind="relation", marker=marker
        )
    claim = _by_table(claim, without("when", words))
    if last.role and claim.attribute == "name":  # "my manager is Dana" is about me
        return replace(claim, about=claim.about[:-1], attribute=last.role, kind="relation")
    return _refined(claim)


def _names_a_time(words: str) -> bool:
    stated = first_shape("copula", words)
    return bool(
        stated and {"day", "time"} & find_details(stated["value"][:_SHORT_VALUE]).keys() and "ing " not in words
    )


def _by_table(claim: Claim, words: str) -> Claim:
    for entry, shape in _table(chinese=has_chinese(words)):
        if found := shape.fullmatch(words):
            groups = found.groupdict()
            value = _cut(groups["value"] or groups["value2"], entry["attribute"])
            if phrase("pointer").match(value) and entry["attribute"] != "does":
                return claim
            return replace(
                claim,
                attribute=entry["attribute"],
                value=value,
                stance=claim.stance * entry.get("stance", 1),
                kind=entry.get("kind", ""),
                marker=_stronger(claim.marker, Marker(entry.get("marker", ""))),
                context=claim.context or fold(groups.get("context") or ""),
            )
    return claim


def _of_a_thing(claim: Claim, thing: str, words: str) -> Claim:
    """An address is an attribute of its owner, "our backend" a use of a tool, and "the review" a thing of its own."""
    owner: Referent = claim.about[:-1]
    stated = first_shape("copula", words)
    value = stated["value"] if stated else words
    if stated and stated.groupdict().get("moved"):
        claim = replace(claim, marker=_stronger(claim.marker, Marker.CHANGE))
    if stated and (attribute := attributes.attribute_named(thing)):
        if attribute == "name" and owner and owner[-1].role:
            return replace(claim, about=owner[:-1], attribute=owner[-1].role, value=_cut(value), kind="relation")
        value = value if "address" in attribute else _cut(value)
        kind = "preference" if attribute.startswith("favourite") else "profile"
        if not attributes.can_be_value(attribute, value):
            return claim
        return replace(claim, about=owner, attribute=attribute, value=_unprefixed(value), kind=kind)
    used = _by_table(claim, words)
    if (used.attribute == "uses" or stated) and (category := attributes.tool_category(_cut(value))):
        general = attributes.bare(thing) in (category, *lexicon.words("attributes", "general"))
        context = used.context or ("" if general else attributes.bare(thing))
        value = used.value if used.attribute == "uses" else _cut(value)
        return replace(used, about=owner, attribute=category, value=value, context=context, kind="decision")
    if stated and (details := find_details(value)):
        is_dated = bool({"day", "time"} & details.keys())
        is_own = len(value) <= _SHORT_VALUE and phrase("possessive").match(claim.text)  # "my locker is number 114"
        kind = "" if claim.past else "plan" if is_dated else "profile" if is_own else ""
        return replace(claim, attribute="details", value=value, kind=kind)
    return replace(used, kind="") if used.attribute == "uses" else replace(claim, attribute="is", value=_cut(value))


def _refined(claim: Claim) -> Claim:
    if claim.attribute in _PLACES and claim.context.startswith(("for ", "with ")):  # why one moved, not when
        claim = replace(claim, context="")
    if claim.attribute == "uses" and (category := attributes.tool_category(claim.value)):
        return replace(claim, attribute=category, kind=claim.kind or "decision")
    if claim.attribute == "home" and (category := attributes.tool_category(claim.value)):  # "we moved to MySQL"
        return replace(claim, attribute=category, kind="decision", marker=Marker.SWITCH)
    if claim.attribute == "employer" and attributes.is_place(claim.value):  # 在深圳工作
        return replace(claim, attribute="work place")
    if claim.attribute == "does" and claim.stance < 0 and phrase("ceased").search(claim.text):
        return replace(claim, kind=claim.kind or ("profile" if len(claim.value) <= 2 * _SHORT_VALUE else ""))
    if claim.attribute == "favourite":  # 最喜欢的颜色是蓝色
        noun, _, value = claim.value.rpartition("是")
        noun = noun.rpartition("的")[2]
        return replace(claim, attribute=f"favourite {noun}" if noun else "likes", value=value)
    if claim.attribute == "has" and (owned := _possession().fullmatch(claim.value)):
        role = role_words().get(fold(owned["role"]), "")
        if owned["name"]:
            return replace(claim, attribute=role, value=owned["name"], kind="relation")
        if owned["count"] and owned["count"] != "一":
            role = "children" if role == "child" else role
            return replace(claim, attribute=attributes.count_of(role), value=owned["count"], kind="profile")
        return replace(claim, value=owned["role"], kind="profile")
    return claim


def _stronger(said: Marker, implied: Marker) -> Marker:
    return said if said in (Marker.CORRECTION, Marker.SWITCH) else implied or said


def _cut(value: str, attribute: str = "") -> str:
    value = phrase("value_end").split(value, maxsplit=1)[0] or value
    return (_PLACE_END.split(value)[0] if attribute in _PLACES else value).strip()


def _unprefixed(value: str) -> str:
    return re.sub(r"^(?:on|in|at) ", "", value)


@cache
def _possession() -> re.Pattern[str]:
    return compiled(_OWNED + r"(?P<role>{role})s?(?:,? ?(?:called|named|名字叫|名叫|叫) ?(?P<name>.{1,30}))?")


@cache
def _table(*, chinese: bool) -> list[tuple[dict[str, Any], re.Pattern[str]]]:
    """A Chinese shape goes first only in Chinese text, but English names stand in both."""
    entries = lexicon.table("predicates")["predicate"]
    languages = ("zh", "en") if chinese else ("en",)
    shapes = [(entry, source) for entry in entries for language in languages for source in entry.get(language, [])]
    return [(entry, compiled(source)) for entry, source in shapes]
