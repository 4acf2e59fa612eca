"""Showing messages among their neighbours, and how each sentence was read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from django.db.models import Q
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard.labels import kind_label
from layers.core.policy import policy_of
from layers.episodic.models import Episode, EpisodeKind
from layers.language.statements.claim import Act
from layers.working.models import Message, Role

# --- How each sentence was read

ACTS = {
    Act.FORGET.value: _("Asks to forget"),
    Act.PRIVATE.value: _("Off the record"),
    Act.RETRACT.value: _("Takes something back"),
    Act.PRETEND.value: _("Opens a role-play"),
}
NEVER_NOTED = _("No reading was kept of these words. For those that an earlier release stored, reextract adds one.")
WORDS_CHANGED = _("Words were corrected or cut after they were read, so that reading is no longer shown.")
NONE_OF_THEIR_OWN = _("It holds only code, markup or other people's words, which are not read.")


@dataclass(frozen=True)
class ShownSentence:
    text: str
    odds: float
    threshold: float
    kinds: list[str]
    acts: Sequence[StrOrPromise]
    is_corrected: bool

    @property
    def passes(self) -> bool:
        return self.odds >= self.threshold


@dataclass(frozen=True)
class SentenceReadings:
    sentences: list[ShownSentence]
    gaps: Sequence[StrOrPromise]
    """Why some or all of its words are not among them."""
    threshold_now: float


def readings_of(message: Message) -> SentenceReadings | None:
    """How each sentence of a user's message was read, from what its episodes have stored.

    None for a message that the reader is not given.
    """
    if message.role != Role.USER or not message.own_words:
        return None
    spoken = Episode.objects.filter(
        memory__kind__in=[EpisodeKind.CONVERSATION, EpisodeKind.REFLECTION], memory__extract=None
    )
    episodes = list(spoken.filter(memory__sources__message=message).select_related("memory").order_by("position"))
    if not episodes:
        return None
    sentences = [sentence for episode in episodes for sentence in _sentences_of(episode)]
    gaps = [
        gap for gap, kept in ((NEVER_NOTED, None), (WORDS_CHANGED, {})) if any(one.reading == kept for one in episodes)
    ]
    threshold = policy_of(message.conversation.end_user.workspace).cards.least_probability
    return SentenceReadings(sentences, gaps if gaps or sentences else [NONE_OF_THEIR_OWN], threshold)


def _sentences_of(episode: Episode) -> Iterator[ShownSentence]:
    memory, reading = episode.memory, episode.reading
    if not reading:
        return
    is_corrected = memory.version > 1 and memory.revisions.get(version=1).text != memory.text
    for start, end, odds, found in reading["sentences"]:
        kinds = [kind_label(one) for one in dict.fromkeys(found) if one not in ACTS]
        acts = [label for act, label in ACTS.items() if act in found]
        yield ShownSentence(memory.text[start:end], odds, reading["threshold"], kinds, acts, is_corrected)


# --- Messages among their neighbours

REACH = 2


@dataclass(frozen=True)
class Excerpt:
    focus: Message
    messages: list[Message]


def excerpts(focused: Sequence[Message]) -> list[Excerpt]:
    """Each message with up to `REACH` neighbours on either side, in one query."""
    if not focused:
        return []
    windows = (
        Q(conversation=focus.conversation_id, position__range=(focus.position - REACH, focus.position + REACH))
        for focus in focused
    )
    nearby = list(Message.objects.filter(reduce(or_, windows)).order_by("position"))
    return [Excerpt(focus, [message for message in nearby if _is_near(message, focus)]) for focus in focused]


def lost_words(message: Message) -> bool:
    """Whether a message's text has been deleted or has expired."""
    return message.outcome in (Message.Outcome.DELETED, Message.Outcome.EXPIRED)


def _is_near(message: Message, focus: Message) -> bool:
    return message.conversation_id == focus.conversation_id and abs(message.position - focus.position) <= REACH
