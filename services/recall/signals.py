"""The named signals whose weighted sum is a memory's score. Each is a column of numbers, one for each candidate."""

from collections.abc import Mapping, Sequence

import numpy as np

from layers.core.models import Layer
from layers.core.passages import BY_ASSISTANT, IN_LONG_REPLY, SHORT_ANSWER
from layers.episodic.models import EpisodeKind
from layers.language.periods import Period
from layers.language.queries import Intent
from layers.language.traits import Trait
from services.recall.candidates import Pool
from services.recall.keyword_search import Floats, Ints, PassageRow, Scores, message_key
from services.recall.query import Query

# The mean cosine of a few memories says little, so it is blended with this many typical unrelated ones.
PRIOR_COSINE, PRIOR_MEMORIES = 0.15, 20
RECENCY_HALF_LIFE_DAYS = 30
FULL_USE = 5
# The meaning from which a message's neighbours' words count in full. In a list of facts they are about other things.
ON_SUBJECT = 0.1
# A word or two lies near any short query. Such an answer is relevant by its words, or by its question.
SHORT_ANSWER_SHARE = 0.5
# What the query's words add to the raw cosine in `relevance`.
COVERAGE_RELEVANCE = 0.4


def measure_signals(query: Query, pool: Pool) -> dict[str, Floats]:
    """Measure every signal for every candidate.

    docs/contributing.md says what else a new signal needs.
    """
    rows, nothing = pool.rows, np.zeros(len(pool.rows))
    threads, positions = _threads_and_positions(rows)
    messages = message_key(threads, positions)
    traits = np.array([row.traits for row in rows], dtype=np.int64)

    def having(trait: int) -> Floats:
        return (traits & int(trait) > 0).astype(np.float64)

    typical = (pool.mean_cosine * pool.memories + PRIOR_COSINE * PRIOR_MEMORIES) / (pool.memories + PRIOR_MEMORIES)
    meaning = np.array([_similarity(row) for row in rows]) - typical
    meaning_at, keywords_at = Scores.summed(messages, meaning).at, pool.words.messages.at
    coverage = pool.words.coverage.at(messages)
    on_subject = np.clip(meaning / ON_SUBJECT, 0, 1)
    answers = Scores.summed(messages, having(Trait.ENDS_IN_QUESTION)).at(messages - 1)
    asks_assistant = Intent.ASSISTANT_SAID in query.intent
    age = np.array([abs((query.at - row.at).total_seconds()) / 86_400 for row in rows])
    is_card = np.array([float(row.layer == Layer.SEMANTIC) for row in rows])
    outdated, asks_past = np.array([float(row.outdated) for row in rows]), Intent.PAST in query.intent
    need, is_task = np.array([row.need for row in rows]), query.wants.task
    of_conversation = Scores.highest(threads, meaning).at(threads)
    return {
        "meaning": meaning,
        "need": need,
        "keywords": keywords_at(messages),
        "coverage": coverage,
        "entities": pool.names.coverage.at(messages),
        "nearby_coverage": on_subject * (pool.words.coverage_around(messages) - coverage),
        "conversation_meaning": of_conversation,
        "conversation_keywords": pool.words.conversations.at(threads),
        "dates": np.array([float(_falls_in(row, query.periods)) for row in rows]) if query.periods else nothing,
        "speaker": np.array([float(row.speaker in query.speakers) for row in rows]),
        "preference": bool(query.intent & (Intent.ADVICE | Intent.TASTES)) * having(Trait.PREFERENCE),
        "time_word": (Intent.WHEN in query.intent) * having(Trait.TIME_WORD),
        "question_meaning": answers * meaning_at(messages - 1),
        "question_keywords": answers * keywords_at(messages - 1),
        "earlier_keywords": keywords_at(messages - 2),
        "next_meaning": meaning_at(messages + 1),
        "task_coverage": is_task * coverage,
        "task_conversation": is_task * of_conversation,
        "task_card": is_task * is_card,
        "call": np.array([float(row.kind == EpisodeKind.ACTION and row.thread > 0) for row in rows]),
        "first_person": having(Trait.FIRST_PERSON),
        "opening": (1 - is_card) / (1 + positions),
        "only_asks": having(Trait.ONLY_ASKS),
        "ends_in_question": having(Trait.ENDS_IN_QUESTION),
        "assistant": (not asks_assistant) * having(BY_ASSISTANT),
        "long_reply": (not asks_assistant) * having(IN_LONG_REPLY),
        "asks_assistant": asks_assistant * having(BY_ASSISTANT),
        "card": is_card,
        "overview": np.array([float(row.passage in pool.binding.overview) for row in rows]),
        "hop": np.array([float(row.passage in pool.binding.hops) for row in rows]),
        "widened": pool.implied.coverage.at(messages),
        "outdated": (not asks_past) * outdated,
        "past": asks_past * outdated,
        "recency": 0.5 ** (age / RECENCY_HALF_LIFE_DAYS),
        "importance": np.array([row.importance for row in rows]),
        "use": np.minimum([row.loads / FULL_USE for row in rows], 1.0),
        "last_conversation": np.array([_resumes(row, pool.resumed) for row in rows]) if pool.resumed else nothing,
    }


def relevance(pool: Pool, signals: Mapping[str, Floats]) -> Floats:
    """How near each candidate, or the question that it answers, is to the query's own words and meaning."""
    cosines = [row.best_cosine * (SHORT_ANSWER_SHARE if row.traits & SHORT_ANSWER else 1) for row in pool.rows]
    own = np.array(cosines) + COVERAGE_RELEVANCE * signals["coverage"]
    messages = message_key(*_threads_and_positions(pool.rows))
    return np.asarray(np.maximum(own, Scores.summed(messages, own * signals["ends_in_question"]).at(messages - 1)))


def _threads_and_positions(rows: Sequence[PassageRow]) -> tuple[Ints, Ints]:
    return np.array([row.thread for row in rows], np.int64), np.array([row.position for row in rows], np.int64)


def _similarity(row: PassageRow) -> float:
    return row.cosine if row.best_sentence is None else (row.cosine + row.best_sentence) / 2


def _falls_in(row: PassageRow, periods: Sequence[Period]) -> bool:
    first, last = row.happened_on or row.said_on, row.happened_until or row.said_on
    return any(p.first <= row.said_on <= p.last or (first <= p.last and last >= p.first) for p in periods)


def _resumes(row: PassageRow, resumed: list[int]) -> float:
    """Score a message of the resumed conversation: 1 for the last, down to a half for the earliest fetched."""
    return 1 - resumed.index(row.passage) / (2 * len(resumed)) if row.passage in resumed else 0.0
