"""Storing one piece, through the services that live messages and cards take."""

import textwrap
from collections import Counter

from django.db import transaction

from layers.consolidation.closing import close_as_idle
from layers.core.models import Job, Subject
from layers.core.workspaces import ensure_subject, keyed_hash
from layers.semantic.editing import LONGEST_TEXT
from layers.semantic.knowledge import write_knowledge
from layers.semantic.writing import write_card
from layers.transfer.formats.records import Note, Talk, Turn
from layers.transfer.imports.owners import erased_since, user_for
from layers.transfer.imports.pieces import Piece
from layers.transfer.imports.report import note_skipped
from layers.transfer.models import Import, ImportedNote
from layers.working.models import Conversation
from layers.working.posting import Incoming, post_messages


@transaction.atomic
def store(run: Import, piece: Piece) -> Counter[str]:
    """Return what was added and what was there already. What it leaves out is noted on `run`, which is not saved."""
    user_id = user_for(run, piece)
    if piece.is_unnamed and not user_id:
        note_skipped(run.skipped, "no_user", piece.size)
        run.skipped["no_user"]["places"] = run.found.get("unnamed_at", [])
        return Counter()
    # The user first: from here on, an erasure of theirs has either ended or waits for this transaction.
    subject = ensure_subject(workspace=run.workspace, user_id=user_id) if user_id else None
    if user_id and erased_since(run, user_id):
        note_skipped(run.skipped, "erased", piece.size)
        transaction.set_rollback(True)
        return Counter()
    if piece.note:
        return _store_note(run, subject, piece.note)
    assert piece.talk and subject
    return _store_talk(run, subject, piece.talk, is_last=piece.is_last)


def _store_talk(run: Import, subject: Subject, talk: Talk, *, is_last: bool) -> Counter[str]:
    receipt = post_messages(
        workspace=run.workspace,
        user_id=subject.external_id,
        conversation_id=talk.id,
        messages=[_incoming(turn) for turn in talk.turns],
        metadata={"imported_from": run.format},
        actor=run.actor,
        lane=Job.Lane.IMPORT,
    )
    if is_last and receipt.accepted:
        # Left to go idle, it would be summarised in the main lane, ahead of the user's live messages.
        close_as_idle(Conversation.objects.get(subject=subject, external_id=talk.id), lane=Job.Lane.IMPORT)
    return Counter(messages=receipt.accepted, duplicates=receipt.duplicates)


def _incoming(turn: Turn) -> Incoming:
    return Incoming(
        id=turn.id,
        role=turn.role,
        name=turn.name,
        text=turn.text,
        at=turn.at,
        tool_calls=turn.tool_calls,
        tool_call_id=turn.tool_call_id,
        own_words=turn.own_words,
    )


def _store_note(run: Import, subject: Subject | None, note: Note) -> Counter[str]:
    digest = keyed_hash(run.workspace, note.id)
    if not ImportedNote.objects.get_or_create(workspace=run.workspace, subject=subject, digest=digest)[1]:
        return Counter(duplicates=1)
    metadata = note.metadata | {"imported_from": run.format}
    for text in textwrap.wrap(note.text, LONGEST_TEXT, expand_tabs=False, replace_whitespace=False):
        if subject:
            write_card(
                subject=subject, text=text, at=note.at, agent_id=note.agent_id, metadata=metadata, actor=run.actor
            )
        else:
            write_knowledge(
                workspace=run.workspace, content=text, agent_id=note.agent_id, metadata=metadata, actor=run.actor
            )
    return Counter(notes=1)
