"""Releasing a skill: candidate > canary > active > retired, or rejected. Only a person moves one forward."""

from enum import StrEnum

from django.db import transaction
from django.db.models import Count, Q
from django.utils.translation import gettext

from layers.core import audit
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.models import ReviewItem, Trace
from layers.procedural import skills
from layers.procedural.canary import ArmComparison, CanaryVerdict, Tally
from layers.procedural.models import Arm, Credit, Run, Skill
from layers.procedural.skills import make_way, move, read_under_lock

State = Skill.State
DEFAULT_PERCENT = 10


class ReleaseDecision(StrEnum):
    """A reviewer's decision on a skill, as a review item records it."""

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
    skills.close_item(skills.CANDIDATE, skill, actor=actor, decision=ReleaseDecision.APPROVE, reason=reason)
    if canary_percent == 100:
        _activate(skill, actor, reason)
    else:
        skill.trial += skill.state == State.CANDIDATE
        move(skill, State.CANARY, actor=actor, reason=reason, percent=canary_percent)


@transaction.atomic
def promote(*, skill: Skill, actor: str, reason: str = "") -> None:
    """Make a canary active for everyone, and retire the version that it replaces."""
    _expect(skill, State.CANARY)
    _activate(skill, actor, reason)


@transaction.atomic
def reject(*, skill: Skill, actor: str, reason: str = "", revision: int | None = None) -> None:
    """Turn down a candidate or a canary."""
    _expect(skill, State.CANDIDATE, State.CANARY, revision=revision)
    skills.close_item(skills.CANDIDATE, skill, actor=actor, decision=ReleaseDecision.REJECT, reason=reason)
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
    skills.close_item(skills.PROMOTION, skill, actor=actor, decision=ReleaseDecision.KEEP, reason=reason)
    audit.record(workspace_id=skill.workspace_id, actor=actor, action="skill.keep_testing", target=skill)


def _activate(skill: Skill, actor: str, reason: str) -> None:
    if live := skill.versions().filter(state=State.ACTIVE).first():
        move(live, State.RETIRED, actor=actor, reason="replaced")
    skill.replaced = live
    skills.close_item(skills.PROMOTION, skill, actor=actor, decision=ReleaseDecision.PROMOTE, reason=reason)
    move(skill, State.ACTIVE, actor=actor, reason=reason, percent=100)


def _step_down(skill: Skill, state: str, actor: str, reason: str) -> None:
    """Take a skill out of service, and restore the version that it replaced, if any."""
    earlier = skill.replaced if skill.state == State.ACTIVE else None
    skill.replaced = None
    move(skill, state, actor=actor, reason=reason)
    if earlier and earlier.state == State.RETIRED:
        move(earlier, State.ACTIVE, actor=actor, reason="restored", percent=100)


def _expect(skill: Skill, *states: State, revision: int | None = None) -> None:
    """Lock and reload a skill. Raise `AlreadyDecided` unless it is in one of these states, at this revision."""
    read_under_lock(skill, revision)
    if skill.state not in states:
        words = gettext("This skill's state is “%(state)s”, and that takes one of: %(states)s.")
        labels = ", ".join(str(state.label) for state in states)
        raise AlreadyDecided(words % {"state": skill.get_state_display(), "states": labels})


# --- Crediting runs to their arms, and acting on a canary's verdict

WITHDRAWN = "withdrawn"


def credit(run: Run, *, actor: str) -> None:
    """Count a run for each skill that matched in its recall, in that skill's arm. Call it under the workspace's lock.

    Of the runs that name one recall, the first counts.
    """
    if run.trace is None or run.trace.origin != Trace.Origin.API:
        return
    for entry in run.trace.skills:
        if skill := Skill.objects.filter(workspace=run.workspace_id, pk=entry["id"]).first():
            fields = {"run": run, "arm": entry["arm"], "trial": entry["trial"]}
            Credit.objects.get_or_create(skill=skill, turn=run.trace.pk, defaults=fields)
            if skill.state == Skill.State.CANARY:
                _act_on_verdict(skill, actor)


def tally(skill: Skill, arm: str) -> Tally:
    """Count an arm's runs: those of the latest trial or, for the active arm, all of them."""
    credits = skill.credits.filter(arm=arm) if arm == Arm.ACTIVE else skill.credits.filter(arm=arm, trial=skill.trial)
    won = Count("pk", filter=Q(run__outcome=Run.Outcome.SUCCESS))
    by_user = credits.values("run__end_user").annotate(runs=Count("pk"), won=won)
    return Tally.of(by_user.values_list("runs", "won"))


def compare(skill: Skill) -> ArmComparison:
    return ArmComparison(tally(skill, Arm.CANARY), tally(skill, Arm.CONTROL))


def _act_on_verdict(skill: Skill, actor: str) -> None:
    """Withdraw a canary that does worse than its control, and suggest promoting one that does better."""
    verdict = compare(skill).verdict
    if verdict is CanaryVerdict.WORSE:
        try:
            make_way(skill, actor=actor)
        except AlreadyDecided:  # a person's newer version holds its place in the queue
            move(skill, Skill.State.RETIRED, actor=actor, reason=WITHDRAWN)
        else:
            move(skill, Skill.State.CANDIDATE, actor=actor, reason=WITHDRAWN)
    elif verdict is not CanaryVerdict.BETTER:
        skills.close_item(skills.PROMOTION, skill, actor=actor)
    elif not _was_suggested(skill):
        skills.open_item(skills.PROMOTION, skill)


def _was_suggested(skill: Skill) -> bool:
    """Whether a suggestion to promote it is still open, or was turned down since its share was last set."""
    since = skill.transitions.latest("pk").created_at
    standing = Q(state=ReviewItem.State.OPEN) | Q(state=ReviewItem.State.DECIDED, decided_at__gte=since)
    return skills.items_of(skill).filter(standing, kind=skills.PROMOTION).exists()
