"""What an import left out, and why, in words."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy as _

from layers.transfer.formats.questions import MOST_PLACES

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
    entry = skipped.setdefault(reason, {"count": 0, "places": []})
    entry["count"] += count
    if where and where not in entry["places"] and len(entry["places"]) < MOST_PLACES:
        entry["places"].append(where)


def omissions(skipped: dict[str, Any]) -> list[Omission]:
    """The commonest first."""
    found = [Omission(reason, str(REASONS[reason]), **entry) for reason, entry in skipped.items()]
    return sorted(found, key=lambda one: (-one.count, one.reason))
