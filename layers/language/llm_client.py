"""Asking an OpenAI-compatible endpoint for a JSON object of a given shape. Retrying later is up to the caller."""

import json
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Generic

import openai

from layers.language.llm_replies import BadReply, Outage, Shape, Spent, read_reply

# From the most to the least helpful. DeepSeek refuses the first, and some servers the second too.
FORMATS = ("json_schema", "json_object", "text")
LONGEST_PAUSE = 300
CHARACTERS_A_TOKEN = 3
LARGEST_ANSWER = 2_000_000

# With OPENAI_LOG=debug in the environment, some of its versions log whole requests.
logging.getLogger("openai").setLevel(logging.WARNING)


@dataclass(frozen=True)
class EndpointDialect:
    """How an endpoint wants to be asked: its response format, and its name for the limit on tokens."""

    format: str = FORMATS[0]
    limit: str = "max_tokens"
    """Ollama reads only this name, and OpenAI's reasoning models only the other."""

    def after(self, refusal: str) -> "EndpointDialect | None":
        """Return the dialect to try after this one was refused, or None if none is left."""
        if self.limit == "max_tokens" and "max_completion_tokens" in refusal:
            return replace(self, limit="max_completion_tokens")
        later = FORMATS[FORMATS.index(self.format) + 1 :]
        return replace(self, format=later[0]) if later else None


@dataclass(frozen=True)
class LlmAnswer(Generic[Shape]):
    value: Shape
    spent: Spent


@dataclass
class Client:
    """A connection to one model, which learns the dialect that its endpoint accepts."""

    base_url: str
    model: str
    key: str = field(repr=False)
    most_tokens: int
    dialect: EndpointDialect = EndpointDialect()
    """The last that the endpoint accepted."""

    def __post_init__(self) -> None:
        self._api = openai.OpenAI(base_url=self.base_url, api_key=self.key or "none", max_retries=0)

    def ask(
        self, instructions: str, material: object, shape: type[Shape], *, seconds: float, image: str = ""
    ) -> LlmAnswer[Shape]:
        """Ask the model for an object of this shape. Raise `Outage` or `BadReply` if none comes.

        `material` goes as JSON in a message of its own, so that nothing in it can pass for an instruction. `image` is a
        data URL, which goes with it.
        """
        given = json.dumps(material, ensure_ascii=False)
        shown = [{"type": "text", "text": given}, {"type": "image_url", "image_url": {"url": image}}]
        messages: list[dict[str, Any]] = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": shown if image else given},
        ]
        body = self._complete(messages, _flat_schema(shape), seconds)
        content, finish = _choice(body)
        spent = _spent(body, sent=instructions + given, received=content)
        try:
            if finish == "length":
                raise BadReply(f"The model's reply was cut off at the limit of {self.most_tokens:,} tokens.")
            return LlmAnswer(read_reply(content, shape), spent)
        except BadReply as failure:
            raise BadReply(str(failure), spent=spent) from None

    def _complete(self, messages: list[dict[str, Any]], schema: dict[str, Any], seconds: float) -> Any:
        """Send the request in one dialect after another, and return the body of the first reply."""
        dialect: EndpointDialect | None = self.dialect
        while dialect:
            options: dict[str, Any] = {"messages": messages, dialect.limit: self.most_tokens}
            create, began = self._api.chat.completions.with_streaming_response.create, time.monotonic()
            try:
                with create(model=self.model, timeout=seconds, **options, **_format(dialect, schema)) as reply:
                    content = _read(reply.iter_bytes(), began, seconds)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                dialect = dialect.after(error.response.text)
            except openai.APIError as error:
                raise _failure(error, seconds) from None
            else:
                self.dialect = dialect
                return _json(content)
        raise BadReply("The endpoint refused the request (400) in every format. It may be too long for the model.")


def _read(pieces: Iterator[bytes], began: float, seconds: float) -> bytes:
    """Read a reply within one deadline. The library times each piece, and a busy DeepSeek sends blanks for minutes."""
    content = bytearray()
    try:
        for piece in pieces:
            content += piece
            if len(content) > LARGEST_ANSWER or time.monotonic() - began > seconds:
                break
        else:
            return bytes(content)
    except Exception:  # noqa: BLE001 - they come from the library's transport, which differs between its versions
        if time.monotonic() - began < seconds:
            raise Outage("The LLM's answer broke off.") from None
    raise BadReply("The LLM's answer is too large.") if len(content) > LARGEST_ANSWER else _too_slow(seconds)


def _too_slow(seconds: float) -> BadReply:
    return BadReply(f"The LLM did not answer within {seconds:g} seconds.")


def _format(dialect: EndpointDialect, schema: dict[str, Any]) -> dict[str, Any]:
    if dialect.format == "json_schema":
        return {"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}}
    return {"response_format": {"type": "json_object"}} if dialect.format == "json_object" else {}


def _flat_schema(shape: type[Shape]) -> dict[str, Any]:
    """Return a shape's JSON schema without `$ref`, which llama.cpp mishandles when nested."""
    schema = shape.model_json_schema()
    definitions = schema.pop("$defs", {})

    def flat(part: Any) -> Any:
        if isinstance(part, dict):
            whole = definitions[part["$ref"].rpartition("/")[2]] if "$ref" in part else part
            return {key: flat(value) for key, value in whole.items() if key not in ("title", "description")}
        return [flat(one) for one in part] if isinstance(part, list) else part

    return dict(flat(schema))


def _failure(error: openai.APIError, seconds: float) -> Outage | BadReply:
    """Turn the library's error into ours. The endpoint's message may quote the prompt, so only its status is told."""
    if isinstance(error, openai.APITimeoutError):
        return _too_slow(seconds)
    if not isinstance(error, openai.APIStatusError):
        return Outage("The LLM could not be reached. Check MEMORYHUB_LLM_URL.")
    status = error.status_code
    if status == 413:
        return BadReply("The endpoint found the request too large (413).")
    advice = {
        401: "Check MEMORYHUB_LLM_KEY.",
        403: "Check MEMORYHUB_LLM_KEY.",
        404: "Check MEMORYHUB_LLM_MODEL, and that MEMORYHUB_LLM_URL ends as the provider says, often in /v1.",
        429: "Its rate limit or quota is used up.",
    }
    message = f"The LLM answered {status}. {advice.get(status, '')}".strip()
    return Outage(message, retry_after=_pause(error.response.headers.get("retry-after", "")))


def _pause(header: str) -> float:
    """Read a Retry-After header as seconds to wait."""
    try:
        seconds = float(header)
    except ValueError:  # absent, or a date
        return 0
    return 0 if math.isnan(seconds) else min(max(seconds, 0), LONGEST_PAUSE)


def _json(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise Outage("The answer from MEMORYHUB_LLM_URL is not JSON. Is that an OpenAI-compatible API?") from None


def _choice(body: Any) -> tuple[str, object]:
    """Return the content and the finish reason of a completion's first choice."""
    try:
        choice = body["choices"][0]
        content = choice["message"].get("content")
    except (LookupError, TypeError, AttributeError):
        raise Outage("The answer from MEMORYHUB_LLM_URL is no chat completion.") from None
    return content if isinstance(content, str) else "", choice.get("finish_reason")


def _spent(body: dict[str, Any], *, sent: str, received: str) -> Spent:
    """Return the tokens that a call used. They are estimated where the endpoint does not say, so that a cap holds."""
    usage = body["usage"] if isinstance(body.get("usage"), dict) else {}

    def tokens(name: str, text: str) -> int:
        told = usage.get(name)
        return told if isinstance(told, int) and 0 < told < 10_000_000 else len(text.encode()) // CHARACTERS_A_TOKEN

    return Spent(tokens("prompt_tokens", sent), tokens("completion_tokens", received))
