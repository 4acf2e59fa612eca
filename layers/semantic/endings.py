"""Which earlier facts an ending is about: the job that was lost, the plan that was called off."""

from typing import TYPE_CHECKING

from layers.language.cues import fold, has_chinese
from layers.language.statements import endings
from layers.language.statements.attributes import type_of_role
from layers.language.statements.details import detail_values, without_details
from layers.language.statements.endings import Over, says
from layers.language.statements.grammar import phrase, role_words
from layers.language.terms import terms

if TYPE_CHECKING:
    from layers.semantic.comparison import Fact

STATUS = "marital status"
_SPOUSES = ("wife", "husband", "partner")
_LOVERS = ("girlfriend", "boyfriend", "partner")


def is_ending(fact: "Fact") -> bool:
    is_divorce = fact.attribute == STATUS and fact.stance > 0 and bool(fact.marker) and says("divorced", fact.value)
    return is_divorce or endings.is_ending(fact.attribute)


def ends(ending: "Fact", fact: "Fact") -> bool:
    if fact.stance < 0 or not is_ending(ending) or says("unreal", ending.text):
        return False
    if ending.attribute == Over.PLAN:
        return (fact.entity == ending.entity or fact.attribute == "details") and _is_the_plan(ending.value, fact)
    if fact.entity != ending.entity:
        return False
    if ending.attribute in (Over.JOB, Over.SCHOOL):
        attributes = ("school",) if ending.attribute == Over.SCHOOL else ("employer", "work place")
        return any(one.attribute in attributes and _names(ending.value, one) for one in (fact, *fact.sides))
    if ending.attribute == Over.PET:
        role = role_words().get(fold(fact.value), "") if fact.attribute == "has" else fact.attribute
        return type_of_role(role) == "pet" and (ending.value == role or _names(ending.value, fact))
    return _is_the_partner(ending, fact)


def is_undone_by(ending: "Fact", later: "Fact") -> bool:
    """A new job ends being out of work, and a plan that is made again is no longer off."""
    is_passing = ending.attribute == Over.PLAN or (ending.attribute == Over.JOB and not ending.value)
    return is_passing and ends(ending, later)


def _names(name: str, fact: "Fact") -> bool:
    words = set(terms(name))
    return not name or (bool(words) and (words <= fact.key or fact.key <= words))


def _is_the_partner(ending: "Fact", fact: "Fact") -> bool:
    is_divorce = ending.attribute != Over.COURTSHIP
    if fact.attribute == STATUS:
        return ending.attribute == Over.MARRIAGE and says("married", fact.value)
    whom = "" if ending.attribute == STATUS else ending.value
    if whom in (*_SPOUSES, *_LOVERS):
        return fact.attribute in (whom, "partner")
    roles = (*_SPOUSES, *_LOVERS) if whom else _SPOUSES if is_divorce else _LOVERS
    return fact.attribute in roles and _names(whom, fact)


def _is_the_plan(called_off: str, fact: "Fact") -> bool:
    """One lesson that is cancelled does not end the weekly lessons, nor my appointment my sister's."""
    is_plan = fact.attribute == "details" or (fact.attribute in ("", "does", "has") and says("planned", fact.text))
    if not is_plan or says("series", fact.text) or _are_other_days(called_off, fact.text):
        return False
    if (owner := phrase("owner", endings.FILE).match(fact.text)) and not _words(owner[0]) <= _words(called_off):
        return False
    name = phrase("incidental", endings.FILE).sub(" ", without_details(called_off))
    if says("journey", name) and says("journey", fact.text):  # "the Berlin trip" is "I am flying to Berlin"
        return _words(phrase("journey", endings.FILE).sub(" ", name)) <= fact.words
    return bool(_words(name)) and _words(name) <= fact.words


def _are_other_days(one: str, other: str) -> bool:
    """ "Tomorrow" may be any day."""
    days = {detail_values(text).get("day", "") for text in (one, other)}
    return len({day for day in days if day and not says("some_day", day)}) > 1


def _words(text: str) -> set[str]:
    """Chinese turns its phrases round (上海的出差, 出差去上海), so of its pairs only the last counts."""
    found = terms(text)
    return {term for term in found if len(term) == 1 or not has_chinese(term)} | set(found[-1:])
