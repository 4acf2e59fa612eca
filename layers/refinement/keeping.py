"""Storing a text of the LLM's as a memory, because it held up or because a person accepted it."""

from collections.abc import Iterable
from dataclasses import replace

from django.utils import timezone

from layers.core.embeddings import Embeddings
from layers.core.models import State, Subject
from layers.language.statements.claim import Claim, Marker
from layers.semantic import bookkeeping, cards
from layers.semantic.extraction import Turn, statement_of
from layers.semantic.learning import learn
from layers.semantic.models import Card, Kind
from layers.semantic.rereading import claim_in
from layers.semantic.statement import Statement


def keep_card(turn: Turn, text: str, kind: str, *, extractor: str, actor: str) -> Card | None:
    """The card that it makes, or the one that says as much already. It may dispute others, and replaces none."""
    subject = Subject.objects.select_related("workspace").get(memory=turn.episode)
    embeddings = Embeddings(subject.workspace_id, subject.pk)
    claim = replace(claim_in(text), marker=Marker.NONE)
    statement = replace(statement_of(turn, claim, kind, embeddings), origin=Card.Origin.LLM, extractor=extractor)
    return next(iter(learn(subject=subject, statements=[statement], embeddings=embeddings, actor=actor)), None)


def portrait_of(subject: Subject) -> Card | None:
    own = Card.objects.filter(memory__subject=subject, memory__kind=Kind.PORTRAIT, memory__state=State.ACTIVE)
    return own.select_related("memory").first()


def keep_portrait(subject: Subject, text: str, sources: Iterable[str], *, extractor: str, actor: str) -> Card:
    """It takes the place of the last one. `sources` are the ids of the cards that it was written from."""
    if last := portrait_of(subject):
        bookkeeping.withdraw(last, actor=actor)
    now = timezone.localtime(timezone=subject.workspace.zone)
    statement = Statement(
        claim=Claim(text, value=text),
        kind=Kind.PORTRAIT,
        at=now,
        said_on=now.date(),
        origin=Card.Origin.LLM,
        extractor=extractor,
        details={"cards": sorted(sources)},
    )
    embeddings = Embeddings(subject.workspace_id, subject.pk)
    return cards.create_card(statement=statement, entity=None, embeddings=embeddings, actor=actor)
