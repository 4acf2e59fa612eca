"""`memoryhub reextract`: rebuild cards from the stored episodes, or show what that would change."""

import logging
from collections import Counter
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from tqdm import tqdm

from layers.core import inference
from layers.core.errors import HubError
from layers.semantic import cards
from layers.semantic.extraction import own_words
from layers.semantic.rebuilding import CardChange, Verb, reextract
from memoryhub.management.arguments import add_owner_arguments, chosen_users, workspace_named

logger = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Read the stored episodes again with today's extractor, and show how the cards would change."
    requires_migrations_checks = True

    def add_arguments(self, parser: CommandParser) -> None:
        add_owner_arguments(parser)
        parser.add_argument("--apply", action="store_true", help="make the changes; without it nothing is written")

    def handle(self, *args: Any, name: str, user: str | None, apply: bool, verbosity: int, **options: Any) -> None:
        end_users = list(chosen_users(workspace_named(name), user))
        inference.prepare(self.stderr.write)
        counts: Counter[Verb] = Counter()
        failed = []
        total = sum(own_words(end_user).count() for end_user in end_users)
        with tqdm(total=total, unit=" episodes", disable=None) as progress:
            for end_user in end_users:
                try:
                    changes = reextract(end_user=end_user, apply=apply, actor="command", advance=progress.update)
                except HubError:
                    raise
                except Exception:  # one user's words must not keep all later users from being rebuilt
                    logger.exception("The cards of end user %s could not be rebuilt.", end_user.pk)
                    failed.append(end_user.external_id)
                    continue
                counts.update(change.verb for change in changes)
                if changes and verbosity:
                    progress.clear()
                    self.stdout.write("\n".join([f"User {end_user.external_id!r}", *map(_line, changes)]))
        tally = ", ".join(f"{counts[verb]} {verb}" for verb in Verb)
        self.stdout.write(f"{'Applied' if apply else 'Preview of'} {cards.EXTRACTOR}: {tally}.")
        if not apply:
            self.stdout.write("Nothing was written. Add --apply to make these changes.")
        if failed:
            raise CommandError(f"These users failed, and keep their cards as they were: {failed}. See the log above.")


def _line(change: CardChange) -> str:
    """Describe one change. Users' words are quoted, so that none can pass for a line of ours or steer the terminal."""
    differences = "".join(f"; {name} {old!r} > {new!r}" for name, old, new in change.differences)
    return f"  {change.verb:10}{change.text!r}{differences}"
