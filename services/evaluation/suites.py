"""Reading a suite: JSON Lines with a history and its questions on each line, or LoCoMo's own file."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from layers.core.errors import InvalidInput
from layers.core.models.owners import ID_LENGTH
from layers.language.text import storable

# --- JSON as tools write a list of things: one on each line, one after another, or in an array.

_GAP = re.compile(r"[\s,\ufeff]*")


def values_in(text: str) -> Iterator[tuple[int, Any]]:
    """Each with its line, or in an array with its place. Raises `json.JSONDecodeError`."""
    decoder, start, line, counted = json.JSONDecoder(), 0, 1, 0
    while (gap := _GAP.match(text, start)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, start = decoder.raw_decode(text, start)
        except json.JSONDecodeError:
            raise
        except (RecursionError, ValueError) as error:
            raise json.JSONDecodeError("Too deep a nesting, or too long a number", text, start) from error
        yield from enumerate(value, start=1) if isinstance(value, list) else [(line, value)]


# --- A sample of LoCoMo's own file (snap-research/locomo), as a suite's history.

# The fifth category asks about what was never said, so nothing should be found for it.
KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
_SESSION = re.compile(r"session_(\d{1,6})")
# Its labels include "D8:6; D9:17", "D9:1 D4:4", "D:11:26" and "D30:05".
_TURN_ID = re.compile(r"D:?0*(\d+):0*(\d+)", re.IGNORECASE)


class LocomoPart(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class LocomoMessage(LocomoPart):
    speaker: str
    dia_id: str
    text: str
    blip_caption: str | None = None


class Labelled(LocomoPart):
    question: str
    evidence: list[str] | str | None = None
    category: int


class LocomoSample(LocomoPart):
    sample_id: str | None = None
    conversation: dict[str, Any]
    qa: list[Labelled]


def history_of(given: Any, number: int) -> dict[str, Any]:
    """Its questions are asked a day after its last turn. One whose evidence names no turn is left out."""
    sample = LocomoSample.model_validate(given)
    sessions = {name: turns for name, turns in sample.conversation.items() if _SESSION.fullmatch(name)}
    messages = []
    for name, turns in TypeAdapter(dict[str, list[LocomoMessage]]).validate_python(sessions).items():
        began = _moment(name, sample.conversation.get(f"{name}_date_time"))
        messages += [_message(turn, name, began + timedelta(seconds=place)) for place, turn in enumerate(turns)]
    if not messages:
        raise InvalidInput("file", "Its conversation has no session_1 with turns.")
    messages.sort(key=lambda message: int(message["conversation_id"]))
    known, asked = {one["id"] for one in messages}, max(one["at"] for one in messages) + timedelta(days=1)
    questions = [
        {"query": one.question, "evidence": evidence, "kind": KINDS[one.category], "at": asked}
        for one in sample.qa
        if one.category in KINDS and (evidence := _evidence(one, known))
    ]
    return {"id": sample.sample_id or str(number), "messages": messages, "questions": questions}


def _message(turn: LocomoMessage, session: str, at: datetime) -> dict[str, Any]:
    return {
        "id": turn.dia_id.strip(),
        "conversation_id": session.removeprefix("session_"),
        "role": "user",
        "name": turn.speaker,
        "content": f"{turn.text} [photo: {turn.blip_caption}]" if turn.blip_caption else turn.text,
        "at": at,
    }


def _evidence(question: Labelled, known: set[str]) -> list[str]:
    named = (f"D{session}:{turn}" for session, turn in _TURN_ID.findall(str(question.evidence)))
    return [one for one in dict.fromkeys(named) if one in known]


def _moment(session: str, written: Any) -> datetime:
    try:
        return datetime.strptime(str(written).strip(), "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
    except ValueError:
        raise InvalidInput("file", f"{session}_date_time is not like '1:56 pm on 8 May, 2023'.") from None


# --- Reading a suite, gzipped or not: JSON Lines with a history and its questions on each line, or LoCoMo's own file.

Text = Annotated[str, AfterValidator(storable)]
Id = Annotated[Text, Field(min_length=1, max_length=ID_LENGTH)]


class SuiteEntry(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class Function(SuiteEntry):
    name: Id
    arguments: Text


class SuiteToolCall(SuiteEntry):
    id: Id
    type: str = "function"
    function: Function


class SuiteMessage(SuiteEntry):
    id: Id
    conversation_id: Id
    role: Annotated[
        Literal["user", "assistant", "system", "tool"], BeforeValidator(lambda role: str(role).strip().lower())
    ]
    name: Id | None = None
    content: Text | None
    tool_calls: list[SuiteToolCall] | None = None
    tool_call_id: Text | None = None
    own_words: bool = True
    at: datetime | None = None


class Question(SuiteEntry):
    query: Annotated[Text, Field(min_length=1)]
    evidence: list[Id]
    useful: list[Id] | None = None
    """The other messages that would help. If they are listed, all the rest are known to be of no use."""
    kind: str = ""
    at: datetime | None = None


class History(SuiteEntry):
    id: Id
    messages: list[SuiteMessage]
    questions: list[Question]

    @model_validator(mode="after")
    def evidence_is_among_the_messages(self) -> Self:
        known = {message.id for message in self.messages}
        for number, question in enumerate(self.questions, start=1):
            if not question.evidence and question.useful is None:
                raise ValueError(f'question {number} has no evidence. If nothing should help it, add "useful": []')
            if unknown := {*question.evidence, *(question.useful or ())} - known:
                raise ValueError(f"question {number} names the evidence {min(unknown)!r}, and no message has that id")
        return self


def read_suite(path: Path) -> list[History]:
    text = _text(path)
    histories = _of_locomo(path, samples) if (samples := _samples(path, text)) else _of_lines(path, text)
    if not any(history.questions for history in histories):
        raise InvalidInput("file", f"{path} holds no questions.")
    return histories


def _samples(path: Path, text: str) -> list[Any]:
    """LoCoMo's, if that is what the text holds: its array, one sample of it, or one on each line."""
    if not ('"qa"' in text and '"dia_id"' in text):
        return []
    try:
        found = [value for _, value in values_in(text)]
    except json.JSONDecodeError as error:
        raise InvalidInput("file", f"{path}, line {error.lineno}: {error.msg}.") from error
    return found if any(isinstance(one, dict) and "qa" in one for one in found) else []


def _of_locomo(path: Path, samples: list[Any]) -> list[History]:
    histories = []
    for number, sample in enumerate(samples, start=1):
        try:
            histories.append(History.model_validate(history_of(sample, number)))
        except ValidationError as error:
            raise InvalidInput("file", f"{path}, sample {number}: {_fault(error)}.") from error
        except InvalidInput as error:
            raise InvalidInput("file", f"{path}, sample {number}: {error}") from error
    return histories


def _of_lines(path: Path, text: str) -> list[History]:
    histories = []
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        try:
            if line.lstrip().startswith("["):
                raise InvalidInput("file", f"{path} is a JSON array. Write one history on each line instead.")
            if line.strip():
                histories.append(History.model_validate_json(line))
        except ValidationError as error:
            raise InvalidInput("file", f"{path}, line {number}: {_fault(error)}.") from error
    return histories


def _fault(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first["loc"] else first["msg"]


def _text(path: Path) -> str:
    try:
        raw = path.read_bytes()
        raw = gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
        return raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInput("file", f"{path} is neither UTF-8 nor UTF-16. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput("file", f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
