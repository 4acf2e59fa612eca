"""`memoryhub rotate_master_key`: store the users' and imports' keys under a new master key."""

from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import connection, transaction

from layers.core.errors import MasterKeyMissing
from layers.core.models import UserKey, encryption
from services.transfer.models import ImportKey


class Command(BaseCommand):
    help = "Store every user's key under a new master key. No text is encrypted again, and the hub may keep running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--drop-old", action="store_true", help="Remove the older keys from the file. Older backups need them."
        )

    def handle(self, *args: Any, drop_old: bool, **options: Any) -> None:
        from_file = not settings.MEMORYHUB_MASTER_KEY
        if drop_old and not from_file:
            raise CommandError("--drop-old is for the file. Remove the older keys from MEMORYHUB_MASTER_KEY yourself.")
        try:
            count = _wrap_again(make_new=from_file)
        except MasterKeyMissing as error:
            raise CommandError(f"{error} Nothing was changed.") from None
        if drop_old:
            encryption.drop_older()
        place = encryption.file() if from_file else "MEMORYHUB_MASTER_KEY"
        self.stdout.write(f"Users' keys now stored under the first key in {place}: {count:,}.")


@transaction.atomic
def _wrap_again(*, make_new: bool) -> int:
    """Wrap every user's and import's key in the first master key, and return the number of users."""
    with connection.cursor() as cursor:  # only a user's first encrypted text waits for this
        cursor.execute("LOCK TABLE core_userkey IN SHARE ROW EXCLUSIVE MODE")
    opened = {key: encryption.unwrap(key.wrapped) for key in UserKey.objects.all()}
    waiting = {key: encryption.unwrap(key.wrapped) for key in ImportKey.objects.exclude(wrapped="")}
    if make_new:
        encryption.put_new_first()
    for import_key, secret in waiting.items():
        ImportKey.objects.filter(pk=import_key.pk).update(wrapped=encryption.wrap(secret))
    for key, secret in opened.items():
        key.wrapped = encryption.wrap(secret)
    return UserKey.objects.bulk_update(list(opened), ["wrapped"], batch_size=1000)
