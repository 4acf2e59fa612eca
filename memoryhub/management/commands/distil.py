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
        subjects = list(with_news(workspace, until=timezone.now()) if user is None else chosen_users(workspace, user))
        inference.prepare(self.stderr.write)
        counts: Counter[str] = Counter()
        for subject in tqdm(subjects, unit=" users", disable=None):
            job = queue_distillation(subject)
            finish_jobs(workspace.pk, subject.pk)
            job.refresh_from_db()
            counts.update(job.counts)
        self.stdout.write(
            f"Users: {len(subjects)}. New episodes: {counts['episodes']}. "
            f"Habits promoted: {counts['promoted']}. Duplicates merged: {counts['merged']}."
        )
