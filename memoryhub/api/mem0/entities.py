"""The calls that are about a whole user, agent, app or run."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.db import transaction
from django.db.models import F, Max, Min, Q, QuerySet
from django.db.models.fields.json import KT
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Subject
from layers.core.workspaces import find_subject
from layers.lifecycle.clearing import clear_part
from layers.lifecycle.deleting import delete_memory
from layers.lifecycle.erasing import erase_user
from layers.transfer.formats.mem0_ids import IN_METADATA, STAND_IN, owner_of
from layers.working.models import Message
from memoryhub.api.mem0.base import Dialect, Named, documented
from memoryhub.api.mem0.ids import has_id, ids_in
from memoryhub.api.mem0.shelf import reachable


class Ping(Dialect):
    @documented("ping")
    def get(self, request: Request) -> Response:
        """The client insists on an organisation, a project and an address, and puts the first two in URLs."""
        project = str(self.workspace.pk)
        return Response({"status": "ok", "org_id": "memoryhub", "project_id": project, "user_email": self.actor})


class Clearing(Dialect):
    @transaction.atomic
    def clear(self, ids: Mapping[str, str]) -> None:
        """Whatever has all of these ids, of which there is at least one."""
        part = Q(*(has_id(name, value) for name, value in ids.items() if name != "user_id"))
        subjects = Subject.objects.filter(workspace=self.workspace)
        if "user_id" in ids:
            subjects = subjects.filter(external_id=ids["user_id"])
        else:
            memories = reachable().filter(part, workspace=self.workspace)
            for shared in memories.filter(subject=None):
                self.require_reviewer("Some of these memories are the whole workspace's. Deleting those")
                delete_memory(memory=shared, actor=self.actor)
            messages = Message.objects.filter(part, conversation__subject__workspace=self.workspace)
            subjects = subjects.filter(
                Q(pk__in=memories.values("subject")) | Q(pk__in=messages.values("conversation__subject"))
            )
        for subject in subjects.order_by("pk"):
            clear_part(subject=subject, part=part, actor=self.actor)


class DeleteAll(Clearing):
    delete_shape = Named

    @documented("delete_all", parameters=[Named])
    def delete(self, request: Request) -> Response:
        self.clear(ids_in(self.parameters))
        return Response({"message": "Memories deleted successfully!"})


class OneEntity(Clearing):
    @documented("delete_users")
    def delete(self, request: Request, type: str, name: str) -> Response:
        """A user is erased. It may be repeated, since the client deletes users first and then their runs."""
        ids = ids_in(self._validated(Named, {f"{type}_id": name}))
        if "user_id" not in ids:
            self.clear(ids)
        if find_subject(workspace=self.workspace, user_id=owner_of(ids)) or "user_id" in ids:
            erase_user(workspace=self.workspace, user_id=owner_of(ids), actor=self.actor)
        return Response({"message": "Entity deleted successfully."})


class Entities(Dialect):
    per_user = False

    @documented("users")
    def get(self, request: Request) -> Response:
        """In one page, since the client's `reset` reads no other and then says that everything has gone."""
        memories = reachable().filter(workspace=self.workspace, subject__isnull=False)
        messages = Message.objects.filter(conversation__subject__workspace=self.workspace)
        found = [*_entities(messages, "conversation__subject"), *_entities(memories, "subject")]
        results = list({entity["id"]: entity for entity in found}.values())
        return Response({"count": len(results), "next": None, "previous": None, "results": results})


def _entities(rows: QuerySet[Any], subject: str) -> Iterator[dict[str, Any]]:
    places = {"user_id": F(f"{subject}__external_id"), "agent_id": F("agent_id")}
    for id, place in (places | {id: KT(f"metadata__{key}") for id, key in IN_METADATA.items()}).items():
        type = id.removesuffix("_id")
        for name, first, last in rows.values_list(place).annotate(Min("created_at"), Max("created_at")).order_by(place):
            if name and not (type == "user" and name.startswith(STAND_IN)):
                yield {"id": f"{type}:{name}", "type": type, "name": name, "created_at": first, "updated_at": last}
