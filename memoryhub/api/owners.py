"""Saying whose memories are meant, and who asks."""

from typing import Any

from django.db.models import Q
from rest_framework import serializers

from layers.core.models import Workspace
from memoryhub.api.fields import Choice, Identifier, Strict


class Asker(Strict):
    agent_id = Identifier(default="", help_text="Who asks.")


class OneOwner(Strict):
    user_id = Identifier(required=False)
    scope = Choice(["workspace"], required=False, help_text="In place of `user_id`.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("user_id" in attrs) == ("scope" in attrs):
            raise serializers.ValidationError({"user_id": ["Give either user_id or scope=workspace."]})
        return attrs


def of_owner(workspace: Workspace, user_id: str | None) -> Q:
    """Rows of one user or, with None, of the workspace as a whole."""
    if user_id is None:
        return Q(workspace=workspace, subject=None)
    return Q(workspace=workspace, subject__workspace=workspace, subject__external_id=user_id)
