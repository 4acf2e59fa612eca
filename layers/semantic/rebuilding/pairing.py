"""Pairing stored cards with today's statements of nearly the same words. No database is involved."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from layers.language.terms import terms
from layers.semantic.statement import Statement

Key = TypeVar("Key")

# Two readings of one clause differ at its edges, so the longer has nearly all the words of the shorter.
LEAST_SHARED = 0.75


def paired(texts: Mapping[Key, str], statements: Sequence[Statement]) -> dict[Key, Statement]:
    """For one episode. Each text and each statement is in one pair at most, and the most alike go first."""
    likenesses = {
        (key, place): _likeness(text, statement.claim.text)
        for key, text in texts.items()
        for place, statement in enumerate(statements)
    }
    places: dict[Key, int] = {}
    for key, place in sorted(likenesses, key=likenesses.__getitem__, reverse=True):
        if likenesses[key, place] and key not in places and place not in places.values():
            places[key] = place
    return {key: statements[place] for key, place in places.items()}


def without_loss(statement: Statement, stored: str, beside: Sequence[Statement]) -> Statement:
    """With the stored text, if its own only leaves words out, and no statement `beside` it has most of those."""
    had, has = set(terms(stored)), set(terms(statement.claim.text))
    lost = (had - has).difference(*(terms(one.claim.text) for one in beside))
    if has < had and len(lost) > len(had - has) / 2:
        return replace(statement, claim=replace(statement.claim, text=stored))
    return statement


def _likeness(one: str, other: str) -> float:
    """0 if they are different statements."""
    shorter, longer = sorted([set(terms(one)), set(terms(other))], key=len)
    shared = len(shorter & longer)
    return shared / len(shorter | longer) if shared and shared >= LEAST_SHARED * len(shorter) else 0
