"""Events that end something without denying it: a lost job, a divorce, a trip that is called off."""

import re
from dataclasses import replace
from enum import StrEnum
from functools import cache
from typing import Any

from layers.language import lexicon
from layers.language.cues import fold, has_chinese
from layers.language.entities import find_entities
from layers.language.statements.attributes import type_of_role
from layers.language.statements.claim import SOMEONE, SPEAKER, Claim, Marker, Referent
from layers.language.statements.grammar import compiled, phrase, role_words
from layers.language.statements.subjects import read_subject

FILE = "endings"
_PIECE = re.compile(r"\{([a-z_]+)\}")


class Over(StrEnum):
    """The attributes of such claims. The value names what is over, and is empty for whatever there was."""

    JOB = "former employer"
    SCHOOL = "former school"
    MARRIAGE = "former spouse"
    COURTSHIP = "former partner"
    PET = "late pet"
    PLAN = "called off"


def is_ending(attribute: str) -> bool:
    return attribute in Over.__members__.values()


def says(key: str, text: str) -> bool:
    return bool(phrase(key, FILE).search(text))


def read_ending(claim: Claim, words: str, last_mentioned: Referent) -> Claim | None:
    if not says("hint", words) or says("unreal", claim.text):
        return None
    words = " ".join(phrase("lately", FILE).sub("", words).split()).strip(" ,")
    for entry, shape in _shapes(chinese=has_chinese(words)):
        if not (found := shape.fullmatch(words)):
            continue
        groups = found.groupdict()
        about = _person(groups.get("who"), last_mentioned)
        what = groups.get("what") or groups.get("what2") or role_words().get(fold(groups.get("role") or ""), "")
        if about is None or says("nobody", what):
            continue
        what = "" if says("pronoun", what) else what
        marker = claim.marker if claim.marker is Marker.CORRECTION else Marker.CHANGE
        ended = replace(claim, attribute=entry["attribute"], value=what, stance=-1, marker=marker, past=False)
        return replace(ended, about=about, kind=entry["kind"])
    return None


def may_be_anothers(claim: Claim, before: str) -> bool:
    """An ending that leaves its subject unsaid is the speaker's only if no one else was spoken of just `before`."""
    return _leaves_whose_unsaid(claim) and says("someone_else", before)


def is_unclear(claim: Claim, before: str, *, in_one_sentence: bool) -> bool:
    """Whether an ending may only go on about what its own turn said `before` it."""
    if in_one_sentence and claim.attribute == Over.JOB and says("ambiguous", claim.text):
        return True
    is_personal = _leaves_whose_unsaid(claim) and claim.attribute != Over.PLAN
    return may_be_anothers(claim, before) or (is_personal and (in_one_sentence or bool(find_entities(before))))


def _leaves_whose_unsaid(claim: Claim) -> bool:
    return is_ending(claim.attribute) and claim.about == SPEAKER and not says("speaker", claim.text)


def _person(who: str | None, last_mentioned: Referent) -> Referent | None:
    if not who:
        return SPEAKER
    found = read_subject(f"{who}不在" if has_chinese(who) else f"{who} is here", last_mentioned=last_mentioned)
    if not found or found[0] == SOMEONE or (found[0] and type_of_role(found[0][-1].role) == "thing"):
        return None
    return found[0]


@cache
def _shapes(*, chinese: bool) -> list[tuple[dict[str, Any], re.Pattern[str]]]:
    entries = lexicon.table(FILE)["ending"]
    return [(one, compiled(_whole(source))) for one in entries for source in one["zh" if chinese else "en"]]


def _whole(source: str) -> str:
    pieces = lexicon.table(FILE)["pieces"]
    return _PIECE.sub(lambda name: _whole(pieces[name[1]]) if name[1] in pieces else name[0], source)
