"""What an episode still says, once a statement in it has been replaced, corrected or has run out."""

from collections import defaultdict
from uuid import UUID

from django.db.models import F, Q, QuerySet

from layers.core.models import Memory, Revision
from layers.language import cutting
from layers.language.terms import terms
from layers.recall.records import current_records
from layers.semantic.models import Card

STILL_TRUE = ("", Card.Ending.PAST, Card.Ending.MERGED)


def remainders(workspace_id: int, memories: QuerySet[Memory]) -> dict[UUID, str]:
    """Of those that have such a statement, the served text without it. Empty if it cannot be told apart."""
    lapsed = ~Q(memory__card__ending__in=STILL_TRUE) | ~Q(text=F("memory__text"))
    as_said = Revision.objects.filter(lapsed, version=1, memory__card__evidence__episode__in=memories.values("pk"))
    gists = defaultdict(list)
    for episode_id, text, today, ending in as_said.values_list(
        "memory__card__evidence__episode", "text", "memory__text", "memory__card__ending"
    ):
        if text != today or ending not in STILL_TRUE:  # SQL cannot compare sealed texts
            gists[episode_id].append(frozenset(terms(text)))
    served = current_records(workspace_id, list(gists))
    episodes = Memory.objects.filter(pk__in=served)
    return {episode.pk: _remainder(episode, served[episode.pk].text, gists[episode.pk]) for episode in episodes}


def _remainder(episode: Memory, served: str, gists: list[frozenset[str]]) -> str:
    def other_clauses(sentence: str) -> str:
        clauses = cutting.clauses(sentence)
        kept = [clause for clause in clauses if not cutting.has_any(clause, gists)]
        return sentence if kept == clauses else cutting.as_sentences(kept)

    left = cutting.rewrite_sentences(served, other_clauses)
    return "" if episode.outdated and left == episode.text else left
