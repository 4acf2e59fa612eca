"""Recognising a user's answer to a question about a conflict, which is often one word: "York"."""

from collections.abc import Sequence

from layers.core.models import EndUser, ReviewItem
from layers.core.policy import Policy
from layers.language.smalltalk import is_yes_or_no
from layers.language.statements.grammar import has_negation
from layers.language.terms import terms
from layers.semantic.bookkeeping import CONFLICT
from layers.semantic.cards import changeable_by
from layers.semantic.models import Card
from layers.semantic.statements import as_statement

LONGEST_ANSWER = 80


def side_picked(
    disputes: Sequence[tuple[Card, Card]], *, question: str, answer: str, agent_id: str, policy: Policy
) -> Card | None:
    """Return the disputed card that an answer picks, if it picks one that this agent may change."""
    picked = [card for old, new in disputes if (card := _side_of(question, answer, old, new))]
    return next(reversed(changeable_by(agent_id, picked, policy)), None)


def disputes_of(end_user: EndUser) -> list[tuple[Card, Card]]:
    """Return the older and the newer card of each of the user's unsettled conflicts."""
    items = ReviewItem.objects.filter(end_user=end_user, kind=CONFLICT, state__in=ReviewItem.UNSETTLED)
    if not items.exists():  # as nearly always, and the joins take longer to write than to run
        return []
    return [
        (item.memory.card, item.other.card)
        for item in items.select_related("memory__card", "other__card")
        if item.other
    ]


def _side_of(question: str, answer: str, old: Card, new: Card) -> Card | None:
    """Return the card that the answer names, or that the question names alone and the answer says yes to."""
    if not question or len(answer) > LONGEST_ANSWER:
        return None
    in_question = _named_in(question, old, new)
    if is_yes_or_no(answer):
        return in_question[0] if len(in_question) == 1 and not has_negation(answer) else None
    in_answer = [] if has_negation(answer) else _named_in(answer, old, new)
    return in_answer[0] if in_question and len(in_answer) == 1 else None


def _named_in(text: str, old: Card, new: Card) -> list[Card]:
    """Return those of the two with a word in the text that the other lacks."""
    words = set(terms(text))
    first, second = as_statement(old).claim, as_statement(new).claim
    own = (
        (first.value_terms - second.value_terms, second.value_terms - first.value_terms)
        if first.value_terms != second.value_terms
        else (first.words - second.words, second.words - first.words)
    )
    return [card for card, telling in zip((old, new), own, strict=True) if telling & words]
