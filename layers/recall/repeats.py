"""Candidates that would say in the prompt what another already says. No database is involved."""

from collections.abc import Sequence
from uuid import UUID

from layers.core.models import State
from layers.episodic.models import Kind as EpisodeKind
from layers.episodic.reading import call_in
from layers.language.entities import find_entities
from layers.language.questions import is_question
from layers.language.restatements import words_of
from layers.language.sentences import sentences
from layers.language.statements.grammar import has_negation
from layers.language.terms import canonical
from layers.recall.ranking import Candidate
from layers.recall.records import Record
from layers.recall.standing import Ground
from layers.semantic.models import Card
from layers.working.models import Role

# Cards that hold this share of their episode's characters leave nothing of it worth its tokens.
MOST_OF_IT = 0.7
# The share of its words that a reply may add, such as "noted" or "from now on", and still be an echo.
MOST_NEW_IN_AN_ECHO = 0.6


def duplicates(wanted: Sequence[Candidate]) -> dict[UUID, UUID]:
    """The same words by the same speaker about the same day. "I ran today", said on two days, is two events.

    The latest stays: it may follow, and so overrule, something else that was said in between.
    """
    first: dict[tuple[object, ...], UUID] = {}
    found = {}
    for candidate in sorted(wanted, key=lambda one: (bool(one.ground), one.record.at), reverse=True):
        record, around = candidate.record, tuple(companion.text for companion in candidate.companions)
        key = (record.layer, canonical(record.text), record.speaker, record.happened_on, around)
        if first.setdefault(key, record.id) != record.id:
            found[record.id] = first[key]
    return found


def covered(wanted: Sequence[Candidate]) -> dict[UUID, UUID]:
    """Of a card and its source episode one is enough: each that gives way, with the one that stays."""
    cards_of: dict[str, list[Candidate]] = {}
    for card in wanted:
        for episode_id in card.record.card["episodes"] if card.record.card else []:
            cards_of.setdefault(episode_id, []).append(card)
    found: dict[UUID, UUID] = {}
    for episode in wanted:
        if not (cards := cards_of.get(str(episode.record.id))):
            continue
        if _says_more(episode, cards):
            for card in (one for one in cards if one.ground is not Ground.INTRODUCTION):
                found.setdefault(card.record.id, episode.record.id)
        else:
            found[episode.record.id] = cards[0].record.id
    return {pk: found.get(other, other) for pk, other in found.items()}


def calls_beside_results(wanted: Sequence[Candidate]) -> dict[UUID, UUID]:
    """A result begins with its call."""
    records = [candidate.record for candidate in wanted]
    results = {call_in(one.text): one.id for one in records if one.kind == EpisodeKind.OBSERVATION}
    calls = (one.record for one in wanted if one.record.kind == EpisodeKind.ACTION and not one.ground)
    return {call.id: results[call.text] for call in calls if call.text in results}


def echoes(wanted: Sequence[Candidate]) -> dict[UUID, UUID]:
    """The assistant's turns that mostly say back what the user has stated in the same conversation."""
    replies = [one.record for one in wanted if one.record.role == Role.ASSISTANT and not one.ground]
    stated = [one.record for one in wanted if one.record.card or one.record.role == Role.USER]
    found = {}
    for reply in (one for one in replies if one.kind == EpisodeKind.CONVERSATION):
        where = {source["conversation_id"] for source in reply.sources}
        for fact in stated:
            is_before = fact.at <= reply.at and any(source["conversation_id"] in where for source in fact.sources)
            if is_before and _says_back(reply.text, fact.text):
                found[reply.id] = fact.id
    return found


def _says_back(reply: str, said: str) -> bool:
    """An answer to a question does not, and nor does a reply that adds a figure, a name or a denial."""
    words = words_of(reply)
    new = words - words_of(said)
    if len(new) > MOST_NEW_IN_AN_ECHO * len(words) or any(map(str.isdigit, "".join(new))):
        return False
    adds_a_name = any(words_of(name) & new for name in find_entities(reply))
    return not (adds_a_name or has_negation(reply) > has_negation(said) or any(map(is_question, sentences(said))))


def said_once(ranked: Sequence[Candidate]) -> list[Candidate]:
    """Without whichever ranks lower of a card and the episode that it was drawn from, if the better holds its words."""
    kept: list[Candidate] = []
    for candidate in ranked:
        if not any(_holds(better.record, candidate.record) for better in kept):
            kept.append(candidate)
    return kept


def _holds(better: Record, other: Record) -> bool:
    if better.card and str(other.id) in better.card["episodes"]:
        return len(better.text) >= MOST_OF_IT * len(other.text)
    return bool(other.card and other.state == State.ACTIVE and other.card["episodes"] == [str(better.id)])


def _says_more(episode: Candidate, cards: list[Candidate]) -> bool:
    """It fits the query better than its cards do, and they carry no mark or promise that it lacks."""
    if episode.ground is Ground.PINNED:
        return not any(card.record.state == State.DISPUTED for card in cards)
    if all(card.record.card and card.record.card["ending"] == Card.Ending.PAST for card in cards):
        return True  # "I used to live in Bergen" is still true, though its card has ended
    if episode.record.outdated or any(
        card.record.state == State.DISPUTED
        or card.ground not in (None, Ground.DOMAIN, Ground.OVERVIEW, Ground.INTRODUCTION)
        for card in cards
    ):
        return False
    held = sum(len(card.record.text) for card in cards)
    return held < MOST_OF_IT * len(episode.record.text) and episode.score > max(card.score for card in cards)
