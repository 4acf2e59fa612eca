"""For every ten turns: the points that no cue has found, and a written summary."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from django.utils.text import Truncator
from pydantic import BaseModel, Field

from layers.core.models import Job
from layers.core.policy import policy_of
from layers.language.llm.grounding import statement_faults, summary_faults
from layers.refinement.chores import MATERIAL_BYTES, Chore, Line
from layers.refinement.models import Errand
from layers.working.digests import LONGEST_POINT, VAGUE_BELOW, Kind, Point, spoken
from layers.working.models import Message, Role
from layers.working.summaries import CHARACTERS
from layers.working.turns import STAGE_TURNS, Turn, keep_digest, turns_of

FIRM, VAGUE = 0.8, VAGUE_BELOW - 0.1


class Made(BaseModel):
    kind: Literal["goal", "decision", "constraint", "open", "promise", "state"]
    text: Line = Field(min_length=1, max_length=LONGEST_POINT)
    firm: bool = True


class Digested(BaseModel):
    turn: int
    points: list[Made] = Field(max_length=6)


class Digests(BaseModel):
    turns: list[Digested]
    summary: Line = Field(min_length=1, max_length=2 * CHARACTERS)


class Stage(Chore[Digests]):
    shape = Digests

    def __init__(self, job: Job, errands: Sequence[Errand]) -> None:
        super().__init__(job, errands)
        self.turns: dict[int, Turn] = {}
        if last := Message.objects.filter(pk=errands[0].message_id or 0).select_related("conversation").first():
            positions = range(last.position + 1 - STAGE_TURNS, last.position + 1)
            self.turns = {turn.number: turn for turn in turns_of(last.conversation, within=positions)}
        self.messages = _served([turn.pk for turn in self.turns.values()])
        self.said = {number: _shortened(self.messages[turn.pk]) for number, turn in self.turns.items()}

    def material(self) -> object:
        """Small talk costs nothing, and no summary mixes the turns of agents who are kept apart."""
        if any(message.is_sealed for message in self.messages.values()):
            return None
        agents = {message.agent_id for message in self.messages.values()}
        is_mixed = len(agents) > 1 and not policy_of(self.job.workspace).agents_share_memories
        if is_mixed or not any(turn.digest.line and turn.role == Role.USER for turn in self.turns.values()):
            return None
        return {"turns": [{"turn": n, "speaker": turn.speaker, "said": self.said[n]} for n, turn in self.turns.items()]}

    def store(self, answer: Digests) -> Counter[str]:
        now = {pk: message.text for pk, message in _served(self.messages).items()}
        if now != {pk: message.text for pk, message in self.messages.items()}:
            return Counter()
        made = {one.turn: one.points for one in answer.turns}
        digests = {number: turn.digest for number, turn in self.turns.items()}
        done = Counter[str]()
        for number, turn in self.turns.items():
            if not turn.digest.points and (points := self._borne_out(turn, made.get(number, []))):
                digests[number] = replace(turn.digest, points=points)
                done["points"] += len(points)
        source = "\n".join(f"{turn.speaker}: {self.said[number]}" for number, turn in self.turns.items())
        is_sound = not summary_faults(answer.summary, source)
        if is_sound:
            digests[max(digests)] = replace(digests[max(digests)], stage=answer.summary)
        for number, turn in self.turns.items():
            if digests[number] != turn.digest:
                keep_digest(turn, digests[number])
        return done + Counter(["summaries" if is_sound else "discarded"])

    def _borne_out(self, turn: Turn, made: Sequence[Made]) -> list[Point]:
        """Only the user sets goals and limits: a tool's result or a quoted page must not."""
        allowed = {Role.USER: set(Kind), Role.ASSISTANT: {Kind.PROMISE, Kind.STATE}}.get(Role(turn.role), set())
        said, before = self.said[turn.number], self.said.get(turn.number - 1, "")
        return [
            Point(Kind(one.kind), one.text, FIRM if one.firm else VAGUE)
            for one in made
            if one.kind in allowed and not statement_faults(one.text, said, setting=before)
        ]


def _served(ids: Iterable[int]) -> dict[int, Message]:
    return {message.pk: message.as_served() for message in Message.objects.filter(pk__in=ids).defer("attachments")}


def _shortened(message: Message) -> str:
    text = spoken(message.text[: 4 * MATERIAL_BYTES])
    room = MATERIAL_BYTES // STAGE_TURNS
    return Truncator(text).chars(room if text.isascii() else room * len(text) // len(text.encode()), truncate="…")
