"""A short profile of a user whose cards are more than their budget holds."""

from collections import Counter
from collections.abc import Container, Sequence

from django.db.models import Q
from pydantic import BaseModel, Field

from layers.core import inference, llm
from layers.core.llm import Purpose
from layers.core.models import Job, Layer, Memory, Sensitivity, State
from layers.core.policy import policy_of
from layers.language.llm.grounding import summary_faults
from layers.refinement import proposals
from layers.refinement.chores import Chore, Line, fitting
from layers.refinement.keeping import keep_portrait
from layers.refinement.models import Errand, Proposal
from layers.semantic.models import Card, Kind

MOST_CARDS = 60
# What the prompt block spends on a card besides its words.
MARKUP_TOKENS = 25
# It is written again when this share of the cards that it would be written from are new.
NEWS = 0.2
LASTING = (Kind.CONSTRAINT, Kind.PROFILE, Kind.RELATION, Kind.PREFERENCE, Kind.HABIT, Kind.DECISION)


class Profile(BaseModel):
    summary: Line = Field(min_length=1, max_length=700)


class Portrait(Chore[Profile]):
    shape = Profile

    def __init__(self, job: Job, errands: Sequence[Errand]) -> None:
        super().__init__(job, errands)
        self.own = Memory.objects.filter(
            subject=job.subject_id, layer=Layer.SEMANTIC, state=State.ACTIVE, kind__in=LASTING, speaker="user"
        ).filter(~Q(sensitivity=Sensitivity.HIGH), valid_until=None, served__isnull=True)
        foremost = list(self.own.order_by("-importance", "-confidence", "-at")[:MOST_CARDS])
        self.cards = foremost[: fitting([card.text for card in foremost])]

    def material(self) -> object:
        policy = policy_of(self.job.workspace)
        tokens = sum(inference.count_tokens(card.text) + MARKUP_TOKENS for card in self.cards)
        if not policy.agents_share_memories or tokens <= policy.budget.semantic or not self._has_news():
            return None
        return {"said": [card.text for card in self.cards]}

    def store(self, answer: Profile) -> Counter[str]:
        texts = {card.pk: card.text for card in self.cards}
        are_the_same = dict(self.own.filter(pk__in=texts).values_list("pk", "text")) == texts
        if not self.job.subject or not are_the_same or not self._has_news():
            return Counter()
        if faults := summary_faults(answer.summary, "\n".join(texts.values())):
            proposals.propose(self.cards[0], Purpose.PROFILE, answer.summary, faults, also=self.cards[1:])
            return Counter(proposals=1)
        ids = map(str, texts)
        keep_portrait(self.job.subject, answer.summary, ids, extractor=llm.extractor(), actor=self.job.actor)
        return Counter(profiles=1)

    def _has_news(self) -> bool:
        """Since the last one written and the last proposed. One that a person has edited or pinned stays."""
        written = Card.objects.filter(memory__subject=self.job.subject_id, memory__kind=Kind.PORTRAIT)
        last = written.order_by("pk").last()
        if last and last.curated and not last.ending:
            return False
        proposed = Proposal.objects.filter(item__subject=self.job.subject_id, purpose=Purpose.PROFILE)
        told: list[Container[str]] = [
            last.details["cards"] if last and last.ending != Card.Ending.STALE else [],
            *proposed.order_by("-pk").values_list("sources", flat=True)[:1],
        ]
        return all(sum(str(card.pk) not in ids for card in self.cards) >= NEWS * len(self.cards) for ids in told)
