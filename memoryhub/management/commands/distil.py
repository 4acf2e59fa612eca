"""`memoryhub distil`: run the nightly distillation now."""

from collections import Counter
from typing import Any

from django.core.management.base import BaseCommand, CommandParser
from django.utils import timezone
from tqdm import tqdm

from layers.core import inference
from layers.core.jobs import finish_jobs
from memoryhub.management.arguments import add_owner_arguments, chosen_users, workspace_named
from services.writing.distilling import queue_distillation, with_news


class Command(BaseCommand):
    help = "Run the nightly distillation now: promote what recurs in new episodes, and merge duplicate cards."
    requires_migrations_checks = True

    def add_arguments(self, parser: CommandParser) -> None:
        add_owner_arguments(parser)

    def handle(self, *args: Any, name: str, user: str | None, **options: Any) -> None:
        workspace = workspace_named(name)
        end_users = list(with_news(workspace, until=timezone.now()) if user is None else chosen_users(workspace, user))
        inference.prepare(self.stderr.write)
        counts: Counter[str] = Counter()
        for end_user in tqdm(end_users, unit=" users", disable=None):
            job = queue_distillation(end_user)
            finish_jobs(workspace.pk, end_user.pk)
            job.refresh_from_db()
            counts.update(job.counts)
        self.stdout.write(
            f"Users: {len(end_users)}. New episodes: {counts['episodes']}. "
            f"Habits promoted: {counts['promoted']}. Duplicates merged: {counts['merged']}."
        )
