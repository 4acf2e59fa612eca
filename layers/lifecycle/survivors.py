"""Looking after the cards and entities that stay when a statement beside them is deleted."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q

from layers.core.embeddings import Embeddings, text_digest
from layers.core.memories import revise_memory
from layers.core.models import Memory
from layers.core.models.sealing import keyed
from layers.language.restatements import has_any, words_of
from layers.language.sentences import sentences
from layers.lifecycle.redacting import REASON
from layers.semantic import bookkeeping, cards
from layers.semantic.models import Card, Entity, Evidence
from layers.semantic.names import cards_tied_to


def keep_cards_near(episodes: Collection[Memory], doomed: Collection[UUID], *, actor: str) -> None:
    """Call it before the doomed memories go.

    A card that was read with the help of what is deleted would be taken for misread by a rebuild, so it is curated.
    """
    standing = {one.pk: _digests_of(one) for one in episodes if one.pk not in doomed}
    evidence = Evidence.objects.filter(episode__in=episodes).exclude(card__in=doomed)
    rows = list(evidence.values_list("card", "episode", "digest"))
    leaning = [card for card, episode, digest in rows if digest not in standing.get(episode, ())]
    amending = Q(replaces__in=doomed, replaces__ending__in=[Card.Ending.PARTIAL, Card.Ending.CORRECTION])
    Card.objects.filter(Q(pk__in=leaning) | amending).update(curated=True)
    # An episode that was outdated by a doomed card no longer is.
    Evidence.objects.filter(card__in=doomed).delete()
    bookkeeping.release_echoes(doomed, actor=actor)
    staying = Card.objects.filter(pk__in=[card for card, _, _ in rows]).select_related("memory")
    bookkeeping.refresh(list(staying), actor=actor)


def _digests_of(episode: Memory) -> set[int]:
    digests = set(map(text_digest, sentences(episode.text)))
    return digests | {keyed(digest, episode.subject_id) for digest in digests}


def entities_of(ids: Collection[UUID]) -> list[UUID]:
    tied = Q(cards__in=ids) | Q(incoming__card__in=ids) | Q(outgoing__card__in=ids)
    return list(Entity.objects.filter(tied, is_user=False).values_list("pk", flat=True).distinct())


def tidy_entities(ids: Collection[UUID], *, actor: str) -> None:
    """Each loses the roles, and the name, that only a deleted card gave it."""
    for entity in Entity.objects.filter(pk__in=ids, named=True, subject__isnull=False):
        before = entity.name, entity.aliases
        roles = list(dict.fromkeys(entity.incoming.order_by("pk").values_list("type", flat=True)))
        entity.aliases = [alias for alias in entity.aliases if alias in roles]
        if not _is_still_named(entity):
            entity.name, entity.named, entity.aliases = next(iter(entity.aliases or roles), entity.type), False, []
        if (entity.name, entity.aliases) == before:
            continue
        entity.save(update_fields=["name", "named", "aliases"])
        embeddings = Embeddings(entity.workspace_id, entity.subject_id)
        for card in entity.cards.select_related("memory"):  # their passages have its name and roles as terms
            revise_memory(memory=card.memory, actor=actor, reason=REASON, passages=cards.passages_of(card, embeddings))


def _is_still_named(entity: Entity) -> bool:
    tied = cards_tied_to(entity)
    name = [words_of(entity.name)]
    return any(has_any(" ".join(texts), name) for texts in tied.values_list("memory__text", "memory__speaker", "value"))
