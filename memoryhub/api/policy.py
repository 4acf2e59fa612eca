"""The routes that read the policy, and draft, publish and roll back changes to it."""

from typing import Any

from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core import policy_drafts
from layers.core.models import Workspace
from layers.core.policy import policy_of
from memoryhub.api.base import Route
from memoryhub.api.fields import Identifier, Metadata, Strict, Text

EXAMPLE = OpenApiExample("A smaller budget", {"changes": {"budget": {"episodic": 800}}}, request_only=True)
STAMP = "From the draft as you read it. If the draft or the live policy has changed since, the answer is 409."


class PolicySerializer(serializers.Serializer[Any]):
    version = serializers.IntegerField()
    policy = serializers.DictField()


class DraftSerializer(serializers.Serializer[Any]):
    live_version = serializers.IntegerField()
    changes = serializers.DictField(help_text="What differs from the live policy. Empty if there is no draft.")
    stamp = serializers.CharField(help_text="Publishing or discarding the draft takes it.")


class DraftChangesSerializer(Strict):
    changes = Metadata(help_text="Shaped like the policy. Whatever is left out is kept.")


class StampQuery(Strict):
    stamp = Identifier(help_text=STAMP)


class PublicationSerializer(StampQuery):
    reason = Text(max_length=policy_drafts.LONGEST_REASON)


class PolicyRollbackSerializer(Strict):
    version = serializers.IntegerField(help_text="The version to return to.")
    live_version = serializers.IntegerField(help_text="If this is no longer the one in force, the answer is 409.")
    reason = Text(max_length=policy_drafts.LONGEST_REASON)


class LivePolicy(Route):
    @extend_schema(summary="Read the policy in force", responses=PolicySerializer)
    def get(self, request: Request) -> Response:
        return _live(self.workspace)


class PolicyDraftRoute(Route):
    delete_shape = StampQuery

    @extend_schema(summary="Read the draft policy", responses=DraftSerializer)
    def get(self, request: Request) -> Response:
        """Takes a reviewer's key."""
        self.require_reviewer("Reading the draft")
        return _draft(self.workspace)

    @extend_schema(
        summary="Change the draft policy", request=DraftChangesSerializer, responses=DraftSerializer, examples=[EXAMPLE]
    )
    def patch(self, request: Request) -> Response:
        """Takes a reviewer's key. It starts a draft if there is none."""
        self.require_reviewer("Changing the draft")
        changes = self.body(DraftChangesSerializer)["changes"]
        policy_drafts.edit_draft(workspace=self.workspace, changes=changes, actor=self.actor)
        return _draft(self.workspace)

    @extend_schema(summary="Discard the draft policy", parameters=[StampQuery], responses={204: None})
    def delete(self, request: Request) -> Response:
        """Takes a reviewer's key."""
        self.require_reviewer("Discarding the draft")
        policy_drafts.discard_draft(workspace=self.workspace, actor=self.actor, **self.parameters)
        return Response(status=204)


class Publish(Route):
    @extend_schema(summary="Publish the draft policy", request=PublicationSerializer, responses=PolicySerializer)
    def post(self, request: Request) -> Response:
        """Takes a reviewer's key."""
        self.require_reviewer("Publishing a policy")
        policy_drafts.publish_draft(workspace=self.workspace, actor=self.actor, **self.body(PublicationSerializer))
        return _live(self.workspace)


class RollBack(Route):
    @extend_schema(summary="Roll the policy back", request=PolicyRollbackSerializer, responses=PolicySerializer)
    def post(self, request: Request) -> Response:
        """Takes a reviewer's key. The earlier version's settings are published as a new version."""
        self.require_reviewer("Rolling the policy back")
        policy_drafts.roll_back(workspace=self.workspace, actor=self.actor, **self.body(PolicyRollbackSerializer))
        return _live(self.workspace)


def _live(workspace: Workspace) -> Response:
    return Response({"version": workspace.policy_version, "policy": policy_of(workspace).model_dump(mode="json")})


def _draft(workspace: Workspace) -> Response:
    live = policy_of(workspace)
    draft = policy_drafts.draft_of(workspace) or live
    changes = policy_drafts.nested(policy_drafts.changes_between(live, draft))
    stamp = policy_drafts.stamp_of(workspace, draft)
    return Response({"live_version": workspace.policy_version, "changes": changes, "stamp": stamp})
