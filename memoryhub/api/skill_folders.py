from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.errors import AlreadyDecided, InvalidInput
from layers.procedural.folders.exporting import FILE_NAME, as_zip
from layers.procedural.folders.importing import import_upload
from layers.procedural.folders.slugs import slug_of
from memoryhub.api.base import FileRoute, Route
from memoryhub.api.fields import Strict, Text
from memoryhub.api.skill_shapes import SkillSerializer
from memoryhub.api.skills import SKILLS


class SkillFileSerializer(Strict):
    text = Text(help_text="The whole of a SKILL.md.")


class ImportReportSerializer(serializers.Serializer[Any]):
    skills = SkillSerializer(many=True, help_text="The new candidate, unless the workspace had this skill already.")
    notes = serializers.ListField(child=serializers.CharField(), help_text="What was skipped or left out, and why.")


class Export(FileRoute):
    @extend_schema(summary="Export a skill", responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request, id: UUID) -> HttpResponse:
        """A zip of its Agent Skills folder."""
        skill = self.find(SKILLS, id)
        disposition = content_disposition_header(True, f"{slug_of(skill.name)}.zip")
        return HttpResponse(as_zip([skill]), "application/zip", headers={"Content-Disposition": disposition})


class Import(Route):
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
