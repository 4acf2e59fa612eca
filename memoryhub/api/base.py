"""What every route shares: its view class, and paging."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar
from uuid import UUID

from django.core import signing
from django.db.models import Model, Q, QuerySet
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import inline_serializer
from rest_framework import serializers
from rest_framework.exceptions import APIException, NotFound, ParseError, PermissionDenied, ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from layers.core.api_keys import is_bound_to
from layers.core.errors import InvalidInput
from layers.core.models import ApiKey, Workspace
from layers.core.workspaces import note_refusal
from memoryhub.api.authentication import KeyAuthentication, key_of
from memoryhub.api.fields import Strict

Row = TypeVar("Row", bound=Model)


class Route(APIView):
    """Everything that a route reads or writes is found through `workspace`, the workspace of the caller's key."""

    query_shape: ClassVar[type[Strict]] = Strict
    """The parameters of a GET."""
    delete_shape: ClassVar[type[Strict]] = Strict
    """The parameters of a DELETE."""
    post_shape: ClassVar[type[Strict]] = Strict
    """The parameters of a POST. No other method takes any."""
    writes: ClassVar[str] = ""
    """What its POST stores for a user. A refusal of that is noted, for a later diagnosis."""
    per_user: ClassVar[bool] = False
    """Each of its methods is about one user, named by `user_id` or by a row that `find` finds. A key that is bound to a
    user is refused every other route."""
    found: Model | None = None
    """The first row that `find` found, which the audit names as what was read."""
    reads_by_post: ClassVar[bool] = False
    """Its POST is audited as a read."""
    sent: dict[str, Any] = {}
    """The body, before validation."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.workspace: Workspace = key_of(request).workspace
        self.actor = key_of(request).actor
        self.is_reviewer = key_of(request).role == ApiKey.Role.REVIEWER
        self._bound_key = key_of(request) if key_of(request).bound_to else None
        if self._bound_key and not self.per_user:
            raise WholeWorkspace
        for name, values in request.query_params.lists():
            if len(values) > 1:
                raise ValidationError({name: ["Give this parameter once."]})
        shapes = dict.fromkeys(["GET", "HEAD"], self.query_shape) | {
            "DELETE": self.delete_shape,
            "POST": self.post_shape,
        }
        shape = shapes.get(request.method or "", Strict)
        given = request.query_params.dict()
        self.parameters = self._validated(shape, given) if given or shape is not Strict else {}

    def handle_exception(self, exc: Exception) -> Response:
        response = super().handle_exception(exc)
        user_id = self.sent.get("user_id")
        if self.writes and isinstance(exc, ValidationError | InvalidInput) and isinstance(user_id, str | int):
            error = response.data["errors"][0]
            cause = {"field": error["attr"] or "", "code": error["code"]}
            note_refusal(workspace=self.workspace, user_id=str(user_id), route=self.writes, **cause)
        return response

    def body(self, shape: type[Strict]) -> dict[str, Any]:
        """Validate the request's JSON against a serializer, and return its values."""
        if "chunked" in self.request.headers.get("Transfer-Encoding", "").lower():
            raise LengthRequired
        if not isinstance(self.request.data, dict):
            raise ParseError("The body must be a JSON object.")
        self.sent = self.request.data
        return self._validated(shape, self.sent)

    def require_reviewer(self, action: str) -> None:
        """Refuse any key but a reviewer's. `action` begins the refusal's sentence."""
        if not self.is_reviewer:
            raise PermissionDenied(f"{action} takes a key from `memoryhub create_key WORKSPACE --role reviewer`.")

    def find(self, rows: QuerySet[Row], id: UUID, *, called: str = "") -> Row:
        """Return the workspace's row with this id, or answer 404, which names it as `called`."""
        row = rows.filter(workspace=self.workspace, pk=id).first()
        if row is None or not self._reaches(row):
            raise NotFound(f"This workspace has no {called or rows.model._meta.model_name} with that id.")
        self.found = self.found or row
        return row

    def _reaches(self, row: Model) -> bool:
        """Whether the caller's key may see a row. A key that is bound to a user sees only that user's."""
        if self._bound_key is None:
            return True
        if (end_user := getattr(row, "end_user", None)) is None:
            raise WholeWorkspace
        return is_bound_to(self._bound_key, end_user.external_id)

    def _validated(self, shape: type[Strict], data: dict[str, Any]) -> dict[str, Any]:
        serializer = shape(data=data, context={"workspace": self.workspace})
        # Before validation, whose refusals are noted under the user that they name.
        if self._bound_key and "user_id" in serializer.fields:
            user_id = data.get("user_id")
            if not isinstance(user_id, str | int) or not is_bound_to(self._bound_key, str(user_id)):
                raise PermissionDenied("This key is bound to one user, whom `user_id` must name.")
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)


class FileRoute(Route):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Ignore `Accept`, since a caller may well accept only the file's type. Errors are JSON all the same."""
        return super().perform_content_negotiation(request, force=True)


class WholeWorkspace(PermissionDenied):
    default_detail = "This key is bound to one user, and that is the whole workspace's."


class LengthRequired(APIException):
    """Refuses a chunked body. Django would read it as empty, and every field would seem to be missing."""

    status_code = 411
    default_code = "length_required"
    default_detail = "Send the body with a Content-Length header, not in chunks."


class KeyScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    """Describes `KeyAuthentication` in the OpenAPI schema."""

    target_class = KeyAuthentication
    name = "key"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


# --- Paging


class PageQuery(Strict):
    limit = serializers.IntegerField(min_value=1, max_value=1000, default=100)
    cursor = serializers.CharField(required=False, help_text="From `next`.")


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    next: str | None

    def response(self, results: Any) -> Response:
        return Response({"results": results, "next": self.next})


def page_of(rows: QuerySet[Row], request: Request, parameters: dict[str, Any], time: str = "at") -> Page[Row]:
    """Return one page of rows, newest first. `time` is the field to go by, which is "pk" for rows that have no time.

    A cursor is the last row's time and id. DRF's own skips rows when many share one time.
    """
    if "cursor" in parameters:
        try:
            moment, pk = signing.loads(parameters["cursor"], salt=request.path)
        except signing.BadSignature as error:
            raise serializers.ValidationError({"cursor": ["Use the link in `next` unchanged."]}) from error
        rows = rows.filter(Q(**{f"{time}__lt": moment}) | Q(pk__lt=pk), **{f"{time}__lte": moment})
    found = list(rows.order_by(f"-{time}", "-pk")[: parameters["limit"] + 1])
    if len(found) <= parameters["limit"]:
        return Page(found, None)
    last = found[-2]
    cursor = signing.dumps([str(getattr(last, time)), str(last.pk)], salt=request.path)
    return Page(found[:-1], replace_query_param(request.build_absolute_uri(), "cursor", cursor))


@cache
def paged(item: type[serializers.Serializer[Any]]) -> serializers.Serializer[Any]:
    """A page's shape, for the OpenAPI schema."""
    fields = {"results": item(many=True), "next": serializers.URLField(allow_null=True)}
    return inline_serializer(f"{item.__name__.removesuffix('Serializer')}Page", fields)
