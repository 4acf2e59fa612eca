"""Reading a suite, gzipped or not: JSON Lines with a history and its questions on each line, or LoCoMo's file."""

import gzip
import re
import zlib
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from layers.core.errors import InvalidInput
from layers.core.models.owners import ID_LENGTH
from layers.language.text import storable
from layers.language.text_files import UnreadableFile, encoding_notes, text_of
from layers.language.timestamps import written_moment
from services.formats.json_items import BrokenJson, values_in
from services.formats.products import LocomoSession, locomo_sessions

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


def read_suite(path: Path, encoding: str = "", tell: Callable[[str], object] = lambda note: None) -> list[History]:
    """Read a suite's histories, or raise `InvalidInput` with the place and cause.

    `tell` hears which encoding the file was read in, if that was not UTF-8.
    """
    try:
        text, encoding = text_of(_unpacked(path), encoding)
        samples = _locomo_samples(text)
    except UnreadableFile as error:
        raise InvalidInput("file", f"{path}: {error}") from error
    except BrokenJson as error:
        raise InvalidInput("file", f"{path}, line {error.line}: Invalid JSON.") from error
    for note in encoding_notes(encoding):
        tell(f"{path}: {note}")
    histories = _from_locomo(path, samples) if samples else _from_lines(path, text)
    if not any(history.questions for history in histories):
        raise InvalidInput("file", f"{path} holds no questions.")
    return histories


def _unpacked(path: Path) -> bytes:
    try:
        raw = path.read_bytes()
        return gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput("file", f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def _from_lines(path: Path, text: str) -> list[History]:
    histories = []
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            if line.lstrip().startswith("["):
                raise InvalidInput("file", f"{path} is a JSON array. Write one history on each line instead.")
            if line.strip():
                histories.append(History.model_validate_json(line))
        except ValidationError as error:
            raise InvalidInput("file", f"{path}, line {number}: {_first_fault(error)}.") from error
    return histories


def _first_fault(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first["loc"] else first["msg"]


# --- LoCoMo's own file (snap-research/locomo)

# The fifth category asks about what was never said, so nothing should be found for it.
KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
# Its labels include "D8:6; D9:17", "D9:1 D4:4", "D:11:26" and "D30:05".
_MESSAGE_ID = re.compile(r"D:?0*(\d+):0*(\d+)", re.IGNORECASE)


class LocomoQuestion(SuiteEntry):
    question: str
    evidence: list[str] | str | None = None
    category: int


class LocomoSample(SuiteEntry):
    sample_id: str | None = None
    conversation: dict[str, Any]
    qa: list[LocomoQuestion]


def _locomo_samples(text: str) -> list[Any]:
    """Return LoCoMo's samples, if that is what the text holds: its array, one sample, or one on each line."""
    if not ('"qa"' in text and '"dia_id"' in text):
        return []
    found = [value for _, value in values_in(text)]
    return found if any(isinstance(one, dict) and "qa" in one for one in found) else []


def _from_locomo(path: Path, samples: list[Any]) -> list[History]:
    histories = []
    for number, sample in enumerate(samples, start=1):
        try:
            histories.append(_history_of(LocomoSample.model_validate(sample), number))
        except ValidationError as error:
            raise InvalidInput("file", f"{path}, sample {number}: {_first_fault(error)}.") from error
        except InvalidInput as error:
            raise InvalidInput("file", f"{path}, sample {number}: {error}") from error
    return histories


def _history_of(sample: LocomoSample, number: int) -> History:
    """Make a sample's history, whose questions are asked a day after its last message.

    A question whose evidence names no message is left out.
    """
    sessions = locomo_sessions(sample.conversation, caption_label="photo")
    messages = [message for session in sessions for message in _messages_of(session)]
    if not messages:
        raise InvalidInput("file", "Its conversation has no session_1 with messages.")
    known, asked = {one["id"] for one in messages}, max(one["at"] for one in messages) + timedelta(days=1)
    questions = [
        {"query": one.question, "evidence": evidence, "kind": KINDS[one.category], "at": asked}
        for one in sample.qa
        if one.category in KINDS and (evidence := _evidence(one, known))
    ]
    return History.model_validate({"id": sample.sample_id or str(number), "messages": messages, "questions": questions})


def _messages_of(session: LocomoSession) -> list[dict[str, Any]]:
    """Return a session's messages in a suite's shape, a second apart."""
    try:
        began = written_moment(str(session.began).strip(), UTC)
    except ValueError:
        raise InvalidInput("file", f"{session.name}_date_time is not like '1:56 pm on 8 May, 2023'.") from None
    return [
        {
            "id": message.id,
            "conversation_id": session.name.removeprefix("session_"),
            "role": message.role,
            "name": message.name,
            "content": message.text,
            "at": began + timedelta(seconds=place),
        }
        for place, message in enumerate(session.messages)
    ]


def _evidence(question: LocomoQuestion, known: set[str]) -> list[str]:
    named = (f"D{session}:{place}" for session, place in _MESSAGE_ID.findall(str(question.evidence)))
    return [one for one in dict.fromkeys(named) if one in known]
