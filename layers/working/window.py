"""Fitting a conversation into a token budget, and giving the result as the messages of a chat request."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from layers.core.errors import InvalidInput
from layers.core.policy import WindowSettings
from layers.language.sentences import Count
from layers.working.digests import STAGE_MESSAGES, DigestedMessage, Noted, binding, by_weight, calls_of, marked, spoken
from layers.working.models import TOOL_ROLES, Message, Role
from layers.working.summaries import by_novelty, stages, telling, written_summary

# --- Quoting text inside the system message's blocks

CONTINUED = "| "
# Our own blocks' tags, and chat templates' marks such as <|im_start|>. Any other "<" may be code, and stays.
_MARKUP = re.compile(
    r"<(?=[\s/]*+(?:earlier_in_this_conversation|long_term_memory|scratchpad)|[|｜][^\s|｜]{1,40}[|｜]>)", re.IGNORECASE
)


def defused(text: str) -> str:
    """Escape whatever in a text could pass for our blocks' tags or a chat template's marks. The rest stays as it is."""
    return _MARKUP.sub("&lt;", text)


def quoted(heading: str, text: str) -> str:
    """Quote a text under a heading. Later lines get a bar in front, so that none can pass for another message."""
    return f"\n{CONTINUED}".join(defused(f"{' '.join(heading.split())}: {text}").splitlines())


# --- Exchanges

# What a chat format spends on each message, and what a cut result keeps at the least, with its mark.
MESSAGE_TOKENS, LEAST_RESULT = 4, 24


@dataclass
class Exchange:
    """A message with the results of its tool calls, which a chat model must be given together."""

    message: DigestedMessage
    results: dict[int, DigestedMessage] = field(default_factory=dict)
    """By the place of their call. A call without a result is left out, since providers refuse it."""

    @property
    def messages(self) -> list[DigestedMessage]:
        return [self.message, *self.results.values()]

    @property
    def own_tokens(self) -> int:
        digest = self.message.digest
        return MESSAGE_TOKENS + digest.tokens + (digest.call_tokens if self.results else 0)

    def allowances(self, room: int) -> dict[int, int]:
        """Share tokens among the results, by position. The small ones stay whole, and the large share the rest."""
        given: dict[int, int] = {}
        room -= MESSAGE_TOKENS * len(self.results)
        for result in sorted(self.results.values(), key=lambda one: one.digest.tokens):
            share = max(room // (len(self.results) - len(given)), LEAST_RESULT)
            given[result.position] = min(result.digest.tokens, share)
            room -= given[result.position]
        return given


def exchanges_of(messages: Sequence[DigestedMessage]) -> list[Exchange]:
    """Group messages into exchanges. A result that answers no call, or a message with nothing to send, is dropped."""
    exchanges: list[Exchange] = []
    callers: list[Exchange] = []
    for message in messages:
        if message.role not in TOOL_ROLES:
            exchanges.append(Exchange(message))
            callers += exchanges[-1:] if message.call_ids else []
            continue
        waiting = (
            (caller, place)
            for caller in reversed(callers[-8:])
            for place, call_id in enumerate(caller.message.call_ids)
            if place not in caller.results and (call_id == message.answers or not (call_id and message.answers))
        )
        if found := next(waiting, None):
            found[0].results[found[1]] = message
    return [exchange for exchange in exchanges if exchange.message.digest.tokens or exchange.results]


# --- Fitting a conversation into a budget, with no database

OPENING = "<earlier_in_this_conversation>\nExcerpts, numbered by turn. Where two differ, the later one holds."
CLOSING = "</earlier_in_this_conversation>"
LEAST_CUT = 24


class Zone(StrEnum):
    """A part of the prompt that has its own share of the budget."""

    SYSTEM = "system"
    TASK = "task"
    MEMORY = "memory"
    RECENT = "recent"
    TOOLS = "tools"


class MessageFate(StrEnum):
    """How much of a message reaches the prompt."""

    WHOLE = "whole"
    CUT = "cut"
    POINTS = "points"
    LINE = "line"
    SUMMARISED = "summarised"
    DROPPED = "dropped"


@dataclass(frozen=True)
class WindowNote:
    """An excerpt of an older message, for the block of earlier ones."""

    message: DigestedMessage
    text: str
    fate: MessageFate
    zone: Zone
    tokens: int


class Window:
    """Decides which messages of a conversation stay whole, which shrink to a note, and which go.

    It is filled in two steps: `keep_essentials` leaves room for long-term memory, and `use_the_rest` spends what that
    did not.
    """

    def __init__(
        self, messages: Sequence[DigestedMessage], standing: Sequence[Noted], *, room: int, count: Count
    ) -> None:
        self.messages, self.standing, self.room, self._count = messages, standing, room, count
        self.sent: list[Exchange] = []
        """The last exchanges, which go as messages of their own."""
        self.allowed: dict[int, int] = {}
        """The tokens of text for each of their messages, by position."""
        self.notes: dict[int, WindowNote] = {}
        self._summaries: dict[int, str] = {}
        """An LLM's summaries, as the block has them, by the first position of their stage."""
        self.used: Counter[Zone] = Counter()
        self._standing = {(one.message.pk, one.point) for one in standing}
        self._waiting = exchanges_of(messages)
        self._frame = count(f"{OPENING}\n{CLOSING}") + 2

    @property
    def left(self) -> int:
        return self.room - self.used.total()

    def keep_essentials(self, rules: WindowSettings, total: int) -> int:
        """Keep the latest exchanges and the task's points, and return the tokens that long-term memory may have.

        The task's points come before long-term memory, whatever they take.
        """
        share = {zone: round(total * part) for zone, part in rules.shares().items()}
        everything = sum(
            one.own_tokens + sum(r.digest.tokens + MESSAGE_TOKENS for r in one.results.values())
            for one in self._waiting
        )
        if everything <= self.left - share[Zone.MEMORY]:
            self._extend(self.left, results=self.left)
            return self.left
        self._send_last(
            min(self.left // 2, share[Zone.RECENT] + share[Zone.TOOLS])
            if self.standing
            else self.left - share[Zone.MEMORY] // 2
        )
        self._note_points(binding(self.standing), self.left - min(share[Zone.RECENT] // 2, self.left // 4))
        self._extend(
            share[Zone.RECENT] - self.used[Zone.RECENT],
            results=share[Zone.TOOLS] - self.used[Zone.TOOLS],
            most=rules.recent_turns,
        )
        self._note_points(self.standing, share[Zone.TASK] // 2 - self.used[Zone.TASK])
        self._make_whole(share[Zone.TASK] - self.used[Zone.TASK])
        return min(share[Zone.MEMORY], self.left)

    def use_the_rest(self, rules: WindowSettings, in_memory: Collection[int]) -> None:
        """Spend what is left on older messages. `in_memory` are those whose words long-term memory has loaded."""
        self._make_whole(self.left // 2)
        self._extend(self.left // 2, results=self.left // 4, most=rules.recent_turns, stop_at=in_memory)
        older = [
            message for message in self.messages if message.position not in self.allowed and message.pk not in in_memory
        ]
        self._note_written_summaries(older, self.left // 2)
        floor = self.left - self.left // 6
        for message in reversed(older[-STAGE_MESSAGES:]):
            if self._is_unseen(message) and self._stands(message) and message.digest.line:
                self._note(message, message.digest.line, MessageFate.LINE, Zone.RECENT, self.left - floor)
        # People decide things in words that no cue knows, and say far less than their assistant does.
        for message in filter(self._stands, by_novelty(older)):
            self._note(message, message.digest.whole, MessageFate.WHOLE, Zone.TASK, self.left)
        self._note_points(self.standing, self.left)
        unseen = [
            message
            for message in older
            if self._is_unseen(message) and _stage_start(message.position) not in self._summaries
        ]
        staged = [telling(stage) for stage in stages(unseen)]
        for place in range(3):
            for message in (message for stage in reversed(staged) for message in stage[place : place + 1]):
                self._note(message, message.digest.line, MessageFate.LINE, Zone.RECENT, self.left)
        self._extend(self.left, results=self.left // 2, stop_at=in_memory)

    def block(self) -> str:
        """Return the notes and summaries as a block for the system message, or "" if there are none."""
        notes = [(position, _note_line(note.message, note.text)) for position, note in self.notes.items()]
        lines = [line for _, line in sorted([*self._summaries.items(), *notes], key=lambda pair: pair[0])]
        return "\n".join([OPENING, *lines, CLOSING]) if lines else ""

    def fates(self) -> dict[int, MessageFate]:
        """Return each message's fate, by position. It is summarised if a summary or its stage's notes speak for it."""
        told = {*map(_stage_start, self.notes), *self._summaries}
        fates = {
            one.position: MessageFate.SUMMARISED if _stage_start(one.position) in told else MessageFate.DROPPED
            for one in self.messages
        }
        fates |= {position: note.fate for position, note in self.notes.items()}
        sent = (message for exchange in self.sent for message in exchange.messages)
        return fates | {
            one.position: MessageFate.WHOLE if self.allowed[one.position] >= one.digest.tokens else MessageFate.CUT
            for one in sent
        }

    def _is_unseen(self, message: DigestedMessage) -> bool:
        return message.position not in self.notes and message.position not in self.allowed

    def _send_last(self, room: int) -> None:
        """Send the last exchange, cut if need be. An agent that is not shown its last calls would make them again."""
        if not self._waiting:
            return
        last = self._waiting[-1]
        fixed = last.own_tokens - last.message.digest.tokens
        text = min(last.message.digest.tokens, max((room - fixed) // (2 if last.results else 1), LEAST_CUT))
        if not self._send(last, text, results=room - fixed - text, room=self.left) and last.results:
            more = fixed + text + sum(MESSAGE_TOKENS + tokens for tokens in last.allowances(0).values()) - self.left
            raise InvalidInput("budget_tokens", f"The last tool calls, their results cut, need {more:,} more tokens.")

    def _extend(self, room: int, *, results: int, most: int | None = None, stop_at: Collection[int] = ()) -> None:
        """Send earlier exchanges whole, with no gap among them, until one does not fit."""
        while self._waiting and (most is None or len(self.sent) < most):
            exchange, before = self._waiting[-1], Counter(self.used)
            if exchange.message.pk in stop_at or exchange.own_tokens > room + self._noted_tokens(exchange):
                return
            if not self._send(exchange, exchange.message.digest.tokens, results=results, room=self.left):
                return
            room -= exchange.own_tokens
            results -= self.used[Zone.TOOLS] - before[Zone.TOOLS]

    def _send(self, exchange: Exchange, text: int, *, results: int, room: int) -> bool:
        """Send the next exchange in place of its notes, if it fits, with `text` tokens for its own text."""
        allowed = exchange.allowances(results)
        own = exchange.own_tokens - exchange.message.digest.tokens + text
        of_results = sum(allowed.values()) + MESSAGE_TOKENS * len(allowed)
        if own + of_results > room + self._noted_tokens(exchange):
            return False
        for message in exchange.messages:
            if note := self.notes.pop(message.position, None):
                self.used[note.zone] -= note.tokens
        self.used.update({Zone.RECENT: own, Zone.TOOLS: of_results})
        self.allowed |= {exchange.message.position: text, **allowed}
        self.sent.insert(0, self._waiting.pop())
        return True

    def _noted_tokens(self, exchange: Exchange) -> int:
        return sum(
            self.notes[message.position].tokens for message in exchange.messages if message.position in self.notes
        )

    def _stands(self, message: DigestedMessage) -> bool:
        """Whether none of a message's points has been replaced. If one has, only its other points are quoted."""
        return all((message.pk, point) in self._standing for point in message.digest.points)

    def _note_points(self, points: Sequence[Noted], room: int) -> None:
        """Note points, the weightiest first, as far as `room` goes."""
        floor = self.left - room
        for one in by_weight(points):
            message = one.message
            if self.allowed.get(message.position, -1) < message.digest.tokens:
                note = self.notes.get(message.position)
                held = note.text if note and note.fate is not MessageFate.LINE else ""
                if one.point.text not in held and not (note and note.fate is MessageFate.WHOLE):
                    self._note(
                        message, f"{held} {one.point.text}".strip(), MessageFate.POINTS, Zone.TASK, self.left - floor
                    )

    def _note_written_summaries(self, older: Sequence[DigestedMessage], room: int) -> None:
        """Add an LLM's summary for each stage of which a message would be missing, the latest first."""
        floor, wanted = (
            self.left - room,
            {_stage_start(message.position) for message in older if self._is_unseen(message)},
        )
        for stage in reversed(stages(self.messages)):
            start = _stage_start(stage[0].position)
            text = written_summary(stage, self.standing) if start in wanted else ""
            if text:
                line = quoted(f"{start + 1}-{start + STAGE_MESSAGES}. summary", text)
                if (tokens := self._count(line) + 1 + self._frame) <= self.left - floor:
                    self._summaries[start] = line
                    self.used[Zone.RECENT] += tokens
                    self._frame = 0

    def _make_whole(self, room: int) -> None:
        """Replace notes of points with their whole messages, the latest first, as far as `room` goes."""
        floor = self.left - room
        for note in sorted(self.notes.values(), key=lambda one: -one.message.position):
            if note.fate is MessageFate.POINTS and note.message.digest.whole and self._stands(note.message):
                self._note(
                    note.message, note.message.digest.whole, MessageFate.WHOLE, Zone.TASK, max(self.left - floor, 0)
                )

    def _note(self, message: DigestedMessage, text: str, fate: MessageFate, zone: Zone, room: int) -> None:
        """Note a message in place of any earlier note of it, if what that adds fits."""
        tokens, earlier = self._count(_note_line(message, text)) + 1, self.notes.get(message.position)
        added = tokens - (earlier.tokens if earlier else 0) + self._frame
        if added <= min(room, self.left):
            if earlier:
                self.used[earlier.zone] -= earlier.tokens
            self.notes[message.position] = WindowNote(message, text, fate, zone, tokens)
            self.used[zone] += tokens + self._frame
            self._frame = 0


def _stage_start(position: int) -> int:
    return position - position % STAGE_MESSAGES


def _note_line(message: DigestedMessage, text: str) -> str:
    return quoted(f"{message.number}. {message.speaker}", text)


# --- The last exchanges as the messages of a chat request

Chat = dict[str, Any]
MARK = "\n[… {count:,} characters cut …]\n"
# What OpenAI accepts as a `name`.
_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)


def messages_of(window: Window, count: Count) -> list[Chat]:
    """Load the window's last exchanges as chat messages, each cut to its allowance."""
    ids = [digested.pk for exchange in window.sent for digested in exchange.messages]
    rows = Message.objects.filter(pk__in=ids).only("position", "role", "name", "text", "tool_calls", "served")
    stored = {message.pk: message.as_served() for message in rows}
    texts = {
        digested.pk: cut(
            marked(spoken(stored[digested.pk].text), digested.digest.left_out), window.allowed[digested.position], count
        )
        for exchange in window.sent
        for digested in exchange.messages
    }
    return [message for exchange in window.sent for message in _messages(exchange, stored[exchange.message.pk], texts)]


def tokens_of(messages: list[Chat], count: Count) -> int:
    calls = [json.dumps(message["tool_calls"], ensure_ascii=False) for message in messages if "tool_calls" in message]
    return sum(MESSAGE_TOKENS + count(message["content"]) for message in messages) + sum(map(count, calls))


def cut(text: str, tokens: int, count: Count) -> str:
    """Cut a text to `tokens`, keeping its beginning and its end with a mark between them."""
    if (whole := count(text)) <= tokens:
        return text
    kept = len(text) * tokens // whole
    while kept:
        head = kept * 3 // 4
        shorter = text[:head] + MARK.format(count=len(text) - kept) + text[len(text) - (kept - head) :]
        if count(shorter) <= tokens:
            return shorter
        kept = kept * 9 // 10
    return mark if count(mark := MARK.format(count=len(text)).strip()) <= tokens else ""


def _messages(exchange: Exchange, message: Message, texts: dict[int, str]) -> list[Chat]:
    role = Role.ASSISTANT if exchange.results else message.role
    first: Chat = {"role": str(role), "content": texts[message.pk]}
    if _NAME.fullmatch(message.name):
        first["name"] = message.name
    calls = {place: call for place, call in enumerate(calls_of(message)) if place in exchange.results}
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": texts[exchange.results[place].pk]}
        for place, call in calls.items()
    ]
    return [first | ({"tool_calls": list(calls.values())} if calls else {}), *results]
