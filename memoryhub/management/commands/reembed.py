"""`memoryhub reembed`: embed everything again, after a change of embedder."""

from typing import Any

from django.core.management.base import BaseCommand
from tqdm import tqdm

from layers.core import inference
from layers.core.embeddings import open_space
from layers.core.passages import left_to_move, reembed
from services.writing.runs import reembed_runs


class Command(BaseCommand):
    help = "Embed every stored memory again with MEMORYHUB_EMBEDDER. If it is interrupted, run it again to resume."
    requires_migrations_checks = True

    def handle(self, *args: Any, **options: Any) -> None:
        inference.prepare(self.stdout.write)
        space = open_space()
        moved = 0
        with tqdm(total=left_to_move(space).count(), unit=" passages") as progress:
            for size in reembed(space):
                moved += size
                progress.update(size)
        runs = sum(tqdm(reembed_runs(space.pk), unit=" kinds of task", delay=1))
        self.stdout.write(
            f"Embedded {moved} passages and {runs} runs. All memories are now in the space of {space.name}."
        )
