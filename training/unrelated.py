"""Pairs that have nothing to do with each other. Written pairs are too tidy to teach that most neighbours are so."""

import gzip
import json
import random
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from layers.language.encoders import Embedder
from layers.language.model_io import Vector
from layers.language.sentences import Span, sentence_spans, sentences
from layers.language.statements.claim import ClaimKind
from training.labels import overlap
from training.pairs import Link, Pair
from training.turns import Turn

# Above this cosine, two strangers' statements are often about one attribute, and then do clash.
RECOMBINED_BELOW = 0.33
# Below the first, a pair is too easy. Above the second, it may be a repeat.
NEIGHBOURS_BETWEEN = (0.35, 0.8)
CLAIMS_BETWEEN = (0.42, 0.65)
ONE_OF_MANY, TOLD = ("likes", "does", "has", "other"), (ClaimKind.PROFILE, ClaimKind.PREFERENCE, ClaimKind.PLAN)
SHORTEST, LONGEST = 20, 160
# The reader takes some small talk for a claim, so the judge must know it too.
ASIDES_SHARE = 0.35
NEAREST = 3
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b")


def recombined(pairs: Sequence[Pair], count: int, embedder: Embedder, chance: random.Random) -> list[Pair]:
    """Changes that are set beside an old statement on another subject, so that wording alone replaces nothing."""
    olds = sorted({pair.old for pair in pairs})
    old_vectors = _vectors(olds, embedder)
    changes = [pair for pair in pairs if pair.link is not Link.STANDS_BESIDE]
    chosen = chance.sample(changes, min(count, len(changes)))
    found = []
    for pair, vector in zip(chosen, _vectors([pair.new for pair in chosen], embedder), strict=True):
        nearness = np.maximum(old_vectors @ vector, old_vectors @ old_vectors[olds.index(pair.old)])
        far = np.flatnonzero(nearness < RECOMBINED_BELOW).tolist()
        found += [Pair(olds[chance.choice(far)], pair.new, Link.STANDS_BESIDE)] if far else []
    return found


def of_claims(turns: Sequence[Turn], count: int, embedder: Embedder, chance: random.Random) -> list[Pair]:
    """Near claims from the reader's examples, in which the later one tells no change and both could be one person's."""
    plain = [(claim, turn) for turn in turns for claim in turn.claims if claim.attribute in ONE_OF_MANY]
    said = sorted({claim.span.of(turn.text) for claim, turn in plain if claim.kind in TOLD and not claim.flags})
    vectors = _vectors(said, embedder)
    found = []
    for new in chance.sample(range(len(said)), min(count, len(said))):
        cosines = vectors @ vectors[new]
        near = np.flatnonzero((cosines > CLAIMS_BETWEEN[0]) & (cosines < CLAIMS_BETWEEN[1])).tolist()
        found += [Pair(said[chance.choice(near)], said[new], Link.STANDS_BESIDE)] if near else []
    return found


def of_one_person(turns: Sequence[Turn], embedder: Embedder, chance: random.Random) -> list[Pair]:
    """In a chat nothing changes, so each claim stands beside its nearest earlier ones, and so does small talk."""
    said = [
        (place, span.of(turn.text), is_a_claim)
        for place, turn in enumerate(turns)
        for span, is_a_claim in _claims_and_asides(turn)
        if is_a_claim or chance.random() < ASIDES_SHARE
    ]
    vectors = _vectors([text for _, text, _ in said], embedder)
    found = []
    for (place, text, is_a_claim), cosines in zip(said, vectors @ vectors.T, strict=True):
        earlier = [old for old in np.argsort(-cosines) if said[old][0] < place and cosines[old] < NEIGHBOURS_BETWEEN[1]]
        near = chance.sample(earlier[:NEAREST], min(len(earlier), 2 if is_a_claim else 1))
        found += [Pair(said[old][1], text, Link.STANDS_BESIDE) for old in near]
    return found


def _claims_and_asides(turn: Turn) -> list[tuple[Span, bool]]:
    free = [one for one in sentence_spans(turn.text) if not any(overlap(one, claim.span) for claim in turn.claims)]
    asides = [one for one in free if SHORTEST <= one.end - one.start <= LONGEST and one.of(turn.text)[-1] not in "?？"]
    return [*((claim.span, True) for claim in turn.claims), *((one, False) for one in asides)]


def read_suite(path: Path) -> list[dict[str, Any]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def neighbours(history: dict[str, Any], embedder: Embedder, *, without: Collection[str]) -> list[Pair]:
    """Near first-person sentences of one LongMemEval user, outside the conversations in which a fact changes."""
    updates = {
        one for asked in history["questions"] if asked["kind"] == "knowledge-update" for one in asked["evidence"]
    }
    changing = {message["conversation_id"] for message in history["messages"] if message["id"] in updates}
    turns = [
        message["content"]
        for message in history["messages"]
        if message["role"] == "user" and message["conversation_id"] not in changing
    ]
    said = [one for turn in turns if turn not in without for one in sentences(turn) if _is_a_statement(one)]
    vectors = _vectors(said, embedder)
    cosines = np.triu(vectors @ vectors.T, k=1)
    near = np.argwhere((cosines > NEIGHBOURS_BETWEEN[0]) & (cosines < NEIGHBOURS_BETWEEN[1])).tolist()
    return [Pair(said[old], said[new], Link.STANDS_BESIDE) for old, new in near]


def _is_a_statement(sentence: str) -> bool:
    return SHORTEST <= len(sentence) <= LONGEST and "?" not in sentence and bool(_FIRST_PERSON.search(sentence))


def _vectors(texts: Sequence[str], embedder: Embedder) -> Vector:
    return np.stack(embedder.embed_passages(texts))
