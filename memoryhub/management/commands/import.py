"""`memoryhub import`: read a file where it lies, and store it in this process."""

import os
import shlex
from argparse import ArgumentTypeError
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from layers.core import inference
from layers.core.errors import HubError
from layers.core.jobs import run_one_slice
from layers.core.models import Job, Workspace
from layers.core.models.owners import ID_LENGTH
from layers.core.workspaces import ensure_workspace
from layers.language.text import is_storable, storable
from layers.language.text_files import label_of
from memoryhub.management.arguments import add_encoding, migrate_if_new
from memoryhub.management.progress import Meter
from services.formats.records import BLANK_USERS, ROLE_ANSWERS, ImportAnswers, Questions, RoleAnswer
from services.transfer.imports import lifecycle
from services.transfer.imports.pieces import omissions
from services.transfer.imports.preview import detect, stage, survey
from services.transfer.models import Import

ACTOR = "command"


def _role_answer(given: str) -> tuple[str, RoleAnswer]:
    label, _, written = given.rpartition("=")
    role = next((role for role in ROLE_ANSWERS if role == written.strip().lower()), None)
    if not label or role is None:
        raise ArgumentTypeError(f"write SPEAKER=ROLE, where ROLE is one of: {', '.join(ROLE_ANSWERS)}")
    return storable(label), role


class Command(BaseCommand):
    help = "Import chat history or another product's memories. The format is detected, and a repeat adds nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--workspace", required=True, metavar="WORKSPACE", dest="name", help="made if it is new")
        parser.add_argument("--user", metavar="USER_ID", help="whose it is, unless the file names several users")
        parser.add_argument(
            "--dates", choices=Import.Dates.values, help="how to read 05/03/2024, if the file does not show"
        )
        parser.add_argument(
            "--role",
            type=_role_answer,
            action="append",
            metavar="SPEAKER=ROLE",
            help=f"who a speaker in the file is: {', '.join(ROLE_ANSWERS)}; * is every other unknown speaker",
        )
        parser.add_argument(
            "--blank-users", choices=BLANK_USERS, help="whose a row without a user is; `above` suits merged cells"
        )
        add_encoding(parser)
        parser.add_argument("--preview", action="store_true", help="say what the file holds, and store nothing")

    def run_from_argv(self, argv: list[str]) -> None:
        # Recalls come first when both want the processor. It is less meek than the worker, since someone is waiting.
        os.nice(10)
        super().run_from_argv(argv)

    def handle(self, *args: Any, file: Path, name: str, user: str | None, preview: bool, **options: Any) -> None:
        if user is not None and not (0 < len(user) <= ID_LENGTH and is_storable(user)):
            raise CommandError(f"A user id has 1 to {ID_LENGTH} characters of valid text.")
        if not file.is_file():
            raise CommandError(f"{file} is not a file." + " Give the zip, or a file in the folder." * file.is_dir())
        self.dates = options["dates"] or ""
        self.answers = ImportAnswers(dict(options["role"] or []), options["blank_users"], options["encoding"] or "")
        migrate_if_new()
        self.check_migrations()
        workspace = Workspace.objects.filter(name=storable(name)).first()
        try:
            kind = Import.Format(detect(file, self.answers))
            self.stdout.write(f"Format: {kind.label}.")
            if preview:
                self._preview(file, kind, workspace)
            else:
                self._import(file, workspace or self._new_workspace(name), user or "")
        except OSError as error:
            raise CommandError(f"Cannot import {file}: {error.strerror}.") from None

    def _preview(self, file: Path, kind: str, workspace: Workspace | None) -> None:
        if kind != Import.Format.MEMORYHUB:
            with closing(Meter(self.stderr, "Reading")) as meter:
                zone = workspace.zone if workspace else UTC
                contents = survey(file, zone, meter.show, dates=self.dates, answers=self.answers)
            self._write_found(contents.summary())
            self._write_skipped(contents.skipped)
            self._write_questions(contents.questions)
        self.stdout.write("Nothing was stored.")

    def _new_workspace(self, name: str) -> Workspace:
        workspace = ensure_workspace(name=name, actor=ACTOR)
        self.stdout.write(f"Made the workspace {name!r}.")
        return workspace

    def _import(self, file: Path, workspace: Workspace, user: str) -> None:
        inference.prepare(self.stderr.write)
        run = lifecycle.open_path(
            workspace=workspace, path=file, user_id=user, dates=self.dates, answers=self.answers, actor=ACTOR
        )
        with self._ending_on_errors(run):
            if run.is_export:
                lifecycle.restore(run, lambda: file.open("rb"))
            else:
                self._read(run, file)
                self._store(run)
        self._write_outcome(run)

    def _read(self, run: Import, file: Path) -> None:
        with closing(Meter(self.stderr, "Reading")) as meter:
            contents = stage(run, file, meter.show)
        lifecycle.finish_reading(run, contents)
        if run.state != Import.State.READY:
            return
        self._write_found(run.found)
        self._write_questions(contents.questions)
        if run.needs_user:
            raise HubError("The file does not say whose it is. Add --user USER_ID.")
        if run.end_user and run.found["users"] > 1:
            self.stdout.write("The file's users keep their own ids; --user takes only what names nobody.")
        lifecycle.start(run=run, actor=ACTOR)

    def _store(self, run: Import) -> None:
        """Work at the import's job until it ends. A running hub's worker may work at it too."""
        if lifecycle.is_behind_another(run):
            self.stderr.write("An earlier import of this workspace goes first.", style_func=str)
        with closing(Meter(self.stderr, "Importing")) as meter:
            while run.state == Import.State.RUNNING:
                run_one_slice(run.workspace_id, None, Job.Lane.IMPORT)
                lifecycle.end_failed_jobs()
                try:
                    run.refresh_from_db()
                except Import.DoesNotExist:
                    raise CommandError("The user was erased during the import.") from None
                meter.show(run.progress)

    @contextmanager
    def _ending_on_errors(self, run: Import) -> Iterator[None]:
        try:
            yield
        except (HubError, OSError) as error:
            lifecycle.fail(run, str(error.strerror if isinstance(error, OSError) else error))
            raise
        except (KeyboardInterrupt, SystemExit):
            lifecycle.cancel(run=run, actor=ACTOR)
            self.stderr.write("Stopped. What was stored stays, and the same command adds the rest.")
            raise

    def _write_found(self, found: dict[str, Any]) -> None:
        counts = (f"{name}: {found[name]:,}" for name in ("conversations", "messages", "notes", "users") if found[name])
        span = f", from {found['first_at'][:10]} to {found['last_at'][:10]}" if found["first_at"] else ""
        self.stdout.write(f"Found {', '.join(counts) or 'nothing'}{span}.")
        self.stdout.write(f"Encoding: {', '.join(map(label_of, found['encodings']))}.")
        if found["undated"]:
            self.stdout.write(f"Without a time, and so dated now: {found['undated']:,}.")
        if found["users"] and found["unnamed"]:
            self.stdout.write(f"Naming no user: {found['unnamed']:,} (first at {'; '.join(found['unnamed_at'])}).")

    def _write_questions(self, questions: Questions) -> None:
        if questions.speakers:
            self.stdout.write("Who are these speakers? Their messages are skipped until you run it again with:")
        for one in questions.speakers.values():
            # A terminal would obey the file's control characters.
            label = "".join(character if character.isprintable() else "?" for character in one.label)
            option = f"--role {shlex.quote(label)}=user|assistant|skip"
            self.stdout.write(f"{one.count:>8,}  {option} (first at {one.place})")
        if questions.blank_users:
            self.stdout.write("If a blank user means the user above, as in merged cells, add --blank-users above.")

    def _write_skipped(self, skipped: dict[str, Any]) -> None:
        if skipped:
            self.stdout.write("Skipped:")
        for one in omissions(skipped):
            places = f" (first at {'; '.join(one.places)})" if one.places else ""
            self.stdout.write(f"{one.count:>8,}  {one.explanation}{places}")

    def _write_outcome(self, run: Import) -> None:
        added = ", ".join(f"{name}: {n:,}" for name, n in run.counts.items() if n and name != "duplicates")
        known = f" Already here: {run.counts['duplicates']:,}." if run.counts.get("duplicates") else ""
        self.stdout.write(f"Added {added or 'nothing'}.{known}")
        self._write_skipped(run.skipped)
        if run.state != Import.State.DONE:
            raise CommandError(run.error or "The import was cancelled.")
        if "not_remembered" in run.skipped:
            raise CommandError("Some messages could not be remembered.")
