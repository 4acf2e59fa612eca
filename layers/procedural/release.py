"""Moving a skill along: candidate > canary > active > retired, or rejected. Only a person moves one forward."""

from enum import StrEnum

from django.db import transaction
from django.utils.translation import gettext

from layers.core import audit
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.memories import revise_memory
from layers.core.models import State as MemoryState
from layers.procedural import inbox
from layers.procedural.models import Skill, Transition
from layers.procedural.skills import read_under_lock

State = Skill.State
DEFAULT_PERCENT = 10


class Decision(StrEnum):
    """As a review item records it."""

    APPROVE = "approve"
    REJECT = "reject"
    PROMOTE = "promote"
    KEEP = "keep"


@transaction.atomic
def approve(*, skill: Skill, canary_percent: int, actor: str, reason: str = "", revision: int | None = None) -> None:
    """Release a candidate, or change a canary's share. 100 makes either active."""
    if not 1 <= canary_percent <= 100:
        raise InvalidInput("canary_percent", gettext("Give a share from 1 to 100."))
    _expect(skill, State.CANDIDATE, State.CANARY, revision=revision)
    if running := skill.versions().filter(state=State.CANARY).exclude(pk=skill.pk).first():
        words = gettext("Version %(version)d of this skill is still a canary. Promote it or roll it back first.")
        raise AlreadyDecided(words % {"version": running.version})
    inbox.close_item(inbox.CANDIDATE, skill, actor=actor, decision=Decision.APPROVE, reason=reason)
    if canary_percent == 100:
        _activate(skill, actor, reason)
    else:
        skill.trial += skill.state == State.CANDIDATE
        move(skill, State.CANARY, actor=actor, reason=reason, percent=canary_percent)


@transaction.atomic
def promote(*, skill: Skill, actor: str, reason: str = "") -> None:
    _expect(skill, State.CANARY)
    _activate(skill, actor, reason)


@transaction.atomic
def reject(*, skill: Skill, actor: str, reason: str = "", revision: int | None = None) -> None:
    _expect(skill, State.CANDIDATE, State.CANARY, revision=revision)
    inbox.close_item(inbox.CANDIDATE, skill, actor=actor, decision=Decision.REJECT, reason=reason)
    move(skill, State.REJECTED, actor=actor, reason=reason)


@transaction.atomic
def rollback(*, skill: Skill, actor: str, reason: str = "") -> None:
    """Retire a released version. If it was active, the one that it replaced is active again."""
    _expect(skill, *Skill.RELEASED)
    _step_down(skill, State.RETIRED, actor, reason)


@transaction.atomic
def reopen(*, skill: Skill, actor: str, reason: str = "") -> None:
    """Make any version a candidate again, which undoes its approval or rejection."""
    _expect(skill, *Skill.RELEASED, *Skill.CLOSED)
    if waiting := skill.versions().filter(state=State.CANDIDATE).first():
        if waiting.curated:
            words = gettext("Version %(version)d of this skill is already waiting for review. Edit or reject that one.")
            raise AlreadyDecided(words % {"version": waiting.version})
        move(waiting, State.RETIRED, actor=actor, reason="lapsed", by_person=False)
    _step_down(skill, State.CANDIDATE, actor, reason)


@transaction.atomic
def keep_testing(*, skill: Skill, actor: str, reason: str = "") -> None:
    """Turn down the suggestion to promote a canary. It is not made again until its share is changed."""
    _expect(skill, State.CANARY)
    inbox.close_item(inbox.PROMOTION, skill, actor=actor, decision=Decision.KEEP, reason=reason)
    audit.record(workspace_id=skill.workspace_id, actor=actor, action="skill.keep_testing", target=skill)


def move(skill: Skill, state: str, *, actor: str, reason: str, percent: int = 0, by_person: bool = True) -> None:
    """Call it under the workspace's lock."""
    skill.state, skill.canary_percent, skill.curated = state, percent, skill.curated or by_person
    skill.closed_with = skill.successes if state in Skill.CLOSED else 0
    skill.save()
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


def _activate(skill: Skill, actor: str, reason: str) -> None:
    if live := skill.versions().filter(state=State.ACTIVE).first():
        move(live, State.RETIRED, actor=actor, reason="replaced")
    skill.replaced = live
    inbox.close_item(inbox.PROMOTION, skill, actor=actor, decision=Decision.PROMOTE, reason=reason)
    move(skill, State.ACTIVE, actor=actor, reason=reason, percent=100)


def _step_down(skill: Skill, state: str, actor: str, reason: str) -> None:
    earlier = skill.replaced if skill.state == State.ACTIVE else None
    skill.replaced = None
    move(skill, state, actor=actor, reason=reason)
    if earlier and earlier.state == State.RETIRED:
        move(earlier, State.ACTIVE, actor=actor, reason="restored", percent=100)


def _expect(skill: Skill, *states: State, revision: int | None = None) -> None:
    read_under_lock(skill, revision)
    if skill.state not in states:
        words = gettext("This skill's state is “%(state)s”, and that takes one of: %(states)s.")
        labels = ", ".join(str(state.label) for state in states)
        raise AlreadyDecided(words % {"state": skill.get_state_display(), "states": labels})
