"""An agent that was shown a conflict asks the user, whose answer is often one word: "York"."""

from collections.abc import Sequence
from dataclasses import replace

from layers.core.embeddings import Embeddings
from layers.core.models import EndUser, ReviewItem
from layers.core.models.encryption import highest
from layers.core.policy import policy_of
from layers.language.smalltalk import is_yes_or_no
from layers.language.statements.claim import Claim, Marker, Reading
from layers.language.statements.grammar import has_negation
from layers.language.terms import terms
from layers.semantic.bookkeeping import CONFLICT
from layers.semantic.cards import changeable_by
from layers.semantic.extraction import UserMessage, statement_of, statements_in
from layers.semantic.models import Card
from layers.semantic.statements import Statement, fact_of

LONGEST_ANSWER = 80


def statements_for(
    end_user: EndUser, turns: Sequence[UserMessage], readings: Sequence[Reading], embeddings: Embeddings
) -> list[Statement]:
    """The turns' statements in order. An answer that picks one side of a conflict counts as saying that side again."""
    disputes = _disputes(end_user) if any(turn.asked for turn in turns) else []
    policy = policy_of(end_user.workspace)
    picks = {
        id(turn): card
        for turn in turns
        for pair in disputes
        if (card := _picked(turn, *pair)) and changeable_by(turn.message.agent_id, [card], policy)
    }
    kept = [Reading() if id(turn) in picks else one for turn, one in zip(turns, readings, strict=True)]
    statements = statements_in(turns, kept, embeddings)
    for turn in turns:
        if card := picks.get(id(turn)):
            statement = statement_of(turn, _claim_of(card), card.memory.kind, embeddings)
            level = highest(statement.sensitivity, card.memory.sensitivity)
            statements.append(replace(statement, entity=card.entity, about_id=card.about_id, sensitivity=level))
    order = {turn.episode.pk: place for place, turn in enumerate(turns)}
    return sorted(statements, key=lambda statement: order[statement.episode.pk] if statement.episode else 0)


def _claim_of(card: Card) -> Claim:
    """As it was filed. Its text alone may not show that, and its "I" may be another speaker."""
    return Claim(
        card.memory.text,
        attribute=card.attribute,
        value=card.value,
        stance=card.stance,
        context=card.context,
        marker=Marker.CLARIFICATION,
        kind=card.memory.kind,
    )


def _disputes(end_user: EndUser) -> list[tuple[Card, Card]]:
    items = ReviewItem.objects.filter(end_user=end_user, kind=CONFLICT, state__in=ReviewItem.UNSETTLED)
    if not items.exists():  # as nearly always, and the joins take longer to write than to run
        return []
    return [
        (item.memory.card, item.other.card)
        for item in items.select_related("memory__card", "other__card")
        if item.other
    ]


def _picked(turn: UserMessage, old: Card, new: Card) -> Card | None:
    answer = turn.episode.text
    if not turn.asked or len(answer) > LONGEST_ANSWER:
        return None
    in_question = _named_in(turn.asked, old, new)
    if is_yes_or_no(answer):
        return in_question[0] if len(in_question) == 1 and not has_negation(answer) else None
    in_answer = [] if has_negation(answer) else _named_in(answer, old, new)
    return in_answer[0] if in_question and len(in_answer) == 1 else None


def _named_in(text: str, old: Card, new: Card) -> list[Card]:
    """Those of the two with a word in the text that the other lacks."""
    words = set(terms(text))
    first, second = fact_of(old), fact_of(new)
    own = (
        (first.key - second.key, second.key - first.key)
        if first.key != second.key
        else (first.words - second.words, second.words - first.words)
    )
    return [card for card, telling in zip((old, new), own, strict=True) if telling & words]
