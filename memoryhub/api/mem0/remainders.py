"""What an episode still says, once a statement in it has been replaced, corrected or has run out."""

from collections import defaultdict
from uuid import UUID

from django.db.models import F, Q, QuerySet

from layers.core.models import Memory, Revision
from layers.language import cutting, joints
from layers.language.restatements import Words, has_any, words_of
from layers.recall.records import current_records
from layers.semantic.clauses import as_said
from layers.semantic.models import Card

STILL_TRUE = ("", Card.Ending.PAST, Card.Ending.MERGED)


def remainders(workspace_id: int, memories: QuerySet[Memory]) -> dict[UUID, str]:
    """Of those that have such a statement, the served text without it. Empty if it cannot be told apart."""
    lapsed = ~Q(memory__card__ending__in=STILL_TRUE) | ~Q(text=F("memory__text"))
    first = Revision.objects.filter(version=1, memory__card__evidence__episode__in=memories.values("pk"))
    gists = defaultdict(list)
    for episode_id, text, today, ending in first.filter(lapsed).values_list(
        "memory__card__evidence__episode", "text", "memory__text", "memory__card__ending"
    ):
        if text != today or ending not in STILL_TRUE:  # SQL cannot compare sealed texts
            gists[episode_id].append(words_of(text))
    # A search must not wait for the reader, and the episode's cards are what it read.
    facts = defaultdict(list)
    drawn = Revision.objects.filter(version=1, memory__card__evidence__episode__in=list(gists))
    for episode_id, text, value in drawn.values_list("memory__card__evidence__episode", "text", "memory__card__value"):
        facts[episode_id].append(joints.Fact(as_said(text), value))
    served = current_records(workspace_id, list(gists))
    episodes = Memory.objects.filter(pk__in=served)
    return {one.pk: _remainder(one, served[one.pk].text, gists[one.pk], facts[one.pk]) for one in episodes}


def _remainder(episode: Memory, served: str, gists: list[Words], facts: list[joints.Fact]) -> str:
    def other_clauses(sentence: str) -> str:
        clauses = joints.split(sentence, facts)
        kept = [clause for clause in clauses if not has_any(clause, gists)]
        return sentence if kept == clauses else cutting.as_sentences(kept)

    left = cutting.rewrite_sentences(served, other_clauses)
    return "" if episode.outdated and left == episode.text else left
