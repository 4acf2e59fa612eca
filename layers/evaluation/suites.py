"""Reading a suite, gzipped or not: JSON Lines with a history and its questions on each line, or LoCoMo's own file."""

import codecs
import gzip
import io
import json
import zlib
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from layers.core.errors import InvalidInput
from layers.core.models.owners import ID_LENGTH
from layers.evaluation import locomo
from layers.evaluation.json_values import values_in
from layers.language.text import storable

Text = Annotated[str, AfterValidator(storable)]
Id = Annotated[Text, Field(min_length=1, max_length=ID_LENGTH)]


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class Function(Entry):
    name: Id
    arguments: Text


class ToolCall(Entry):
    id: Id
    type: str = "function"
    function: Function


class SuiteMessage(Entry):
    id: Id
    conversation_id: Id
    role: Annotated[
        Literal["user", "assistant", "system", "tool"], BeforeValidator(lambda role: str(role).strip().lower())
    ]
    name: Id | None = None
    content: Text | None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: Text | None = None
    own_words: bool = True
    at: datetime | None = None


class Question(Entry):
    query: Annotated[Text, Field(min_length=1)]
    evidence: list[Id]
    useful: list[Id] | None = None
    """The other messages that would help. If they are listed, all the rest are known to be of no use."""
    kind: str = ""
    at: datetime | None = None


class History(Entry):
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
            histories.append(History.model_validate(locomo.history_of(sample, number)))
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
