"""The two kinds of item about a skill: a candidate to release, and a canary to promote."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.forms import BaseForm
from django.utils.translation import gettext_lazy as _

from dashboard.review.kinds import ReviewChoice, ReviewKind, register
from dashboard.skills import page
from dashboard.skills.edits import ContentForm, ShareForm
from layers.core import reviews
from layers.core.errors import AlreadyDecided
from layers.core.models import ReviewItem
from layers.core.workspaces import lock_owner
from layers.procedural import release, skills
from layers.procedural.release import ReleaseDecision
from layers.procedural.skills import edit_skill

APPROVE = ReviewChoice(
    ReleaseDecision.APPROVE,
    "a",
    _("Approve"),
    _("A share of users gets it as a canary, and their runs are compared with the others'."),
    _("Approved"),
    dialog="console/review/skills/approve.html",
)
AMEND = ReviewChoice(
    "amend",
    "e",
    _("Edit and approve"),
    _("Your wording is released in its place."),
    _("Approved"),
    dialog="console/review/skills/amend.html",
)
REJECT = ReviewChoice(
    ReleaseDecision.REJECT,
    "d",
    _("Reject"),
    _("No agent gets it. It returns only with much new evidence."),
    _("Rejected"),
)
PROMOTE = ReviewChoice(
    ReleaseDecision.PROMOTE,
    "p",
    _("Promote"),
    _("Every user gets this version, and the one that is active now is retired."),
    _("Promoted"),
)
KEEP = ReviewChoice(
    ReleaseDecision.KEEP,
    "t",
    _("Keep testing"),
    _("It stays a canary, and this is not suggested again until its share is changed."),
    _("Kept as a canary"),
)
CANNOT_UNDO = _("This can no longer be undone here. Use the skill's own page.")


class AmendmentForm(ContentForm, ShareForm):
    """A skill's new wording, and the share of users that gets it."""


class SkillKind(ReviewKind):
    """What the kinds of item that are about a skill share."""

    summary_template = "console/review/skills/summary.html"
    afterwards = _("Nothing is left to decide. The skill can be changed on its own page.")
    stylesheets = ("sections", "memory", "skill")
    related = ("memory__skill",)

    def offered(self, item: ReviewItem) -> list[ReviewChoice]:
        return list(self.choices) if item.state == ReviewItem.State.OPEN else []

    @transaction.atomic
    def decide(
        self, *, item: ReviewItem, choice: ReviewChoice, actor: str, reason: str, given: Mapping[str, Any]
    ) -> None:
        _lock_and_reread(item)
        skill = item.memory.skill
        if choice is AMEND:
            edit_skill(skill=skill, content=given["content"], actor=actor, reason=reason)
        if choice in (APPROVE, AMEND):
            release.approve(skill=skill, canary_percent=given["canary_percent"], actor=actor, reason=reason)
        else:
            service = {REJECT: release.reject, PROMOTE: release.promote, KEEP: release.keep_testing}[choice]
            service(skill=skill, actor=actor, reason=reason)
        item.refresh_from_db()


@register
class CandidateReview(SkillKind):
    """A skill that no agent gets until a person approves it."""

    name = skills.CANDIDATE
    label = _("Skill candidate")
    question = _("Should agents follow this skill?")
    choices = (APPROVE, AMEND, REJECT)
    template = "console/review/skills/candidate.html"
    evidence_template = "console/review/skills/evidence.html"

    def context(self, item: ReviewItem) -> dict[str, Any]:
        return page.standing_of(item.memory.skill) | page.evidence_for(item.memory.skill)

    def form_for(self, item: ReviewItem, choice: ReviewChoice, data: Any) -> BaseForm:
        form = ShareForm(data)
        if choice is AMEND:
            form = AmendmentForm(data, start=item.memory.skill.content, prefix=choice.value)
        share = form.fields["canary_percent"].widget
        share.attrs |= {"data-enter-presses": f"confirm-{choice.value}", "autofocus": choice is APPROVE}
        return form

    def can_undo(self, item: ReviewItem) -> bool:
        """Whether the decision is still the last thing that happened to the skill."""
        moves = item.memory.skill.transitions
        return item.decided_at is not None and moves.filter(created_at__gte=item.decided_at).count() == 1

    @transaction.atomic
    def undo(self, *, item: ReviewItem, actor: str) -> None:
        _lock_and_reread(item)
        if not self.can_undo(item):
            raise AlreadyDecided(str(CANNOT_UNDO))
        release.reopen(skill=item.memory.skill, actor=actor, reason="undone")
        item.refresh_from_db()


@register
class Promotion(SkillKind):
    """A canary that could become active for every user."""

    name = skills.PROMOTION
    label = _("Promotion")
    question = _("Should every user get this skill?")
    choices = (PROMOTE, KEEP)
    template = "console/review/skills/promotion.html"
    evidence_template = "console/review/skills/words.html"

    def context(self, item: ReviewItem) -> dict[str, Any]:
        return page.standing_of(item.memory.skill)

    def can_undo(self, item: ReviewItem) -> bool:
        return False

    def undo(self, *, item: ReviewItem, actor: str) -> None:
        raise AlreadyDecided(str(CANNOT_UNDO))


def _lock_and_reread(item: ReviewItem) -> None:
    """Lock the workspace's skills and read the item again, which refuses a second reviewer."""
    lock_owner(item.workspace_id, None)
    reviews.read_again(item)
