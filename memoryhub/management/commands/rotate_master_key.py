from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from layers.core import master_key
from layers.core.models import UserKey


class Command(BaseCommand):
    help = "Store every user's key under a new master key. No text is encrypted again, and the hub may keep running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--drop-old", action="store_true", help="Remove the older keys from the file. Older backups need them."
        )

    def handle(self, *args: Any, drop_old: bool, **options: Any) -> None:
        from_file = not settings.MEMORYHUB_MASTER_KEY
        if first := UserKey.objects.first():  # before anything changes
            master_key.unwrap(first.wrapped)
        if from_file:
            master_key.put_new_first()
        done: set[object] = set()
        while keys := [key for key in UserKey.objects.iterator() if key.pk not in done]:  # again, for new users
            for key in keys:
                UserKey.objects.filter(pk=key.pk).update(wrapped=master_key.wrap(master_key.unwrap(key.wrapped)))
                done.add(key.pk)
        if from_file and drop_old:
            master_key.drop_older()
        place = master_key.file() if from_file else "MEMORYHUB_MASTER_KEY"
        self.stdout.write(f"{len(done):,} users' keys are now stored under the first key in {place}.")
