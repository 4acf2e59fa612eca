"""Giving each posted message its id, and so telling which of them were posted before.

Clients resend the whole history or its last messages, retry a post, and go back to regenerate a reply or edit a
question. A stored conversation therefore holds abandoned branches, which a post skips. But people also say things
again, so equal words alone prove little: the less that a match holds, the sooner after the original it has to come.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from uuid import UUID, uuid4

from django.db.models import Min, Q
from django.utils import timezone

from layers.core.models.encryption import keyed_digest
from layers.core.models.owners import ID_LENGTH
from layers.language.smalltalk import is_small_talk, is_yes_or_no
from layers.working.models import PROMPT_ROLES, Conversation, Message, Role

# --- Finding the resent messages of a post, with no database

# How long after an exchange the same one is a retry. Clients commonly time out after 30 seconds.
RETRY_WITHIN = timedelta(minutes=1)
LONG_RETRY_WITHIN = timedelta(hours=1)
# In UTF-8, where a Chinese character weighs about as much as it says. "Go ahead." is bare, and "I keep bees." is not.
BARE_BELOW_BYTES, LONG_FROM_BYTES = 12, 100
# Providers' ids of tool calls are random, unlike "call_0".
UNIQUE_CALL_ID_CHARACTERS = 16
# Each edit of a question leaves one more behind. A match that is further back than this is not where the talk stands.
MOST_EDITS = 5
# Of the stored messages at which a post may begin, the latest so many are tried, and the first.
MOST_STARTS = 32


@dataclass(frozen=True)
class Stored:
    """What the comparison needs of a stored message."""

    id: str
    digest: int
    role: str
    age: timedelta
    trace_id: UUID | None = None
    is_wordless: bool = False
    """Its words were deleted, or have expired."""


@dataclass(frozen=True)
class PostedMessage:
    """What the comparison needs of a posted message."""

    role: str
    text: str
    digests: Collection[int]
    """Each that it may have been stored under."""
    id: str = ""
    """The caller's, or the one that its content and time give it."""
    call_ids: Sequence[str] = ()
    trace_id: UUID | None = None


# For each place in the post that was matched, in order, a place among the stored messages.
Match = list[tuple[int, int]]


def find_resent(stored: Sequence[Stored], posted: Sequence[PostedMessage], *, from_first: bool) -> dict[int, Stored]:
    """Return the stored message that each resent place of the post is.

    `stored` is the end of a conversation, and all of it if `from_first`. Neither list holds system prompts.
    """
    return _Comparison(stored, posted, from_first).resent()


def _is_telling(text: str) -> bool:
    return len(text.encode()) >= BARE_BELOW_BYTES and not is_small_talk(text) and not is_yes_or_no(text)


class _Comparison:
    """Lines up one post with the stored conversation. A `place` is in the post, and an `at` among the stored."""

    def __init__(self, stored: Sequence[Stored], posted: Sequence[PostedMessage], from_first: bool) -> None:
        self.stored, self.posted, self.from_first = stored, posted, from_first
        by_id = {old.id: at for at, old in enumerate(stored)}
        by_digest = defaultdict(list)
        for at, old in enumerate(stored):
            by_digest[old.digest].append(at)
        self.equals: list[list[int]] = []
        """For each posted message, the places of the stored ones that it may be, in order."""
        for new in posted:
            if new.id:
                self.equals.append([by_id[new.id]] if new.id in by_id else [])
                continue
            places = sorted(at for digest in new.digests for at in by_digest.get(digest, ()))
            # A reply to another recall is another message.
            self.equals.append([at for at in places if stored[at].trace_id == new.trace_id] if new.trace_id else places)

    def resent(self) -> dict[int, Stored]:
        overlap = self._overlap()
        further = (match for match in self._matches() if self._reach(match) > len(overlap))
        histories = [match for match in further if self._is_history(match) and self._outweighs(match, overlap)]
        best = max(histories, key=lambda match: (self._reach(match), len(match), match[-1][1]), default=overlap)
        return {place: self.stored[at] for place, at in self._with_gaps_filled(best).items()}

    def _overlap(self) -> Match:
        """Match the longest end of the conversation that the post begins with, unless that is all of it, said again."""
        for start in self.equals[0]:
            size = len(self.stored) - start
            if size <= len(self.posted) and self._run(0, start) == size:
                match = list(enumerate(range(start, len(self.stored))))
                if size < len(self.posted) or self._is_history(match):
                    return match
        return []

    def _matches(self) -> Iterator[Match]:
        """Yield the ways in which the post follows the conversation. It may open with other text, such as a summary."""
        known = [place for place, equals in enumerate(self.equals) if equals]
        for place in known[:2]:
            for start in {self.equals[place][0], *self.equals[place][-MOST_STARTS:]}:
                if match := self._without_chance_end(self._follow(place, start)):
                    yield match

    def _follow(self, first: int, start: int) -> Match:
        """Match each posted message with the next stored one that equals it."""
        match = [(first, start)]
        for place in range(first + 1, len(self.posted)):
            expected = match[-1][1] + 1
            at = self._next_equal(place, expected)
            if at is not None and (at == expected or self._is_branch(place, at, expected)):
                match.append((place, at))
        return match

    def _is_branch(self, place: int, at: int, expected: int) -> bool:
        """Whether the post goes on at `at`. If not, this message was changed or put in, and stored out of order."""
        if self.posted[place].role != Role.USER and self.stored[at - 1].role == Role.USER and at > expected + 1:
            return False  # the same reply, to another question
        in_place = max(self._run(place + 1, expected), self._run(place + 1, expected + 1))
        return self._run(place, at) > in_place

    def _without_chance_end(self, match: Match) -> Match:
        """Drop what matches after a new message, such as one more "Done.", unless the history plainly goes on there."""
        end = len(match)
        for start in reversed(range(len(match))):
            place_before = match[start - 1][0] if start else -1
            if match[start][0] == place_before + 1:
                continue
            stretch = match[start:end]
            leads_on = self._is_at_end(stretch) and not self._is_whole(stretch)
            if self._is_unmistakable(stretch) or (leads_on and (start or self._telling(stretch) >= 2)):
                break
            end = start
        return match[:end]

    def _is_history(self, match: Match) -> bool:
        """Whether these messages are being resent, rather than said again."""
        from_start = self.from_first and match[0] == (0, 0)
        is_current = self._questions_after(match) <= (MOST_EDITS if self._telling(match) else 1)
        if not (from_start or self._is_unbroken(match) or self._telling(match)):
            is_current = False  # stock phrases from here and there
        spoken, age = self._spoken(match), self.stored[match[-1][1]].age
        if self._is_identified(match[-1][0]):
            return True
        if self._is_unmistakable(match) and (from_start or is_current or self._is_quotation(match)):
            return True
        is_fresh = age < (LONG_RETRY_WITHIN if self._bytes(match) >= LONG_FROM_BYTES else RETRY_WITHIN)
        if self._is_whole(match):
            is_retry = self._is_at_end(match) or self._telling(match) >= 2 or self._bytes(match) >= LONG_FROM_BYTES
            is_all_so_far = from_start and len(spoken) > 2 and self._questions(match) > 1
            return is_all_so_far or (is_fresh and is_retry and self._is_unbroken(match))
        if len(spoken) >= 2 or self._is_at_end(match):
            return from_start or is_current
        # A question alone, with another reply than it had.
        is_recalled_again = any(new.trace_id for new in self.posted[self._reach(match) :])
        is_opening = from_start and self._telling(match) > 0 and not is_recalled_again
        return (is_opening or self._bytes(match) >= LONG_FROM_BYTES) and is_fresh and not self._questions_after(match)

    def _outweighs(self, match: Match, overlap: Match) -> bool:
        """Whether a match is likelier than that the post goes on from the conversation's end, repeating itself."""
        beyond = [pair for pair in match if pair[0] >= len(overlap)]
        if not overlap or self._is_unmistakable(beyond):
            return True
        if self._questions_after(match) > 1 or (self._is_whole(match) and not self._is_at_end(match)):
            return self.stored[match[-1][1]].age < RETRY_WITHIN and self._telling(beyond) >= 2
        return (self.from_first and match[0] == (0, 0)) or self._telling(beyond) > 0

    def _with_gaps_filled(self, match: Match) -> dict[int, int]:
        """Match what a resent history left unmatched: a message stored out of order, or one that lost its words."""
        found = dict(match)
        free = set(range(len(self.stored))) - set(found.values())
        for place in range(self._reach(match)):
            if place in found or self.posted[place].id:
                continue
            candidates = self.equals[place]
            if place - 1 in found and found[place - 1] + 1 in free:
                in_place = self.stored[found[place - 1] + 1]
                if in_place.is_wordless and in_place.role == self.posted[place].role:
                    candidates = [*candidates, found[place - 1] + 1]
            at = next((at for at in candidates if at in free), None)
            if at is not None:
                found[place] = at
                free.remove(at)
        return found

    def _is_unmistakable(self, match: Match) -> bool:
        """Whether it holds what nobody says twice: a unique id, or more than one exchange in varied words."""
        if any(self._is_identified(place) for place, _ in match):
            return True
        return self._questions(match) >= 2 and len(set(self._spoken(match))) >= 3

    def _is_identified(self, place: int) -> bool:
        new = self.posted[place]
        return bool(new.id or new.trace_id) or any(len(call) >= UNIQUE_CALL_ID_CHARACTERS for call in new.call_ids)

    def _is_quotation(self, match: Match) -> bool:
        """Whether it is a stretch of the conversation, and not stock phrases gathered from all over it."""
        return self._telling(match) >= (1 if self._is_unbroken(match) else 3)

    def _is_unbroken(self, match: Match) -> bool:
        """Whether it skips no question, though it may skip replies that were regenerated."""
        between = self.stored[match[0][1] : match[-1][1] + 1]
        return sum(old.role == Role.USER for old in between) == self._questions(match)

    def _is_whole(self, match: Match) -> bool:
        return self._reach(match) == len(self.posted)

    def _is_at_end(self, match: Match) -> bool:
        return match[-1][1] == len(self.stored) - 1

    def _questions(self, match: Match) -> int:
        return sum(self.posted[place].role == Role.USER for place, _ in match)

    def _questions_after(self, match: Match) -> int:
        return sum(old.role == Role.USER for old in self.stored[match[-1][1] + 1 :])

    def _spoken(self, match: Match) -> list[str]:
        messages = (self.posted[place] for place, _ in match)
        return [new.text for new in messages if new.role in (Role.USER, Role.ASSISTANT) and not new.call_ids]

    def _bytes(self, match: Match) -> int:
        return sum(len(text.encode()) for text in set(self._spoken(match)))

    def _telling(self, match: Match) -> int:
        """How many different messages, up to three, say more than "yes" or "Done." does."""
        telling = filter(_is_telling, set(self._spoken(match)))
        return len(list(islice(telling, 3)))

    def _run(self, place: int, at: int) -> int:
        """How many messages in a row are equal from these two places on."""
        size = 0
        while place + size < len(self.posted) and self._next_equal(place + size, at + size) == at + size:
            size += 1
        return size

    def _next_equal(self, place: int, least: int) -> int | None:
        equals = self.equals[place]
        index = bisect_left(equals, least)
        return equals[index] if index < len(equals) else None

    @staticmethod
    def _reach(match: Match) -> int:
        """Return how many of the post's messages a match covers, up to its last."""
        return match[-1][0] + 1 if match else 0


# --- Assigning ids: the caller's, the one from an earlier post, or a new one

# How many of a conversation's latest messages a post is compared with.
MOST_COMPARED = 5000
_WORDLESS = (Message.Outcome.DELETED, Message.Outcome.EXPIRED)


@dataclass(frozen=True)
class NewMessage:
    """A posted message that is not stored yet."""

    row: Message
    digests: Sequence[int]
    """Its own digest, and then any other that it may have been stored under."""
    is_timed: bool
    pieces: Sequence["NewMessage"] = ()
    """What it is stored as, if it holds several messages."""

    @property
    def stored_digests(self) -> list[int]:
        """Each digest in the clear, and then encrypted: history may be resent at another sensitivity."""
        return [one for digest in self.digests for one in (digest, keyed_digest(digest, self.row.end_user_id))]


def as_compared(draft: NewMessage, conversation: Conversation) -> Sequence[NewMessage]:
    """Return the messages that a posted one holds, or itself if an id names it or it was once stored in one piece."""
    if not draft.pieces or draft.row.external_id:
        return [draft]

    def is_stored(one: NewMessage) -> bool:
        return conversation.messages.filter(digest__in=one.stored_digests).exists()

    return [draft] if is_stored(draft) and not all(map(is_stored, draft.pieces)) else draft.pieces


def rows_of(draft: NewMessage) -> list[Message]:
    """Return the rows that a named message is stored as. The last has its id, and the others' ids begin with it."""
    rows = [piece.row for piece in draft.pieces] or [draft.row]
    name = draft.row.external_id
    for row in rows[:-1]:
        suffix = f"#{uuid4().hex[:8]}"  # random, so that it is never an id of the caller's
        row.external_id = name[: ID_LENGTH - len(suffix)] + suffix
    rows[-1].external_id = name
    return rows


def assign_missing_ids(drafts: Sequence[NewMessage], conversation: Conversation) -> None:
    """Give each message without an id the one that it got before, if it was posted before, or else a new one.

    A system prompt, or a message with a time of its own, is known by its content. Any other is known by its place.
    """
    _name_by_content(drafts, conversation)
    dialogue = [draft for draft in drafts if draft.row.role not in PROMPT_ROLES]
    if any(not draft.row.external_id for draft in dialogue):
        _name_by_place(dialogue, conversation)
    for draft in dialogue:
        draft.row.external_id = draft.row.external_id or uuid4().hex[:16]


def _name_by_content(drafts: Sequence[NewMessage], conversation: Conversation) -> None:
    """Give each system prompt and each timed message an id made from its digest, and its count in the post."""
    seen: Counter[int] = Counter()
    choices: list[tuple[Message, list[str]]] = []
    for draft in drafts:
        row = draft.row
        seen[row.digest] += 1
        if not row.external_id and (draft.is_timed or row.role in PROMPT_ROLES):
            choices.append((row, [f"{digest % 2**64:016x}-{seen[row.digest]}" for digest in draft.stored_digests]))
    known = conversation.messages.filter(external_id__in=[name for _, names in choices for name in names])
    taken = set(known.values_list("external_id", flat=True))
    for row, names in choices:
        row.external_id = next((name for name in names if name in taken), names[row.is_encrypted])


def _name_by_place(drafts: Sequence[NewMessage], conversation: Conversation) -> None:
    """Give each resent message the id of the stored one that it repeats."""
    posted = list(map(_posted, drafts))
    dialogue = conversation.messages.exclude(role__in=PROMPT_ROLES)
    alike = Q(digest__in={digest for new in posted for digest in new.digests})
    alike |= Q(external_id__in=[new.id for new in posted if new.id])
    compared = dialogue.filter(position__gte=conversation.length - MOST_COMPARED)
    first = compared.filter(alike).aggregate(first=Min("position"))["first"]
    if first is None:
        return
    now = timezone.now()
    rows = dialogue.filter(position__gte=first).order_by("position")
    stored = [
        Stored(name, digest, role, now - received, trace_id, outcome in _WORDLESS)
        for name, digest, role, received, trace_id, outcome in rows.values_list(
            "external_id", "digest", "role", "created_at", "trace", "outcome"
        )
    ]
    from_first = not dialogue.filter(position__lt=first).exists()
    for place, earlier in find_resent(stored, posted, from_first=from_first).items():
        drafts[place].row.external_id = earlier.id


def _posted(draft: NewMessage) -> PostedMessage:
    row = draft.row
    call_ids = [str(call["id"] or "") for call in row.tool_calls]
    digests = [] if row.external_id else draft.stored_digests
    return PostedMessage(row.role, row.text, digests, row.external_id, call_ids, row.trace_id)
