"""Finding what says the same as a statement in other words. A wrong match loses a fact, so any doubt counts against."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet
from pgvector import HalfVector
from pgvector.django import CosineDistance

from layers.core.embeddings import Embeddings
from layers.core.models import Layer, Memory, Passage
from layers.core.models.owners import owned_by
from layers.language.cutting import key_of
from layers.language.queries import has_third_person
from layers.language.questions import is_question
from layers.language.sentences import sentence_spans
from layers.language.statements.subjects import role_in
from layers.language.statements.voice import voice_of
from layers.semantic.clauses import clauses
from layers.semantic.comparison import Fact, Link, Rules, adds_a_detail, differ_in_small_words, verdicts
from layers.semantic.facts import rules_for
from layers.semantic.models import Card, Kind
from layers.semantic.rereading import claim_in
from layers.working.models import Role

# The bounds of one search: the passages that are looked at, and the cards and clauses that the judge is asked about.
MOST_PASSAGES, MOST_CARDS, MOST_CLAUSES = 16, 3, 10
LEAST_COSINE = 0.45


def say_the_same(pairs: Sequence[tuple[str, str]], rules: Rules) -> list[bool]:
    """For each pair of texts about one subject, whether one can stand for the other.

    The judge must find that each repeats the other, and the reader must file them alike.
    """
    facts = {text: Fact(text, "", "", "", "", text, 1, "", "") for pair in pairs for text in pair}

    def repeated(asked: list[tuple[str, str]]) -> list[tuple[str, str]]:
        found = verdicts([(facts[one], facts[other]) for one, other in asked], rules)
        return [pair for pair, verdict in zip(asked, found, strict=True) if verdict.link is Link.SAME]

    one_way = repeated([(one, other) for one, other in pairs if not _differ_in_a_detail(facts[one], facts[other])])
    both_ways = repeated([(other, one) for one, other in one_way])
    return [(other, one) in both_ways and _are_filed_alike(one, other) for one, other in pairs]


def _differ_in_a_detail(one: Fact, other: Fact) -> bool:
    return adds_a_detail(one, other) or adds_a_detail(other, one) or differ_in_small_words(one, other)


def _are_filed_alike(one: str, other: str) -> bool:
    if key_of(one) == key_of(other):
        return True
    if has_third_person(one) != has_third_person(other):
        return False
    first, second = claim_in(one), claim_in(other)
    return (first.about, first.attribute, first.stance) == (second.about, second.attribute, second.stance)


class Paraphrases:
    """The search for one card's statement among what its speaker has said."""

    def __init__(self, card: Card) -> None:
        self.card, self.memory = card, card.memory
        self.embeddings = Embeddings(self.memory.workspace_id, self.memory.subject_id)
        self.rules = rules_for(self.memory.workspace, self.embeddings)
        (self.vector,) = self.embeddings.of([self.memory.text])
        self.own = Memory.objects.filter(subject=self.memory.subject_id, speaker=self.memory.speaker)

    def cards(self) -> list[Card]:
        """Its duplicates, but for those that a person or an app has vouched for."""
        others = self.own.filter(layer=Layer.SEMANTIC, card__curated=False).exclude(kind=Kind.PORTRAIT)
        others = others.exclude(pk=self.card.pk).exclude(card__origin=Card.Origin.APP)
        near = self._nearest(others)
        cards = Card.objects.select_related("memory", "entity").in_bulk(near)
        alike = [cards[pk] for pk in near if _slot(cards[pk]) == _slot(self.card)][:MOST_CARDS]
        same = say_the_same([(self.memory.text, one.memory.text) for one in alike], self.rules)
        return [one for one, is_same in zip(alike, same, strict=True) if is_same]

    def clauses(self) -> list[tuple[UUID, str]]:
        """Each with its episode."""
        episodes = self.own.filter(layer=Layer.EPISODIC, episode__role=Role.USER)
        texts = dict(episodes.filter(pk__in=self._nearest(episodes)).values_list("pk", "text"))
        said = [(pk, sentence) for pk, text in texts.items() for sentence in _own_sentences(text)]
        likely = self._likest([sentence for _, sentence in said], least=0)
        parts = [(pk, clause) for pk, sentence in said if sentence in likely for clause in clauses(sentence)]
        role = role_in(self.memory.text)
        told = [clause for _, clause in parts if not is_question(clause) and role_in(clause) == role]
        asked = self._likest(told, least=LEAST_COSINE)
        same = dict(zip(asked, say_the_same([(self.memory.text, one) for one in asked], self.rules), strict=True))
        return [(pk, clause) for pk, clause in parts if same.get(clause)]

    def _nearest(self, memories: QuerySet[Memory]) -> list[UUID]:
        passages = Passage.objects.filter(
            owned_by(self.memory.workspace_id, self.memory.subject_id),
            memory__in=memories,
            space=self.embeddings.space_id,
        )
        ranked = passages.order_by(CosineDistance("vector", HalfVector(self.vector)), "pk")
        return list(dict.fromkeys(ranked.values_list("memory", flat=True)[:MOST_PASSAGES]))

    def _likest(self, texts: list[str], *, least: float) -> list[str]:
        texts = list(dict.fromkeys(texts))
        cosines = {text: float(one @ self.vector) for text, one in zip(texts, self.embeddings.of(texts), strict=True)}
        ranked = sorted(texts, key=cosines.__getitem__, reverse=True)
        return [text for text in ranked[:MOST_CLAUSES] if cosines[text] >= least]


def _slot(card: Card) -> tuple[object, ...]:
    return card.about_id, card.stance, card.context, card.memory.happened_on


def _own_sentences(text: str) -> list[str]:
    voice = voice_of(text)
    return [span.of(text) for span in sentence_spans(voice.text) if not voice.is_quoted(span)]
