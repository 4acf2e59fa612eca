"""The reader's model: what it is asked of each token of a message, and how its answers become tagged stretches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from layers.language.model_io import Vector, softmax
from layers.language.sentences import Span, sentence_spans, trimmed
from layers.language.statements.claim import Act, ClaimKind
from layers.language.tokens import Encoded, SentencePieceTokenizer

KINDS: tuple[str, ...] = (*ClaimKind, *Act)
ATTRIBUTES = (
    *("other", "name", "age", "birthday", "home", "hometown", "address", "phone", "email", "occupation", "employer"),
    *("school", "partner", "child", "parent", "sibling", "friend", "manager", "pet", "car", "diet", "allergy"),
    *("health", "medication", "speaks", "likes", "prefers", "uses", "has", "does"),
)
# docs/training.md says what each means.
FLAGS = ("change", "fix", "amend", "no", "past", "reply", "them")
PARTS = ("value", "about", "attribute", "context")
OUTSIDE, BEGINS, INSIDE = range(3)
# The questions, with how many answers each has. "lasts" is asked of a sentence, as the mean over its tokens.
HEADS = {
    "lasts": 2,
    "claim": 3,
    "part": 1 + len(PARTS),
    "kind": len(KINDS),
    "attribute": len(ATTRIBUTES),
    **dict.fromkeys(FLAGS, 2),
}
MOST_TOKENS = 256
TOKENS_BEFORE = 48
# The tokenizer takes a line break for a space, and a letter or a list is known by its breaks.
# It also splits "don’t" otherwise than "don't".
AS_READ = str.maketrans("\n’", "¶'")
# A stretch of fewer tokens is a slip of the model's, unless the sentence has no other.
FEWEST_TOKENS = 3
BEGINS_BETWEEN_VALUES = 0.2

Tokens = Sequence[Span | None]
"""Where each token stands in the message. None for the model's own marks, and for the message before."""


@dataclass(frozen=True)
class Tagged:
    """A stretch of a message that claims or asks for something."""

    span: Span
    kind: str
    attribute: str
    flags: frozenset[str]
    parts: tuple[tuple[str, Span], ...]
    odds: float = 1.0

    def part(self, name: str) -> Span | None:
        return next((span for part, span in self.parts if part == name), None)


class TaggedSentence(NamedTuple):
    """A sentence with the stretches that the model tagged in it."""

    span: Span
    odds: float
    """That it holds a claim or an act."""
    tagged: list[Tagged]


def encode(tokenizer: SentencePieceTokenizer, text: str, before: str) -> tuple[Encoded, Tokens]:
    """Encode a message after the end of the one before. Return the model's input, and where each token stands."""
    lead = [tokenizer.START, *tokenizer.ids(before.translate(AS_READ))[-TOKENS_BEFORE:], tokenizer.END]
    own = tokenizer.placed(text.translate(AS_READ))[: MOST_TOKENS - len(lead) - 1]
    ids = [*lead, *(token for token, _ in own), tokenizer.END]
    return Encoded(ids, [0] * len(ids)), [*[None] * len(lead), *(Span(*span) for _, span in own), None]


def by_sentence(text: str, tokens: Tokens) -> Iterator[tuple[Span, list[int]]]:
    """Each sentence with the places of its tokens."""
    for span in sentence_spans(text):
        if places := [place for place, token in enumerate(tokens) if token and span.start < token.end <= span.end]:
            yield span, places


def decode(text: str, tokens: Tokens, logits: Vector, least: float) -> list[TaggedSentence]:
    """Turn the model's logits into tagged sentences.

    Only a sentence with odds of at least `least` is tagged. A rule that runs on into the next belongs to its first.
    """
    heads = dict(zip(HEADS, np.split(logits, np.cumsum(list(HEADS.values()))[:-1], axis=1), strict=True))
    edges = softmax(heads["claim"])
    sentences: list[TaggedSentence] = []
    open_rule: list[Tagged] = []
    for span, places in by_sentence(text, tokens):
        odds = float(softmax(heads["lasts"][places].mean(axis=0))[1])
        stretches = _stretches(places, edges) if odds >= least else []
        stretches = [piece for stretch in stretches for piece in _by_value(stretch, heads["part"], edges[:, BEGINS])]
        tagged = _joined([_tagged(text, tokens, heads, stretch, odds) for stretch in stretches])
        goes_on = bool(tagged) and stretches[0][0] == places[0] and heads["claim"][places[0]].argmax() == INSIDE
        if goes_on and open_rule and open_rule[-1].kind == tagged[0].kind:
            open_rule[-1] = replace(open_rule[-1], span=Span(open_rule[-1].span.start, tagged.pop(0).span.end))
        open_rule = tagged if tagged and tagged[-1].kind in (ClaimKind.INSTRUCTION, ClaimKind.CONSTRAINT) else []
        sentences.append(TaggedSentence(span, odds, tagged))
    return sentences


def _stretches(places: list[int], odds: Vector) -> list[list[int]]:
    """Group a sentence's tokens into claims. It holds one, so its likeliest tokens count even if none is likely."""
    inside = 1 - odds[:, OUTSIDE]
    least = min(0.5, float(inside[places].max()) / 2)
    found: list[list[int]] = []
    for place in places:
        if inside[place] < least:
            continue
        is_near = bool(found) and place - found[-1][-1] <= 2
        if is_near and (odds[place, INSIDE] >= odds[place, BEGINS] or len(found[-1]) < 2):
            found[-1] += range(found[-1][-1] + 1, place + 1)
        else:
            found.append([place])
    return [one for one in found if len(one) >= FEWEST_TOKENS] or [max(found, key=lambda one: inside[one].sum())]


def _by_value(stretch: list[int], parts: Vector, begins: Vector) -> list[list[int]]:
    """Split a stretch that has several values. Between two, lower odds of a beginning are enough."""
    runs = groupby(stretch, key=lambda place: parts[place].argmax() == 1 + PARTS.index("value"))
    values = [list(run) for is_value, run in runs if is_value]
    likeliest = (max(range(one[-1] + 2, other[0] + 1), key=lambda at: begins[at]) for one, other in pairwise(values))
    starts = [place for place in likeliest if begins[place] >= BEGINS_BETWEEN_VALUES]
    return [list(range(start, end)) for start, end in pairwise([stretch[0], *starts, stretch[-1] + 1])]


def _joined(tagged: list[Tagged]) -> list[Tagged]:
    """Merge each stretch that has no value into its neighbour, unless either is an act or an instruction."""
    whole = tagged[:1]
    for one in tagged[1:]:
        last = whole[-1]
        pieces = [piece for piece in (last, one) if not piece.part("value")]
        if pieces and {last.kind, one.kind} <= set(ClaimKind) - {ClaimKind.INSTRUCTION}:
            main = last if pieces[-1] is one else one
            flags = main.flags | ((last.flags | one.flags) & {"change", "fix"})
            whole[-1] = replace(main, span=Span(last.span.start, one.span.end), flags=flags)
        else:
            whole.append(one)
    return whole


def _tagged(text: str, tokens: Tokens, heads: dict[str, Vector], places: list[int], odds: float) -> Tagged:
    """Read one stretch's kind, attribute, flags and parts. What concerns it as a whole is averaged over its tokens."""
    mean = {name: softmax(logits[places]).mean(axis=0) for name, logits in heads.items()}
    runs = [(part, list(run)) for part, run in groupby(places, key=lambda place: int(heads["part"][place].argmax()))]
    kind = KINDS[int(mean["kind"].argmax())]
    return Tagged(
        span=_covering(text, tokens, places),
        kind=kind,
        attribute=ATTRIBUTES[int(mean["attribute"].argmax())],
        flags=frozenset(flag for flag in FLAGS if mean[flag][1] > 0.5),
        parts=tuple((PARTS[part - 1], _covering(text, tokens, run)) for part, run in runs if part),
        odds=odds * float(mean["kind"].max()) if kind in tuple(Act) else odds,
    )


def _covering(text: str, tokens: Tokens, places: list[int]) -> Span:
    """Return the span from the first token to the last, widened to whole words."""
    spans = [span for place in places if (span := tokens[place])]
    start, end = trimmed(text, spans[0].start, spans[-1].end)
    while 0 < start < end and _is_in_a_word(text[start - 1]) and _is_in_a_word(text[start]):
        start -= 1
    while start < end < len(text) and _is_in_a_word(text[end - 1]) and _is_in_a_word(text[end]):
        end += 1
    return Span(start, end)


def _is_in_a_word(character: str) -> bool:
    """Whether a character is a letter or digit of a script that has spaces. Chinese shows no end to a word."""
    return character.isalnum() and character < "\u2e80"
