"""The LLM's work on cards: finding further ones, and giving its view of a conflict."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

from layers.core import llm
from layers.core.embeddings import Embeddings, text_digest
from layers.core.llm import LlmPurpose
from layers.core.memories import revise_memory
from layers.core.models import Job, Memory, ReviewItem, Sensitivity, State
from layers.language.grounding import mentions, statement_faults, support
from layers.language.lexicon import plain
from layers.language.llm_replies import BadReply
from layers.semantic import cards
from layers.semantic.entities import World
from layers.semantic.extraction import UserMessage, user_messages_of
from layers.semantic.models import Card, Relation
from layers.working.digests import spoken
from layers.working.models import Role
from services.llm import llm_tasks, proposals
from services.llm.llm_tasks import OF_ENCRYPTED, Line, LlmTask, fitting
from services.llm.models import MOST_TRIES, Advice, Errand
from services.llm.proposals import keep_card

# --- Finding further cards and relations in a user's messages

LONGEST_CARD = 400
MOST_FROM_A_MESSAGE = 4
MESSAGES_BEFORE, CHARACTERS_BEFORE = 2, 200
# The share of a card's terms that another must have to be the same statement.
SAME_STATEMENT = 0.8
SPEAKER = ("i", "me", "user", "我")


class FoundRelation(BaseModel):
    source: Line = Field(max_length=80)
    type: Line = Field(max_length=40)
    target: Line = Field(max_length=80)
    target_type: Literal["person", "pet", "place", "organisation", "product"]


class Written(BaseModel):
    turn: int
    rewrites: int | None = 0
    text: Line = Field(min_length=1, max_length=LONGEST_CARD)
    # No standing instruction, which would load into every prompt: only the user's own words make one.
    kind: Literal["profile", "preference", "constraint", "decision", "plan", "relation"]
    relations: list[FoundRelation] = Field([], max_length=4)


class FoundCards(BaseModel):
    cards: list[Written]


@dataclass(frozen=True)
class ShownMessage:
    """A user's message as the LLM is shown it, with the words before it and the cards that it has made."""

    said: UserMessage
    before: str
    cards: list[Card]


class CardsTask(LlmTask[FoundCards]):
    """Asks for the cards and relations in a user's messages, beside those that the reader has found."""

    shape, batch = FoundCards, 12

    def __init__(self, job: Job, errands: Sequence[Errand]) -> None:
        episodes = Memory.objects.filter(pk__in=[one.memory_id for one in errands], state=State.ACTIVE)
        user_messages = {said.episode.pk: said for said in user_messages_of(episodes) if not said.episode.is_encrypted}
        shown = [
            _shown(user_messages[one.memory_id], one) if one.memory_id in user_messages else None for one in errands
        ]
        count = fitting([f"{one.before}{2 * one.said.episode.text}" if one else "" for one in shown])
        super().__init__(job, errands[:count])
        self.shown = dict(enumerate(filter(None, shown[:count]), start=1))

    def material(self) -> object:
        numbered = [
            {
                "turn": number,
                "before": one.before,
                "speaker": one.said.message.speaker,
                "said": one.said.episode.text,
                "cards": {place: card.memory.text for place, card in enumerate(one.cards, start=1)},
            }
            for number, one in self.shown.items()
        ]
        return {"turns": numbered} if numbered else None

    def check(self, answer: FoundCards) -> None:
        if any(written.turn not in self.shown for written in answer.cards):
            raise BadReply("The model's reply names a turn that it was not given.")

    def store(self, answer: FoundCards) -> Counter[str]:
        done = Counter[str]()
        for number, shown in self.shown.items():
            episode = shown.said.episode
            if Memory.objects.filter(pk=episode.pk, text=episode.text, state=State.ACTIVE).exists():
                own = [written for written in answer.cards if written.turn == number]
                done.update(self._take(written, shown) for written in own[:MOST_FROM_A_MESSAGE])
        if done["cards"] and self.job.end_user:
            llm_tasks.after_cards(self.job.end_user)
        return done

    def _take(self, written: Written, shown: ShownMessage) -> str:
        """Store, reword or propose one card of the LLM's. Return the name under which that is counted."""
        said, text = shown.said, written.text
        setting = f"{shown.before}\n{said.message.name}"
        if faults := statement_faults(text, said.episode.text, setting=setting):
            proposals.propose(said.episode, LlmPurpose.CARDS, text, faults, kind=written.kind)
            return "proposals"
        known = _cards_of(said)
        named = dict(enumerate(shown.cards, start=1)).get(written.rewrites or 0)
        card = next((one for one in known if one == named or _says_the_same(one, text)), None)
        if card:
            outcome = "reworded" if self._reword(card, text) else "repeats"
        else:
            card = keep_card(said, text, written.kind, extractor=llm.extractor(), actor=self.job.actor)
            outcome = "cards"
        if card and not card.ending and not card.is_encrypted:
            _relate(card, written.relations, source=f"{setting}\n{said.episode.text}", speaker=said.message.name)
        return outcome

    def _reword(self, card: Card, text: str) -> bool:
        """Give a card the LLM's sentence if that says more. What it claims, and so what it clashes with, stays."""
        memory = card.memory
        is_free = not (card.curated or card.ending) and memory.served is None and memory.extractor == cards.EXTRACTOR
        says_more = support(memory.text, text) >= SAME_STATEMENT and support(text, memory.text) < 1
        if not is_free or not says_more or memory.kind == "instruction" or statement_faults(memory.text, text):
            return False
        memory.text = text
        passages = cards.passages_of(card, Embeddings(memory.workspace_id, memory.end_user_id))
        changes = {"text": text, "extractor": llm.extractor()}
        revise_memory(memory=memory, actor=self.job.actor, reason="reworded", passages=passages, **changes)
        return True


def _shown(said: UserMessage, errand: Errand) -> ShownMessage:
    """Gather what the LLM is shown of a message.

    On its last try it goes without those before it, which may be what derails the model.
    """
    message, reach = said.message, 0 if errand.tries == MOST_TRIES - 1 else MESSAGES_BEFORE
    earlier = message.conversation.messages.filter(
        position__range=(message.position - reach, message.position - 1),
        role__in=[Role.USER, Role.ASSISTANT],
        agent_id=message.agent_id,
    ).exclude(sensitivity=Sensitivity.HIGH)
    served = [one.as_served() for one in earlier.order_by("position")]
    lines = [f"{one.speaker}: {spoken(one.text)[-CHARACTERS_BEFORE:]}" for one in served]
    return ShownMessage(said, "\n".join(lines), _cards_of(said))


def _cards_of(said: UserMessage) -> list[Card]:
    drawn = Card.objects.filter(evidence__episode=said.episode).select_related("memory", "entity")
    return list(drawn.exclude(memory__sensitivity=Sensitivity.HIGH).distinct().order_by("pk"))


def _says_the_same(card: Card, text: str) -> bool:
    return max(support(card.memory.text, text), support(text, card.memory.text)) >= SAME_STATEMENT


def _relate(card: Card, links: Sequence[FoundRelation], *, source: str, speaker: str) -> None:
    """Store the LLM's relations between the speaker and those whom both the card and its source name."""
    world = World(card.memory.workspace_id, card.memory.end_user_id)

    def is_named(name: str) -> bool:
        return support(name, source) > 0 and mentions(source, name) and mentions(card.memory.text, name)

    for link in links:
        is_speaker = plain(link.source) in (*SPEAKER, plain(speaker))
        type = re.sub(r"\W+", "_", plain(link.type)).strip("_")
        if type and is_named(link.target) and (is_speaker or is_named(link.source)):
            one = world.speaker(speaker) if is_speaker else world.named(link.source, "person")
            other = world.named(link.target, link.target_type)
            if one != other and not card.relations.filter(source=one, target=other).exists():
                Relation.objects.create(source=one, type=type, target=other, card=card, implied=False)


# --- Advising on a conflict


class ClashVerdict(BaseModel):
    pair: int
    keep: Literal["both", "new", "old", "ask"]
    why: Line = Field(max_length=500)


class Verdicts(BaseModel):
    verdicts: list[ClashVerdict]


class ClashesTask(LlmTask[Verdicts]):
    """Asks for the LLM's view of open conflicts, which the review page offers as its suggestion."""

    shape, batch = Verdicts, 8

    def __init__(self, job: Job, errands: Sequence[Errand]) -> None:
        still_open = ReviewItem.objects.filter(state=ReviewItem.State.OPEN).select_related("memory", "other")
        still_open = still_open.exclude(OF_ENCRYPTED)
        items = [still_open.filter(pk=errand.item_id).first() if errand.item_id else None for errand in errands]
        count = fitting([_texts(item) if item else "" for item in items])
        super().__init__(job, errands[:count])
        self.items = dict(enumerate(filter(None, items[:count]), start=1))

    def material(self) -> object:
        pairs = [
            {"pair": number, "older": _side(item.memory), "newer": _side(item.other)}
            for number, item in self.items.items()
            if item.other
        ]
        return {"pairs": pairs} if pairs else None

    def check(self, answer: Verdicts) -> None:
        if sorted(verdict.pair for verdict in answer.verdicts) != list(self.items):
            raise BadReply("The model's reply does not judge each pair once.")

    def store(self, answer: Verdicts) -> Counter[str]:
        for verdict in answer.verdicts:
            item = self.items[verdict.pair]
            given = {"decision": verdict.keep, "reason": verdict.why, "words": text_digest(_texts(item))}
            Advice.objects.update_or_create(item=item, defaults=given | {"extractor": llm.extractor()})
        return Counter(advice=len(answer.verdicts))


def advice_on(item: ReviewItem) -> Advice | None:
    """Return the LLM's view of a conflict, unless either card has been reworded since."""
    return Advice.objects.filter(item=item, words=text_digest(_texts(item))).first()


def _texts(item: ReviewItem) -> str:
    return f"{item.memory.text}\n{item.other.text if item.other else ''}"


def _side(memory: Memory) -> dict[str, str]:
    return {"said_on": memory.said_on.isoformat(), "text": memory.text}
