"""A run's tool calls, each with its result and whether it failed. No database is involved."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from layers.language.tool_json import arguments_in, error_in
from layers.working.models import TOOL_ROLES, Role
from layers.working.posting import Incoming


@dataclass(frozen=True)
class Step:
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)
    result: str | None = None
    """None if the caller did not send it."""
    error: str = ""
    said: str = ""
    """What the user said since the step before."""


def steps_of(messages: Sequence[Incoming]) -> list[Step]:
    """Pair each call with its result: the one with its id or, where either has none, the next."""
    steps: list[Step] = []
    waiting: list[tuple[str, int]] = []
    said: list[str] = []
    for message in (turn for sent in messages for turn in sent.turns):
        if message.role == Role.USER:
            said.append(message.text)
        elif message.role in TOOL_ROLES:
            place = _place_of_call([call for call, _ in waiting], message.tool_call_id)
            if place is not None:
                _, number = waiting.pop(place)
                steps[number] = replace(steps[number], result=message.text, error=_error_of(message))
        elif message.tool_calls:
            waiting = [(str(call["id"] or ""), len(steps) + at) for at, call in enumerate(message.tool_calls)] + waiting
            for call in message.tool_calls:
                function = call["function"]
                steps.append(Step(function["name"], arguments_in(function["arguments"]), said="\n".join(said)))
                said = []
    return steps


def _place_of_call(call_ids: list[str], answered: str) -> int | None:
    if answered and answered in call_ids:
        return call_ids.index(answered)
    return next((place for place, call in enumerate(call_ids) if not (call and answered)), None)


def _error_of(result: Incoming) -> str:
    """Its sender's flag decides, and else its text."""
    return "" if result.is_error is False else error_in(result.text)
