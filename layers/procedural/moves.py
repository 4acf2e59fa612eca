"""A change of a skill's state, with its history, memory and review items. The caller holds the workspace's lock."""

from django.utils.translation import gettext

from layers.core import audit
from layers.core.errors import AlreadyDecided
from layers.core.memories import revise_memory
from layers.core.models import State as MemoryState
from layers.core.remarks import guarded_reason
from layers.procedural import inbox
from layers.procedural.models import Skill, Transition

State = Skill.State


def move(skill: Skill, state: str, *, actor: str, reason: str, percent: int = 0, by_person: bool = True) -> None:
    skill.state, skill.canary_percent, skill.curated = state, percent, skill.curated or by_person
    skill.closed_with = skill.successes if state in Skill.CLOSED else 0
    skill.save()
    reason = guarded_reason(reason, skill.workspace)
    Transition.objects.create(skill=skill, state=state, canary_percent=percent, actor=actor, reason=reason)
    audit.record(workspace_id=skill.workspace_id, actor=actor, action=f"skill.{state}", target=skill, percent=percent)
    served = MemoryState.ACTIVE if state in Skill.RELEASED else MemoryState.ARCHIVED
    if skill.memory.state != served:
        revise_memory(memory=skill.memory, actor=actor, reason=reason or state, state=served)
    if state == State.CANDIDATE:
        inbox.open_item(inbox.CANDIDATE, skill)
    else:
        inbox.close_item(inbox.CANDIDATE, skill, actor=actor)
    if state != State.CANARY:
        inbox.close_item(inbox.PROMOTION, skill, actor=actor)


def lapse(skill: Skill, *, actor: str) -> None:
    """Take back a candidate of mining's own."""
    move(skill, State.RETIRED, actor=actor, reason="lapsed", by_person=False)


def make_way(skill: Skill, *, actor: str) -> None:
    """One version waits for review at a time. A proposal of mining's gives way, and a person's does not."""
    if waiting := skill.versions().filter(state=State.CANDIDATE).first():
        if waiting.curated:
            words = gettext("Version %(version)d of this skill is already waiting for review. Edit or reject that one.")
            raise AlreadyDecided(words % {"version": waiting.version})
        lapse(waiting, actor=actor)
