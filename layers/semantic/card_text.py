"""Reading the text of a single card or sentence into its claims and clauses."""

import re
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, time, timezone
from typing import Any

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.language.dates import first_period_in
from layers.language.lexicon import has_chinese, recent
from layers.language.restatements import has_any, key_of, words_of
from layers.language.sentences import is_question, sentences
from layers.language.statements.claim import ANSWERED, Claim
from layers.language.statements.clauses import KnownFact, has_joint, split
from layers.language.statements.own_words import Voice
from layers.language.statements.subjects import referent_named
from layers.semantic import statements
from layers.semantic.entities import World
from layers.semantic.models import BY_KEY, Card, CardKind

# --- The sentence of a card whose value an app wrote by key


def sentence_for(attribute: str, key: str, value: str, *, many: bool) -> str:
    """Word a value that an app wrote by key as a card's sentence."""
    name = key if has_chinese(key) else attribute
    if has_chinese(name):
        return f"{name}：{value}" if many else f"我的{name}是{value}。"
    return f"{name[0].upper()}{name[1:]}: {value}" if many else f"My {name} is {value.removesuffix('.')}."


def value_in(text: str, card: Card) -> str | None:
    """Return the value in a new text for a card that was written by key, if it is worded as such cards are."""
    for many in (True, False):
        opening, _, closing = sentence_for(card.attribute, card.details[BY_KEY], "\0", many=many).partition("\0")
        if text[: len(opening)].lower() == opening.lower():
            return text[len(opening) :].removesuffix(closing).strip()
    return None


# --- Reading a text that is to be one card

WHO_IS_MEANT = re.compile(r"\((?P<who>[^()]{1,100})\) (?P<said>.+)")


def claim_in(text: str) -> Claim:
    """Read a text as one claim, because an app wrote it or a person corrected it.

    Several facts, or one about the past, fill no attribute: a change to one would take the others with it.
    """
    question, _, answer = text.partition(ANSWERED)
    question, said = (question, answer) if answer and is_question(question) else ("", text)
    meant = WHO_IS_MEANT.fullmatch(said)
    claims = inference.reader().claims_in(meant["said"] if meant else said, before=question)
    if len(claims) != 1 or claims[0].past:
        return Claim(text, value=text, kind=claims[0].kind if claims else "")
    about = (*referent_named(meant["who"]), *claims[0].about) if meant else claims[0].about
    return replace(claims[0], text=text, about=about, value=claims[0].value or text, amends=False)


def read_card_text(card: Card, text: str) -> dict[str, Any]:
    """File a user's card under what its new text says, unsaved. Return the changes that follow for its memory."""
    memory = card.memory
    if BY_KEY in card.details:  # it stays under its key, and its value is not read for an end
        before, claim = Claim(memory.text), _by_key(card, text)
        changes: dict[str, Any] = {}
    else:
        before = claim_in(memory.text)
        claim, changes = _with_kind_and_end(card, before, claim_in(text))
    file_under(card, claim, is_about_the_same=(before.about, before.mentions) == (claim.about, claim.mentions))
    changes["happened_on"], changes["happened_until"] = first_period_in(text, memory.said_on)
    return changes


def _by_key(card: Card, text: str) -> Claim:
    read = claim_in(text)
    value = value_in(text, card)
    if not value and read.attribute == card.attribute:
        return Claim(text, attribute=card.attribute, value=read.value, stance=read.stance)
    return Claim(text, attribute=card.attribute, value=value or text)


def _with_kind_and_end(card: Card, before: Claim, claim: Claim) -> tuple[Claim, dict[str, Any]]:
    """Return a corrected card's claim, and the changes to its memory's kind and end.

    Those change only where its words do, since an app may have given both outright.
    """
    memory = card.memory
    at = datetime.combine(memory.said_on, time(12), timezone(card.utc_offset))
    is_another_kind = claim.kind not in ("", before.kind) and memory.kind != CardKind.INSTRUCTION
    _, _, old_end = statements.timed(before, memory.kind, at)
    claim, kind, end = statements.timed(claim, claim.kind if is_another_kind else memory.kind, at)
    changes: dict[str, Any] = {"kind": kind} if is_another_kind or end != old_end else {}
    if end != old_end and not card.ending:
        changes["valid_until"] = end
    return claim, changes


def file_under(card: Card, claim: Claim, *, is_about_the_same: bool) -> None:
    """Give a card the claim's attribute, value and entity, unsaved, and store its relations.

    Who "my manager" was then cannot be looked up now, so the same words keep their entity.
    """
    memory = card.memory
    world = World(memory.workspace_id, memory.end_user_id)
    speaker = world.speaker("" if memory.speaker == "user" else memory.speaker)
    card.attribute, card.value, card.stance, card.context = claim.attribute, claim.value, claim.stance, claim.context
    card.marker = ""
    if is_about_the_same:
        card.relations.filter(implied=False).delete()
        world.link(card, replace(claim, mentions=()), speaker, [])
        return
    if card.is_encrypted:
        if about_id := world.stand_in(speaker, claim.about):
            card.entity, card.about = (speaker, "") if about_id == speaker.pk else (None, str(about_id))
        return
    entity, edges = world.resolve(speaker, claim.about)
    card.relations.all().delete()
    card.entity = entity or card.entity
    world.link(card, claim, speaker, edges)


# --- The clauses of a user's sentences

# Below what a card needs, since a fact that is missed here is cut out with its neighbour.
LEAST_ODDS = 0.25
# For a clause that bore a card out without sharing a word with it.
LEAST_COSINE = 0.4
_BECAUSE = re.compile(r",? because (?=(?:I|my)\b)|[,，]?是?因为(?=我)", re.I)


@recent
def clauses(sentence: str) -> tuple[str, ...]:
    """Split a sentence into the parts that tell or ask something by themselves, each with its unsaid subject.

    The reader takes some milliseconds for a sentence with a joint, so ask only about those in which a statement may
    stand.
    """
    if not has_joint(sentence):
        return (sentence,)
    (begun,) = inference.reader().start([(sentence, Voice(sentence, (), ""), "")])
    facts = [KnownFact(as_said(claim.text), claim.value) for claim in begun.reading(LEAST_ODDS).claims]
    return tuple(split(sentence, facts))


def as_said(card: str) -> str:
    """Return a card's text without the name that it gives to a "she"."""
    meant = WHO_IS_MEANT.fullmatch(card)
    return meant["said"] if meant else card


def every_clause(text: str) -> list[str]:
    return [clause for sentence in sentences(text) for clause in clauses(sentence)]


def has_reason(sentence: str) -> bool:
    return _BECAUSE.search(sentence) is not None


def clauses_and_reasons(sentence: str) -> tuple[str, ...]:
    """Split a sentence into clauses, with "I have asthma" apart from "I quit because I have asthma"."""
    return tuple(part for clause in clauses(sentence) for part in _BECAUSE.split(clause) if part.strip())


def clauses_stating(
    wordings: Collection[str], text: str, embeddings: Embeddings, *, others: Collection[str] = ()
) -> list[str]:
    """Return the clauses in which a text that bears a card out does so.

    `others` are the texts of the user's other cards.
    """
    every = every_clause(text)
    own = {key_of(clause) for one in wordings for clause in every_clause(as_said(one))}
    free = [one for one in every if not _is_anothers(key_of(one), own, others)]
    gists = [gist for one in wordings if (gist := words_of(one))]
    found = [one for one in free if key_of(one) in own or has_any(one, gists)]
    if found or len(every) == 1:  # a lone "Yes" needs no word of the card's
        return found or free
    return _most_alike(wordings, free, embeddings)


def _is_anothers(clause: str, own: Collection[str], others: Collection[str]) -> bool:
    """Whether another card's words make up more of it than this card's do."""
    longest = max((len(key) for key in own if key in clause), default=0)
    keys = (key_of(as_said(one)) for one in others)
    return any(key in clause and len(key) > max(longest, len(clause) / 2) for key in keys)


def _most_alike(wordings: Collection[str], candidates: list[str], embeddings: Embeddings) -> list[str]:
    """Return the candidate that says it in other words, if any does."""
    words, vectors = words_of(" ".join(wordings)), embeddings.of(list(wordings))
    scores = {}
    for clause, vector in zip(candidates, embeddings.of(candidates), strict=True):
        shared = len(words & words_of(clause))
        cosine = max((float(vector @ one) for one in vectors), default=0)
        if shared or cosine >= LEAST_COSINE:
            scores[clause] = cosine + shared / max(len(words), 1)
    return [max(scores, key=scores.__getitem__)] if scores else []
