"""Turns that a chat model must be given together: a tool call and its results. No database is involved."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from layers.working.models import TOOL_ROLES
from layers.working.turns import Turn

# What a chat format spends on each message, and what a cut result keeps at the least, with its mark.
MESSAGE_TOKENS, LEAST_RESULT = 4, 24


@dataclass
class Exchange:
    turn: Turn
    results: dict[int, Turn] = field(default_factory=dict)
    """By the place of their call. A call without a result is left out, since providers refuse it."""

    @property
    def turns(self) -> list[Turn]:
        return [self.turn, *self.results.values()]

    @property
    def own_tokens(self) -> int:
        digest = self.turn.digest
        return MESSAGE_TOKENS + digest.tokens + (digest.call_tokens if self.results else 0)

    def allowances(self, room: int) -> dict[int, int]:
        """Tokens for each result's text, by position. The small ones stay whole, and the large share the rest."""
        given: dict[int, int] = {}
        room -= MESSAGE_TOKENS * len(self.results)
        for result in sorted(self.results.values(), key=lambda one: one.digest.tokens):
            share = max(room // (len(self.results) - len(given)), LEAST_RESULT)
            given[result.position] = min(result.digest.tokens, share)
            room -= given[result.position]
        return given


def exchanges_of(turns: Sequence[Turn]) -> list[Exchange]:
    """Without a result that answers no call, or a turn that has nothing to send."""
    exchanges: list[Exchange] = []
    callers: list[Exchange] = []
    for turn in turns:
        if turn.role not in TOOL_ROLES:
            exchanges.append(Exchange(turn))
            callers += exchanges[-1:] if turn.call_ids else []
            continue
        waiting = (
            (caller, place)
            for caller in reversed(callers[-8:])
            for place, call_id in enumerate(caller.turn.call_ids)
            if place not in caller.results and (call_id == turn.answers or not (call_id and turn.answers))
        )
        if found := next(waiting, None):
            found[0].results[found[1]] = turn
    return [exchange for exchange in exchanges if exchange.turn.digest.tokens or exchange.results]
