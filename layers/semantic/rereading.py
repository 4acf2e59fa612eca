"""Reading a text that is to be one card, because an app wrote it or a person corrected it."""

import re
from dataclasses import replace
from datetime import datetime, time, timezone
from typing import Any

from layers.core import inference
from layers.language.dates import pointed_to
from layers.language.questions import is_question
from layers.language.statements.claim import ANSWERED, Claim
from layers.language.statements.subjects import referent_named
from layers.semantic import validity
from layers.semantic.entities import World
from layers.semantic.keyed import value_in
from layers.semantic.models import BY_KEY, Card, Kind

WHO_IS_MEANT = re.compile(r"\((?P<who>[^()]{1,100})\) (?P<said>.+)")


def claim_in(text: str) -> Claim:
    """Several facts, or one about the past, fill no attribute: a change to one would take the others with it."""
    question, _, answer = text.partition(ANSWERED)
    question, said = (question, answer) if answer and is_question(question) else ("", text)
    meant = WHO_IS_MEANT.fullmatch(said)
    claims = inference.reader().claims_in(meant["said"] if meant else said, before=question)
    if len(claims) != 1 or claims[0].past:
        return Claim(text, value=text, kind=claims[0].kind if claims else "")
    about = (*referent_named(meant["who"]), *claims[0].about) if meant else claims[0].about
    return replace(claims[0], text=text, about=about, value=claims[0].value or text, amends=False)


def read_again(card: Card, text: str) -> dict[str, Any]:
    """File a user's card under what its new text says, unsaved. Return the changes that follow for its memory."""
    memory = card.memory
    if BY_KEY in card.details:  # it stays under its key, and its value is not read for an end
        before, claim = Claim(memory.text), _by_key(card, text)
        changes: dict[str, Any] = {}
    else:
        before = claim_in(memory.text)
        claim, changes = _timed(card, before, claim_in(text))
    file_under(card, claim, is_about_the_same=(before.about, before.mentions) == (claim.about, claim.mentions))
    changes["happened_on"], changes["happened_until"] = pointed_to(text, memory.said_on)
    return changes


def _by_key(card: Card, text: str) -> Claim:
    read = claim_in(text)
    value = value_in(text, card)
    if not value and read.attribute == card.attribute:
        return Claim(text, attribute=card.attribute, value=read.value, stance=read.stance)
    return Claim(text, attribute=card.attribute, value=value or text)


def _timed(card: Card, before: Claim, claim: Claim) -> tuple[Claim, dict[str, Any]]:
    """Its kind and end change only where its words do, since an app may have given both outright."""
    memory = card.memory
    at = datetime.combine(memory.said_on, time(12), timezone(card.utc_offset))
    is_another_kind = claim.kind not in ("", before.kind) and memory.kind != Kind.INSTRUCTION
    _, _, old_end = validity.timed(before, memory.kind, at)
    claim, kind, end = validity.timed(claim, claim.kind if is_another_kind else memory.kind, at)
    changes: dict[str, Any] = {"kind": kind} if is_another_kind or end != old_end else {}
    if end != old_end and not card.ending:
        changes["valid_until"] = end
    return claim, changes


def file_under(card: Card, claim: Claim, *, is_about_the_same: bool) -> None:
    """Who "my manager" was then cannot be looked up now, so the same words keep their entity."""
    memory = card.memory
    world = World(memory.workspace_id, memory.subject_id)
    speaker = world.speaker("" if memory.speaker == "user" else memory.speaker)
    card.attribute, card.value, card.stance, card.context = claim.attribute, claim.value, claim.stance, claim.context
    card.marker = ""
    if is_about_the_same:
        card.relations.filter(implied=False).delete()
        world.link(card, replace(claim, mentions=()), speaker, [])
        return
    if card.is_sealed:
        if about_id := world.stand_in(speaker, claim.about):
            card.entity, card.about = (speaker, "") if about_id == speaker.pk else (None, str(about_id))
        return
    entity, edges = world.resolve(speaker, claim.about)
    card.relations.all().delete()
    card.entity = entity or card.entity
    world.link(card, claim, speaker, edges)
