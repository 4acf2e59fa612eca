"""The reader, a model that finds the claims and requests in a message, given what came before. training/ makes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from layers.language import model_cache
from layers.language.lexicon import narrow
from layers.language.runtime import PendingVector, Runtime
from layers.language.sentences import Span
from layers.language.statements import tags
from layers.language.statements.claim import SOMEONE, Act, Claim, ClaimKind, Reading, ReadSentence, Referent, Request
from layers.language.statements.clauses import has_joint
from layers.language.statements.filing import claims_of, filed, rejoined, sentence_of
from layers.language.statements.grammar import phrase
from layers.language.statements.own_words import Voice
from layers.language.statements.tags import Tagged
from layers.language.tokens import SentencePieceTokenizer
from layers.language.traits import Trait, read_traits

# A claim with this share of the usual odds is still shown to the judge, since it may end or confirm a card.
SHARE_FOR_THE_JUDGE = 0.15
# "I think I'm allergic to celery" is too costly to miss.
SHARE_FOR_AN_ALLERGY = 0.2
# "I love how he writes" and "No, and stop asking" are nothing by themselves, but their cards quote the question.
SHARE_FOR_AN_ANSWER = 0.2
# A card that ends by itself costs little, and without it "only soup this week" would stay current.
SHARE_WITH_AN_END = 0.5
# With fewer characters beside the claim, as in "Am I diabetic?", the claim is what is asked.
SHORTEST_QUESTION = 8


@dataclass(frozen=True)
class PendingReading:
    """A message that the model is working on."""

    text: str
    voice: Voice
    tokens: tags.Tokens
    logits: PendingVector
    reader: "Reader"

    def reading(self, least: float, *, asked: str = "", last_mentioned: Referent = SOMEONE) -> Reading:
        """Wait for the model, and return what the message claims and requests.

        `least` are the odds that a sentence needs, and `asked` is a question that a card may quote.
        """
        sentences = tags.decode(self.voice.text, self.tokens, self.logits(), least * SHARE_FOR_THE_JUDGE)
        sentences = [self._reread_if_forgetting(one, least) for one in sentences] if len(sentences) > 1 else sentences
        own = [one for sentence in sentences for one in sentence.tagged if self._is_speakers_own(one)]
        acts = [one for one in own if one.kind in tuple(Act) and one.odds >= least]
        stated = rejoined(self.voice.text, [one for one in own if one.kind in tuple(ClaimKind)])
        claims = claims_of(self.voice.text, stated, asked=asked, last_mentioned=last_mentioned)
        return Reading(
            sentences=tuple(
                ReadSentence(span, odds, tuple(one.kind for one in tagged if one in own and one.odds >= least))
                for span, odds, tagged in sentences
            ),
            claims=tuple(
                replace(claim, only_ends=True) if one.odds < least * _share_for(one, claim.text, asked) else claim
                for claim, one in zip(claims, stated, strict=True)
            ),
            requests=tuple(map(self._request, acts)),
            speaker=self.voice.speaker,
        )

    def _reread_if_forgetting(self, sentence: tags.TaggedSentence, least: float) -> tags.TaggedSentence:
        """Read a request to forget again on its own, and take that reading if it is a plain statement.

        Such a request colours its neighbours, which may then be taken for requests too.
        """
        if not any(one.kind == Act.FORGET for one in sentence.tagged):
            return sentence
        alone = " " * sentence.span.start + sentence.span.of(self.voice.text)
        (begun,) = self.reader.start([(alone, Voice(alone, (), ""), "")])
        again = tags.decode(alone, begun.tokens, begun.logits(), least)
        is_a_statement = len(again) == 1 and {one.kind in tuple(ClaimKind) for one in again[0].tagged} == {True}
        return again[0] if is_a_statement else sentence

    def _is_speakers_own(self, tagged: Tagged) -> bool:
        """Whether a stretch is the speaker's own. A quotation is not, nor a question that tells nothing on the way."""
        if self.voice.is_quoted(tagged.span):
            return False
        text, span = self.voice.text, tagged.span
        sentence = sentence_of(text, tagged)
        if tagged.kind in (ClaimKind.INSTRUCTION, *Act) or text[sentence.end - 1] not in "?？":
            return True
        has_more = len(sentence.of(text)) - len(span.of(text)) >= SHORTEST_QUESTION
        is_own = has_more and Trait.FIRST_PERSON in read_traits(sentence.of(text))
        return is_own or has_joint(text[span.end : sentence.end])

    def _request(self, tagged: Tagged) -> Request:
        named = [span for part, span in tagged.parts if part == "value"]
        what = Span(named[0].start, named[-1].end).of(self.text) if named else ""
        return Request(Act(tagged.kind), tagged.span, what, tagged.odds)


def _share_for(claim: Tagged, words: str, asked: str) -> float:
    """Return the share of the usual odds that this claim needs to make a card."""
    if claim.attribute == "allergy":
        return SHARE_FOR_AN_ALLERGY
    if claim.kind == ClaimKind.STATE and phrase("passing").search(narrow(words)):
        return SHARE_WITH_AN_END
    is_an_answer = bool(asked) and "reply" in claim.flags and claim.kind in (ClaimKind.PREFERENCE, ClaimKind.CONSTRAINT)
    return SHARE_FOR_AN_ANSWER if is_an_answer else 1


class Reader:
    """Runs the reader's model on messages."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._tokenizer = SentencePieceTokenizer(folder / model_cache.SENTENCEPIECE, tags.MOST_TOKENS)
        self._runtime = Runtime(folder, threads)

    def start(self, messages: Sequence[tuple[str, Voice, str]]) -> list[PendingReading]:
        """Start reading messages in the background. Each is a text, its voice, and the words before it."""
        encoded = [tags.encode(self._tokenizer, voice.text, before) for _, voice, before in messages]
        coming = self._runtime.start([ids for ids, _ in encoded])
        return [
            PendingReading(text, voice, tokens, logits, self)
            for (text, voice, _), (_, tokens), logits in zip(messages, encoded, coming, strict=True)
        ]

    def claims_in(self, statement: str, before: str = "") -> list[Claim]:
        """Return the claims of a text that is known to be a statement, such as an app's, whatever its odds."""
        (begun,) = self.start([(statement, Voice(statement, (), ""), before)])
        sentences = tags.decode(statement, begun.tokens, begun.logits(), least=0)
        return [
            filed(statement, one) for sentence in sentences for one in sentence.tagged if one.kind in tuple(ClaimKind)
        ]
