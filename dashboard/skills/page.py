"""What the pages about one version of a skill show."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from django.db.models import QuerySet
from django.utils.html import format_html_join
from django.utils.translation import gettext

from dashboard.display import list_url
from dashboard.memories.details import marked_diff
from dashboard.skills import evidence
from dashboard.skills.evidence import reach_of, side_of, trial_of, was_withdrawn
from layers.core.models import ReviewItem, Trace
from layers.core.policy import policy_of
from layers.procedural import release, skills
from layers.procedural.content import ArgumentSource, PlannedStep
from layers.procedural.models import Arm, Run, Skill, Transition

SHOWN_TURNS = 5


_STEP = re.compile(r"\d+\. ([^(]+)\(")


@dataclass(frozen=True)
class Supply:
    """The arguments of a step that come from one place."""

    origin: str
    label: str
    arguments: list[str]


@dataclass(frozen=True)
class SkillDifference:
    other: Skill
    words: str
    """Empty if an agent is told the same by both."""


def standing_of(skill: Skill) -> dict[str, Any]:
    """The context for a skill's words and trial, and for its other versions that agents get."""
    others = {one.state: one for one in _versions(skill).filter(state__in=Skill.RELEASED).exclude(pk=skill.pk)}
    live = others.get(Skill.State.ACTIVE) or others.get(Skill.State.CANARY)
    return {
        "skill": skill,
        "content": skill.content,
        "steps": steps_of(skill),
        "from_live": live and difference(skill, live),
        "other_canary": others.get(Skill.State.CANARY),
        "trial": trial_of(skill),
        "withdrawn": was_withdrawn(skill),
    }


def evidence_for(skill: Skill) -> dict[str, Any]:
    """The context for the runs behind a skill, and for the tasks that it would reach."""
    rules, record = policy_of(skill.workspace).skills, evidence.record_of(skill)
    reach = reach_of(skill, rules)
    # The tasks that a later version matches have mostly gone the earlier one's way.
    overreaches = skill.version == 1 and 2 * len(reach.strays) > len(reach.hits)
    return {
        "record": record,
        "failures": record.runs - record.successes,
        "finding": evidence.of_record(record, rules, overreaches=overreaches),
        "aligned": evidence.rows_of(skill, rules),
        "reach": reach,
        "runs_url": list_url(Run, skill.workspace_id, skill=skill.pk),
        "matched_url": list_url(Run, skill.workspace_id, matched=skill.pk),
        "strayed_url": list_url(Run, skill.workspace_id, strayed=skill.pk),
    }


def history_of(skill: Skill) -> dict[str, Any]:
    """The context for the versions and history of a skill's family, and for its own use."""
    versions = list(_versions(skill))
    changes = [before and difference(one, before) for before, one in zip([None, *versions], versions, strict=False)]
    moves = Transition.objects.filter(skill__in=versions).select_related("skill")
    turns = Trace.objects.filter(workspace=skill.workspace_id, loaded__contains=[skill.pk], origin=Trace.Origin.API)
    # No index covers `loaded`, so the turns are searched only as far back as they can have loaded it.
    turns = turns.filter(created_at__gte=skill.created_at) if hasattr(skill.memory, "usage") else turns.none()
    return {
        "versions": list(zip(versions, changes, strict=True))[::-1],
        "open_versions": [one for one in versions if one.state not in Skill.CLOSED and one != skill],
        "history": moves.order_by("-pk"),
        "waiting_item": skills.items_of(skill).filter(state=ReviewItem.State.OPEN).first(),
        "while_active": side_of(skill, Arm.ACTIVE, release.tally(skill, Arm.ACTIVE)),
        "turns": turns.only("query", "created_at").order_by("-created_at")[:SHOWN_TURNS],
        "turns_url": list_url(Trace, skill.workspace_id, memory=skill.pk, origin=Trace.Origin.API),
    }


def steps_of(skill: Skill) -> list[tuple[PlannedStep, list[Supply]]]:
    """A skill's steps, each with its arguments grouped by where they come from."""
    return [(step, _supplies(step)) for step in skill.content.steps]


def difference(skill: Skill, other: Skill) -> SkillDifference:
    """How a skill's words differ from another version's."""
    before, after = other.memory.text, skill.memory.text
    return SkillDifference(other, "" if before == after else format_html_join("\n", "{}", zip(_marked(before, after))))


def _marked(before: str, after: str) -> Iterator[str]:
    """Mark the differences between two skills' texts, line by line.

    Steps are paired by their tools, so that a new one does not seem to change all those after it.
    """
    old, new = before.splitlines(), after.splitlines()
    keys = [[step[1] if (step := _STEP.match(line)) else line for line in lines] for lines in (old, new)]
    for change, old_start, old_end, start, end in SequenceMatcher(None, keys[0], keys[1]).get_opcodes():
        was, now = old[old_start:old_end], new[start:end]
        if change == "equal":
            yield from map(marked_diff, map(_renumbered, was, now), now)
        else:
            yield marked_diff("\n".join(was), "\n".join(now))


def _renumbered(line: str, like: str) -> str:
    """Give a step's line the number of `like`, so that a new number does not show as a change."""
    return f"{like.partition('.')[0]}.{line.partition('.')[2]}" if _STEP.match(line) and _STEP.match(like) else line


def _supplies(step: PlannedStep) -> list[Supply]:
    supplies: dict[str, Supply] = {}
    for name, value in sorted(step.arguments.items()):
        source = step.sources.get(name)
        label = _source_label(source)
        written = name if value == f"{{{name}}}" else f"{name} = {json.dumps(value, ensure_ascii=False)}"
        if source and source.field not in ("", name):
            written = f"{written} ← {source.field}"
        supplies.setdefault(label, Supply(source.origin if source else "fixed", label, [])).arguments.append(written)
    return list(supplies.values())


def _source_label(source: ArgumentSource | None) -> str:
    if source is None:
        return gettext("Fixed")
    if source.origin == "step":
        return gettext("From step %(number)s") % {"number": source.step}
    return gettext("From the user") if source.origin == "user" else gettext("Worked out by the agent")


def _versions(skill: Skill) -> QuerySet[Skill]:
    return skill.versions().select_related("memory")
