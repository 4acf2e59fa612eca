"""What the pages about one version of a skill show."""

from typing import Any

from django.db.models import QuerySet

from dashboard.links import list_url
from dashboard.skills import alignment, procedure, verdicts
from dashboard.skills.reach import reach_of
from dashboard.skills.trial import side_of, trial_of, was_withdrawn
from layers.core.models import ReviewItem, Trace
from layers.core.policy import policy_of
from layers.procedural import inbox, trials
from layers.procedural.models import Arm, Run, Skill, Transition

SHOWN_TURNS = 5


def standing_of(skill: Skill) -> dict[str, Any]:
    """Its words and its trial, and the versions of it that are out."""
    others = {one.state: one for one in _versions(skill).filter(state__in=Skill.RELEASED).exclude(pk=skill.pk)}
    live = others.get(Skill.State.ACTIVE) or others.get(Skill.State.CANARY)
    return {
        "skill": skill,
        "content": skill.content,
        "steps": procedure.steps_of(skill),
        "from_live": live and procedure.difference(skill, live),
        "other_canary": others.get(Skill.State.CANARY),
        "trial": trial_of(skill),
        "withdrawn": was_withdrawn(skill),
    }


def evidence_for(skill: Skill) -> dict[str, Any]:
    rules, record = policy_of(skill.workspace).skills, verdicts.record_of(skill)
    reach = reach_of(skill, rules)
    # The tasks that a later version matches have mostly gone the earlier one's way.
    overreaches = skill.version == 1 and 2 * len(reach.strays) > len(reach.hits)
    return {
        "record": record,
        "failures": record.runs - record.successes,
        "finding": verdicts.of_record(record, rules, overreaches=overreaches),
        "aligned": alignment.rows_of(skill, rules),
        "reach": reach,
        "runs_url": list_url(Run, skill.workspace_id, skill=skill.pk),
        "matched_url": list_url(Run, skill.workspace_id, matched=skill.pk),
        "strayed_url": list_url(Run, skill.workspace_id, strayed=skill.pk),
    }


def career_of(skill: Skill) -> dict[str, Any]:
    """Its family's versions and history, and its own use."""
    versions = list(_versions(skill))
    changes = [
        before and procedure.difference(one, before) for before, one in zip([None, *versions], versions, strict=False)
    ]
    moves = Transition.objects.filter(skill__in=versions).select_related("skill")
    turns = Trace.objects.filter(workspace=skill.workspace_id, loaded__contains=[skill.pk], origin=Trace.Origin.API)
    # No index covers `loaded`, so the turns are searched only as far back as they can have loaded it.
    turns = turns.filter(created_at__gte=skill.created_at) if hasattr(skill.memory, "usage") else turns.none()
    return {
        "versions": list(zip(versions, changes, strict=True))[::-1],
        "open_versions": [one for one in versions if one.state not in Skill.CLOSED and one != skill],
        "history": moves.order_by("-pk"),
        "waiting_item": inbox.items_of(skill).filter(state=ReviewItem.State.OPEN).first(),
        "while_active": side_of(skill, Arm.ACTIVE, trials.tally(skill, Arm.ACTIVE)),
        "turns": turns.only("query", "created_at").order_by("-created_at")[:SHOWN_TURNS],
        "turns_url": list_url(Trace, skill.workspace_id, memory=skill.pk, origin=Trace.Origin.API),
    }


def _versions(skill: Skill) -> QuerySet[Skill]:
    return skill.versions().select_related("memory")
