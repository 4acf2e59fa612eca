"""A sample of LoCoMo's own file (snap-research/locomo), as a suite's history."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter

from layers.core.errors import InvalidInput

# The fifth category asks about what was never said, so nothing should be found for it.
KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
_SESSION = re.compile(r"session_(\d{1,6})")
# Its labels include "D8:6; D9:17", "D9:1 D4:4", "D:11:26" and "D30:05".
_TURN_ID = re.compile(r"D:?0*(\d+):0*(\d+)", re.IGNORECASE)


class Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Turn(Part):
    speaker: str
    dia_id: str
    text: str
    blip_caption: str | None = None


class Labelled(Part):
    question: str
    evidence: list[str] | str | None = None
    category: int


class Sample(Part):
    sample_id: str | None = None
    conversation: dict[str, Any]
    qa: list[Labelled]


def history_of(given: Any, number: int) -> dict[str, Any]:
    """Its questions are asked a day after its last turn. One whose evidence names no turn is left out."""
    sample = Sample.model_validate(given)
    sessions = {name: turns for name, turns in sample.conversation.items() if _SESSION.fullmatch(name)}
    messages = []
    for name, turns in TypeAdapter(dict[str, list[Turn]]).validate_python(sessions).items():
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


def _message(turn: Turn, session: str, at: datetime) -> dict[str, Any]:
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
