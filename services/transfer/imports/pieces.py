"""An import's records as small pieces, whose each becomes, and the report of what was left out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import IO, Any

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from pydantic import TypeAdapter

from layers.core.models import AuditEntry
from layers.core.workspaces import keyed_hash
from layers.semantic.statements import CLOCKS_DIFFER_BY
from services.formats.records import (
    MOST_PLACES,
    ImportedMemory,
    ImportedMessage,
    Questions,
    Record,
    SkippedRecords,
    Talk,
)
from services.transfer.models import Import, ImportUser

# --- What was left out, and why

REASONS = {
    "empty": _("Messages with no text"),
    "other_branch": _("Edited or regenerated messages, of a branch that was not kept"),
    "hidden": _("The assistant's reasoning, or the product's own bookkeeping"),
    "attachment": _("Images, sounds and files, which are not imported"),
    "unknown_role": _("Messages of a speaker who may be the user or the assistant. Say which when you import the file"),
    "not_wanted": _("Messages of a speaker whom you chose to leave out"),
    "open_quote": _("Rows in or after a quotation mark that is left open, so that it is unclear whose words they are"),
    "rounded_id": _("Entries whose user id was rounded, as in 1.23457E+17. Export the file again with its ids as text"),
    "malformed": _("Entries that are not valid in this format"),
    "too_large": _("Entries over the size limit"),
    "cut_off": _("The file is cut off or broken here, and nothing after it could be read"),
    "bad_time": _("Times that could not be used; their messages and notes are kept"),
    "deleted": _("Marked as deleted or expired by the product they came from"),
    "other_file": _("Files in the archive that hold no conversations or memories"),
    "no_user": _("Messages and notes that name no user. Fill in their user, or import the file again for one"),
    "erased": _("Messages and notes of a user who was erased after the file was given"),
    "left_out": _("Rows that clash with what the workspace has, or that belong to something which is not here"),
    "not_remembered": _("Messages that are stored, but whose job failed. Retry it under Jobs"),
}


@dataclass(frozen=True)
class Omission:
    reason: str
    explanation: str
    count: int
    places: list[str]


def note_skipped(skipped: dict[str, Any], reason: str, count: int = 1, where: str = "") -> None:
    """Add to an import's `skipped`, which keeps a count and the first few places for each reason."""
    entry = skipped.setdefault(reason, {"count": 0, "places": []})
    entry["count"] += count
    if where and where not in entry["places"] and len(entry["places"]) < MOST_PLACES:
        entry["places"].append(where)


def omissions(skipped: dict[str, Any]) -> list[Omission]:
    """Explain what an import skipped, the commonest reason first."""
    found = [Omission(reason, str(REASONS[reason]), **entry) for reason, entry in skipped.items()]
    return sorted(found, key=lambda one: (-one.count, one.reason))


# --- Pieces

# A live message waits for one piece at most.
PIECE_MESSAGES = 32


@dataclass(frozen=True)
class Piece:
    """A note, or a few messages of one conversation.

    Pieces are kept one to a line, so a job can resume at any, which it could not in a zip of JSON.
    """

    talk: Talk | None = None
    note: ImportedMemory | None = None
    is_last: bool = False
    """Of its conversation."""

    @property
    def user_id(self) -> str:
        record = self.talk or self.note
        return record.user_id if record else ""

    @property
    def size(self) -> int:
        return len(self.talk.turns) if self.talk else 1

    @property
    def is_unnamed(self) -> bool:
        """Whether it has no owner. What an agent knows about no user is a stand-in's or the workspace's."""
        return not self.user_id and not (self.note and (self.note.stand_in or self.note.agent_id))

    def continues(self, other: "Piece") -> bool:
        return bool(self.talk and other.talk and (self.talk.id, self.user_id) == (other.talk.id, other.user_id))


_JSON = TypeAdapter(Piece)


def as_line(piece: Piece) -> bytes:
    return _JSON.dump_json(piece, exclude_defaults=True) + b"\n"


def read_pieces(lines: IO[bytes], start: int = 0) -> Iterator[tuple[Piece, int]]:
    """Give the pieces from byte `start` on, each with the place at which the next begins."""
    lines.seek(start)
    for line in lines:
        start += len(line)
        yield _JSON.validate_json(line), start


@dataclass
class Contents:
    """Counts what passes through `pieces`. Its summary has no id, and none of the words."""

    messages: int = 0
    notes: int = 0
    unnamed: int = 0
    undated: int = 0
    first_at: datetime | None = None
    last_at: datetime | None = None
    users: set[str] = field(default_factory=set)
    other_users: set[str] = field(default_factory=set)
    """Those whose words the file holds, but who are not counted: stand-ins, and the users of an export."""
    conversations: set[int] = field(default_factory=set)
    skipped: dict[str, Any] = field(default_factory=dict)
    questions: Questions = field(default_factory=Questions)
    unnamed_at: list[str] = field(default_factory=list)
    encodings: list[str] = field(default_factory=list)

    def summary(self) -> dict[str, Any]:
        return {
            "conversations": len(self.conversations),
            "messages": self.messages,
            "notes": self.notes,
            "users": len(self.users),
            "unnamed": self.unnamed,
            "unnamed_at": self.unnamed_at,
            "unclear": sum(one.count for one in self.questions.speakers.values()) + self.questions.blank_users,
            "undated": self.undated,
            "encodings": self.encodings,
            "first_at": self.first_at and self.first_at.isoformat(),
            "last_at": self.last_at and self.last_at.isoformat(),
        }

    def pieces(self, records: Iterable[Record]) -> Iterator[Piece]:
        """Cut records into pieces, and count them on the way."""
        held: Piece | None = None
        for record in records:
            for piece in self._cut(record):
                self._count(piece)
                if held:
                    yield replace(held, is_last=not piece.continues(held))
                held = piece
        if held:
            yield replace(held, is_last=True)

    def _cut(self, record: Record) -> Iterator[Piece]:
        if isinstance(record, SkippedRecords):
            note_skipped(self.skipped, record.reason, record.count, record.where)
        elif isinstance(record, ImportedMemory):
            yield Piece(note=replace(record, at=self._usable(record.at)))
        else:
            messages = self._dated(record.turns)
            for start in range(0, len(messages), PIECE_MESSAGES):
                yield Piece(talk=replace(record, turns=messages[start : start + PIECE_MESSAGES]))

    def _dated(self, messages: tuple[ImportedMessage, ...]) -> tuple[ImportedMessage, ...]:
        """Give a message without a time its neighbour's. Today's date would make an old statement the latest."""
        times = [self._usable(message.at) for message in messages]
        latest, dated = next(filter(None, times), None), []
        for message, at in zip(messages, times, strict=True):
            latest = at or latest
            dated.append(message if message.at == latest else replace(message, at=latest))
        return tuple(dated)

    def _usable(self, at: datetime | None) -> datetime | None:
        """Drop a time in the future, which would outrank everything said until then."""
        if at and at > timezone.now() + CLOCKS_DIFFER_BY:
            note_skipped(self.skipped, "bad_time")
            return None
        return at

    def _count(self, piece: Piece) -> None:
        if piece.talk:
            self.messages += piece.size
            self.conversations.add(hash((piece.user_id, piece.talk.id)))
        else:
            self.notes += 1
        if piece.user_id:
            self.users.add(piece.user_id)
        elif piece.note and piece.note.stand_in:
            self.other_users.add(piece.note.stand_in)
        self.unnamed += piece.size * piece.is_unnamed
        given = [message.at for message in piece.talk.turns] if piece.talk else [piece.note.at if piece.note else None]
        self.undated += given.count(None)
        if times := [at for at in (*given, self.first_at, self.last_at) if at]:
            self.first_at, self.last_at = min(times), max(times)


# --- Whose a piece becomes


def user_for(run: Import, piece: Piece) -> str:
    """Return whose a piece becomes. The chosen user stands in for a file's only user, and never for several."""
    if run.end_user and (not piece.user_id or run.found["users"] == 1):
        return run.end_user.external_id
    return piece.user_id or (piece.note.stand_in if piece.note else "")


def note_users(run: Import, user_ids: Iterable[str]) -> None:
    """Record whom a file names, so that their erasure finds the import."""
    users = [ImportUser(run=run, user_hash=keyed_hash(run.workspace, user_id)) for user_id in user_ids]
    ImportUser.objects.bulk_create(users, ignore_conflicts=True, batch_size=5000)


def erasures_since(run: Import) -> QuerySet[AuditEntry]:
    return AuditEntry.objects.filter(workspace=run.workspace, action="user.erase", created_at__gte=run.created_at)


def erased_since(run: Import, user_id: str) -> bool:
    """Say whether this user was erased after the file was given."""
    return erasures_since(run).filter(user_hash=keyed_hash(run.workspace, user_id)).exists()
