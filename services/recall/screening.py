"""Dropping the candidates that do not belong in the prompt, whatever the budget. No database is involved."""

from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from layers.core.models import State
from layers.core.policy import Policy, Threshold
from layers.episodic.message_parts import call_in
from layers.episodic.models import EpisodeKind
from layers.language.entities import find_entities, ids_in
from layers.language.lexicon import fold
from layers.language.noise import is_only_stack_frames
from layers.language.queries import Intent
from layers.language.restatements import words_of
from layers.language.sentences import Count, is_question, sentences
from layers.language.statements.grammar import has_negation
from layers.language.terms import canonical
from layers.semantic.models import Card
from layers.working.models import Role
from services.recall import fading, odds
from services.recall.always_loaded import IN_BRIEF, Ground
from services.recall.query import Query
from services.recall.ranking import Candidate, CandidateDecision, CandidateOutcome
from services.recall.records import Record
from services.recall.request import Ask

# Cards that hold this share of their episode's characters leave nothing of it worth its tokens.
MOST_OF_IT = 0.7
# The share of its words that a reply may add, such as "noted" or "from now on", and still be an echo.
MOST_NEW_IN_AN_ECHO = 0.6


def screen(
    ask: Ask,
    query: Query | None,
    candidates: Sequence[Candidate],
    *,
    of_any: float,
    withheld: Mapping[UUID, CandidateOutcome],
    asleep: Collection[UUID],
    policy: Policy,
    count: Count,
) -> dict[UUID, CandidateDecision]:
    """Decide which candidates are dropped, and why.

    `of_any` are the odds that any memory helps. Each step sees only what the steps before it have left.
    """
    dropped: dict[UUID, CandidateDecision] = {}

    def left() -> list[Candidate]:
        return [one for one in candidates if one.record.id not in dropped]

    def drop(outcome: CandidateOutcome, because_of: Mapping[UUID, UUID | None]) -> None:
        for one in left():
            if (pk := one.record.id) in because_of:
                dropped[pk] = CandidateDecision(one, outcome, because_of=because_of[pk])

    for one in candidates:
        barred = withheld.get(one.record.id) or _barred(one, ask, query, policy, is_asleep=one.record.id in asleep)
        if (
            decision := CandidateDecision(one, barred)
            if barred
            else _too_unlikely(one, of_any, policy.threshold, count)
        ):
            dropped[one.record.id] = decision
    if query and not query.asks_for_many:
        drop(CandidateOutcome.LOOK_ALIKE, dict.fromkeys(_look_alikes(candidates, query)))
    if query and policy.fading.enabled:
        drop(CandidateOutcome.MASKED, dict.fromkeys(fading.masked(left(), ask.heard, policy, query)))
    drop(CandidateOutcome.DUPLICATE, calls_beside_results(left()))
    if query and Intent.ASSISTANT_SAID not in query.intent:
        drop(CandidateOutcome.DUPLICATE, echoes(left()))
    drop(CandidateOutcome.COVERED, covered(left()))
    drop(CandidateOutcome.DUPLICATE, duplicates(left()))
    return dropped


def _barred(
    candidate: Candidate, ask: Ask, query: Query | None, policy: Policy, *, is_asleep: bool
) -> CandidateOutcome | None:
    """Return the reason why a candidate must not load however well it scores, if there is one."""
    record = candidate.record
    if ask.brief and candidate.ground in IN_BRIEF:  # it must not change with the conversation
        return None
    if record.id in ask.in_window:
        return CandidateOutcome.IN_WINDOW
    if query and is_asleep and not candidate.is_asked_for(query, policy, policy.forgetting.wake_relevance):
        return CandidateOutcome.FORGOTTEN
    if _is_echo(record, ask):
        return CandidateOutcome.ECHO
    if record.outdated and not (ask.as_of or ask.include_archived or (query and query.looks_back)):
        # What has only run out, such as a past plan, still answers a question of fact.
        return CandidateOutcome.OUTDATED if candidate.is_stale or not (query and query.asks) else None
    return None


def _too_unlikely(candidate: Candidate, of_any: float, limits: Threshold, count: Count) -> CandidateDecision | None:
    """Return the decision to drop a candidate whose odds are too low for its length, or that says nothing."""
    if candidate.ground:
        return None
    if of_any < limits.silent_below or candidate.odds < limits.least_odds:
        return CandidateDecision(candidate, CandidateOutcome.BELOW_THRESHOLD)
    if candidate.odds < odds.needed(limits.least_odds, tokens := count(candidate.record.text)):
        return CandidateDecision(candidate, CandidateOutcome.BELOW_THRESHOLD, tokens)
    says_nothing = candidate.is_pleasantry or is_only_stack_frames(candidate.record.text)
    return CandidateDecision(candidate, CandidateOutcome.SAYS_NOTHING) if says_nothing else None


def _look_alikes(candidates: Sequence[Candidate], query: Query) -> list[UUID]:
    """Find the candidates about another id of a series than the query's.

    A question about an unknown id gets nothing.
    """
    if not (ids := ids_in(query.text)):
        return []
    # What replaces or disputes a card is no look-alike of it.
    free = (one for one in candidates if "replaces" not in one.contributions and one.record.state != State.DISPUTED)
    others = [one.record for one in free if not one.ground and not any(its.is_in(one.record.text) for its in ids)]
    alike = [record.id for record in others if any(its.has_sibling_in(record.text) for its in ids)]
    is_unknown = not any(its.is_in(one.record.text) for its in ids for one in candidates)
    return [record.id for record in others] if alike and is_unknown and query.asks else alike


def _is_echo(record: Record, ask: Ask) -> bool:
    """Whether a memory is the very message being answered, as when an agent posts before it recalls."""
    here = [source["conversation_id"] == ask.conversation_id for source in record.sources]
    return bool(here) and all(here) and record.state != State.DISPUTED and fold(record.text) in fold(ask.query)


# --- Candidates that say what another already says


def duplicates(wanted: Sequence[Candidate]) -> dict[UUID, UUID]:
    """Map each repeat to the one that stays: the same words by the same speaker about the same day.

    "I ran today", said on two days, is two events.

    The latest stays: it may follow, and so overrule, something else that was said in between.
    """
    first: dict[tuple[object, ...], UUID] = {}
    found = {}
    for candidate in sorted(wanted, key=lambda one: (bool(one.ground), one.record.at), reverse=True):
        record, around = candidate.record, tuple(companion.text for companion in candidate.companions)
        key = (record.layer, canonical(record.text), record.speaker, record.happened_on, around)
        if first.setdefault(key, record.id) != record.id:
            found[record.id] = first[key]
    return found


def covered(wanted: Sequence[Candidate]) -> dict[UUID, UUID]:
    """Of a card and its source episode, map the one that gives way to the one that stays."""
    cards_of: dict[str, list[Candidate]] = {}
    for card in wanted:
        for episode_id in card.record.card["episodes"] if card.record.card else []:
            cards_of.setdefault(episode_id, []).append(card)
    found: dict[UUID, UUID] = {}
    for episode in wanted:
        if not (cards := cards_of.get(str(episode.record.id))):
            continue
        if _says_more(episode, cards):
            for card in (one for one in cards if one.ground is not Ground.INTRODUCTION):
                found.setdefault(card.record.id, episode.record.id)
        else:
            found[episode.record.id] = cards[0].record.id
    return {pk: found.get(other, other) for pk, other in found.items()}


def calls_beside_results(wanted: Sequence[Candidate]) -> dict[UUID, UUID]:
    """Map each tool call to its result if that is a candidate too, since a result begins with its call."""
    records = [candidate.record for candidate in wanted]
    results = {call_in(one.text): one.id for one in records if one.kind == EpisodeKind.OBSERVATION}
    calls = (one.record for one in wanted if one.record.kind == EpisodeKind.ACTION and not one.ground)
    return {call.id: results[call.text] for call in calls if call.text in results}


def echoes(wanted: Sequence[Candidate]) -> dict[UUID, UUID]:
    """Map each reply of the assistant that mostly says back a statement of the same conversation to that statement."""
    replies = [one.record for one in wanted if one.record.role == Role.ASSISTANT and not one.ground]
    stated = [one.record for one in wanted if one.record.card or one.record.role == Role.USER]
    found = {}
    for reply in (one for one in replies if one.kind == EpisodeKind.CONVERSATION):
        where = {source["conversation_id"] for source in reply.sources}
        for fact in stated:
            is_before = fact.at <= reply.at and any(source["conversation_id"] in where for source in fact.sources)
            if is_before and _says_back(reply.text, fact.text):
                found[reply.id] = fact.id
    return found


def _says_back(reply: str, said: str) -> bool:
    """Whether a reply only repeats what was said.

    An answer to a question does not, and nor does a reply that adds a figure, a name or a denial.
    """
    words = words_of(reply)
    new = words - words_of(said)
    if len(new) > MOST_NEW_IN_AN_ECHO * len(words) or any(map(str.isdigit, "".join(new))):
        return False
    adds_a_name = any(words_of(name) & new for name in find_entities(reply))
    return not (adds_a_name or has_negation(reply) > has_negation(said) or any(map(is_question, sentences(said))))


def said_once(ranked: Sequence[Candidate]) -> list[Candidate]:
    """Drop whichever ranks lower of a card and its source episode, if the better one holds its words."""
    kept: list[Candidate] = []
    for candidate in ranked:
        if not any(_has_words_of(better.record, candidate.record) for better in kept):
            kept.append(candidate)
    return kept


def _has_words_of(better: Record, other: Record) -> bool:
    """Whether the better of a card and its source episode says most of what the other does."""
    if better.card and str(other.id) in better.card["episodes"]:
        return len(better.text) >= MOST_OF_IT * len(other.text)
    return bool(other.card and other.state == State.ACTIVE and other.card["episodes"] == [str(better.id)])


def _says_more(episode: Candidate, cards: list[Candidate]) -> bool:
    """Whether an episode should load in place of its cards: it fits better, and lacks no mark or promise of theirs."""
    if episode.ground is Ground.PINNED:
        return not any(card.record.state == State.DISPUTED for card in cards)
    if all(card.record.card and card.record.card["ending"] == Card.Ending.PAST for card in cards):
        return True  # "I used to live in Bergen" is still true, though its card has ended
    if episode.record.outdated or any(
        card.record.state == State.DISPUTED
        or card.ground not in (None, Ground.DOMAIN, Ground.OVERVIEW, Ground.INTRODUCTION)
        for card in cards
    ):
        return False
    held = sum(len(card.record.text) for card in cards)
    return held < MOST_OF_IT * len(episode.record.text) and episode.score > max(card.score for card in cards)
