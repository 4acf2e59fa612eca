"""The routes about a whole user: their profile, their export and their erasure."""

from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.workspaces import find_end_user
from layers.semantic.profile import Profile, profile_of
from memoryhub.api.base import FileRoute, Route
from memoryhub.api.conflicts import ConflictSerializer, rendered
from memoryhub.api.fields import Asker, Identifier, OneOwner, Strict
from memoryhub.api.serializers import BriefCardSerializer, EntitySerializer, RelationSerializer
from services.forgetting.erasing import erase_user
from services.store.owners import find_user
from services.transfer.exporting import MEDIA_TYPE, export, file_name


class ProfileQuery(Asker):
    user_id = Identifier()
    speaker = Identifier(required=False, help_text="One of `speakers`, in place of the user.")


class ProfileSerializer(serializers.Serializer[Profile]):
    entity = EntitySerializer(allow_null=True, help_text="Where to enter the graph. Null until something is known.")
    speakers = serializers.ListField(child=serializers.CharField(), help_text="The names in the user's messages.")
    properties = serializers.DictField(child=BriefCardSerializer(many=True), help_text="By attribute.")
    likes = BriefCardSerializer(many=True)
    dislikes = BriefCardSerializer(many=True)
    constraints = BriefCardSerializer(many=True)
    instructions = BriefCardSerializer(many=True)
    plans = BriefCardSerializer(many=True)
    states = BriefCardSerializer(many=True)
    other = BriefCardSerializer(many=True, help_text="Cards that stand nowhere else, such as habits.")
    relations = RelationSerializer(many=True)
    conflicts = serializers.SerializerMethodField()

    @extend_schema_field(ConflictSerializer(many=True))
    def get_conflicts(self, profile: Profile) -> list[dict[str, Any]]:
        return rendered(self.context["workspace"], profile.conflicts)


class UserProfile(Route):
    per_user = True
    query_shape = ProfileQuery

    @extend_schema(summary="Read a user's profile", parameters=[ProfileQuery], responses=ProfileSerializer)
    def get(self, request: Request) -> Response:
        """From their current cards, the latest said first. That of an unknown user is empty."""
        given = dict(self.parameters)
        end_user = find_end_user(workspace=self.workspace, user_id=given.pop("user_id"))
        profile = profile_of(end_user=end_user, **given) if end_user else Profile()
        return Response(ProfileSerializer(profile, context={"workspace": self.workspace}).data)


class ExportRoute(FileRoute):
    per_user = True
    query_shape = OneOwner

    @extend_schema(
        summary="Export a user or the workspace",
        parameters=[OneOwner],
        responses={(200, MEDIA_TYPE): OpenApiTypes.BINARY},
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        """As JSON Lines, whose last line has the type `end`. `scope=workspace` takes a reviewer's key."""
        end_user = None
        if "scope" in self.parameters:
            self.require_reviewer("Exporting the whole workspace")
        elif not (end_user := find_user(self.workspace, self.parameters["user_id"])):
            raise NotFound("This workspace has no user with that user_id.")
        headers = {
            "Content-Disposition": content_disposition_header(True, file_name(end_user)),
            "Cache-Control": "no-store",
        }
        lines = export(workspace=self.workspace, end_user=end_user, actor=self.actor)
        return StreamingHttpResponse(lines, MEDIA_TYPE, headers=headers)


class ErasureSerializer(Strict):
    user_id = Identifier()


class DeletedSerializer(serializers.Serializer[Any]):
    deleted = serializers.DictField(child=serializers.IntegerField(), help_text="How many of each kind of thing.")


class Erasures(Route):
    per_user = True

    @extend_schema(summary="Erase a user", request=ErasureSerializer, responses=DeletedSerializer)
    def post(self, request: Request) -> Response:
        """All that the workspace holds of them goes before the answer. It cannot be undone, and may be repeated."""
        deleted = erase_user(workspace=self.workspace, actor=self.actor, **self.body(ErasureSerializer))
        return Response({"deleted": deleted})
