from collections.abc import Callable
from typing import Any, ClassVar
from uuid import UUID

from django.db import transaction
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.reviews import LONGEST_REASON
from layers.procedural import release
from layers.procedural.content import Content
from layers.procedural.models import Skill
from layers.procedural.skills import edit_skill, read_under_lock, write_skill
from memoryhub.api.base import Route
from memoryhub.api.fields import Choice, Strict, Text
from memoryhub.api.paging import PageQuery, page_of, paged
from memoryhub.api.skill_shapes import ContentSerializer, SkillSerializer

SKILLS = Skill.objects.select_related("memory")


class SkillsQuery(PageQuery):
    state = Choice(Skill.State.choices, required=False)
    family = serializers.UUIDField(required=False, help_text="Only the versions of this skill.")


class NewSkillSerializer(ContentSerializer):
    after = serializers.UUIDField(
        required=False, help_text="Any version of the skill that this is the next version of."
    )


class ReasonSerializer(Strict):
    reason = Text(max_length=LONGEST_REASON, required=False, allow_blank=True, help_text="Kept in its history.")


class JudgementSerializer(ReasonSerializer):
    revision = serializers.IntegerField(required=False, help_text="If the skill is at another, the answer is a 409.")


class ApprovalSerializer(JudgementSerializer):
    canary_percent = serializers.IntegerField(
        min_value=1, max_value=100, default=release.DEFAULT_PERCENT, help_text="100 makes it active."
    )


class SkillEditSerializer(ContentSerializer, JudgementSerializer):
    name = Text(required=False)
    trigger = Text(required=False)


class Skills(Route):
    query_shape = SkillsQuery

    @extend_schema(
        summary="List skills", operation_id="skills_list", parameters=[SkillsQuery], responses=paged(SkillSerializer)
    )
    def get(self, request: Request) -> Response:
        """Every version, newest first."""
        asked = {name: self.parameters[name] for name in ("state", "family") if name in self.parameters}
        skills = SKILLS.filter(workspace=self.workspace, **asked).prefetch_related("transitions")
        page = page_of(skills, request, self.parameters, time="created_at")
        return page.response(SkillSerializer(page.rows, many=True).data)

    @extend_schema(summary="Write a skill", request=NewSkillSerializer, responses={201: SkillSerializer})
    def post(self, request: Request) -> Response:
        """Takes a reviewer's key. It arrives as a candidate."""
        self.require_reviewer("Writing a skill")
        given = self.body(NewSkillSerializer)
        after = self.find(SKILLS, given.pop("after")) if "after" in given else None
        skill = write_skill(workspace=self.workspace, content=Content.checked(given), after=after, actor=self.actor)
        return Response(SkillSerializer(skill).data, status=201)


class OneSkill(Route):
    @extend_schema(summary="Read a skill", responses=SkillSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(SkillSerializer(self.find(SKILLS, id)).data)

    @extend_schema(summary="Edit a candidate", request=SkillEditSerializer, responses=SkillSerializer)
    def patch(self, request: Request, id: UUID) -> Response:
        """Takes a reviewer's key. Mining then leaves it as it is."""
        skill = self.find(SKILLS, id)
        self.require_reviewer("Editing a skill")
        given = self.body(SkillEditSerializer)
        with transaction.atomic():
            read_under_lock(skill, given.pop("revision", None))
            reason = given.pop("reason", "")
            edit_skill(skill=skill, content=skill.content.changed(given), actor=self.actor, reason=reason)
        return Response(SkillSerializer(skill).data)


class Move(Route):
    """A reviewer's decision. In a state that does not allow it, the answer is a 409."""

    shape: ClassVar[type[Strict]]
    service: ClassVar[Callable[..., None]]

    def post(self, request: Request, id: UUID) -> Response:
        skill = self.find(SKILLS, id)
        self.require_reviewer("Releasing or withdrawing a skill")
        type(self).service(skill=skill, actor=self.actor, **self.body(self.shape))
        return Response(SkillSerializer(skill).data)


def _described(summary: str, shape: type[Strict]) -> Callable[[Any], Any]:
    return extend_schema_view(post=extend_schema(summary=summary, request=shape, responses=SkillSerializer))


@_described("Approve a candidate, or change a canary's share", ApprovalSerializer)
class Approve(Move):
    shape, service = ApprovalSerializer, release.approve


@_described("Reject a candidate or a canary", JudgementSerializer)
class Reject(Move):
    shape, service = JudgementSerializer, release.reject


@_described("Make a canary active", ReasonSerializer)
class Promote(Move):
    shape, service = ReasonSerializer, release.promote


@_described("Retire a released version, and restore the one before it", ReasonSerializer)
class Rollback(Move):
    shape, service = ReasonSerializer, release.rollback


@_described("Make a version a candidate again", ReasonSerializer)
class Reopen(Move):
    shape, service = ReasonSerializer, release.reopen
