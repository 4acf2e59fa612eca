"""mem0's calls about a whole user, agent, app or run: listing them and deleting their memories. Also `ping`."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.db import transaction
from django.db.models import F, Max, Min, Q, QuerySet
from django.db.models.fields.json import KT
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import EndUser
from layers.core.workspaces import find_end_user
from layers.semantic.cards import ever_said
from layers.working.models import Message
from memoryhub.api.authentication import key_of
from memoryhub.api.base import WholeWorkspace
from memoryhub.api.fields import Identifier
from memoryhub.api.mem0.base import Mem0Route, NamedOwner, documented
from memoryhub.api.mem0.filters import ANY, conjuncts, has_id, ids_in, stand_ins_named_by
from memoryhub.api.mem0.visible import reachable
from services.forgetting.deleting import delete_memory
from services.forgetting.erasing import clear_part, erase_user
from services.formats.session import IDS, IN_METADATA, STAND_IN, owner_of

OTHERS_KEPT = (
    " Those that belong to a user, a run or an agent that was not named were kept."
    " To delete them, give delete_all that id too, or `*` for any."
)


class Ping(Mem0Route):
    @documented("ping")
    def get(self, request: Request) -> Response:
        """The client insists on an organisation, a project and an address, and puts the first two in URLs."""
        project = str(self.workspace.pk)
        return Response({"status": "ok", "org_id": "memoryhub", "project_id": project, "user_email": self.actor})


class Mem0DeleteAllSerializer(NamedOwner):
    """`*` stands for any value of an id, beside at least one id that is spelled out."""

    user_id = Identifier(required=False)
    agent_id = Identifier(required=False)
    app_id = Identifier(required=False)
    run_id = Identifier(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        conditions = list(conjuncts(attrs.pop("filters", {})))
        wildcards = {name: ANY for name, value in conditions if name in IDS and value == ANY}
        others = [{name: value} for name, value in conditions if name not in IDS or value != ANY]
        ids = super().validate(wildcards | attrs | ({"filters": {"AND": others}} if others else {}))
        if set(ids_in(ids).values()) == {ANY}:
            raise ValidationError("Name one id beside the wildcards. To delete everything, use reset.")
        return ids


class Clearing(Mem0Route):
    @transaction.atomic
    def clear(self, ids: Mapping[str, str]) -> str:
        """Delete whatever has all of these ids and belongs to an owner whom they name. Say if others' has them too."""
        part = Q(*(has_id(name, value) for name, value in ids.items() if name != "user_id"))
        end_users = EndUser.objects.filter(workspace=self.workspace)
        if ids.get("user_id", ANY) != ANY:
            for end_user in end_users.filter(external_id=ids["user_id"]):
                clear_part(end_user=end_user, part=part, actor=self.actor)
            return ""
        if key_of(self.request).bound_to:
            raise WholeWorkspace
        memories = reachable().filter(ever_said(part), workspace=self.workspace)
        messages = Message.objects.filter(part, conversation__end_user__workspace=self.workspace)
        holders = end_users.filter(
            Q(pk__in=memories.values("end_user")) | Q(pk__in=messages.values("conversation__end_user"))
        )
        if "user_id" in ids:
            named, has_others = holders.exclude(external_id__startswith=STAND_IN), False
        else:
            named = holders.filter(stand_ins_named_by(next(iter(ids))))
            has_others = holders.exclude(pk__in=named).exists()
            for shared in reachable().filter(part, workspace=self.workspace, end_user=None):
                self.require_reviewer("Some of these memories are the whole workspace's. Deleting those")
                delete_memory(memory=shared, actor=self.actor)
        for end_user in named.order_by("pk"):
            clear_part(end_user=end_user, part=part, actor=self.actor)
        return OTHERS_KEPT if has_others else ""


class DeleteAll(Clearing):
    delete_shape = Mem0DeleteAllSerializer

    @documented("delete_all", parameters=[Mem0DeleteAllSerializer])
    def delete(self, request: Request) -> Response:
        note = self.clear(ids_in(self.parameters))
        return Response({"message": f"Memories deleted successfully!{note}"})


class Mem0EntityRoute(Clearing):
    @documented("delete_users")
    def delete(self, request: Request, type: str, name: str) -> Response:
        """A user is erased. It may be repeated, since the client deletes users first and then their runs."""
        ids = ids_in(self._validated(NamedOwner, {f"{type}_id": name}))
        note = "" if "user_id" in ids else self.clear(ids)
        if find_end_user(workspace=self.workspace, user_id=owner_of(ids)) or "user_id" in ids:
            erase_user(workspace=self.workspace, user_id=owner_of(ids), actor=self.actor)
        return Response({"message": f"Entity deleted successfully.{note}"})


class Mem0EntitiesRoute(Mem0Route):
    per_user = False

    @documented("users")
    def get(self, request: Request) -> Response:
        """In one page, since the client's `reset` reads no other and then says that everything has gone."""
        memories = reachable().filter(workspace=self.workspace, end_user__isnull=False)
        messages = Message.objects.filter(conversation__end_user__workspace=self.workspace)
        found = [*_entities(messages, "conversation__end_user"), *_entities(memories, "end_user")]
        results = list({entity["id"]: entity for entity in found}.values())
        return Response({"count": len(results), "next": None, "previous": None, "results": results})


def _entities(rows: QuerySet[Any], end_user: str) -> Iterator[dict[str, Any]]:
    """Yield each user, agent, app and run that these rows name, in mem0's shape.

    `end_user` is the path to the owner.
    """
    places = {"user_id": F(f"{end_user}__external_id"), "agent_id": F("agent_id")}
    for id, place in (places | {id: KT(f"metadata__{key}") for id, key in IN_METADATA.items()}).items():
        type = id.removesuffix("_id")
        for name, first, last in rows.values_list(place).annotate(Min("created_at"), Max("created_at")).order_by(place):
            if name and not (type == "user" and name.startswith(STAND_IN)):
                yield {"id": f"{type}:{name}", "type": type, "name": name, "created_at": first, "updated_at": last}
