"""The routes that upload a file to import, answer its questions, and confirm or cancel it."""

import json
from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from layers.language.text import storable
from layers.language.text_files import UnreadableFile, encoding_named
from memoryhub.api.base import PageQuery, Route, page_of, paged
from memoryhub.api.codec import Parser, TooLarge
from memoryhub.api.fields import Identifier, ListedChoice, Strict
from services.formats.records import BLANK_USERS, ROLE_ANSWERS, ImportAnswers, RoleAnswer
from services.transfer.imports import lifecycle
from services.transfer.imports.pieces import omissions
from services.transfer.imports.preview import open_questions
from services.transfer.models import Import

IMPORTS = Import.objects.select_related("end_user")


class StartImportSerializer(Strict):
    user_id = Identifier(required=False, help_text="Whose it is, unless the file names several users.")


@extend_schema_field({"type": "object", "additionalProperties": {"type": "string", "enum": list(ROLE_ANSWERS)}})
class Roles(serializers.Field[dict[str, RoleAnswer], Any, dict[str, RoleAnswer], Any]):
    """An object, which a form sends as JSON text."""

    def to_internal_value(self, data: Any) -> dict[str, RoleAnswer]:
        expected = f'Expected an object such as {{"Aria": "assistant"}}, with roles from: {", ".join(ROLE_ANSWERS)}.'
        try:
            roles = json.loads(data) if isinstance(data, str) else data
        except (ValueError, RecursionError):
            raise serializers.ValidationError(expected) from None
        if not isinstance(roles, dict) or any(role not in ROLE_ANSWERS for role in roles.values()):
            raise serializers.ValidationError(expected)
        return {storable(label): role for label, role in roles.items()}


class ImportAnswersSerializer(Strict):
    roles = Roles(required=False, help_text="By a speaker's label in the file. `*` is every other unknown speaker.")
    blank_users = ListedChoice(
        BLANK_USERS, required=False, help_text="Whose a row without a user is. By default, nobody's."
    )
    encoding = serializers.CharField(
        required=False,
        max_length=40,
        help_text="Such as `windows-1250`. By default it is guessed: see `found.encodings`.",
    )

    def validate_encoding(self, name: str) -> str:
        try:
            return encoding_named(name)
        except UnreadableFile as error:
            raise serializers.ValidationError(str(error)) from None


class ImportUploadSerializer(StartImportSerializer, ImportAnswersSerializer):
    file = serializers.FileField()
    dates = ListedChoice(
        Import.Dates.values, required=False, help_text="How to read 05/03/2024, if the file does not show."
    )
    preview = serializers.BooleanField(default=False, help_text="Once it is read, wait in the state `ready`.")


class OmissionSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField()
    explanation = serializers.CharField()
    count = serializers.IntegerField()
    places = serializers.ListField(child=serializers.CharField(), help_text="The first few, such as `line 7`.")


class UnknownSpeakerSerializer(serializers.Serializer[Any]):
    label = serializers.CharField(help_text="A key for `roles`.")  # type: ignore[assignment]
    count = serializers.IntegerField()
    place = serializers.CharField(help_text="Of their first message.")


class ImportQuestionsSerializer(serializers.Serializer[Any]):
    speakers = UnknownSpeakerSerializer(many=True)
    blank_users = serializers.IntegerField(help_text="How many rows have no user, below one that has.")


class ImportSerializer(serializers.ModelSerializer[Import]):
    user_id = serializers.CharField(source="end_user.external_id", allow_null=True)
    skipped = serializers.SerializerMethodField()
    questions = serializers.SerializerMethodField(help_text="What a `ready` import skips unless it is answered.")
    error = serializers.SerializerMethodField()

    class Meta:
        model = Import
        fields = [
            *["id", "name", "size", "format", "state", "progress", "user_id"],
            *["found", "counts", "skipped", "questions", "error", "created_at", "finished_at"],
        ]

    @extend_schema_field(OmissionSerializer(many=True))
    def get_skipped(self, run: Import) -> Any:
        return OmissionSerializer(omissions(run.skipped), many=True).data

    @extend_schema_field(ImportQuestionsSerializer(allow_null=True))
    def get_questions(self, run: Import) -> Any:
        questions = open_questions(run)
        asked = {"speakers": list(questions.speakers.values()), "blank_users": questions.blank_users}
        return ImportQuestionsSerializer(asked).data if questions else None

    def get_error(self, run: Import) -> str | None:
        return run.error or None


class ImportRoute(Route):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.require_reviewer("Importing")
        lifecycle.catch_up(self.workspace.pk)


class Imports(ImportRoute):
    parser_classes = [MultiPartParser, Parser]
    query_shape = PageQuery

    @extend_schema(
        summary="List imports", operation_id="imports_list", parameters=[PageQuery], responses=paged(ImportSerializer)
    )
    def get(self, request: Request) -> Response:
        """Newest first."""
        page = page_of(IMPORTS.filter(workspace=self.workspace), request, self.parameters, time="created_at")
        return page.response(ImportSerializer(page.rows, many=True).data)

    @extend_schema(
        summary="Import a file",
        request={"multipart/form-data": ImportUploadSerializer},
        responses={202: ImportSerializer},
    )
    def post(self, request: Request) -> Response:
        """Takes a reviewer's key. The format is detected; a job then reads the file and stores what is new."""
        if int(request.headers.get("Content-Length") or 0) > lifecycle.LARGEST_UPLOAD:
            raise TooLarge(lifecycle.too_large())
        given = self.body(ImportUploadSerializer)
        answers = ImportAnswers(given.pop("roles", {}), given.pop("blank_users", None), given.pop("encoding", ""))
        waits = given.pop("preview")
        run = lifecycle.receive(workspace=self.workspace, actor=self.actor, answers=answers, waits=waits, **given)
        return Response(ImportSerializer(run).data, status=202)


class OneImport(ImportRoute):
    @extend_schema(summary="Read an import", responses=ImportSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """`done` means that the file's memories can be recalled."""
        return Response(ImportSerializer(self.find(IMPORTS, id)).data)


class StartImport(ImportRoute):
    @extend_schema(summary="Confirm an import", request=StartImportSerializer, responses={202: ImportSerializer})
    def post(self, request: Request, id: UUID) -> Response:
        """For one that was sent with `preview`. The answer is a 409 unless its state is `ready`."""
        run = self.find(IMPORTS, id)
        lifecycle.start(run=run, actor=self.actor, **self.body(StartImportSerializer))
        return Response(ImportSerializer(run).data, status=202)


class AnswerImport(ImportRoute):
    @extend_schema(
        summary="Answer an import's questions", request=ImportAnswersSerializer, responses={202: ImportSerializer}
    )
    def post(self, request: Request, id: UUID) -> Response:
        """The file is read again, and is then `ready` again.

        The answer is a 409 unless it has `questions`, or an `encoding` is given.
        """
        run = self.find(IMPORTS, id)
        lifecycle.answer(run=run, actor=self.actor, answers=ImportAnswers(**self.body(ImportAnswersSerializer)))
        return Response(ImportSerializer(run).data, status=202)


class CancelImport(ImportRoute):
    @extend_schema(summary="Cancel an import", request=None, responses=ImportSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """What has been stored stays, and the file is removed. An import that has ended is left as it is."""
        run = self.find(IMPORTS, id)
        lifecycle.cancel(run=run, actor=self.actor)
        return Response(ImportSerializer(run).data)
