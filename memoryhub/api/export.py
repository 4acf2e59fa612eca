from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.request import Request

from layers.store.unassigned import find_user
from layers.transfer.exporting import MEDIA_TYPE, export, file_name
from memoryhub.api.base import FileRoute
from memoryhub.api.owners import OneOwner


class Export(FileRoute):
    per_user = True
    query_shape = OneOwner

    @extend_schema(
        summary="Export a user or the workspace",
        parameters=[OneOwner],
        responses={(200, MEDIA_TYPE): OpenApiTypes.BINARY},
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        """As JSON Lines, whose last line has the type `end`. `scope=workspace` takes a reviewer's key."""
        subject = None
        if "scope" in self.parameters:
            self.require_reviewer("Exporting the whole workspace")
        elif not (subject := find_user(self.workspace, self.parameters["user_id"])):
            raise NotFound("This workspace has no user with that user_id.")
        headers = {
            "Content-Disposition": content_disposition_header(True, file_name(subject)),
            "Cache-Control": "no-store",
        }
        lines = export(workspace=self.workspace, subject=subject, actor=self.actor)
        return StreamingHttpResponse(lines, MEDIA_TYPE, headers=headers)
