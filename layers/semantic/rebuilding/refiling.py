"""Filing a stored card as its words are read today. It keeps its id, its use and its history."""

from typing import Any

from layers.core.embeddings import Embeddings
from layers.core.memories import revise_memory
from layers.core.models.memories import BY_RULES
from layers.language.dates import pointed_to
from layers.language.statements.claim import SOMEONE, SPEAKER
from layers.language.terms import canonical
from layers.semantic import cards
from layers.semantic.models import Card, Entity
from layers.semantic.rereading import file_under
from layers.semantic.statement import Statement


def can_be_refiled(card: Card, statement: Statement) -> bool:
    """It cannot if it ended by its own words, and these now say otherwise."""
    if card.ending == Card.Ending.EXPIRED and _lasts_otherwise(card, statement):
        return False
    return statement.claim.past == (card.ending == Card.Ending.PAST)


def refile(card: Card, statement: Statement, embeddings: Embeddings, *, actor: str, reason: str) -> None:
    """Nothing is written if it stands as the statement would have made it."""
    memory, claim = card.memory, statement.claim
    changes = _changes_to_memory(card, statement)
    is_about_the_same = _is_about(statement, card.entity) or (bool(card.about) and claim.about != SPEAKER)
    filed = (card.attribute, card.value, card.stance, card.context, card.marker)
    read = (claim.attribute, claim.value, claim.stance, claim.context, claim.marker)
    domains = [] if card.is_sealed else statement.domains
    if not changes and is_about_the_same and filed == read and set(card.domains) == set(domains):
        return
    file_under(card, claim, is_about_the_same=is_about_the_same)
    if claim.about[:1] == SOMEONE:
        card.entity, card.about = None, ""
    card.marker, card.domains = claim.marker, domains
    if "valid_until" in changes:
        card.utc_offset = statement.utc_offset
    card.save()
    if "text" in changes:
        memory.reword(claim.text)
    revise_memory(memory=memory, actor=actor, reason=reason, passages=cards.passages_of(card, embeddings), **changes)


def _changes_to_memory(card: Card, statement: Statement) -> dict[str, Any]:
    memory, text = card.memory, statement.claim.text
    changes: dict[str, Any] = {}
    if memory.kind != statement.kind:
        changes["kind"] = statement.kind
    if not card.ending and _lasts_otherwise(card, statement):
        until = statement.valid_until
        changes["valid_until"] = until and until + (card.last_said_at - statement.at)
    # The LLM's wording stays, and a wider one must not bring in words that a person has ruled out.
    is_ruled_on = memory.served is not None or bool(statement.episode and statement.episode.served is not None)
    if memory.text != text and memory.extractor.startswith(BY_RULES) and not is_ruled_on:
        first_day, last_day = pointed_to(text, memory.said_on)
        changes |= {"text": text, "extractor": cards.EXTRACTOR, "happened_on": first_day, "happened_until": last_day}
    return changes


def _lasts_otherwise(card: Card, statement: Statement) -> bool:
    return (card.memory.valid_until is None) != (statement.valid_until is None)


def _is_about(statement: Statement, entity: Entity | None) -> bool:
    """Who "my manager" was then cannot be looked up now, so a role fits anyone but the speaker."""
    about = statement.claim.about
    if entity is None or about[:1] == SOMEONE:
        return entity is None and about[:1] == SOMEONE
    if name := about[-1].name if about else statement.speaker:
        return canonical(name) in map(canonical, [entity.name, *entity.aliases])
    is_the_speaker = entity.is_user or canonical(entity.name) == canonical(statement.speaker)
    return is_the_speaker == (about == SPEAKER)
