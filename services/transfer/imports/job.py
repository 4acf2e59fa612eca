"""The job that stores an import, a piece at a time, through the services that live messages and cards take."""

import os
import textwrap
import time
from collections import Counter
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext

from layers.core import inference
from layers.core.embeddings import current_space
from layers.core.errors import InvalidInput
from layers.core.jobs import SLICE_SECONDS, Lease, run_one_slice
from layers.core.models import EndUser, Job
from layers.core.workspaces import ensure_end_user, keyed_hash
from layers.semantic.direct_cards import write_card
from layers.semantic.editing import LONGEST_TEXT
from layers.semantic.knowledge import write_knowledge
from layers.working.models import Conversation, Message
from layers.working.posting import Incoming, post_messages
from services.formats.records import ImportedMemory, ImportedMessage, Talk
from services.transfer.imports import lifecycle, preview
from services.transfer.imports.pieces import Contents, Piece, erased_since, note_skipped, read_pieces, user_for
from services.transfer.imports.preview import PIECES, UPLOAD, Folder
from services.transfer.models import Import, ImportedNote
from services.writing.closing import close_as_idle

# --- Storing one piece


@transaction.atomic
def store(run: Import, piece: Piece) -> Counter[str]:
    """Store one piece, and count what was added and what was there already.

    What it leaves out is noted on `run`, which is not saved.
    """
    user_id = user_for(run, piece)
    if piece.is_unnamed and not user_id:
        note_skipped(run.skipped, "no_user", piece.size)
        run.skipped["no_user"]["places"] = run.found.get("unnamed_at", [])
        return Counter()
    # The user first: from here on, an erasure of theirs has either ended or waits for this transaction.
    end_user = ensure_end_user(workspace=run.workspace, user_id=user_id) if user_id else None
    if user_id and erased_since(run, user_id):
        note_skipped(run.skipped, "erased", piece.size)
        transaction.set_rollback(True)
        return Counter()
    if piece.note:
        return _store_note(run, end_user, piece.note)
    assert piece.talk and end_user
    return _store_talk(run, end_user, piece.talk, is_last=piece.is_last)


def _store_talk(run: Import, end_user: EndUser, talk: Talk, *, is_last: bool) -> Counter[str]:
    receipt = post_messages(
        workspace=run.workspace,
        user_id=end_user.external_id,
        conversation_id=talk.id,
        messages=[_incoming(message) for message in talk.turns],
        metadata={"imported_from": run.format},
        actor=run.actor,
        lane=Job.Lane.IMPORT,
    )
    if is_last and receipt.accepted:
        # Left to go idle, it would be summarised in the main lane, ahead of the user's live messages.
        close_as_idle(Conversation.objects.get(end_user=end_user, external_id=talk.id), lane=Job.Lane.IMPORT)
    return Counter(messages=receipt.accepted, duplicates=receipt.duplicates)


def _incoming(message: ImportedMessage) -> Incoming:
    return Incoming(
        id=message.id,
        role=message.role,
        name=message.name,
        text=message.text,
        at=message.at,
        tool_calls=message.tool_calls,
        tool_call_id=message.tool_call_id,
        own_words=message.own_words,
    )


def _store_note(run: Import, end_user: EndUser | None, note: ImportedMemory) -> Counter[str]:
    digest = keyed_hash(run.workspace, note.id)
    if not ImportedNote.objects.get_or_create(workspace=run.workspace, end_user=end_user, digest=digest)[1]:
        return Counter(duplicates=1)
    metadata = note.metadata | {"imported_from": run.format}
    for text in textwrap.wrap(note.text, LONGEST_TEXT, expand_tabs=False, replace_whitespace=False):
        if end_user:
            write_card(
                end_user=end_user, text=text, at=note.at, agent_id=note.agent_id, metadata=metadata, actor=run.actor
            )
        else:
            write_knowledge(
                workspace=run.workspace, content=text, agent_id=note.agent_id, metadata=metadata, actor=run.actor
            )
    return Counter(notes=1)


# --- The job

GIVE_WAY_FOR = timedelta(milliseconds=200)

State = Import.State


class _Ended(Exception):
    """The import was cancelled, or its user erased, during this step."""


def step(lease: Lease) -> None:
    """Take an import one step on. A piece is stored only once the last is remembered, so the backlog is one piece."""
    workspace_id = lease.job.workspace_id
    run = Import.objects.filter(job=lease.job, state__in=Import.BUSY_STATES).first()
    if own := _users_jobs(workspace_id).filter(state__in=Job.OPEN_STATES).order_by("created_at", "id").first():
        lease.keep_alive()
        run_one_slice(workspace_id, own.end_user_id, Job.Lane.IMPORT)
    elif run is None:
        lease.finish()
    else:
        with translation.override(run.language or settings.LANGUAGE_CODE):
            _advance(lease, run)
    if lease.job.state == Job.State.RUNNING and _live_jobs().exists():
        lease.postpone(GIVE_WAY_FOR, "")


def _advance(lease: Lease, run: Import) -> None:
    try:
        if run.state == State.READING:
            _read(lease, run)
        elif run.is_export:
            with lease.commit():
                lifecycle.restore(run, partial(Folder.of(run).read, UPLOAD))
        else:
            _store_next(lease, run)
    except _Ended:
        lease.finish()
    except InvalidInput as error:  # the file's fault, which trying again would not mend
        lifecycle.fail(run, str(error))
    except FileNotFoundError:
        lifecycle.fail(
            run, gettext("Its uploaded file is gone. The web server and the workers must share MEMORYHUB_HOME.")
        )


def _read(lease: Lease, run: Import) -> None:
    upload = partial(Folder.of(run).read, UPLOAD)
    if run.is_export:
        contents = Contents(other_users=preview.users_of_export(upload))
    else:
        contents = preview.stage(run, upload, partial(_while_reading, lease, run))
    with lease.commit():
        lifecycle.finish_reading(run, contents)


def _while_reading(lease: Lease, run: Import, share: float) -> None:
    """Report progress and serve live jobs from within the pass, since a parser cannot be put down and resumed."""
    if not Import.objects.filter(pk=run.pk, state=State.READING).update(progress=share):
        raise _Ended
    until = time.monotonic() + SLICE_SECONDS
    while time.monotonic() < until and (live := _live_jobs().order_by("due_at").first()):
        with translation.override(settings.LANGUAGE_CODE):  # not that of the file's sender
            run_one_slice(live.workspace_id, live.end_user_id)
    lease.keep_alive()


def _store_next(lease: Lease, run: Import) -> None:
    # A missing or wrong embedder must fail this one job, and not each piece's.
    inference.embedder()
    current_space()
    began_at = run.began_at or timezone.now()
    with preview.refusing_unreadable(), Folder.of(run).read(PIECES) as lines:
        piece, cursor = next(read_pieces(lines, run.cursor), (None, run.cursor))
        size = lines.seek(0, os.SEEK_END)
    with lease.commit():
        # Before the lock, as an erasure takes the user's row first and then this one.
        stored = store(run, piece) if piece else Counter()
        skipped = run.skipped
        if not lifecycle.lock(run, State.RUNNING):
            raise _Ended
        run.skipped, run.counts = skipped, dict(Counter(run.counts) + stored)
        run.cursor, run.progress, run.began_at = cursor, cursor / size, began_at
        run.save()
        if piece is None:
            _finish(run)
            lease.finish()


def _finish(run: Import) -> None:
    failed = _users_jobs(run.workspace_id).filter(state=Job.State.FAILED, created_at__gte=run.began_at)
    unread = Message.objects.filter(job__in=failed, outcome__in=[Message.Outcome.PENDING, Message.Outcome.FAILED])
    if count := unread.count():
        note_skipped(run.skipped, "not_remembered", count)
    lifecycle.end(run, State.DONE)


def _users_jobs(workspace_id: int) -> QuerySet[Job]:
    return Job.objects.filter(workspace=workspace_id, lane=Job.Lane.IMPORT, end_user__isnull=False)


def _live_jobs() -> QuerySet[Job]:
    return Job.objects.filter(lane=Job.Lane.MAIN, state=Job.State.QUEUED, due_at__lte=timezone.now())
