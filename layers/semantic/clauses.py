"""The clauses of a user's sentences. The reader tells where one fact ends and the next begins.

That takes some milliseconds for each sentence with a joint, so ask only about those in which a statement may stand.
"""

import re
from collections.abc import Collection

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.language import joints
from layers.language.cutting import key_of
from layers.language.recent import recent
from layers.language.restatements import has_any, words_of
from layers.language.sentences import sentences
from layers.language.statements.voice import Voice
from layers.semantic.rereading import WHO_IS_MEANT

# Below what a card needs, since a fact that is missed here is cut out with its neighbour.
LEAST_ODDS = 0.25
# For a clause that bore a card out without sharing a word with it.
LEAST_COSINE = 0.4
_BECAUSE = re.compile(r",? because (?=(?:I|my)\b)|[,，]?是?因为(?=我)", re.I)


@recent
def clauses(sentence: str) -> tuple[str, ...]:
    """Each part that tells or asks something by itself, with the subject that it leaves unsaid."""
    if not joints.has_joint(sentence):
        return (sentence,)
    (begun,) = inference.reader().start([(sentence, Voice(sentence, (), ""), "")])
    facts = [joints.Fact(as_said(claim.text), claim.value) for claim in begun.reading(LEAST_ODDS).claims]
    return tuple(joints.split(sentence, facts))


def as_said(card: str) -> str:
    """A card's text without the name that it gives to a "she"."""
    meant = WHO_IS_MEANT.fullmatch(card)
    return meant["said"] if meant else card


def every_clause(text: str) -> list[str]:
    return [clause for sentence in sentences(text) for clause in clauses(sentence)]


def has_reason(sentence: str) -> bool:
    return _BECAUSE.search(sentence) is not None


def clauses_and_reasons(sentence: str) -> tuple[str, ...]:
    """Its clauses, with "I have asthma" apart from "I quit because I have asthma", though the two make one card."""
    return tuple(part for clause in clauses(sentence) for part in _BECAUSE.split(clause) if part.strip())


def clauses_stating(
    wordings: Collection[str], text: str, embeddings: Embeddings, *, others: Collection[str] = ()
) -> list[str]:
    """The clauses in which a text that bears a card out does so. `others` are the texts of the user's other cards."""
    every = every_clause(text)
    own = {key_of(clause) for one in wordings for clause in every_clause(as_said(one))}
    free = [one for one in every if not _is_anothers(key_of(one), own, others)]
    gists = [gist for one in wordings if (gist := words_of(one))]
    found = [one for one in free if key_of(one) in own or has_any(one, gists)]
    if found or len(every) == 1:  # a lone "Yes" needs no word of the card's
        return found or free
    return _likest(wordings, free, embeddings)


def _is_anothers(clause: str, own: Collection[str], others: Collection[str]) -> bool:
    """Whether another card's words make up more of it than this card's do."""
    longest = max((len(key) for key in own if key in clause), default=0)
    keys = (key_of(as_said(one)) for one in others)
    return any(key in clause and len(key) > max(longest, len(clause) / 2) for key in keys)


def _likest(wordings: Collection[str], candidates: list[str], embeddings: Embeddings) -> list[str]:
    """The one that says it in other words, if any does."""
    words, vectors = words_of(" ".join(wordings)), embeddings.of(list(wordings))
    scores = {}
    for clause, vector in zip(candidates, embeddings.of(candidates), strict=True):
        shared = len(words & words_of(clause))
        cosine = max((float(vector @ one) for one in vectors), default=0)
        if shared or cosine >= LEAST_COSINE:
            scores[clause] = cosine + shared / max(len(words), 1)
    return [max(scores, key=scores.__getitem__)] if scores else []
