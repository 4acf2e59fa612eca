"""Which of our memories a mem0 caller is shown, and in what shape."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Sum
from django.db.models.functions import Length

from layers.core import memories
from layers.core.models import EndUser, Layer, Memory, Revision, Workspace
from layers.core.models.memories import ITEM_KIND
from layers.episodic.models import EpisodeKind
from layers.language import restatements
from layers.language.restatements import Words, has_any, words_of
from layers.language.statements.clauses import KnownFact, split
from layers.semantic.card_text import as_said
from layers.semantic.models import Card, CardKind, Evidence
from layers.semantic.rebuild_plan import WITHDRAWN
from memoryhub.api.mem0.filters import CardMatch, last_revised, split_metadata
from services.formats.session import STAND_IN
from services.recall.records import Record, current_records
from services.recall.screening import MOST_OF_IT
from services.recall.waking import as_awake

# --- Choosing and shaping memories


def reachable() -> QuerySet[Memory]:
    """Return the memories that mem0's calls may touch: all but skills and the store's items."""
    return Memory.objects.exclude(layer=Layer.PROCEDURAL).exclude(kind=ITEM_KIND)


def listable_memories(workspace: Workspace, within: Q, match: CardMatch | None = None) -> QuerySet[Memory]:
    """Return the memories to list or search: each thing once, and only while it holds.

    mem0's shape has no place for a warning. A memory that is asleep still holds.
    """
    holding = reachable().filter(within, memories.current_or_asleep(), workspace=workspace)
    holding = holding.exclude(kind__in=[CardKind.PORTRAIT, EpisodeKind.SUMMARY])
    matching = match.among(holding) if match else holding
    same = ("end_user", "said_on", "speaker", "text")
    latest = matching.filter(layer=Layer.EPISODIC).order_by(*same, "-pk").distinct(*same).values("pk")
    # Most episodes have no card, and are spared the costly test.
    uncovered = ~Exists(Evidence.objects.filter(episode=OuterRef("pk"))) | ~Exists(_covering(matching))
    once = matching.filter(Q(layer=Layer.SEMANTIC) | Q(pk__in=latest), uncovered)
    once = once.exclude(outdated=True, echoed__isnull=False)  # mem0's shape has no mark for it
    return once.exclude(pk__in=[pk for pk, left in remainders(workspace.pk, once).items() if not left])


def _covering(matching: QuerySet[Memory]) -> QuerySet[Any]:
    """Cards that hold most of an episode. One that it only confirmed counts if the same filters find that card."""
    is_first = ~Exists(Evidence.objects.filter(card=OuterRef("card"), pk__lt=OuterRef("pk")))
    drawn = Evidence.objects.filter(is_first | Exists(matching.filter(pk=OuterRef("card"))), episode=OuterRef("pk"))
    held = drawn.exclude(card__ending__in=[Card.Ending.PAST, WITHDRAWN], card__replaced_by=None)
    as_said = held.filter(card__memory__revisions__version=1).values("episode")
    sizes = as_said.annotate(size=Sum(Length("card__memory__revisions__text")))
    return sizes.filter(size__gte=MOST_OF_IT * Length(OuterRef("text")))


def shown(workspace: Workspace, ids: Iterable[UUID], match: CardMatch | None = None) -> list[dict[str, Any]]:
    """Return memories in mem0's shape. A card has the agent, run and metadata under which `match` found it."""
    records = current_records(workspace.pk, list(ids))
    memories = Memory.objects.filter(pk__in=records)
    revised, left = dict(memories.values_list("pk", last_revised())), remainders(workspace.pk, memories)
    labels = match.labels_of(list(records)) if match else {}
    return [
        _shape(replace(one, **labels.get(one.id, {})), left.get(one.id) or one.text, revised.get(one.id, one.at))
        for one in as_awake(records.values())
    ]


def wake(ids: Collection[UUID]) -> None:
    """Wake those that the sweep has put to sleep. A caller may put all that it is given in a prompt."""
    asleep = defaultdict(list)
    for end_user_id, pk in Memory.objects.filter(pk__in=ids, forgotten__isnull=False).values_list("end_user", "pk"):
        asleep[end_user_id].append(pk)
    for end_user_id, theirs in asleep.items():
        with transaction.atomic():
            if EndUser.objects.select_for_update(no_key=True).filter(pk=end_user_id).exists():
                memories.wake_asked_for(theirs, actor="mem0")


def _shape(record: Record, text: str, updated_at: datetime) -> dict[str, Any]:
    metadata, ids = split_metadata(record.metadata)
    return {
        "id": record.id,
        "memory": text,
        "user_id": None if (record.user_id or "").startswith(STAND_IN) else record.user_id,
        "agent_id": record.agent_id,
        "app_id": ids.get("app_id"),
        "run_id": ids.get("run_id"),
        "metadata": metadata,
        "categories": [record.kind],
        "created_at": record.at,
        "updated_at": updated_at,
        "expiration_date": record.card and record.card["last_day"],
        "state": record.state,
    }


# --- What an episode still says, once a statement in it has been replaced, corrected or has run out

STILL_TRUE = ("", Card.Ending.PAST, Card.Ending.MERGED)


def remainders(workspace_id: int, memories: QuerySet[Memory]) -> dict[UUID, str]:
    """Return the served text, without its lapsed statements, of each episode that has one.

    The text is empty if the statement cannot be told apart from the rest.
    """
    lapsed = ~Q(memory__card__ending__in=STILL_TRUE) | ~Q(text=F("memory__text"))
    first = Revision.objects.filter(version=1, memory__card__evidence__episode__in=memories.values("pk"))
    gists = defaultdict(list)
    for episode_id, text, today, ending in first.filter(lapsed).values_list(
        "memory__card__evidence__episode", "text", "memory__text", "memory__card__ending"
    ):
        if text != today or ending not in STILL_TRUE:  # SQL cannot compare encrypted texts
            gists[episode_id].append(words_of(text))
    # A search must not wait for the reader, and the episode's cards are what it read.
    facts = defaultdict(list)
    drawn = Revision.objects.filter(version=1, memory__card__evidence__episode__in=list(gists))
    for episode_id, text, value in drawn.values_list("memory__card__evidence__episode", "text", "memory__card__value"):
        facts[episode_id].append(KnownFact(as_said(text), value))
    served = current_records(workspace_id, list(gists))
    episodes = Memory.objects.filter(pk__in=served)
    return {one.pk: _remainder(one, served[one.pk].text, gists[one.pk], facts[one.pk]) for one in episodes}


def _remainder(episode: Memory, served: str, gists: list[Words], facts: list[KnownFact]) -> str:
    def other_clauses(sentence: str) -> str:
        clauses = split(sentence, facts)
        kept = [clause for clause in clauses if not has_any(clause, gists)]
        return sentence if kept == clauses else restatements.as_sentences(kept)

    left = restatements.rewrite_sentences(served, other_clauses)
    return "" if episode.outdated and left == episode.text else left
