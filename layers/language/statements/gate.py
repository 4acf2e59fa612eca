"""The write gate: rules find what a speaker asserts, and the heads judge whether it will last."""

from dataclasses import dataclass

from layers.language.cues import cue, plain
from layers.language.heads import Heads
from layers.language.heads.features import with_cues
from layers.language.runtime import Vector
from layers.language.statements.assertions import asserted_sentences
from layers.language.statements.kinds import Kind

__all__ = ["Verdict", "asserted_sentences", "judge"]

LASTING = 0.5


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    """The likeliest kind, even of a sentence that is unlikely to last."""
    probability: float
    needs_question: bool
    """The sentence lasts only as an answer to the question before it."""


def judge(sentence: str, vector: Vector, heads: Heads, asked: str = "") -> Verdict:
    """`vector` is the sentence's own passage embedding, without the question."""
    features = with_cues(sentence, vector)
    alone = heads.lasting.probability(features)
    implied = _kind_asked_for(asked) if alone < LASTING else None
    if implied and (as_answer := heads.answer.probability(features)) >= LASTING:
        return Verdict(implied, as_answer, needs_question=True)
    return Verdict(_kind(sentence, heads.kind.ranked(features)), alone, needs_question=False)


def _kind(sentence: str, ranked: list[str]) -> Kind:
    """An instruction is loaded into every prompt and a state expires, so neither is taken on the head's word alone."""
    folded = plain(sentence)
    allowed = {
        Kind.INSTRUCTION: cue("lasting", "manner").is_in(folded),
        Kind.STATE: cue("lasting", "for_a_while").is_in(folded),
    }
    return next(kind for kind in map(Kind, ranked) if allowed.get(kind, True))


def _kind_asked_for(asked: str) -> Kind | None:
    folded = plain(asked)
    if cue("assertions", "asks_opinion").is_in(folded):
        return None
    if cue("assertions", "asks_taste").is_in(folded):
        return Kind.PREFERENCE
    return Kind.PROFILE if cue("assertions", "asks_fact").is_in(folded) else None
