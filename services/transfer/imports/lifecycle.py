"""An import's life: received, read, confirmed and ended. Each move locks the row and checks its state."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from django.core.files import File
from django.db import transaction
from django.db.models import Min, Q, QuerySet
from django.utils import timezone
from django.utils.translation import get_language, gettext

from layers.core import audit
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.jobs import enqueue, open_jobs
from layers.core.models import AuditEntry, EndUser, Job, Workspace
from layers.core.workspaces import ensure_end_user, keyed_hash
from layers.language.text import one_line, storable
from services.formats.records import ImportAnswers
from services.formats.sources import Opener
from services.transfer.export_rows import LEFT_OUT
from services.transfer.imports import preview
from services.transfer.imports.pieces import Contents, erased_since, erasures_since, note_skipped, note_users
from services.transfer.imports.preview import PIECES, UPLOAD, Folder, add_answers
from services.transfer.models import NAME_LENGTH, Import, ImportKey
from services.transfer.restoring import restore_export

TASK = "import_file"
LARGEST_UPLOAD = 4 * 2**30
ABANDONED_AFTER = timedelta(hours=24)

State = Import.State


def receive(
    *,
    workspace: Workspace,
    file: "File[Any]",
    actor: str,
    user_id: str = "",
    dates: str = "",
    answers: ImportAnswers | None = None,
    waits: bool = True,
) -> Import:
    """Keep an upload, and queue its reading. Unless it `waits` to be confirmed, it is then stored."""
    if file.size > LARGEST_UPLOAD:
        raise InvalidInput("file", too_large())
    run = _new(workspace, name=file.name or "", size=file.size, dates=dates, actor=actor)
    with _folder_kept_on_success(run, answers) as folder:
        with folder.write(UPLOAD) as kept:
            kept.writelines(file.chunks())
        run.language = get_language() or ""
        run.format, run.waits = preview.detect(partial(folder.read, UPLOAD), answers), waits
        with transaction.atomic():
            run.job = _queue(run)
            _create(folder, user_id)
    return run


def open_path(
    *,
    workspace: Workspace,
    path: Path,
    actor: str,
    user_id: str = "",
    dates: str = "",
    answers: ImportAnswers | None = None,
) -> Import:
    """Begin an import for a command, which reads the file itself where it lies."""
    run = _new(workspace, name=path.name, size=path.stat().st_size, dates=dates, actor=actor)
    run.format = preview.detect(path, answers)
    with _folder_kept_on_success(run, answers) as folder:
        _create(folder, user_id)
    return run


def too_large() -> str:
    return gettext("An upload is at most %(most)s GB. Use `memoryhub import` for a larger file.") % {
        "most": LARGEST_UPLOAD // 2**30
    }


@transaction.atomic
def finish_reading(run: Import, contents: Contents) -> None:
    """Record what the file holds. The import then waits to be confirmed, begins, or fails."""
    if not lock(run, State.READING):
        return
    run.found, run.skipped, run.state, run.progress = contents.summary(), contents.skipped, State.READY, 0
    run.save()
    note_users(run, contents.users | contents.other_users)
    drop_users(run, erasures_since(run).values_list("user_hash", flat=True))
    if run.state != State.READY:
        return
    will_ask = run.waits and bool(contents.questions)
    if not run.is_export and not will_ask and _holds_nothing(run):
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
    """Confirm an import that has been read. What its open questions are about is skipped."""
    end_user = _chosen_user(run, user_id)
    _lock_waiting(run)
    run.end_user, run.actor = end_user or run.end_user, actor
    if run.needs_user:
        raise InvalidInput("user_id", gettext("The file does not say whose it is. Give a user id."))
    if not run.is_export and _holds_nothing(run):
        raise InvalidInput("roles", gettext("No message can be imported until you say who its speakers are."))
    _begin(run)


@transaction.atomic
def answer(*, run: Import, actor: str, answers: ImportAnswers) -> None:
    """Read a waiting import's file again with these answers, or in this encoding. It then waits again."""
    _lock_waiting(run)
    folder = Folder.of(run)
    if not (run.found.get("unclear") or answers.encoding) or not preview.can_be_read_again(run):
        raise AlreadyDecided(gettext("This import has no open question."))
    if answers.encoding:  # if it does not even fit the file's start, the import goes on waiting as it is
        run.format = preview.detect(partial(folder.read, UPLOAD), answers)
    add_answers(folder, answers)
    run.state, run.actor, run.job = State.READING, actor, _queue(run)
    run.found, run.skipped = {}, {}
    run.save()
    audit.record(workspace_id=run.workspace_id, actor=actor, action="import.answer", target=run)


def drop_users(run: Import, user_hashes: Iterable[str]) -> None:
    """Remove the file's name if it held one of these erased users, and end it if it was only theirs. Call it locked."""
    if not run.users.filter(user_hash__in=user_hashes).delete()[0]:
        return
    run.name = ""
    run.save(update_fields=["name"])
    has_others = run.users.exists() or (run.end_user_id and run.found.get("unnamed"))
    if run.state in Import.OPEN_STATES and not has_others:
        end(run, State.FAILED, gettext("Its user was erased after the file was given, so the file has been removed."))


@transaction.atomic
def cancel(*, run: Import, actor: str) -> bool:
    """Cancel an import, and say whether it was still open. What has been stored stays."""
    if is_open := lock(run, *Import.OPEN_STATES):
        end(run, State.CANCELLED, actor=actor)
    return is_open


@transaction.atomic
def restore(run: Import, opener: Opener) -> None:
    """Restore MemoryHub's own export, whole or not at all, and end the import."""
    with preview.refusing_unreadable(), opener() as lines:
        counts = restore_export(workspace=run.workspace, lines=lines, actor=run.actor)
    erased = set(erasures_since(run).values_list("user_hash", flat=True))
    users = EndUser.objects.filter(workspace=run.workspace).values_list("external_id", flat=True)
    if erased and any(keyed_hash(run.workspace, user_id) in erased for user_id in users.iterator()):
        raise InvalidInput("file", gettext("It would bring back a user who was erased after the file was given."))
    if lock(run, *Import.OPEN_STATES):
        if left_out := counts.pop(LEFT_OUT, 0):
            note_skipped(run.skipped, "left_out", left_out)
        run.counts = counts
        note_users(run, preview.users_of_export(opener))
        end(run, State.DONE)
    else:
        transaction.set_rollback(True)


@transaction.atomic
def fail(run: Import, error: str) -> None:
    """End an import with this error, unless it has ended already."""
    if lock(run, *Import.OPEN_STATES):
        end(run, State.FAILED, error)


def lock(run: Import, *states: str) -> bool:
    """Read an import afresh and hold it for the transaction. False if it is no longer in one of these states."""
    try:
        run.refresh_from_db(from_queryset=Import.objects.select_for_update(no_key=True).filter(state__in=states))
    except Import.DoesNotExist:
        return False
    return True


def end(run: Import, state: str, error: str = "", *, actor: str = "") -> None:
    """Put an import in its last state, and remove its key and its files. Call it under `lock`."""
    run.state, run.error, run.finished_at = state, error, timezone.now()
    run.progress = 1 if state == State.DONE else run.progress
    run.save()
    audit.record(
        workspace_id=run.workspace_id, actor=actor or run.actor, action="import.end", target=run, outcome=str(state)
    )
    ImportKey.objects.filter(run=run).delete()
    preview.remove_on_commit(run)


def is_behind_another(run: Import) -> bool:
    """Say whether an earlier import of the workspace must end first."""
    first = open_jobs(run.workspace_id, None, Job.Lane.IMPORT).first()
    return bool(first and run.job_id and first.pk != run.job_id)


def end_failed_jobs() -> None:
    """Fail each import whose job has failed."""
    for run in Import.objects.filter(state__in=Import.BUSY_STATES, job__state=Job.State.FAILED).select_related("job"):
        fail(run, run.job.error if run.job else "")


def tidy() -> None:
    """Remove the files of imports that have failed or were abandoned, or that a crash left behind."""
    end_failed_jobs()
    long_ago = timezone.now() - ABANDONED_AFTER
    unattended = Import.objects.filter(state__in=Import.OPEN_STATES).exclude(job__state__in=Job.OPEN_STATES)
    unattended.filter(created_at__lt=long_ago).delete()
    for folder in preview.all_folders():
        state = Import.objects.filter(pk=folder.name).values_list("state", flat=True).first()
        # An upload is saved before its row is.
        if state not in Import.OPEN_STATES and (state or folder.stat().st_mtime < long_ago.timestamp()):
            preview.remove(folder)


def _new(workspace: Workspace, *, name: str, size: int, dates: str, actor: str) -> Import:
    return Import(workspace=workspace, name=one_line(storable(name), NAME_LENGTH), size=size, dates=dates, actor=actor)


@contextmanager
def _folder_kept_on_success(run: Import, answers: ImportAnswers | None) -> Iterator[Folder]:
    try:
        folder = Folder.make(run)
        folder.write(PIECES).close()
        if answers:
            add_answers(folder, answers)
        yield folder
    except BaseException:
        preview.remove(preview.folder_of(run))
        raise


@transaction.atomic
def _create(folder: Folder, user_id: str) -> None:
    run = folder.run
    run.end_user = _chosen_user(run, user_id)
    run.save(force_insert=True)
    folder.keep_key()
    audit.record(workspace_id=run.workspace_id, actor=run.actor, action="import.create", target=run, format=run.format)


def _chosen_user(run: Import, user_id: str) -> EndUser | None:
    if not user_id:
        return None
    if run.is_export:
        raise InvalidInput("user_id", gettext("A MemoryHub export names its own users, so it takes no user id."))
    end_user = ensure_end_user(workspace=run.workspace, user_id=user_id)
    if erased_since(run, user_id):
        raise InvalidInput("user_id", gettext("This user was erased after the file was given."))
    return end_user


def _lock_waiting(run: Import) -> None:
    if not lock(run, State.READY):
        raise AlreadyDecided(gettext("Only an import that has been read, and is waiting, can be started."))


def _holds_nothing(run: Import) -> bool:
    return not run.found["messages"] + run.found["notes"]


def _begin(run: Import) -> None:
    if not run.is_export:  # an export is restored from the upload itself, and any other file from its pieces
        preview.remove_upload_on_commit(run)
    run.state, run.job = State.RUNNING, _queue(run)
    run.save()
    audit.record(workspace_id=run.workspace_id, actor=run.actor, action="import.start", target=run)


def _queue(run: Import) -> Job:
    """Queue an import's job. It is the workspace's, so that its imports run one at a time."""
    return enqueue(workspace_id=run.workspace_id, end_user=None, task=TASK, lane=Job.Lane.IMPORT)


# --- Erasures

# An entry is dated before it commits.
COMMITTED_WITHIN = timedelta(minutes=1)
MARKED_EVERY = timedelta(minutes=10)


def on_user_deleted(instance: EndUser, origin: Any, **_: Any) -> None:
    """Take from imports the name of each file that held an erased user, and a waiting file only theirs.

    Erasing is a lower layer's work, so this hears of it by a signal. Someone who was only in a file has no row to
    delete, and `catch_up` finds their erasure in the audit.
    """
    if getattr(origin, "model", type(origin)) is not EndUser:  # the whole workspace is going
        return
    # Those that were imported for the user go with their row.
    runs = Import.objects.filter(workspace=instance.workspace_id).exclude(end_user=instance)
    _forget(runs, keyed_hash(instance.workspace, instance.external_id))
    as_a_word = re.compile(rf"(?<![a-z0-9]){re.escape(instance.external_id)}(?![a-z0-9])", re.IGNORECASE)
    named = runs.filter(name__icontains=instance.external_id).values_list("pk", "name")
    runs.filter(pk__in=[pk for pk, name in named if as_a_word.search(name)]).update(name="")


def catch_up(workspace_id: int) -> None:
    """Apply the erasures in the audit that the workspace's imports have not seen. Call it before showing them."""
    runs, seen_until = Import.objects.filter(workspace=workspace_id), timezone.now() - COMMITTED_WITHIN
    since: datetime | None = runs.aggregate(since=Min("erasures_seen_until"))["since"]
    if since is None:
        return
    erasures = AuditEntry.objects.filter(workspace=workspace_id, action="user.erase", created_at__gte=since)
    for user_hash, at in erasures.values_list("user_hash", "created_at"):
        _forget(runs.filter(created_at__lte=at), user_hash)
    runs.filter(erasures_seen_until__lt=seen_until - MARKED_EVERY).update(erasures_seen_until=seen_until)


def catch_up_everywhere() -> None:
    for workspace_id in Import.objects.values_list("workspace", flat=True).distinct():
        catch_up(workspace_id)


@transaction.atomic
def _forget(runs: QuerySet[Import], user_hash: str) -> None:
    # A file whose users were never learnt may have been anyone's. One that is being read is about to tell.
    is_anyones = Q(users=None) & (Q(end_user=None) | Q(found__users__gt=1))
    runs.filter(is_anyones).exclude(name="").exclude(state=Import.State.READING).update(name="")
    for run in runs.filter(users__user_hash=user_hash).order_by("pk"):
        if lock(run, *Import.State.values):
            drop_users(run, [user_hash])
