from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.workspaces import find_subject
from layers.semantic.profile import Profile, profile_of
from memoryhub.api.base import Route
from memoryhub.api.conflicts import ConflictSerializer, rendered
from memoryhub.api.fields import Identifier
from memoryhub.api.owners import Asker
from memoryhub.api.shapes import BriefCardSerializer, EntitySerializer, RelationSerializer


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
        subject = find_subject(workspace=self.workspace, user_id=given.pop("user_id"))
        profile = profile_of(subject=subject, **given) if subject else Profile()
        return Response(ProfileSerializer(profile, context={"workspace": self.workspace}).data)
