"""An import's life: received, read, confirmed, and ended. Each move locks the row and checks its state."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction
from django.utils import timezone
from django.utils.translation import get_language, gettext

from layers.core import audit
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.jobs.queue import enqueue, open_jobs
from layers.core.models import Job, Subject, Workspace
from layers.core.workspaces import ensure_subject, keyed_hash
from layers.language.text import one_line, storable
from layers.transfer.imports import folders, reading
from layers.transfer.imports.owners import erased_since, erasures_since
from layers.transfer.imports.pieces import Contents
from layers.transfer.imports.report import note_skipped
from layers.transfer.models import NAME_LENGTH, Import
from layers.transfer.restoring import restore_export
from layers.transfer.restoring.rows import LEFT_OUT

TASK = "import_file"
LARGEST_UPLOAD = 4 * 2**30
ABANDONED_AFTER = timedelta(hours=24)

State = Import.State


def receive(
    *, workspace: Workspace, file: "File[Any]", actor: str, user_id: str = "", dates: str = "", waits: bool = True
) -> Import:
    """Keep an upload, and queue its reading. Unless it `waits` to be confirmed, it is then stored."""
    if file.size > LARGEST_UPLOAD:
        raise InvalidInput("file", too_large())
    run = _new(workspace, name=file.name or "", size=file.size, dates=dates, actor=actor)
    with _folder_kept_on_success(run):
        folders.save(run, folders.upload_of(run), file)
        run.language = get_language() or ""
        run.format, run.waits = reading.detect(folders.upload_of(run), workspace.zone), waits
        with transaction.atomic():
            run.job = _queue(run)
            _create(run, user_id)
    return run


def open_path(*, workspace: Workspace, path: Path, actor: str, user_id: str = "", dates: str = "") -> Import:
    """For a command, which reads the file itself where it lies."""
    run = _new(workspace, name=path.name, size=path.stat().st_size, dates=dates, actor=actor)
    run.format = reading.detect(path, workspace.zone)
    with _folder_kept_on_success(run):
        _create(run, user_id)
    return run


def too_large() -> str:
    return gettext("An upload is at most %(most)s GB. Use `memoryhub import` for a larger file.") % {
        "most": LARGEST_UPLOAD // 2**30
    }


@transaction.atomic
def finish_reading(run: Import, contents: Contents) -> None:
    if not lock(run, State.READING):
        return
    run.found, run.skipped, run.state, run.progress = contents.summary(), contents.skipped, State.READY, 0
    run.save()
    if not run.is_export:
        transaction.on_commit(lambda: folders.upload_of(run).unlink(missing_ok=True), robust=True)
        if not contents.messages + contents.notes:
            end(run, State.FAILED, gettext("The file holds no message or note that could be imported."))
            return
    if run.waits:
        return
    if run.needs_user:
        end(run, State.FAILED, gettext("The file does not say whose it is. Send it again with a user_id."))
    else:
        _begin(run)


@transaction.atomic
def start(*, run: Import, actor: str, user_id: str = "") -> None:
    """Confirm an import that has been read."""
    subject = _chosen_user(run, user_id)
    if not lock(run, State.READY):
        raise AlreadyDecided(gettext("Only an import that has been read, and is waiting, can be started."))
    run.subject, run.actor = subject or run.subject, actor
    if run.needs_user:
        raise InvalidInput("user_id", gettext("The file does not say whose it is. Give a user id."))
    _begin(run)


@transaction.atomic
def cancel(*, run: Import, actor: str) -> bool:
    """Say whether it was still open. What has been stored stays."""
    if is_open := lock(run, *Import.OPEN_STATES):
        end(run, State.CANCELLED, actor=actor)
    return is_open


@transaction.atomic
def restore(run: Import, path: Path) -> None:
    """MemoryHub's own export goes in whole, or not at all."""
    with reading.refusing_unreadable(), path.open("rb") as lines:
        counts = restore_export(workspace=run.workspace, lines=lines, actor=run.actor)
    erased = set(erasures_since(run).values_list("user_hash", flat=True))
    users = Subject.objects.filter(workspace=run.workspace).values_list("external_id", flat=True)
    if erased and any(keyed_hash(run.workspace, user_id) in erased for user_id in users.iterator()):
        raise InvalidInput("file", gettext("It would bring back a user who was erased after the file was given."))
    if lock(run, *Import.OPEN_STATES):
        if left_out := counts.pop(LEFT_OUT, 0):
            note_skipped(run.skipped, "left_out", left_out)
        run.counts = counts
        end(run, State.DONE)
    else:
        transaction.set_rollback(True)


@transaction.atomic
def fail(run: Import, error: str) -> None:
    if lock(run, *Import.OPEN_STATES):
        end(run, State.FAILED, error)


def lock(run: Import, *states: str) -> bool:
    """Read it afresh and hold it for the transaction, if it is still in one of these states."""
    try:
        run.refresh_from_db(from_queryset=Import.objects.select_for_update(no_key=True).filter(state__in=states))
    except Import.DoesNotExist:
        return False
    return True


def end(run: Import, state: str, error: str = "", *, actor: str = "") -> None:
    """Call it under `lock`."""
    run.state, run.error, run.finished_at = state, error, timezone.now()
    run.progress = 1 if state == State.DONE else run.progress
    run.save()
    audit.record(
        workspace_id=run.workspace_id, actor=actor or run.actor, action="import.end", target=run, outcome=str(state)
    )
    folders.remove_on_commit(run)


def is_behind_another(run: Import) -> bool:
    first = open_jobs(run.workspace_id, None, Job.Lane.IMPORT).first()
    return bool(first and run.job_id and first.pk != run.job_id)


def end_failed_jobs() -> None:
    for run in Import.objects.filter(state__in=Import.BUSY_STATES, job__state=Job.State.FAILED).select_related("job"):
        fail(run, run.job.error if run.job else "")


def tidy() -> None:
    """No words may stay on disk for an import that has failed or was abandoned, or that a crash left behind."""
    end_failed_jobs()
    long_ago = timezone.now() - ABANDONED_AFTER
    unattended = Import.objects.filter(state__in=Import.OPEN_STATES).exclude(job__state__in=Job.OPEN_STATES)
    unattended.filter(created_at__lt=long_ago).delete()
    for folder in folders.all_folders():
        state = Import.objects.filter(pk=folder.name).values_list("state", flat=True).first()
        # An upload is saved before its row is.
        if state not in Import.OPEN_STATES and (state or folder.stat().st_mtime < long_ago.timestamp()):
            folders.remove(folder)


def _new(workspace: Workspace, *, name: str, size: int, dates: str, actor: str) -> Import:
    return Import(workspace=workspace, name=one_line(storable(name), NAME_LENGTH), size=size, dates=dates, actor=actor)


@contextmanager
def _folder_kept_on_success(run: Import) -> Iterator[None]:
    try:
        folders.save(run, folders.pieces_of(run), ContentFile(b""))
        yield
    except BaseException:
        folders.remove(folders.folder_of(run))
        raise


@transaction.atomic
def _create(run: Import, user_id: str) -> None:
    run.subject = _chosen_user(run, user_id)
    run.save(force_insert=True)
    audit.record(workspace_id=run.workspace_id, actor=run.actor, action="import.create", target=run, format=run.format)


def _chosen_user(run: Import, user_id: str) -> Subject | None:
    if not user_id:
        return None
    if run.is_export:
        raise InvalidInput("user_id", gettext("A MemoryHub export names its own users, so it takes no user id."))
    subject = ensure_subject(workspace=run.workspace, user_id=user_id)
    if erased_since(run, user_id):
        raise InvalidInput("user_id", gettext("This user was erased after the file was given."))
    return subject


def _begin(run: Import) -> None:
    run.state, run.job = State.RUNNING, _queue(run)
    run.save()
    audit.record(workspace_id=run.workspace_id, actor=run.actor, action="import.start", target=run)


def _queue(run: Import) -> Job:
    """The job is the workspace's, so that its imports run one at a time."""
    return enqueue(workspace_id=run.workspace_id, subject=None, task=TASK, lane=Job.Lane.IMPORT)
