"""The LLM's summaries: of every ten messages, of a closed conversation, and of a user."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import Literal

from django.db.models import Q
from django.utils.text import Truncator
from pydantic import BaseModel, Field

from layers.core import inference, llm
from layers.core.llm import LlmPurpose
from layers.core.models import Job, Layer, Memory, Sensitivity, State
from layers.core.models.memories import BY_RULES
from layers.core.policy import policy_of
from layers.episodic.summaries import reword_summary
from layers.language.grounding import statement_faults, summary_faults
from layers.semantic.models import Card, CardKind
from layers.working.digests import (
    LONGEST_POINT,
    STAGE_MESSAGES,
    VAGUE_BELOW,
    DigestedMessage,
    Point,
    PointKind,
    digested_messages,
    keep_digest,
    spoken,
)
from layers.working.models import Message, Role
from layers.working.summaries import CHARACTERS
from services.llm import proposals
from services.llm.llm_tasks import MATERIAL_BYTES, Line, LlmTask, fitting
from services.llm.models import Errand, Proposal
from services.llm.proposals import keep_portrait

# --- A stage of a conversation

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


class StageTask(LlmTask[Digests]):
    """Asks, for ten messages, for the points that no cue has found and for a written summary."""

    shape = Digests

    def __init__(self, job: Job, errands: Sequence[Errand]) -> None:
        super().__init__(job, errands)
        self.digested: dict[int, DigestedMessage] = {}
        if last := Message.objects.filter(pk=errands[0].message_id or 0).select_related("conversation").first():
            positions = range(last.position + 1 - STAGE_MESSAGES, last.position + 1)
            self.digested = {
                message.number: message for message in digested_messages(last.conversation, within=positions)
            }
        self.messages = _served([message.pk for message in self.digested.values()])
        self.said = {number: _shortened(self.messages[message.pk]) for number, message in self.digested.items()}

    def material(self) -> object:
        """Return the messages, unless they are encrypted, only small talk, or of agents who are kept apart."""
        if any(message.is_encrypted for message in self.messages.values()):
            return None
        agents = {message.agent_id for message in self.messages.values()}
        is_mixed = len(agents) > 1 and not policy_of(self.job.workspace).agents_share_memories
        if is_mixed or not any(message.digest.line and message.role == Role.USER for message in self.digested.values()):
            return None
        return {
            "turns": [{"turn": n, "speaker": one.speaker, "said": self.said[n]} for n, one in self.digested.items()]
        }

    def store(self, answer: Digests) -> Counter[str]:
        now = {pk: message.text for pk, message in _served(self.messages).items()}
        if now != {pk: message.text for pk, message in self.messages.items()}:
            return Counter()
        made = {one.turn: one.points for one in answer.turns}
        digests = {number: message.digest for number, message in self.digested.items()}
        done = Counter[str]()
        for number, message in self.digested.items():
            if not message.digest.points and (points := self._borne_out(message, made.get(number, []))):
                digests[number] = replace(message.digest, points=points)
                done["points"] += len(points)
        source = "\n".join(f"{message.speaker}: {self.said[number]}" for number, message in self.digested.items())
        is_sound = not summary_faults(answer.summary, source)
        if is_sound:
            digests[max(digests)] = replace(digests[max(digests)], stage=answer.summary)
        for number, message in self.digested.items():
            if digests[number] != message.digest:
                keep_digest(message, digests[number])
        return done + Counter(["summaries" if is_sound else "discarded"])

    def _borne_out(self, message: DigestedMessage, made: Sequence[Made]) -> list[Point]:
        """Return the LLM's points that the message bears out.

        Only the user sets goals and limits: a tool's result or a quoted page must not.
        """
        allowed = {Role.USER: set(PointKind), Role.ASSISTANT: {PointKind.PROMISE, PointKind.STATE}}.get(
            Role(message.role), set()
        )
        said, before = self.said[message.number], self.said.get(message.number - 1, "")
        return [
            Point(PointKind(one.kind), one.text, FIRM if one.firm else VAGUE)
            for one in made
            if one.kind in allowed and not statement_faults(one.text, said, setting=before)
        ]


def _served(ids: Iterable[int]) -> dict[int, Message]:
    return {message.pk: message.as_served() for message in Message.objects.filter(pk__in=ids).defer("attachments")}


def _shortened(message: Message) -> str:
    text = spoken(message.text[: 4 * MATERIAL_BYTES])
    room = MATERIAL_BYTES // STAGE_MESSAGES
    return Truncator(text).chars(room if text.isascii() else room * len(text) // len(text.encode()), truncate="…")


# --- A closed conversation


class WrittenSummary(BaseModel):
    summary: Line = Field(min_length=1, max_length=2 * CHARACTERS)


class SummaryTask(LlmTask[WrittenSummary]):
    """Asks for a closed conversation's summary, to take the place of the extracted one.

    It is written from the extract alone, and so has the same sources and is outdated by the same changes.
    """

    shape = WrittenSummary

    def __init__(self, job: Job, errands: Sequence[Errand]) -> None:
        super().__init__(job, errands)
        wanted = [errand.memory_id for errand in errands if errand.memory_id]
        extracts = Memory.objects.filter(pk__in=wanted, extractor=BY_RULES, state=State.ACTIVE, served__isnull=True)
        self.extracts = extracts.exclude(sensitivity=Sensitivity.HIGH)
        self.text = self.extracts.values_list("text", flat=True).first()

    def material(self) -> object:
        return {"notes": self.text.splitlines()} if self.text else None

    def store(self, answer: WrittenSummary) -> Counter[str]:
        if not (memory := self.extracts.filter(text=self.text or "").first()):
            return Counter()
        if faults := summary_faults(answer.summary, memory.text):
            proposals.propose(memory, LlmPurpose.SUMMARY, answer.summary, faults)
            return Counter(proposals=1)
        reword_summary(memory, answer.summary, extractor=llm.extractor(), actor=self.job.actor, reason="reworded")
        return Counter(summaries=1)


# --- A user's short profile

MOST_CARDS = 60
# What the prompt block spends on a card besides its words.
MARKUP_TOKENS = 25
# It is written again when this share of the cards that it would be written from are new.
NEWS = 0.2
LASTING = (
    CardKind.CONSTRAINT,
    CardKind.PROFILE,
    CardKind.RELATION,
    CardKind.PREFERENCE,
    CardKind.HABIT,
    CardKind.DECISION,
)


class WrittenProfile(BaseModel):
    summary: Line = Field(min_length=1, max_length=700)


class ProfileTask(LlmTask[WrittenProfile]):
    """Asks for a short profile of a user whose cards are more than their budget holds."""

    shape = WrittenProfile

    def __init__(self, job: Job, errands: Sequence[Errand]) -> None:
        super().__init__(job, errands)
        self.own = Memory.objects.filter(
            end_user=job.end_user_id, layer=Layer.SEMANTIC, state=State.ACTIVE, kind__in=LASTING, speaker="user"
        ).filter(~Q(sensitivity=Sensitivity.HIGH), valid_until=None, served__isnull=True)
        foremost = list(self.own.order_by("-importance", "-confidence", "-at")[:MOST_CARDS])
        self.cards = foremost[: fitting([card.text for card in foremost])]

    def material(self) -> object:
        policy = policy_of(self.job.workspace)
        tokens = sum(inference.count_tokens(card.text) + MARKUP_TOKENS for card in self.cards)
        if not policy.agents_share_memories or tokens <= policy.budget.semantic or not self._has_news():
            return None
        return {"said": [card.text for card in self.cards]}

    def store(self, answer: WrittenProfile) -> Counter[str]:
        texts = {card.pk: card.text for card in self.cards}
        are_the_same = dict(self.own.filter(pk__in=texts).values_list("pk", "text")) == texts
        if not self.job.end_user or not are_the_same or not self._has_news():
            return Counter()
        if faults := summary_faults(answer.summary, "\n".join(texts.values())):
            proposals.propose(self.cards[0], LlmPurpose.PROFILE, answer.summary, faults, also=self.cards[1:])
            return Counter(proposals=1)
        ids = map(str, texts)
        keep_portrait(self.job.end_user, answer.summary, ids, extractor=llm.extractor(), actor=self.job.actor)
        return Counter(profiles=1)

    def _has_news(self) -> bool:
        """Whether enough cards are new since the last profile written and the last proposed.

        One that a person has edited or pinned stays.
        """
        written = Card.objects.filter(memory__end_user=self.job.end_user_id, memory__kind=CardKind.PORTRAIT)
        last = written.order_by("pk").last()
        if last and last.curated and not last.ending:
            return False
        proposed = Proposal.objects.filter(item__end_user=self.job.end_user_id, purpose=LlmPurpose.PROFILE)
        told: list[Container[str]] = [
            last.details["cards"] if last and last.ending != Card.Ending.STALE else [],
            *proposed.order_by("-pk").values_list("sources", flat=True)[:1],
        ]
        return all(sum(str(card.pk) not in ids for card in self.cards) >= NEWS * len(self.cards) for ids in told)
