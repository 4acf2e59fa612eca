"""Deleting a memory: its statement goes from every text of its owner's, so that nothing can extract it again."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import islice
from uuid import UUID

from django.db import transaction
from django.utils.translation import gettext

from layers.core import audit
from layers.core.errors import InvalidInput
from layers.core.jobs.queue import interrupt
from layers.core.models import Layer, Memory
from layers.core.models.owners import owned_by
from layers.core.workspaces import lock_owner
from layers.lifecycle import echoes
from layers.lifecycle.redacting import Cut, Redaction
from layers.lifecycle.removing import remove_memories
from layers.lifecycle.survivors import entities_of, keep_cards_near, tidy_entities
from layers.media.discarding import behind, discard, of_the_same_file
from layers.media.models import Attachment
from layers.procedural.models import Run
from layers.semantic.footprint_finder import SAYS_NOTHING_NEW, Finder
from layers.semantic.footprints import CHUNK, Footprint, places_of
from layers.semantic.withholding import ruling
from layers.working.models import Message

MOST_MENTIONS = 100


@dataclass(frozen=True)
class Mention:
    """A memory that has a deleted statement's telling words, but is not taken to state it."""

    memory: Memory
    left: str
    """What would stay of it, were it ticked."""


@dataclass
class Deletion:
    statement: Footprint
    counts: Counter[str] = field(default_factory=Counter)
    removed: list[Memory] = field(default_factory=list)
    cuts: list[Cut] = field(default_factory=list)
    """Of messages, and of cards that say something else too."""


def delete_memory(*, memory: Memory, actor: str, also: Collection[UUID] = ()) -> dict[str, int]:
    """Return how many of each kind of thing were removed or cut. The rest of a message, and its other cards, stay.

    `also` are memories of the same user in which a reviewer has seen the statement. Such a card is deleted too, and an
    episode loses the sentences that mention it.
    """
    with ruling(memory.subject_id, actor=actor):
        ticked = Memory.objects.filter(owned_by(memory.workspace_id, memory.subject_id), pk__in=also)
        turns = places_of(ticked)
        whole = list(ticked.exclude(pk__in=turns).exclude(layer=Layer.PROCEDURAL))
        deletions = [_delete(memory, actor, [place.message for place in turns.values()])]
        deletions += [_delete(one, actor) for one in whole]
    return dict(sum((one.counts for one in deletions if one), Counter()))


def delete_statement(*, memory: Memory, statement: Footprint, actor: str) -> None:
    """Delete a memory as far as the given footprint reaches. Call it within `ruling`."""
    _delete(memory, actor, statement=statement)


@transaction.atomic
def preview_deletion(memory: Memory) -> tuple[Deletion | None, list[Mention]]:
    """The same work, rolled back; and the memories that would stay though they have its telling words."""
    with ruling():
        deletion, mentions = _delete(memory, "preview"), []
    if deletion and deletion.statement.gists:
        left = Memory.objects.filter(subject=memory.subject_id).exclude(kind__in=SAYS_NOTHING_NEW)
        echoing = (
            one for one in left.order_by("-at", "-id").iterator(CHUNK) if deletion.statement.is_echoed_in(one.text)
        )
        found = list(islice(echoing, MOST_MENTIONS))
        turns = places_of(left.filter(pk__in=[one.pk for one in found]))
        mentions = [Mention(one, deletion.statement.cut_loosely(one.text) if one.pk in turns else "") for one in found]
    transaction.set_rollback(True)
    return deletion, mentions


@transaction.atomic
def delete_attachment(*, attachment: Attachment, actor: str) -> dict[str, int]:
    """With the memories that were read from it."""
    lock_for_deleting(attachment.workspace_id, attachment.subject_id)
    audit.record(workspace_id=attachment.workspace_id, actor=actor, action="media.delete", target=attachment)
    if memory := Memory.objects.filter(extract__attachment=attachment).first():
        return delete_memory(memory=memory, actor=actor)
    return {"files": discard(Attachment.objects.filter(pk=attachment.pk))}


def lock_for_deleting(workspace_id: int, subject_id: int | None) -> None:
    if subject_id:
        interrupt(workspace_id, subject_id)
        if Run.objects.filter(subject=subject_id).exists():  # skills may have to be counted again
            lock_owner(workspace_id, None)
    lock_owner(workspace_id, subject_id)


def _delete(
    memory: Memory, actor: str, ticked: Collection[int] = (), statement: Footprint | None = None
) -> Deletion | None:
    """None if it has gone already."""
    if memory.layer == Layer.PROCEDURAL:
        raise InvalidInput("layer", gettext("A skill is not deleted: retire it, and no agent is given it again."))
    workspace_id, subject_id = memory.workspace_id, memory.subject_id
    lock_for_deleting(workspace_id, subject_id)
    if not (found := Memory.objects.filter(pk=memory.pk).first()):
        return None
    statement = statement or Finder(workspace_id, subject_id).of(found, with_paraphrases=True)
    statement = replace(statement, ticked=ticked)
    deletion = Deletion(statement)
    doomed, cut_episodes = statement.memories | of_the_same_file(found), []
    if subject := found.subject:
        redaction = Redaction(found, statement, actor)
        redaction.cut_all(subject)
        runs, their_episodes = echoes.remove_runs_holding(found, statement, actor=actor)
        doomed |= redaction.doomed | their_episodes
        deletion.counts.update(redaction.counts, runs=runs)
        deletion.counts.update(echoes.cut_echoes(subject, statement, doomed))
        deletion.cuts = redaction.cuts
        cut_episodes = redaction.episodes_near()
        # Nothing can be cut out of a picture or a recording.
        wordless = Attachment.objects.filter(subject=subject, message__outcome=Message.Outcome.DELETED)
        deletion.counts["files"] = discard(behind(doomed | redaction.holding) | wordless)
    deletion.removed = list(Memory.objects.filter(pk__in=doomed).order_by("at", "pk"))
    entities = entities_of(doomed)
    keep_cards_near(cut_episodes, doomed, actor=actor)
    deletion.counts["memories"] = remove_memories(workspace_id, subject_id, doomed, actor=actor, action="memory.delete")
    tidy_entities(entities, actor=actor)
    return deletion
