"""Which memories and messages a person means by what they type, whenever those were stored and whatever their state."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from uuid import UUID

from django.db.models import Case, Q, QuerySet, When
from django.db.models.functions import Left
from pgvector import HalfVector
from pgvector.django import MaxInnerProduct

from layers.core import inference
from layers.core.models import Memory, Passage, Workspace
from layers.core.passages import term_keys
from layers.core.spaces import current_space
from layers.language.cues import has_chinese
from layers.language.entities import find_entities
from layers.language.queries import clean_query
from layers.language.runtime import Vector
from layers.language.statements.attributes import are_alternatives
from layers.language.statements.claim import Claim
from layers.language.terms import canonical, terms
from layers.recall.diagnosis.wording import claims_in
from layers.working.models import Message

LONGEST_TEXT = 2000
MOST_TERMS, MOST_BY_MEANING, MOST_BY_WORDS, MOST_MESSAGES = 12, 30, 30, 12
MESSAGE_CHARACTERS = 20_000
# A text is the thing meant if it has most of its words, or else much the same meaning.
LEAST_COVERAGE, LEAST_COSINE_WITH_WORDS, LEAST_COSINE = 0.6, 0.2, 0.62
LEAST_COSINE_WITH_A_WORD, LEAST_COSINE_OF_VALUES = 0.52, 0.7
# A lone word and its translation are far apart, so across languages the whole sentence has the last say.
SURE_TRANSLATION = 0.75
# Those this near to the best say the same thing: a card and its episode, or a statement made twice.
SAME_THING = 0.12


@dataclass(frozen=True)
class Found:
    row: Memory | Message
    closeness: float
    is_it: bool


@dataclass(frozen=True)
class Sought:
    text: str

    @cached_property
    def words(self) -> list[str]:
        found = terms(clean_query(self.text)) or terms(self.text) or [canonical(self.text).strip()]
        return list(dict.fromkeys(found))

    @cached_property
    def vector(self) -> Vector:
        return inference.embedder().embed_query(self.text)

    @cached_property
    def _names(self) -> set[str]:
        """A capital at the start is no sign of a name."""
        named = [name for name in find_entities(self.text) if not self.text.startswith(name)]
        return {term for name in named for term in terms(name)} | {word for word in self.words if word.isdigit()}

    def judge(self, row: Memory | Message, cosine: float) -> Found:
        """ "I live in Paris" is not "I live in Porto", however near their vectors are."""
        held = {*terms(row.text[:MESSAGE_CHARACTERS]), *terms(row.speaker), canonical(row.text[:100]).strip()}
        coverage = len(held.intersection(self.words)) / len(self.words)
        is_translation = has_chinese(self.text) != has_chinese(row.text)
        by_words = coverage == 1 or (coverage >= LEAST_COVERAGE and cosine >= LEAST_COSINE_WITH_WORDS)
        by_both = (coverage > 0 or is_translation) and cosine >= LEAST_COSINE_WITH_A_WORD
        is_near = (by_words or by_both or cosine >= LEAST_COSINE) and (is_translation or self._names <= held)
        is_sure = coverage == 1 or (is_translation and cosine >= SURE_TRANSLATION)
        return Found(row, (coverage + cosine) / 2, is_near and (is_sure or not self._has_another_value(row)))

    @cached_property
    def _claims(self) -> list[Claim]:
        return claims_in(self.text)

    def _has_another_value(self, row: Memory | Message) -> bool:
        """Two allergies are near as sentences, so their values are compared alone."""
        theirs = inference.reader().claims_in(row.text[:LONGEST_TEXT]) if self._claims else []
        pairs = [
            (own.value, other.value) for own in self._claims for other in theirs if own.attribute == other.attribute
        ]
        return bool(pairs) and not any(_are_alike(*pair) for pair in pairs)


def find_said(workspace: Workspace, subject_id: int | None, sought: Sought) -> list[Found]:
    """The nearest first, among the user's and the workspace's memories and the user's messages that made none."""
    unremembered = Message.objects.filter(conversation__subject=subject_id).exclude(outcome=Message.Outcome.REMEMBERED)
    found = [*_memories(workspace, subject_id, sought), *find_messages(unremembered, sought)]
    return sorted(found, key=lambda one: -one.closeness)


def meant(found: Sequence[Found]) -> list[Memory | Message]:
    fitting = [one for one in found if one.is_it]
    return [one.row for one in fitting if one.closeness >= fitting[0].closeness - SAME_THING]


def find_messages(messages: QuerySet[Message], sought: Sought) -> list[Found]:
    """Messages have no index of words, so this reads them all. Only those that hold the most words are embedded."""
    stems = sorted(sought.words, key=len, reverse=True)[:MOST_TERMS]
    holding = [Q(head__icontains=stem.removesuffix("i") or stem) for stem in stems]  # "allergy" stems to "allergi"
    ranked = messages.alias(head=Left("text", MESSAGE_CHARACTERS), hits=_count(holding)).filter(hits__gt=0)
    best = list(ranked.order_by("-hits", "-pk").select_related("conversation").defer("attachments")[:MOST_MESSAGES])
    vectors = inference.embedder().embed_passages(message.text[:LONGEST_TEXT] for message in best)
    found = [
        sought.judge(message, float(vector @ sought.vector)) for message, vector in zip(best, vectors, strict=True)
    ]
    return sorted(found, key=lambda one: -one.closeness)


def _memories(workspace: Workspace, subject_id: int | None, sought: Sought) -> list[Found]:
    owned = Passage.objects.filter(Q(subject=subject_id) | Q(subject=None), workspace=workspace, space=current_space())
    owned = owned.annotate(distance=MaxInnerProduct("vector", HalfVector(sought.vector)))
    words = sought.words[:MOST_TERMS]
    keys = [
        key for owner in {subject_id, None} for key in term_keys(words, workspace_id=workspace.pk, subject_id=owner)
    ]
    by_words = owned.filter(whole=True, terms__overlap=keys).alias(hits=_count([Q(terms__contains=[k]) for k in keys]))
    nearest: dict[UUID, float] = {}
    for some in (owned.order_by("distance")[:MOST_BY_MEANING], by_words.order_by("-hits", "distance")[:MOST_BY_WORDS]):
        for pk, distance in some.values_list("memory", "distance"):
            nearest[pk] = max(-distance, nearest.get(pk, -1))
    return [sought.judge(memory, nearest[memory.pk]) for memory in Memory.objects.filter(pk__in=nearest)]


def _are_alike(value: str, other: str) -> bool:
    words, others = set(terms(value)), set(terms(other))
    if words <= others or others <= words:
        return True
    first, second = inference.embedder().embed_passages([value, other])
    return not are_alternatives(value, other) and float(first @ second) >= LEAST_COSINE_OF_VALUES


def _count(conditions: Sequence[Q]) -> Case:
    return reduce(operator.add, (Case(When(condition, then=1), default=0) for condition in conditions))
