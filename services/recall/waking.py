"""Bringing back the forgotten memories that an agent has asked for. To a caller, none of them reads as archived."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from uuid import UUID

from layers.core import memories
from layers.core.models import EndUser, Forgotten, State
from layers.core.policy import Policy
from layers.core.workspaces import lock_owner
from services.recall.ranking import Candidate, CandidateDecision, CandidateOutcome, Measured
from services.recall.records import Record, current_records


def as_awake(records: Iterable[Record]) -> list[Record]:
    """Return the records, with each that the sweep has put to sleep reading as active. Nothing is stored."""
    records = list(records)
    archived = [record.id for record in records if record.state == State.ARCHIVED]
    asleep = set(Forgotten.objects.filter(pk__in=archived).values_list("pk", flat=True)) if archived else set()
    return [replace(record, state=State.ACTIVE) if record.id in asleep else record for record in records]


def shown_awake(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Do as `as_awake` does, for candidates."""
    records = as_awake(candidate.record for candidate in candidates)
    pairs = zip(candidates, records, strict=True)
    return [one if record is one.record else replace(one, record=record) for one, record in pairs]


def wake_results(
    results: Sequence[Candidate], *, ranked: Sequence[Candidate], measured: Measured, policy: Policy
) -> list[Candidate]:
    """Wake those of a search's results that its query asks for, and return them all, none reading as archived.

    A result that would not clear a recall's threshold only pads out the list, and sleeps on. `ranked` is what `rank`
    gave. Call it within a transaction.
    """
    query, least = measured.query, policy.forgetting.wake_relevance
    given = {one.record.id for one in results}
    least_odds = policy.threshold.least_odds if measured.odds >= policy.threshold.silent_below else math.inf
    likely = (one for one in ranked if one.ground or one.odds >= least_odds)
    asked = [one for one in likely if one.is_asked_for(query, policy, least)]
    found = [one.record for one in asked if one.record.id in given]
    # A card and its episode say one thing, so both wake whichever of them is the result.
    asleep = [one.record for one in asked if one.record.state == State.ARCHIVED]
    due = [record.id for record in asleep if any(_say_one_thing(record, other) for other in found)]
    scope = measured.scope
    # It locks the owner as `lock_owner` does, but a search may meet a user who has just been erased.
    if (
        due
        and scope.end_user_id
        and EndUser.objects.select_for_update(no_key=True).filter(pk=scope.end_user_id).exists()
    ):
        memories.wake_asked_for(due, actor="search")
        results = _with_records(results, current_records(scope.workspace_id, due))
    return shown_awake(results)


def wake_loaded(
    end_user: EndUser, decisions: Sequence[CandidateDecision], asleep: Collection[UUID]
) -> list[CandidateDecision]:
    """Wake the sleeping memories that load, and return the decisions with their new versions.

    A card and its episode wake together.
    """
    loaded = {one.candidate.record.id for one in decisions if one.outcome is CandidateOutcome.LOADED}
    covered = {
        one.candidate.record.id
        for one in decisions
        if one.outcome is CandidateOutcome.COVERED and one.because_of in loaded
    }
    if not (due := (loaded | covered).intersection(asleep)):
        return list(decisions)
    lock_owner(end_user.workspace_id, end_user.pk)
    memories.wake_asked_for(due, actor="recall")
    woken = _with_records([one.candidate for one in decisions], current_records(end_user.workspace_id, list(due)))
    return [replace(one, candidate=candidate) for one, candidate in zip(decisions, woken, strict=True)]


def _with_records(candidates: Sequence[Candidate], fresh: dict[UUID, Record]) -> list[Candidate]:
    return [replace(one, record=fresh.get(one.record.id, one.record)) for one in candidates]


def _say_one_thing(one: Record, other: Record) -> bool:
    """Whether the two are one memory, or a card and its source episode."""
    return one.id == other.id or str(one.id) in _episodes_of(other) or str(other.id) in _episodes_of(one)


def _episodes_of(record: Record) -> Collection[str]:
    episodes: Collection[str] = record.card["episodes"] if record.card else ()
    return episodes
