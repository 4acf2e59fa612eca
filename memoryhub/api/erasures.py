from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.lifecycle.erasing import erase_user
from memoryhub.api.base import Route
from memoryhub.api.fields import Identifier, Strict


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
