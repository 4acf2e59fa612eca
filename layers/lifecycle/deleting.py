"""Deleting a memory: its statement goes from every text of its owner's, so that nothing can extract it again."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from django.db import transaction
from django.utils.translation import gettext

from layers.core import audit
from layers.core.errors import InvalidInput
from layers.core.jobs.queue import interrupt
from layers.core.models import Layer, Memory
from layers.core.workspaces import lock_owner
from layers.lifecycle import echoes
from layers.lifecycle.redacting import Cut, Redaction
from layers.lifecycle.removing import remove_memories
from layers.lifecycle.statements import CHUNK, Statement, statement_of
from layers.lifecycle.survivors import entities_of, keep_cards_near, tidy_entities
from layers.media.discarding import behind, discard, of_the_same_file
from layers.media.models import Attachment
from layers.procedural.models import Run
from layers.working.models import Message

MOST_MENTIONS = 20


@dataclass
class Deletion:
    statement: Statement
    counts: Counter[str] = field(default_factory=Counter)
    removed: list[Memory] = field(default_factory=list)
    cuts: list[Cut] = field(default_factory=list)
    """Of messages, and of cards that say something else too."""


@transaction.atomic
def delete_memory(*, memory: Memory, actor: str) -> dict[str, int]:
    """Return how many of each kind of thing were removed or cut. The rest of a message, and its other cards, stay."""
    deletion = _delete(memory, actor)
    return dict(+deletion.counts) if deletion else {}


@transaction.atomic
def preview_deletion(memory: Memory) -> tuple[Deletion | None, list[Memory]]:
    """The same work, rolled back; and the memories that would stay though they have its telling words."""
    deletion, mentions = _delete(memory, "preview"), []
    if deletion and deletion.statement.gists:
        left = Memory.objects.filter(subject=memory.subject_id).order_by("-at", "-id").iterator(CHUNK)
        mentions = list(islice((one for one in left if deletion.statement.is_echoed_in(one.text)), MOST_MENTIONS))
    transaction.set_rollback(True)
    return deletion, mentions


@transaction.atomic
def delete_attachment(*, attachment: Attachment, actor: str) -> dict[str, int]:
    """With the memories that were read from it."""
    _lock(attachment.workspace_id, attachment.subject_id)
    audit.record(workspace_id=attachment.workspace_id, actor=actor, action="media.delete", target=attachment)
    if memory := Memory.objects.filter(extract__attachment=attachment).first():
        return delete_memory(memory=memory, actor=actor)
    return {"files": discard(Attachment.objects.filter(pk=attachment.pk))}


def _lock(workspace_id: int, subject_id: int | None) -> None:
    if subject_id:
        interrupt(workspace_id, subject_id)
        if Run.objects.filter(subject=subject_id).exists():  # skills may have to be counted again
            lock_owner(workspace_id, None)
    lock_owner(workspace_id, subject_id)


def _delete(memory: Memory, actor: str) -> Deletion | None:
    """None if it has gone already."""
    if memory.layer == Layer.PROCEDURAL:
        raise InvalidInput("layer", gettext("A skill is not deleted: retire it, and no agent is given it again."))
    workspace_id, subject_id = memory.workspace_id, memory.subject_id
    _lock(workspace_id, subject_id)
    if not (found := Memory.objects.filter(pk=memory.pk).first()):
        return None
    deletion = Deletion(statement := statement_of(found))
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
