"""Dropping the candidates that do not belong in the prompt, whatever the budget. No database is involved."""

from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from layers.core.models import State
from layers.core.policy import Policy, Threshold
from layers.language.cues import fold
from layers.language.ids import ids_in
from layers.language.noise import is_only_stack_frames
from layers.language.queries import Intent
from layers.language.splitting import Count
from layers.recall import fading, odds, repeats
from layers.recall.asks import Ask
from layers.recall.outcomes import Decision, Outcome
from layers.recall.query import Query
from layers.recall.ranking import Candidate
from layers.recall.records import Record
from layers.recall.standing import IN_BRIEF


def screen(
    ask: Ask,
    query: Query | None,
    candidates: Sequence[Candidate],
    *,
    of_any: float,
    withheld: Mapping[UUID, Outcome],
    asleep: Collection[UUID],
    policy: Policy,
    count: Count,
) -> dict[UUID, Decision]:
    """Return those that are dropped. `of_any` are the odds that any memory helps. Each step sees what is left."""
    dropped: dict[UUID, Decision] = {}

    def left() -> list[Candidate]:
        return [one for one in candidates if one.record.id not in dropped]

    def drop(outcome: Outcome, because_of: Mapping[UUID, UUID | None]) -> None:
        for one in left():
            if (pk := one.record.id) in because_of:
                dropped[pk] = Decision(one, outcome, because_of=because_of[pk])

    for one in candidates:
        barred = withheld.get(one.record.id) or _barred(one, ask, query, policy, is_asleep=one.record.id in asleep)
        if decision := Decision(one, barred) if barred else _unworthy(one, of_any, policy.threshold, count):
            dropped[one.record.id] = decision
    if query and not query.asks_for_many:
        drop(Outcome.LOOK_ALIKE, dict.fromkeys(_look_alikes(candidates, query)))
    if query and policy.fading.enabled:
        drop(Outcome.MASKED, dict.fromkeys(fading.masked(left(), ask.heard, policy, query)))
    drop(Outcome.DUPLICATE, repeats.calls_beside_results(left()))
    if query and Intent.ASSISTANT_SAID not in query.intent:
        drop(Outcome.DUPLICATE, repeats.echoes(left()))
    drop(Outcome.COVERED, repeats.covered(left()))
    drop(Outcome.DUPLICATE, repeats.duplicates(left()))
    return dropped


def _barred(candidate: Candidate, ask: Ask, query: Query | None, policy: Policy, *, is_asleep: bool) -> Outcome | None:
    record = candidate.record
    if ask.brief and candidate.ground in IN_BRIEF:  # it must not change with the conversation
        return None
    if record.id in ask.in_window:
        return Outcome.IN_WINDOW
    if query and is_asleep and not candidate.is_asked_for(query, policy, policy.forgetting.wake_relevance):
        return Outcome.FORGOTTEN
    if _is_echo(record, ask):
        return Outcome.ECHO
    if record.outdated and not (ask.as_of or ask.include_archived or (query and query.looks_back)):
        # What has only run out, such as a past plan, still answers a question of fact.
        return Outcome.OUTDATED if candidate.is_stale or not (query and query.asks) else None
    return None


def _unworthy(candidate: Candidate, of_any: float, limits: Threshold, count: Count) -> Decision | None:
    if candidate.ground:
        return None
    if of_any < limits.silent_below or candidate.odds < limits.least_odds:
        return Decision(candidate, Outcome.BELOW_THRESHOLD)
    if candidate.odds < odds.needed(limits.least_odds, tokens := count(candidate.record.text)):
        return Decision(candidate, Outcome.BELOW_THRESHOLD, tokens)
    says_nothing = candidate.is_pleasantry or is_only_stack_frames(candidate.record.text)
    return Decision(candidate, Outcome.SAYS_NOTHING) if says_nothing else None


def _look_alikes(candidates: Sequence[Candidate], query: Query) -> list[UUID]:
    """Those about another id of a series than the query's. A question about an id that nobody knows gets nothing."""
    if not (ids := ids_in(query.text)):
        return []
    # What replaces or disputes a card is no look-alike of it.
    free = (one for one in candidates if "replaces" not in one.contributions and one.record.state != State.DISPUTED)
    others = [one.record for one in free if not one.ground and not any(its.is_in(one.record.text) for its in ids)]
    alike = [record.id for record in others if any(its.has_sibling_in(record.text) for its in ids)]
    is_unknown = not any(its.is_in(one.record.text) for its in ids for one in candidates)
    return [record.id for record in others] if alike and is_unknown and query.asks else alike


def _is_echo(record: Record, ask: Ask) -> bool:
    """An agent that posts before it recalls would otherwise be handed the very message that it is answering."""
    here = [source["conversation_id"] == ask.conversation_id for source in record.sources]
    return bool(here) and all(here) and record.state != State.DISPUTED and fold(record.text) in fold(ask.query)
