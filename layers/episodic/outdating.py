"""Marking an episode as outdated or as current, with the summaries that quote it."""

from layers.core.memories import revise_memory
from layers.core.models import Memory


def set_outdated(episode: Memory, is_outdated: bool, *, actor: str, reason: str) -> None:
    """A conversation's summary is outdated while a turn that it quotes is."""
    revise_memory(memory=episode, actor=actor, reason=reason, outdated=is_outdated)
    summaries = Memory.objects.filter(summary_of__isnull=False, sources__message__produced__memory=episode)
    for summary in summaries.distinct():
        quoted = Memory.objects.filter(sources__message__produced__memory=summary, episode__conversation__isnull=False)
        if summary.outdated != (quotes_outdated := quoted.filter(outdated=True).exists()):
            revise_memory(memory=summary, actor=actor, reason=reason, outdated=quotes_outdated)
