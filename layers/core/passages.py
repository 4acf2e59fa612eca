"""Turning a memory's text into the passages that search reads."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from django.db.models import QuerySet

from layers.core import inference
from layers.core.embeddings import Embeddings, text_digest
from layers.core.models import EmbeddingSpace, Memory, Passage
from layers.core.models.encryption import keyed_digest
from layers.language.sentences import Span, sentence_spans
from layers.language.terms import canonical, terms
from layers.language.traits import read_traits

# Beside `Trait`'s bits, those that the text cannot tell.
BY_ASSISTANT = 1 << 16
IN_LONG_REPLY = 1 << 17
SHORT_ANSWER = 1 << 18
ONLY_PLEASANTRY = 1 << 19

# One vector blurs a longer text, in which a fact is often an aside; its sentences then get vectors of their own.
SENTENCES_FROM_TOKENS = 40
MOST_SENTENCES = 8
FEWEST_SENTENCE_TERMS = 3


@dataclass(frozen=True)
class Indexing:
    """How a memory is to be found, beyond its words."""

    thread: int | None = None
    position: int | None = None
    entities: Sequence[str] = ()
    domains: Sequence[str] = ()
    implied: str = ""
    """Words that it is about and may not have: "We switched to MySQL" is about a database."""
    by_sentence: bool = False
    traits: int = 0


def term_keys(words: Iterable[str], *, workspace_id: int, end_user_id: int | None) -> list[int]:
    """Hash terms to 31 bits, seeded by their owner, so that an entry of the index lists one owner's passages."""
    seed = zlib.crc32(f"{workspace_id}/{end_user_id}/".encode())
    return [zlib.crc32(word.encode(), seed) >> 1 for word in words]


def entity_term(name: str) -> str:
    """Make the term for a name. No word begins with its mark, so names and words share one index."""
    return f"@{canonical(name)}"


def domain_term(domain: str) -> str:
    """Make the term for a life domain, which shares that index too."""
    return f"#{domain}"


def build_passages(memories: Sequence[tuple[Memory, Indexing]], embeddings: Embeddings) -> list[Passage]:
    """Make the memories' passages, unsaved. This is the slow part of a write, so call it outside the transaction."""
    return _embedded([passage for memory, indexing in memories for passage in _passages(memory, indexing)], embeddings)


def span_passages(memory: Memory, spans: Sequence[Span], embeddings: Embeddings) -> list[Passage]:
    """Make unsaved passages for a memory that is found by the meaning of these parts alone."""
    return _embedded([_passage(memory, Indexing(), span, whole=False) for span in spans], embeddings)


def _embedded(passages: list[Passage], embeddings: Embeddings) -> list[Passage]:
    """Give each passage its vector and digest. An encrypted memory's passages lose their terms."""
    texts = [passage.memory.served_text[passage.start : passage.end] for passage in passages]
    for passage, text, vector in zip(passages, texts, embeddings.of(texts), strict=True):
        passage.digest, passage.vector, passage.space_id = (
            text_digest(text),
            vector,
            embeddings.space_id,
        )
        if passage.memory.is_encrypted:
            passage.terms, passage.digest = [], keyed_digest(passage.digest, passage.end_user_id)
    return passages


def passage_texts(text: str, *, by_sentence: bool) -> list[str]:
    """List what `build_passages` will embed, for a caller that wants to start early."""
    return [text, *(span.of(text) for span in (_telling_sentences(text) if by_sentence else []))]


def _passages(memory: Memory, indexing: Indexing) -> list[Passage]:
    """Make a passage of the whole text and, if asked, of its sentences. They have no vectors yet."""
    text = memory.served_text
    words = terms(text)
    whole = _passage(memory, indexing, Span(0, len(text)), whole=True)
    whole.length = len(words)
    whole.traits = int(read_traits(text)) | indexing.traits
    implied = set(terms(indexing.implied)).difference(words)
    whole.terms = term_keys(
        [*words, *sorted(implied), *map(entity_term, indexing.entities), *map(domain_term, indexing.domains)],
        workspace_id=memory.workspace_id,
        end_user_id=memory.end_user_id,
    )
    spans = _telling_sentences(text) if indexing.by_sentence else []
    return [whole, *(_passage(memory, indexing, span, whole=False) for span in spans)]


def _telling_sentences(text: str) -> list[Span]:
    """Choose the sentences of a long text that say enough for a vector of their own."""
    spans = sentence_spans(text)
    if len(spans) < 2 or inference.count_tokens(text) < SENTENCES_FROM_TOKENS:
        return []
    return [span for span in spans if len(terms(span.of(text))) >= FEWEST_SENTENCE_TERMS][:MOST_SENTENCES]


def _passage(memory: Memory, indexing: Indexing, span: Span, *, whole: bool) -> Passage:
    return Passage(
        workspace_id=memory.workspace_id,
        end_user_id=memory.end_user_id,
        memory=memory,
        whole=whole,
        start=span.start,
        end=span.end,
        layer=memory.layer,
        state=memory.search_state,
        thread=indexing.thread,
        position=indexing.position,
        length=0,
        traits=0,
        terms=[],
    )


# --- Moving every passage to another embedder's space

BATCH = 128


def left_to_move(space: EmbeddingSpace) -> QuerySet[Passage]:
    return Passage.objects.exclude(space=space)


def reembed(space: EmbeddingSpace) -> Iterator[int]:
    """Move every passage into this space, and yield the size of each batch once it is committed.

    A passage names its space, so a new run resumes.
    """
    while left_to_move(space).exists():  # again, for what a job in flight wrote behind us
        last = 0
        while batch := _next_batch(space, after=last):
            _move(batch, space)
            last = batch[-1].pk
            yield len(batch)
    EmbeddingSpace.objects.filter(pk=space.pk).update(complete=True)


def _next_batch(space: EmbeddingSpace, after: int) -> list[Passage]:
    passages = left_to_move(space).filter(pk__gt=after).select_related("memory").defer("vector", "terms")
    return list(passages.order_by("pk")[:BATCH])


def _move(batch: list[Passage], space: EmbeddingSpace) -> None:
    for (workspace_id, end_user_id), group in groupby(batch, key=lambda one: (one.workspace_id, one.end_user_id)):
        passages = list(group)
        texts = [passage.memory.served_text[passage.start : passage.end] for passage in passages]
        vectors = Embeddings(workspace_id, end_user_id, space_id=space.pk).of(texts)
        for passage, vector in zip(passages, vectors, strict=True):
            passage.vector, passage.space = vector, space
    Passage.objects.bulk_update(batch, ["vector", "space"])
