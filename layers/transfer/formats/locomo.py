"""LoCoMo: two people's talks over months, in numbered sessions."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from layers.transfer.formats.reading import Reading
from layers.transfer.formats.records import Record, Turn
from layers.transfer.formats.values import as_dict, as_label, as_list, as_text, digest, first_of


def read(item: dict[str, Any], reading: Reading) -> Iterator[Record]:
    sessions = as_dict(item.get("conversation")) or item
    sample = as_label(item.get("sample_id"))
    prefix = sample or f"locomo-{digest(sessions.get('speaker_a'), sessions.get('session_1_date_time'))}"
    names = [key for key in sessions if re.fullmatch(r"session_\d+", key)]
    for name in sorted(names, key=lambda name: (len(name), name)):
        at = reading.moment(sessions.get(f"{name}_date_time"))
        turns = [_turn(as_dict(said), place, at) for place, said in enumerate(as_list(sessions[name]))]
        yield from reading.talks(f"{prefix}-{name}", turns, user_id=item.get("sample_id"))


def _turn(said: dict[str, Any], place: int, at: datetime | None) -> Turn:
    """Both speakers are people, so both are users."""
    text = as_text(first_of(said, "text", "clean_text"))
    if caption := as_text(said.get("blip_caption")):
        text = f"{text} [image: {caption}]".strip()
    return Turn(as_label(said.get("dia_id")) or str(place), "user", text, as_label(said.get("speaker")), at)
