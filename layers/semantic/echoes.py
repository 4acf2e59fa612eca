"""Finding the episodes that repeat a replaced card and are no evidence of it, such as "Got it, you live in Leeds"."""

from collections.abc import Collection
from dataclasses import replace
from uuid import UUID

from django.db.models import Q, QuerySet

from layers.core import inference
from layers.core.models import Layer, Memory, Passage, Sensitivity
from layers.core.passages import term_keys
from layers.core.policy import policy_of
from layers.episodic.models import EpisodeKind
from layers.language.restatements import Words, words_of
from layers.language.terms import terms
from layers.semantic.footprint_finder import Finder
from layers.semantic.footprints import places_of
from layers.semantic.models import Card, Echo, Evidence
from layers.working.models import Role, Source

REPLACED = (Card.Ending.CHANGE, Card.Ending.CORRECTION, Card.Ending.DRIFT, Card.Ending.PARTIAL, Card.Ending.SETTLED)
# A text with more tokens than the card and these is about something else, and only mentions it in passing.
MOST_OTHER_TOKENS = 40
# The share of a direct reply's words that are the card's, from which it only says the card back.
LEAST_SHARED = 1 / 3
# A common value may stand in thousands of messages, of which the latest are read.
MOST_READ = 200


def note_echoes(card: Card) -> set[UUID]:
    """Store the echoes of a replaced card. Return the episodes that have become one, or are one no longer."""
    known = set(card.echoes.values_list("episode", flat=True))
    found = _echoes_of(card, known)
    if known - found:
        card.echoes.filter(episode__in=known - found).delete()
    Echo.objects.bulk_create(Echo(card=card, episode_id=pk) for pk in found - known)
    return known ^ found


def _echoes_of(card: Card, known: Collection[UUID]) -> set[UUID]:
    """Find the episodes that repeat the card. `known` are those that did when it was last looked at."""
    memory = card.memory
    holders = _holding_its_value(card)
    encrypted_nearby = Q(sensitivity=Sensitivity.HIGH, episode__conversation__in=_conversations_of(card))
    own = Memory.objects.filter(end_user=memory.end_user_id)
    possible = {*known, *holders.filter(layer=Layer.EPISODIC).values_list("memory", flat=True)}
    possible.update(own.filter(encrypted_nearby).values_list("pk", flat=True))  # these have no terms to look up
    replies = _replies_to(card)
    possible.update(replies)
    candidates = list(_said_while_it_held(card, own.filter(pk__in=possible)).order_by("-at")[:MOST_READ])
    if not candidates:
        return set()
    longest, news = inference.count_tokens(memory.text) + MOST_OTHER_TOKENS, _news_of_successor(card)
    short = [one for one in candidates if inference.count_tokens(one.text) <= longest and not _tells(one.text, news)]
    if not short:
        return set()
    # Only a card with the same value can be mistaken for this one, so the user's others are not read.
    alike = Q(pk__in=holders.values("memory")) | Q(pk=memory.pk) | Q(sensitivity=Sensitivity.HIGH)
    footprint = Finder(memory.workspace_id, memory.end_user_id, among=alike).of(memory)
    # A name in it, or a later mention of its value, does not state it.
    footprint = replace(footprint.out_of_view(), names=[])
    places = places_of(own.filter(pk__in=[one.pk for one in short]))
    return {
        one.pk
        for one in short
        if (one.pk in replies and _restates(one.text, memory.text))
        or (one.pk in places and words_of(footprint.cut(one.text, places[one.pk])) != words_of(one.text))
    }


def _replies_to(card: Card) -> set[UUID]:
    """Return the episodes of the assistant's messages that directly follow the card's sources."""
    follows = Q(pk__in=[])
    for conversation, position in Source.objects.filter(memory=card.pk).values_list(
        "message__conversation", "message__position"
    ):
        follows |= Q(message__conversation=conversation, message__position=position + 1)
    return set(Source.objects.filter(follows, message__role=Role.ASSISTANT).values_list("memory", flat=True))


def _restates(reply: str, statement: str) -> bool:
    """Whether a reply has the card's figures and many of its words. It may reword the value, which no search finds."""
    own, stated = words_of(reply), words_of(statement)
    figures = {word for word in own if word.isdigit()}
    return bool(figures) and figures <= stated and len(own & stated) >= LEAST_SHARED * len(own)


def _holding_its_value(card: Card) -> QuerySet[Passage]:
    """Find the passages with the card's value, by the index of terms.

    A reply turns 我 into 你, and may write a number in digits.
    """
    memory, value = card.memory, card.value or card.memory.text
    holds = Q(pk__in=[])
    for words in filter(None, [{term for term in terms(value) if "我" not in term}, words_of(value)]):
        holds |= Q(terms__contains=term_keys(words, workspace_id=memory.workspace_id, end_user_id=memory.end_user_id))
    return Passage.objects.filter(holds, whole=True, end_user=memory.end_user_id)


def _conversations_of(card: Card) -> QuerySet[Source, int]:
    return Source.objects.filter(memory=card.pk).values_list("message__conversation", flat=True)


def _said_while_it_held(card: Card, episodes: QuerySet[Memory]) -> QuerySet[Memory]:
    """Keep the episodes of the card's speaker or the assistant from before the message that ended it.

    An import gives many messages one time, so their ids break a tie.
    """
    memory, until = card.memory, card.memory.valid_until or card.last_said_at
    ending = Evidence.objects.filter(card=card.replaced_by_id, at=until).exclude(episode=None)
    earlier = Q(at__lt=until) | Q(at=until, pk__lt=ending.values("episode")[:1])
    by_either = Q(episode__role=Role.ASSISTANT) | Q(episode__role=Role.USER, speaker=memory.speaker)
    spoken = episodes.filter(earlier, by_either, kind__in=[EpisodeKind.CONVERSATION, EpisodeKind.REFLECTION])
    if not policy_of(memory.workspace).agents_share_memories:
        spoken = spoken.filter(agent_id=memory.agent_id)
    return spoken.exclude(supports__card__in=[card.pk, card.replaced_by_id or card.pk])


def _news_of_successor(card: Card) -> Words:
    """Return the words of the new value that the old statement lacks."""
    successor = card.replaced_by
    return words_of(successor.value) - words_of(card.memory.text) if successor else frozenset()


def _tells(text: str, news: Words) -> bool:
    return bool(news) and len(news & words_of(text)) >= len(news) / 2
