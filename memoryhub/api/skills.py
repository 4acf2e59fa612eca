"""The routes that list, write, release, import and export skills."""

from collections.abc import Callable
from typing import Any, ClassVar
from uuid import UUID

from django.db import transaction
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.reviews import LONGEST_REASON
from layers.procedural import release
from layers.procedural.canary import ArmComparison, CanaryVerdict
from layers.procedural.content import SkillContent
from layers.procedural.models import Run, Skill, Transition
from layers.procedural.skill_file import slug_of
from layers.procedural.skill_folders import FILE_NAME, as_zip, import_upload
from layers.procedural.skills import edit_skill, read_under_lock, write_skill
from memoryhub.api.base import FileRoute, PageQuery, Route, page_of, paged
from memoryhub.api.fields import ListedChoice, Strict, Text, storable_json

SKILLS = Skill.objects.select_related("memory")


@extend_schema_field(OpenApiTypes.OBJECT)
class Object(serializers.Field[dict[str, Any], Any, dict[str, Any], Any]):
    """A JSON object, mended so that Postgres can store it."""

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Expected an object.")
        return dict(storable_json(data))

    def to_representation(self, value: dict[str, Any]) -> dict[str, Any]:
        return value


class SkillStepSerializer(Strict):
    tool = Text()
    arguments = Object(required=False, help_text="Placeholders such as `{order_id}`, or fixed values.")
    sources = Object(
        required=False,
        help_text="By argument: `{origin: user|step|agent, step, field}`. Steps count from 1; the default is `user`.",
    )
    note = Text(required=False, allow_blank=True)


class ContentSerializer(Strict):
    """`layers.procedural.content` checks the limits."""

    name = Text()
    trigger = Text(help_text="When to use it. A query is matched with its quoted examples, or else its sentences.")
    steps = SkillStepSerializer(many=True, required=False)
    parameters = Object(required=False, help_text="A JSON Schema. A placeholder that it leaves out is a string.")
    cautions = serializers.ListField(child=Text(), required=False)
    instructions = Text(required=False, allow_blank=True, help_text="Prose, beside the steps or in their place.")


class TallySerializer(serializers.Serializer[Any]):
    runs = serializers.IntegerField()
    successes = serializers.IntegerField()
    users = serializers.IntegerField()
    rate = serializers.FloatField(help_text="A user's many runs count for less than as many users' would.")
    interval = serializers.ListField(child=serializers.FloatField(), help_text="At 95%.")


class ComparisonSerializer(serializers.Serializer[ArmComparison]):
    canary = TallySerializer()
    control = TallySerializer()
    difference = serializers.FloatField()
    interval = serializers.ListField(child=serializers.FloatField(), help_text="The verdict is clear if 0 is outside.")
    verdict = ListedChoice([verdict.value for verdict in CanaryVerdict])


class TransitionSerializer(serializers.Serializer[Transition]):
    state = ListedChoice(Skill.State.choices)
    canary_percent = serializers.IntegerField()
    actor = serializers.CharField()
    reason = serializers.CharField()
    at = serializers.DateTimeField(source="created_at")


class SkillSerializer(serializers.Serializer[Any]):
    """One version of a skill. A recall gives it as a memory with the same id."""

    id = serializers.UUIDField(source="pk")
    family = serializers.UUIDField(help_text="The id of its first version.")
    version = serializers.IntegerField()
    revision = serializers.IntegerField(source="memory.version", help_text="It rises with every change.")
    state = ListedChoice(Skill.State.choices)
    canary_percent = serializers.IntegerField()
    origin = ListedChoice(Skill.Origin.choices)
    name = serializers.CharField()
    trigger = serializers.CharField(source="fields.trigger")
    steps = SkillStepSerializer(many=True, source="fields.steps")
    parameters = Object(source="fields.parameters")
    cautions = serializers.ListField(child=serializers.CharField(), source="fields.cautions")
    instructions = serializers.CharField(source="fields.instructions")
    text = serializers.CharField(source="memory.text", help_text="As an agent is given it.")
    successes = serializers.IntegerField(help_text="Of the runs that followed its path.")
    failures = serializers.IntegerField()
    run_ids = serializers.SerializerMethodField(help_text="The callers' ids of the successful runs.")
    trial = serializers.SerializerMethodField(help_text="Its latest canary against the control, if it has had one.")
    history = TransitionSerializer(many=True, source="transitions")
    created_at = serializers.DateTimeField()

    def get_run_ids(self, skill: Skill) -> list[str]:
        won = skill.runs().filter(outcome=Run.Outcome.SUCCESS)
        return list(won.order_by("pk").values_list("external_id", flat=True))

    @extend_schema_field(ComparisonSerializer(allow_null=True))
    def get_trial(self, skill: Skill) -> dict[str, Any] | None:
        return ComparisonSerializer(release.compare(skill)).data if skill.trial else None


class SkillsQuery(PageQuery):
    state = ListedChoice(Skill.State.choices, required=False)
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


class SkillsRoute(Route):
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
        skill = write_skill(
            workspace=self.workspace, content=SkillContent.checked(given), after=after, actor=self.actor
        )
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


class SkillMoveRoute(Route):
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
class Approve(SkillMoveRoute):
    shape, service = ApprovalSerializer, release.approve


@_described("Reject a candidate or a canary", JudgementSerializer)
class Reject(SkillMoveRoute):
    shape, service = JudgementSerializer, release.reject


@_described("Make a canary active", ReasonSerializer)
class Promote(SkillMoveRoute):
    shape, service = ReasonSerializer, release.promote


@_described("Retire a released version, and restore the one before it", ReasonSerializer)
class Rollback(SkillMoveRoute):
    shape, service = ReasonSerializer, release.rollback


@_described("Make a version a candidate again", ReasonSerializer)
class Reopen(SkillMoveRoute):
    shape, service = ReasonSerializer, release.reopen


class SkillFileSerializer(Strict):
    text = Text(help_text="The whole of a SKILL.md.")


class ImportReportSerializer(serializers.Serializer[Any]):
    skills = SkillSerializer(many=True, help_text="The new candidate, unless the workspace had this skill already.")
    notes = serializers.ListField(child=serializers.CharField(), help_text="What was skipped or left out, and why.")


class SkillExportRoute(FileRoute):
    @extend_schema(summary="Export a skill", responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request, id: UUID) -> HttpResponse:
        """A zip of its Agent Skills folder."""
        skill = self.find(SKILLS, id)
        disposition = content_disposition_header(True, f"{slug_of(skill.name)}.zip")
        return HttpResponse(as_zip([skill]), "application/zip", headers={"Content-Disposition": disposition})


class SkillImportRoute(Route):
    @extend_schema(
        summary="Import a SKILL.md",
        request=SkillFileSerializer,
        responses={200: ImportReportSerializer, 201: ImportReportSerializer},
    )
    def post(self, request: Request) -> Response:
        """Takes a reviewer's key. It arrives as a candidate, and as the next version of a skill with its name.

        The answer is a 200 if nothing is new, and a 409 if someone's version of that skill is waiting for review.
        """
        self.require_reviewer("Importing a skill")
        data = self.body(SkillFileSerializer)["text"].encode()
        try:
            report = import_upload(workspace=self.workspace, name=FILE_NAME, data=data, actor=self.actor)
        except InvalidInput as error:
            raise InvalidInput("text", str(error)) from None
        if report.refused:
            raise AlreadyDecided(" ".join(report.notes))
        return Response(ImportReportSerializer(report).data, status=201 if report.skills else 200)
