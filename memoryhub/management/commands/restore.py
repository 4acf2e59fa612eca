"""`memoryhub restore`: check a backup, and make this home the hub that it holds."""

from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from layers.core.models import encryption
from memoryhub.backups.archive import can_decrypt, master_keys_after, verified
from memoryhub.backups.commands import Restored, restore
from memoryhub.environment import read_environment


class Command(BaseCommand):
    help = "Make this home, and its database, the hub that `memoryhub backup` saved. No hub may be running on it."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        either = parser.add_mutually_exclusive_group()
        either.add_argument("--replace", action="store_true", help="even if there is a hub's data here already")
        either.add_argument("--check", action="store_true", help="only read the archive through, and say what it holds")

    def handle(self, *args: Any, file: Path, replace: bool, check: bool, **options: Any) -> None:
        environment = read_environment()
        with verified(file) as (archive, manifest):
            self.stdout.write(f"The archive is intact. {manifest.summary}")
            if not can_decrypt(master_keys_after(archive, environment), manifest):
                self.stderr.write(
                    "Its encrypted text cannot be read until the master key of its day is in "
                    f"{'MEMORYHUB_MASTER_KEY' if environment.master_key else encryption.file()}."
                )
            if check:
                return
            try:
                restored = restore(archive=archive, manifest=manifest, environment=environment, replace=replace)
            except OSError as error:
                raise CommandError(f"Cannot restore into {environment.home}: {error.strerror}.") from None
        self.stdout.write(f"Restored into {environment.home}.")
        self._say_what_was_carried(restored)
        if restored.aside:
            self.stdout.write(f"What the home held is in {restored.aside}. Delete it once you are sure.")
        if manifest.embedder not in ("", environment.embedder):
            self.stdout.write(f"Set MEMORYHUB_EMBEDDER={manifest.embedder}, or run `memoryhub reembed`.")
        self.stdout.write("Start it with `memoryhub up`.")

    def _say_what_was_carried(self, restored: Restored) -> None:
        counts = ", ".join(f"{what} {count:,}" for what, count in restored.carried.items() if count)
        if restored.unread:
            self.stdout.write(restored.unread)
            if counts:
                self.stdout.write(f"Carried over from what was read earlier: {counts}.")
            self.stdout.write(
                f"{'Other users' if counts else 'Users'} erased since the backup are back, and keys revoked since work "
                "again. Erase and revoke them once more."
            )
        elif counts:
            self.stdout.write(f"Carried over from the hub that was replaced: {counts}.")
        else:
            self.stdout.write("Nothing to carry over: the old hub had erased or revoked nothing that the backup holds.")
        self.stdout.write("All else is as it was at the backup, passwords and deleted memories included.")
