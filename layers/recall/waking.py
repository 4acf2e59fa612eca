"""Bringing back the forgotten memories that an agent's recall has chosen."""

from collections.abc import Callable
from dataclasses import replace
from uuid import UUID

from layers.core import dormancy
from layers.core.models import State, Subject
from layers.core.workspaces import lock_owner
from layers.recall.ranking import Candidate
from layers.recall.records import current_records
from layers.recall.selection import Outcome, Selection


def awake(
    subject: Subject, candidates: list[Candidate], selection: Selection, choose: Callable[[list[Candidate]], Selection]
) -> Selection:
    """A woken memory loses its mark and takes fewer tokens, so the choice is made again, and may reach another."""
    tried: set[UUID] = set()
    while asleep := _chosen_asleep(selection) - tried:
        lock_owner(subject.workspace_id, subject.pk)
        dormancy.wake_asked_for(asleep, actor="recall")
        tried |= asleep
        woken = current_records(subject.workspace_id, list(asleep))
        candidates = [replace(one, record=woken.get(one.record.id, one.record)) for one in candidates]
        selection = choose(candidates)
    return selection


def _chosen_asleep(selection: Selection) -> set[UUID]:
    """A card and its episode say one thing, so both wake whichever of them loads."""
    loaded = {record.id for record in selection.loaded}
    return {
        record.id
        for one in selection.decisions
        if (record := one.candidate.record).state == State.ARCHIVED
        and (record.id in loaded or (one.outcome is Outcome.COVERED and one.because_of in loaded))
    }
