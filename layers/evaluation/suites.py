"""Reading a suite: JSON Lines, gzipped or not, with one user's history and its labelled questions on each line."""

import codecs
import gzip
import io
import zlib
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from layers.core.errors import InvalidInput
from layers.core.models.owners import ID_LENGTH
from layers.language.text import storable

Text = Annotated[str, AfterValidator(storable)]
Id = Annotated[Text, Field(min_length=1, max_length=ID_LENGTH)]


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class SuiteMessage(Entry):
    id: Id
    conversation_id: Id
    role: Annotated[
        Literal["user", "assistant", "system", "tool"], BeforeValidator(lambda role: str(role).strip().lower())
    ]
    name: Id | None = None
    content: Text | None
    at: datetime | None = None


class Question(Entry):
    query: Annotated[Text, Field(min_length=1)]
    evidence: Annotated[list[Id], Field(min_length=1)]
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
            if unknown := set(question.evidence) - known:
                raise ValueError(f"question {number} names the evidence {min(unknown)!r}, and no message has that id")
        return self


def read_suite(path: Path) -> list[History]:
    histories = []
    for number, line in enumerate(io.StringIO(_text(path), newline=None), start=1):
        try:
            if line.lstrip().startswith("["):
                raise InvalidInput("file", f"{path} is a JSON array. Write one history on each line instead.")
            if line.strip():
                histories.append(History.model_validate_json(line))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) + ": " if first["loc"] else ""
            raise InvalidInput("file", f"{path}, line {number}: {place}{first['msg']}.") from error
    if not any(history.questions for history in histories):
        raise InvalidInput("file", f"{path} holds no questions.")
    return histories


def _text(path: Path) -> str:
    try:
        raw = path.read_bytes()
        raw = gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
        return raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInput("file", f"{path} is neither UTF-8 nor UTF-16. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput("file", f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
