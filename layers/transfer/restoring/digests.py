"""A sealed text's digest is keyed to one user of one hub, so it is worked out again for its new owner."""

from difflib import get_close_matches

from layers.core.embeddings import text_digest
from layers.core.models.sealing import keyed
from layers.evaluation.asking import Manner
from layers.evaluation.golden import question_digest
from layers.evaluation.models import GoldenQuestion
from layers.language.sentences import sentences
from layers.semantic.models import Evidence
from layers.working.models import Message
from layers.working.posting import content_digest


def key_again(row: object) -> None:
    match row:
        case Message(is_sealed=True):
            row.digest = keyed(content_digest(row, None), row.subject_id)
        case GoldenQuestion(is_sealed=True):
            digest = question_digest(row.query, Manner.model_validate(row.asked))
            row.digest = str(keyed(int(digest, 16), row.subject_id))
        case Evidence() if row.card.is_sealed or (row.episode and row.episode.is_sealed):
            row.digest = keyed(text_digest(_words_of(row)), row.card.subject_id)


def _words_of(evidence: Evidence) -> str:
    """The card's first words if its episode has them, and else the sentence that is most like them."""
    first = evidence.card.memory.revisions.earliest("version").text
    if evidence.episode is None or first in evidence.episode.text:
        return first
    return next(iter(get_close_matches(first, sentences(evidence.episode.text), n=1, cutoff=0)), first)
