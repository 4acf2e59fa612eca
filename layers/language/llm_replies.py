"""Finding the JSON object in an LLM's reply, and naming how a call went wrong."""

import json
import re
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from layers.language.text import mended_json

Shape = TypeVar("Shape", bound=BaseModel)

LONGEST_REPLY = 100_000
MOST_STARTS = 20
DEEPEST = 20
_OPENS, _CLOSES = re.compile(r"\s*<think(?:ing)?>", re.IGNORECASE), re.compile(r"</think(?:ing)?>", re.IGNORECASE)


@dataclass(frozen=True)
class Spent:
    """The tokens that a call used."""

    prompt: int = 0
    completion: int = 0


NOTHING = Spent()


class LlmFailure(Exception):
    """A call that went wrong. No message quotes a prompt or a reply, so each is safe to store and show."""

    def __init__(self, message: str, *, spent: Spent = NOTHING, retry_after: float = 0) -> None:
        super().__init__(message)
        self.spent, self.retry_after = spent, retry_after


class Outage(LlmFailure):
    """The endpoint would have failed any request."""


class BadReply(LlmFailure):
    """This request, or the answer to it, was at fault. A smaller one may do better."""


def read_reply(content: str, shape: type[Shape]) -> Shape:
    """Parse a reply into the shape. A blank or cut-off one raises `BadReply`: it never means "nothing to say"."""
    if len(content) > LONGEST_REPLY:
        raise BadReply(f"The model's reply has more than {LONGEST_REPLY:,} characters.")
    if not (answer := _after_thinking(content).strip()):
        raise BadReply("The model's reply was blank, or held only its thinking.")
    fault = "The model's reply holds no complete JSON object."
    for found in _objects(answer):
        try:
            return shape.model_validate(mended_json(found, DEEPEST))
        except ValidationError as error:
            fault = f"The model's reply is not of the shape that was asked for ({error.errors()[0]['type']})."
        except RecursionError:
            break
    raise BadReply(fault)


def _after_thinking(content: str) -> str:
    """Drop a reply's <think> block. Some chat templates open the block themselves, so the reply only closes it."""
    closing = _CLOSES.search(content)
    if _OPENS.match(content):
        return content[closing.end() :] if closing else ""
    is_quoted = closing and any(closing[0] in json.dumps(found) for found in _objects(content))
    return content[closing.end() :] if closing and not is_quoted else content


def _objects(text: str) -> list[dict[str, Any]]:
    """Find the JSON objects in a reply, the last first: a model may quote the example before it answers."""
    found, end = [], 0
    for brace in islice((one for one in re.finditer(r"\{", text) if one.start() >= end), MOST_STARTS):
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text, brace.start())
        except (ValueError, RecursionError):
            continue
        found.append(value)
    return found[::-1]
