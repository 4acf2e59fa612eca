"""Finding the lasting statements in a user's own turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.models import Memory
from layers.language.domains import statement_domains
from layers.language.salience import confidence
from layers.language.sentences import sentence_spans
from layers.language.sifting import sift
from layers.language.statements.claim import SOMEONE, Claim, Marker, Referent
from layers.language.statements.directives import is_offhand
from layers.language.statements.endings import may_be_anothers
from layers.language.statements.gate import Verdict, asserted_sentences, judge
from layers.language.statements.parsing import parse
from layers.language.statements.pronouns import brings_in_another, with_person
from layers.language.statements.replies import read_reply, with_question
from layers.language.statements.subjects import person_in, with_referent
from layers.semantic import validity
from layers.semantic.models import Kind
from layers.semantic.statement import Statement
from layers.working.models import Message

SHORT_TURN = 100
# How many messages back a "she" may point.
PRONOUN_REACH = 2
# A sentence with a known shape needs this share of the usual probability. Tastes are often mere manners.
SHAPED_SHARE = {Kind.PREFERENCE.value: 0.4, Kind.PLAN.value: 0.1, Kind.DECISION.value: 0.1}
SHAPED_SHARE_OTHERWISE = 0.02


@dataclass(frozen=True)
class Turn:
    """An episode in a user's own words."""

    episode: Memory
    message: Message
    asked: str = ""
    """The question that it follows."""
    follows: str = ""
    """The end of the message before it, which no card may quote."""

    @property
    def at(self) -> datetime:
        return self.message.at.astimezone(timezone(self.message.utc_offset))


def find_statements(
    turns: Sequence[Turn], embeddings: Embeddings, *, least_probability: float, earlier: Sequence[Turn] = ()
) -> list[Statement]:
    """The slow half of learning, which belongs outside the transaction. `turns` are in the order of a conversation.

    The `earlier` ones are read only for whom they name.
    """
    read = [*earlier, *turns]
    sentences = [asserted_sentences(turn.episode.text, turn.asked) for turn in read]
    embeddings.start([sentence for found in sentences for sentence in found])
    found: list[tuple[Turn, Claim, str]] = []
    own = {turn.message.position for turn in read}
    for turn, asserted in zip(read, sentences, strict=True):
        last = _last_mentioned(found, turn, follows_own=turn.message.position - 1 in own)
        found += [(turn, claim, kind) for claim, kind in _claims(turn, asserted, last, embeddings, least_probability)]
    found = [one for one in found if one[0] not in earlier]
    embeddings.start([claim.text for _, claim, _ in found if not claim.amends])
    return [statement_of(turn, claim, kind, embeddings) for turn, claim, kind in found]


def domains_of(text: str, embeddings: Embeddings) -> list[str]:
    return statement_domains(text, embeddings.of([text])[0], inference.heads())


def kind_of(claim: Claim, verdict: Verdict) -> str:
    """A standing order may be worded like a taste: "I prefer short answers"."""
    return verdict.kind if verdict.kind == Kind.INSTRUCTION.value or not claim.kind else claim.kind


def statement_of(turn: Turn, claim: Claim, kind: str, embeddings: Embeddings) -> Statement:
    claim, kind, until = validity.timed(claim, kind, turn.at)
    return Statement(
        claim=claim,
        kind=kind,
        at=turn.at,
        said_on=turn.message.said_on,
        firmness=confidence(claim.text),
        domains=[] if claim.amends else domains_of(claim.text, embeddings),
        valid_until=until,
        speaker=turn.message.name,
        episode=turn.episode,
        message_id=turn.message.pk,
        agent_id=turn.message.agent_id,
        metadata=turn.message.metadata,
        sensitivity=turn.episode.sensitivity,
    )


def _last_mentioned(found: list[tuple[Turn, Claim, str]], turn: Turn, *, follows_own: bool) -> Referent:
    """Whom "she" would mean: the person whom the same speaker has just talked about, if no one has come up since."""
    for earlier, claim, _ in reversed(found[-2:]):
        back = turn.message.position - earlier.message.position
        near = earlier.message.conversation_id == turn.message.conversation_id and back <= PRONOUN_REACH
        near = near and (turn.episode.is_sealed or not earlier.episode.is_sealed)
        if near and earlier.message.name == turn.message.name:
            has_moved_on = back > 1 and (follows_own or brings_in_another(turn.follows, earlier.episode.text))
            return SOMEONE if has_moved_on else person_in(claim) or SOMEONE
    return SOMEONE


def _claims(
    turn: Turn, asserted: list[str], last: Referent, embeddings: Embeddings, least: float
) -> Iterator[tuple[Claim, str]]:
    text = turn.episode.text
    if turn.asked and (reply := read_reply(text, turn.asked)):
        yield reply, reply.kind
        return
    if amendment := _amendment(text):
        yield amendment, Kind.PLAN
        return
    for sentence in asserted:
        before = text.partition(sentence)[0]
        if is_offhand(sentence) and (turn.asked or sift(before).said):
            continue
        meant = with_person(sentence, last)
        verdict = judge(meant, embeddings.of([meant])[0], inference.heads(), turn.asked)
        # An earlier sentence is read all the same, for whom a later "she" would mean.
        if verdict.probability < least * SHAPED_SHARE_OTHERWISE and sentence is asserted[-1]:
            return
        for claim in parse(sentence, before=before, last_mentioned=last):
            claim, last = with_referent(claim, last), person_in(claim) or last
            if (
                claim.amends
                or may_be_anothers(claim, turn.follows)
                or verdict.probability < least * _share_needed(claim)
            ):
                continue
            if (verdict.needs_question and not claim.kind) or (turn.asked and claim.about == SOMEONE):
                claim = replace(claim, text=with_question(turn.asked, claim.text))
            yield _as_it_stands_now(claim), kind_of(claim, verdict)


def _share_needed(claim: Claim) -> float:
    if not claim.kind:
        return 1
    return SHAPED_SHARE_OTHERWISE if claim.reworded else SHAPED_SHARE.get(claim.kind, SHAPED_SHARE_OTHERWISE)


def _amendment(text: str) -> Claim | None:
    """It is no statement by itself, so the gate is not asked: it counts only if it fits a card."""
    if len(text) > SHORT_TURN:
        return None
    last = sentence_spans(text)[-1]
    return next((claim for claim in parse(last.of(text), before=text[: last.start]) if claim.amends), None)


def _as_it_stands_now(claim: Claim) -> Claim:
    """ "I used to like opera" is a present fact about a taste."""
    if claim.past and claim.attribute in ("likes", "prefers", "does"):
        return replace(claim, past=False, stance=-claim.stance, marker=Marker.CHANGE)
    return claim if claim.kind else replace(claim, past=False)
