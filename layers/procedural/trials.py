"""Crediting runs to the arms that their recalls were in, and acting on a canary's verdict."""

from django.db.models import Count, Q

from layers.core.errors import AlreadyDecided
from layers.core.models import ReviewItem, Trace
from layers.procedural import inbox
from layers.procedural.canary import Comparison, Tally, Verdict
from layers.procedural.models import Arm, Credit, Run, Skill
from layers.procedural.moves import make_way, move

WITHDRAWN = "withdrawn"


def credit(run: Run, *, actor: str) -> None:
    """Call it under the workspace's lock. Of the runs that name one recall, the first counts."""
    if run.trace is None or run.trace.origin != Trace.Origin.API:
        return
    for entry in run.trace.skills:
        if skill := Skill.objects.filter(workspace=run.workspace_id, pk=entry["id"]).first():
            fields = {"run": run, "arm": entry["arm"], "trial": entry["trial"]}
            Credit.objects.get_or_create(skill=skill, turn=run.trace.pk, defaults=fields)
            if skill.state == Skill.State.CANARY:
                _act_on_verdict(skill, actor)


def tally(skill: Skill, arm: str) -> Tally:
    """Of the latest trial, or of all the time that it was active."""
    credits = skill.credits.filter(arm=arm) if arm == Arm.ACTIVE else skill.credits.filter(arm=arm, trial=skill.trial)
    won = Count("pk", filter=Q(run__outcome=Run.Outcome.SUCCESS))
    by_user = credits.values("run__subject").annotate(runs=Count("pk"), won=won)
    return Tally.of(by_user.values_list("runs", "won"))


def compare(skill: Skill) -> Comparison:
    return Comparison(tally(skill, Arm.CANARY), tally(skill, Arm.CONTROL))


def _act_on_verdict(skill: Skill, actor: str) -> None:
    verdict = compare(skill).verdict
    if verdict is Verdict.WORSE:
        try:
            make_way(skill, actor=actor)
        except AlreadyDecided:  # a person's newer version holds its place in the queue
            move(skill, Skill.State.RETIRED, actor=actor, reason=WITHDRAWN)
        else:
            move(skill, Skill.State.CANDIDATE, actor=actor, reason=WITHDRAWN)
    elif verdict is not Verdict.BETTER:
        inbox.close_item(inbox.PROMOTION, skill, actor=actor)
    elif not _was_suggested(skill):
        inbox.open_item(inbox.PROMOTION, skill)


def _was_suggested(skill: Skill) -> bool:
    """And is still open, or was turned down since the canary's share was last set."""
    since = skill.transitions.latest("pk").created_at
    standing = Q(state=ReviewItem.State.OPEN) | Q(state=ReviewItem.State.DECIDED, decided_at__gte=since)
    return inbox.items_of(skill).filter(standing, kind=inbox.PROMOTION).exists()
