"""Opening a file to import: telling its format, and handing it to that format's reader."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from itertools import islice
from pathlib import Path
from typing import Any

from layers.language.text_files import UnreadableFile, gettext
from services.formats import chats, csv_files, products
from services.formats.chats import Transcript
from services.formats.csv_files import CsvHeader
from services.formats.json_items import MESSAGE_LISTS, items_in, shape_of
from services.formats.records import ImportAnswers, Record, SkippedRecords, as_dict
from services.formats.session import ReadingSession
from services.formats.sources import Opener, SourceFile, sources_in

READERS: dict[str, Callable[[dict[str, Any], ReadingSession], Iterator[Record]]] = {
    "chatgpt": products.read_chatgpt,
    "claude": products.read_claude,
    "openai": chats.read,
    "sharegpt": chats.read,
    "locomo": products.read_locomo,
    "mem0": products.read_mem0,
    "deerflow": products.read_deerflow,
    "mcp": products.read_mcp,
}
ITEMS_LOOKED_AT = 100
KNOWN = "ChatGPT, Claude, OpenAI chat, ShareGPT, LoCoMo, mem0, DeerFlow, MCP memory server, MemoryHub"
_FIRST_VALUE = r'(?:\{\s*(?:["}]|$)|\[\s*\])'
_JSON_START = re.compile(rf"[\s\0\[]*{_FIRST_VALUE}", re.MULTILINE)
# It stays within the line, or each of many blank lines would be read to the end of them all.
_JSON_LINE = re.compile(rf"^(?:[^\S\n]|[\0\[])*{_FIRST_VALUE}", re.MULTILINE)


class _Foreign(UnreadableFile):
    """The file is of no format that we read."""


class _Empty(_Foreign):
    """The file holds nothing."""


@dataclass(frozen=True)
class _Part:
    source: SourceFile
    format: str
    header: CsvHeader | None = None


class OpenFile:
    """A file whose format is known. Iterate over it, once, for its records."""

    def __init__(self, parts: list[_Part], others: int, reading: ReadingSession, day_first: bool | None) -> None:
        self.format = parts[0].format
        """One of `READERS`, "csv", or "memoryhub", which gives no records."""
        self.questions, self.unnamed_at = reading.questions, reading.unnamed_at
        self.skipped_users = reading.skipped_users
        """These three are complete once the records have been read."""
        self._parts, self._others, self._reading, self._day_first = parts, others, reading, day_first
        for part in parts:
            part.source.read = 0
        self._records = self._read()

    @property
    def share_read(self) -> float:
        return sum(part.source.read for part in self._parts) / sum(part.source.size for part in self._parts)

    @property
    def encodings(self) -> list[str]:
        """The encodings that the records were read in, once they have been. An archive's files may differ."""
        return sorted({part.source.encoding for part in self._parts})

    def __iter__(self) -> Iterator[Record]:
        return self._records

    def close(self) -> None:
        self._records.close()

    def _read(self) -> Generator[Record, None, None]:
        if self.format == "memoryhub":
            return
        reading = self._reading
        for number, part in enumerate(self._parts, start=1):
            reading.file = gettext("file %(number)d, ") % {"number": number} if len(self._parts) > 1 else ""
            reading.day_first, reading.has_zeroed_ids = self._day_first, False
            for record in _records(part, reading):
                yield (
                    replace(record, where=reading.file + record.where) if isinstance(record, SkippedRecords) else record
                )
        if self._others:
            yield SkippedRecords(gettext("archive"), "other_file", self._others)


@contextmanager
def open_file(
    file: Path | Opener, *, zone: tzinfo = UTC, day_first: bool | None = None, answers: ImportAnswers | None = None
) -> Iterator[OpenFile]:
    """Open a file and tell its format. Opening, and iterating too, may raise `UnreadableFile`.

    `zone` is for times that name none.
    """
    opener = (lambda: file.open("rb")) if isinstance(file, Path) else file
    answers = ImportAnswers() | (answers or ImportAnswers())  # merging folds the case of the speakers' labels
    with ExitStack() as stack:
        sources, others = sources_in(opener, stack, answers.encoding)
        parts = [part for source in sources if (part := _part(source, alone=len(sources) == 1))]
        if not parts:
            raise UnreadableFile(gettext("This archive has no conversations or memories in a known format."))
        reading = stack.enter_context(closing(ReadingSession(zone, answers)))
        yield stack.enter_context(closing(OpenFile(parts, others + len(sources) - len(parts), reading, day_first)))


def _part(source: SourceFile, *, alone: bool) -> _Part | None:
    """Tell one file's format. None for a file of an archive that is reported as left out."""
    try:
        return _detected(source)
    except _Foreign as error:
        if alone or (source.essential and not isinstance(error, _Empty)):
            raise
        return None


def _detected(source: SourceFile) -> _Part:
    start = next((piece for piece in source.text() if piece.strip()), "")
    if not start:
        raise _Empty(gettext("This file is empty."))
    if not _JSON_START.match(start):
        header = csv_files.find_header(next(source.text(), ""), csv_files.transcript_columns)
        if header:
            return _Part(source, "csv", header)
    if not _JSON_LINE.search(start) or start.lstrip().startswith("<"):
        raise _Foreign(gettext("This is neither JSON nor CSV under a header with columns such as role and content."))
    items = []
    for item in islice(items_in(source.text()), ITEMS_LOOKED_AT):
        if not isinstance(item, SkippedRecords) and (shape := shape_of(item[1])):
            return _Part(source, "openai" if shape == "message" else shape)
        items.append(item if isinstance(item, SkippedRecords) else None)
    if not items:
        raise _Empty(gettext("This file has no conversations or memories."))
    if broken := items[0]:
        raise _Foreign(
            gettext("This is not valid JSON, or it is cut off, from %(place)s on.") % {"place": broken.where}
        )
    raise _Foreign(
        gettext("This JSON has no conversations or memories in a known format: %(known)s.") % {"known": KNOWN}
    )


def _records(part: _Part, reading: ReadingSession) -> Iterator[Record]:
    yield from csv_files.read(part.source, part.header, reading) if part.header else _from_json(part.source, reading)
    yield from reading.skipped()


def _from_json(source: SourceFile, reading: ReadingSession) -> Iterator[Record]:
    transcript = Transcript(reading)
    for item in items_in(source.text()):
        if isinstance(item, SkippedRecords):
            transcript.lose_track()
            yield item
            continue
        reading.where, value = item
        try:
            yield from _from_item(value, transcript, reading)
        except RecursionError:
            reading.skip("malformed")
        yield from reading.skipped()
    yield from transcript.flush()


def _from_item(value: Any, transcript: Transcript, reading: ReadingSession) -> Iterator[Record]:
    fields = {"messages": value} if isinstance(value, list) else as_dict(value)
    if (shape := shape_of(fields)) == "message":
        yield from transcript.add(fields)
    elif shape in READERS:
        yield from READERS[shape](fields, reading)
    else:
        transcript.lose_track()
        reading.skip("empty" if any(fields.get(key) == [] for key in MESSAGE_LISTS) else "malformed")
