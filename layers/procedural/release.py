"""Moving a skill along: candidate > canary > active > retired, or rejected. Only a person moves one forward."""

from enum import StrEnum

from django.db import transaction
from django.utils.translation import gettext

from layers.core import audit
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.procedural import inbox
from layers.procedural.models import Skill
from layers.procedural.moves import make_way, move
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
    make_way(skill, actor=actor)
    _step_down(skill, State.CANDIDATE, actor, reason)


@transaction.atomic
def keep_testing(*, skill: Skill, actor: str, reason: str = "") -> None:
    """Turn down the suggestion to promote a canary. It is not made again until its share is changed."""
    _expect(skill, State.CANARY)
    inbox.close_item(inbox.PROMOTION, skill, actor=actor, decision=Decision.KEEP, reason=reason)
    audit.record(workspace_id=skill.workspace_id, actor=actor, action="skill.keep_testing", target=skill)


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
