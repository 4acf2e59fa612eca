"""The job behind an import. It stores a piece only when the last is remembered, so its backlog is one piece."""

import os
import time
from collections import Counter
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext

from layers.core import inference
from layers.core.errors import InvalidInput
from layers.core.jobs.lease import Lease
from layers.core.jobs.runner import SLICE_SECONDS, take_turn
from layers.core.models import Job
from layers.core.spaces import current_space
from layers.transfer.imports import reading, service
from layers.transfer.imports.folders import PIECES, UPLOAD, Folder
from layers.transfer.imports.pieces import Contents, read_pieces
from layers.transfer.imports.report import note_skipped
from layers.transfer.imports.storing import store
from layers.transfer.models import Import
from layers.working.models import Message

GIVE_WAY_FOR = timedelta(milliseconds=200)

State = Import.State


class _Ended(Exception):
    """It was cancelled, or its user erased, during this step."""


def step(lease: Lease) -> None:
    workspace_id = lease.job.workspace_id
    run = Import.objects.filter(job=lease.job, state__in=Import.BUSY_STATES).first()
    if own := _users_jobs(workspace_id).filter(state__in=Job.OPEN_STATES).order_by("created_at", "id").first():
        lease.keep_alive()
        take_turn(workspace_id, own.subject_id, Job.Lane.IMPORT)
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
                service.restore(run, partial(Folder.of(run).read, UPLOAD))
        else:
            _store_next(lease, run)
    except _Ended:
        lease.finish()
    except InvalidInput as error:  # the file's fault, which trying again would not mend
        service.fail(run, str(error))
    except FileNotFoundError:
        service.fail(
            run, gettext("Its uploaded file is gone. The web server and the workers must share MEMORYHUB_HOME.")
        )


def _read(lease: Lease, run: Import) -> None:
    upload = partial(Folder.of(run).read, UPLOAD)
    if run.is_export:
        contents = Contents(other_users=reading.users_of_export(upload))
    else:
        contents = reading.stage(run, upload, partial(_while_reading, lease, run))
    with lease.commit():
        service.finish_reading(run, contents)


def _while_reading(lease: Lease, run: Import, share: float) -> None:
    """A parser cannot be put down and resumed, so the worker serves live jobs from within the pass."""
    if not Import.objects.filter(pk=run.pk, state=State.READING).update(progress=share):
        raise _Ended
    until = time.monotonic() + SLICE_SECONDS
    while time.monotonic() < until and (live := _live_jobs().order_by("due_at").first()):
        with translation.override(settings.LANGUAGE_CODE):  # not that of the file's sender
            take_turn(live.workspace_id, live.subject_id)
    lease.keep_alive()


def _store_next(lease: Lease, run: Import) -> None:
    # A missing or wrong embedder must fail this one job, and not each piece's.
    inference.embedder()
    current_space()
    began_at = run.began_at or timezone.now()
    with reading.refusing_unreadable(), Folder.of(run).read(PIECES) as lines:
        piece, cursor = next(read_pieces(lines, run.cursor), (None, run.cursor))
        size = lines.seek(0, os.SEEK_END)
    with lease.commit():
        # Before the lock, as an erasure takes the user's row first and then this one.
        stored = store(run, piece) if piece else Counter()
        skipped = run.skipped
        if not service.lock(run, State.RUNNING):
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
    service.end(run, State.DONE)


def _users_jobs(workspace_id: int) -> QuerySet[Job]:
    return Job.objects.filter(workspace=workspace_id, lane=Job.Lane.IMPORT, subject__isnull=False)


def _live_jobs() -> QuerySet[Job]:
    return Job.objects.filter(lane=Job.Lane.MAIN, state=Job.State.QUEUED, due_at__lte=timezone.now())
