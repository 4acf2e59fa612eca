"""`memoryhub backup`: write the whole hub to one archive."""

from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.utils import timezone

from layers.core.errors import MasterKeyMissing
from layers.core.models import encryption
from memoryhub.backups.archive import can_decrypt
from memoryhub.backups.commands import back_up


class Command(BaseCommand):
    help = "Write the database, the stored files and the keys to one archive. The hub may keep running."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, metavar="PATH", help="a new file, or a folder to make a dated one in")
        parser.add_argument(
            "--without-master-key", action="store_true", help="leave out the key to encrypted text, to keep it apart"
        )

    def handle(self, *args: Any, path: Path, without_master_key: bool, **options: Any) -> None:
        if path.is_dir():
            path /= f"memoryhub-backup-{timezone.now():%Y%m%d-%H%M%S}.zip"
        try:
            manifest = back_up(path=path, with_master_key=not without_master_key)
        except OSError as error:
            cause = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
            raise CommandError(f"No backup was written to {path}. {cause}.") from None
        self.stdout.write(f"Wrote {path.stat().st_size:,} bytes to {path}.\n{manifest.summary}")
        if without_master_key:
            self.stdout.write("Its encrypted text and its images and audio are lost without the master key of today.")
        elif can_decrypt(encryption.keys(), manifest):
            self.stdout.write("It holds the keys, so whoever has it can read everything. Keep it off this disk.")
        else:
            raise CommandError(f"The archive lacks the master key. {MasterKeyMissing()}")
