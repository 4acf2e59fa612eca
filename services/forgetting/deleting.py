"""Deleting a memory: its statement goes from every text of its owner's, so that nothing can extract it again."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import islice
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext

from layers.core import audit
from layers.core.embeddings import Embeddings, text_digest
from layers.core.errors import InvalidInput
from layers.core.jobs import interrupt
from layers.core.memories import revise_memory
from layers.core.models import Layer, Memory
from layers.core.models.encryption import keyed_digest
from layers.core.models.owners import owned_by
from layers.core.workspaces import lock_owner
from layers.language.restatements import has_any, words_of
from layers.language.sentences import sentences
from layers.procedural.models import Run
from layers.semantic import bookkeeping, cards
from layers.semantic.entities import cards_tied_to
from layers.semantic.footprint_finder import SAYS_NOTHING_NEW, Finder
from layers.semantic.footprints import CHUNK, Footprint, places_of
from layers.semantic.models import Card, Entity, Evidence
from layers.semantic.rulings import ruling
from layers.working.models import Message
from services.forgetting import redacting
from services.forgetting.redacting import REASON, Cut, Redaction, remove_memories
from services.media.files import behind, discard, memories_of_same_file
from services.media.models import Attachment

# --- Deleting

MOST_MENTIONS = 100


@dataclass(frozen=True)
class Mention:
    """A memory that has a deleted statement's telling words, but is not taken to state it."""

    memory: Memory
    left: str
    """What would stay of it, were it ticked."""


@dataclass
class Deletion:
    """What deleting one memory removed and cut."""

    statement: Footprint
    counts: Counter[str] = field(default_factory=Counter)
    removed: list[Memory] = field(default_factory=list)
    cuts: list[Cut] = field(default_factory=list)
    """Of messages, and of cards that say something else too."""


def delete_memory(*, memory: Memory, actor: str, also: Collection[UUID] = ()) -> dict[str, int]:
    """Delete a memory, and cut its statement out of its owner's other texts.

    Return how many of each kind of thing were removed or cut. The rest of a message, and its other cards, stay.

    `also` are memories of the same user in which a reviewer has seen the statement. Such a card is deleted too, and an
    episode loses the sentences that mention it.
    """
    with ruling(memory.end_user_id, actor=actor):
        ticked = Memory.objects.filter(owned_by(memory.workspace_id, memory.end_user_id), pk__in=also)
        places = places_of(ticked)
        whole = list(ticked.exclude(pk__in=places).exclude(layer=Layer.PROCEDURAL))
        deletions = [_delete(memory, actor, [place.message for place in places.values()])]
        deletions += [_delete(one, actor) for one in whole]
    return dict(sum((one.counts for one in deletions if one), Counter()))


def delete_statement(*, memory: Memory, statement: Footprint, actor: str) -> None:
    """Delete a memory as far as the given footprint reaches. Call it within `ruling`."""
    _delete(memory, actor, statement=statement)


@transaction.atomic
def preview_deletion(memory: Memory) -> tuple[Deletion | None, list[Mention]]:
    """Do a deletion and roll it back.

    Return it, and the memories that would stay though they have its telling words.
    """
    with ruling():
        deletion, mentions = _delete(memory, "preview"), []
    if deletion and deletion.statement.gists:
        left = Memory.objects.filter(end_user=memory.end_user_id).exclude(kind__in=SAYS_NOTHING_NEW)
        echoing = (
            one for one in left.order_by("-at", "-id").iterator(CHUNK) if deletion.statement.is_echoed_in(one.text)
        )
        found = list(islice(echoing, MOST_MENTIONS))
        places = places_of(left.filter(pk__in=[one.pk for one in found]))
        mentions = [Mention(one, deletion.statement.cut_loosely(one.text) if one.pk in places else "") for one in found]
    transaction.set_rollback(True)
    return deletion, mentions


@transaction.atomic
def delete_attachment(*, attachment: Attachment, actor: str) -> dict[str, int]:
    """Delete an image or a clip, with the memories that were read from it. Return how many of each thing went."""
    lock_for_deleting(attachment.workspace_id, attachment.end_user_id)
    audit.record(workspace_id=attachment.workspace_id, actor=actor, action="media.delete", target=attachment)
    if memory := Memory.objects.filter(extract__attachment=attachment).first():
        return delete_memory(memory=memory, actor=actor)
    return {"files": discard(Attachment.objects.filter(pk=attachment.pk))}


def lock_for_deleting(workspace_id: int, end_user_id: int | None) -> None:
    """Interrupt the owner's jobs and take their lock, after the workspace's if they have runs."""
    if end_user_id:
        interrupt(workspace_id, end_user_id)
        if Run.objects.filter(end_user=end_user_id).exists():  # skills may have to be counted again
            lock_owner(workspace_id, None)
    lock_owner(workspace_id, end_user_id)


def _delete(
    memory: Memory, actor: str, ticked: Collection[int] = (), statement: Footprint | None = None
) -> Deletion | None:
    """Delete one memory and its statement, under its owner's lock. None if it has gone already."""
    if memory.layer == Layer.PROCEDURAL:
        raise InvalidInput("layer", gettext("A skill is not deleted: retire it, and no agent is given it again."))
    workspace_id, end_user_id = memory.workspace_id, memory.end_user_id
    lock_for_deleting(workspace_id, end_user_id)
    if not (found := Memory.objects.filter(pk=memory.pk).first()):
        return None
    statement = statement or Finder(workspace_id, end_user_id).of(found, with_paraphrases=True)
    statement = replace(statement, ticked=ticked)
    deletion = Deletion(statement)
    doomed, cut_episodes = statement.memories | memories_of_same_file(found), []
    if end_user := found.end_user:
        redaction = Redaction(found, statement, actor)
        redaction.cut_all(end_user)
        runs, their_episodes = redacting.remove_runs_holding(found, statement, actor=actor)
        doomed |= redaction.doomed | their_episodes
        deletion.counts.update(redaction.counts, runs=runs)
        deletion.counts.update(redacting.cut_echoes(end_user, statement, doomed))
        deletion.cuts = redaction.cuts
        cut_episodes = redaction.episodes_near()
        # Nothing can be cut out of a picture or a recording.
        wordless = Attachment.objects.filter(end_user=end_user, message__outcome=Message.Outcome.DELETED)
        deletion.counts["files"] = discard(behind(doomed | redaction.holding) | wordless)
    deletion.removed = list(Memory.objects.filter(pk__in=doomed).order_by("at", "pk"))
    entities = entities_of(doomed)
    keep_cards_near(cut_episodes, doomed, actor=actor)
    deletion.counts["memories"] = remove_memories(
        workspace_id, end_user_id, doomed, actor=actor, action="memory.delete"
    )
    tidy_entities(entities, actor=actor)
    return deletion


# --- The cards and entities that stay when a statement beside them is deleted


def keep_cards_near(episodes: Collection[Memory], doomed: Collection[UUID], *, actor: str) -> None:
    """Protect the other cards of episodes that lose a statement. Call it before the doomed memories go.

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
    """Return the digests of an episode's sentences, in both the plain and the keyed form that evidence may hold."""
    digests = set(map(text_digest, sentences(episode.text)))
    return digests | {keyed_digest(digest, episode.end_user_id) for digest in digests}


def entities_of(ids: Collection[UUID]) -> list[UUID]:
    """Return the ids of the entities that these cards are about or relate, other than the user's own."""
    tied = Q(cards__in=ids) | Q(incoming__card__in=ids) | Q(outgoing__card__in=ids)
    return list(Entity.objects.filter(tied, is_user=False).values_list("pk", flat=True).distinct())


def tidy_entities(ids: Collection[UUID], *, actor: str) -> None:
    """Take from each entity the roles, and the name, that only a deleted card gave it."""
    for entity in Entity.objects.filter(pk__in=ids, named=True, end_user__isnull=False):
        before = entity.name, entity.aliases
        roles = list(dict.fromkeys(entity.incoming.order_by("pk").values_list("type", flat=True)))
        entity.aliases = [alias for alias in entity.aliases if alias in roles]
        if not _is_still_named(entity):
            entity.name, entity.named, entity.aliases = next(iter(entity.aliases or roles), entity.type), False, []
        if (entity.name, entity.aliases) == before:
            continue
        entity.save(update_fields=["name", "named", "aliases"])
        embeddings = Embeddings(entity.workspace_id, entity.end_user_id)
        for card in entity.cards.select_related("memory"):  # their passages have its name and roles as terms
            revise_memory(memory=card.memory, actor=actor, reason=REASON, passages=cards.passages_of(card, embeddings))


def _is_still_named(entity: Entity) -> bool:
    tied = cards_tied_to(entity)
    name = [words_of(entity.name)]
    return any(has_any(" ".join(texts), name) for texts in tied.values_list("memory__text", "memory__speaker", "value"))
