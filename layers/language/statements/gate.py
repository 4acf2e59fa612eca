"""The write gate: rules find what a speaker asserts, and the heads judge whether it will last."""

from dataclasses import dataclass

from layers.language.cues import cue, plain
from layers.language.heads import Heads
from layers.language.heads.features import lasting_cues, with_cues
from layers.language.runtime import Vector
from layers.language.statements.assertions import asserted_sentences, is_sure_order, tells_an_ending, tells_what_one_is
from layers.language.statements.kinds import Kind
from layers.language.statements.parsing import without_opening

__all__ = ["Verdict", "asserted_sentences", "judge"]

LASTING = 0.5
# For what the rules know by its wording, whatever the heads make of it.
BY_WORDING = 0.95
_FIRM_CUES = (
    *("taste", "limit", "identity", "life_event", "third_party", "telegraphic", "habit"),
    *("standing", "rule", "new_value", "appointment", "decided"),
)
_LOOSE_CUES = ("long", "toys_with", "feeling", "vague_subject", "at_the_keyboard")
_FIRM_ODDS = 2.0
_LOOSE_ODDS = 0.15


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    """The likeliest kind, even of a sentence that is unlikely to last."""
    probability: float
    needs_question: bool
    """The sentence lasts only as an answer to the question before it."""


def judge(sentence: str, vector: Vector, heads: Heads, asked: str = "") -> Verdict:
    """`vector` is the sentence's own passage embedding, without the question."""
    if is_sure_order(sentence):
        return Verdict(Kind.INSTRUCTION, BY_WORDING, needs_question=False)
    if tells_an_ending(sentence) or tells_what_one_is(sentence):
        return Verdict(Kind.PROFILE, BY_WORDING, needs_question=False)
    if "standing" in lasting_cues(order := without_opening(sentence)):  # the cue is looked for at the start
        sentence = order
    features = with_cues(sentence, vector)
    cues = lasting_cues(sentence)
    odds = _prior_odds(cues)
    alone = _with_odds(heads.lasting.probability(features), odds)
    stands_alone = alone >= LASTING and odds == _FIRM_ODDS
    implied = None if stands_alone else _kind_asked_for(asked)
    if implied and (as_answer := heads.answer.probability(features)) >= LASTING:
        return Verdict(implied, as_answer, needs_question=True)
    return Verdict(_kind(cues, heads.kind.ranked(features)), alone, needs_question=False)


def _prior_odds(cues: frozenset[str]) -> float:
    """Half of the examples last. In real talk most sentences with a firm cue do, and few of the loose ones without."""
    if cues.intersection(_FIRM_CUES):
        return _FIRM_ODDS
    narrates = cues & {"one_off", "in_progress"} and not cues & {"plain_and_short", "for_a_while"}
    return _LOOSE_ODDS if narrates or cues.intersection(_LOOSE_CUES) else 1.0


def _with_odds(probability: float, odds: float) -> float:
    return probability * odds / (probability * odds + 1 - probability)


def _kind(cues: frozenset[str], ranked: list[str]) -> Kind:
    """An instruction is loaded into every prompt and a state expires, so neither is taken on the head's word alone."""
    allowed = {Kind.INSTRUCTION: "manner" in cues, Kind.STATE: "for_a_while" in cues}
    return next(kind for kind in map(Kind, ranked) if allowed.get(kind, True))


def _kind_asked_for(asked: str) -> Kind | None:
    folded = plain(asked)
    if cue("assertions", "asks_opinion").is_in(folded):
        return None
    if cue("assertions", "asks_taste").is_in(folded):
        return Kind.PREFERENCE
    return Kind.PROFILE if cue("assertions", "asks_fact").is_in(folded) else None
