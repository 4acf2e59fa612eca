"""What mem0's routes share."""

import ast
import json
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar
from uuid import UUID

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Memory
from memoryhub.api.authentication import KeyAuthentication
from memoryhub.api.base import Route
from memoryhub.api.fields import Identifier, Metadata, Strict
from memoryhub.api.mem0.filters import ANY, MOST_BYTES, conjuncts, ids_in, sole_id
from memoryhub.api.mem0.visible import reachable
from services.formats.session import IDS

Method = TypeVar("Method", bound=Callable[..., Response])


class TokenAuthentication(KeyAuthentication):
    """Takes our API key as mem0's client sends it: `Authorization: Token KEY`."""

    scheme = "Token"


class TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = TokenAuthentication
    name = "mem0"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "apiKey", "in": "header", "name": "Authorization", "description": "`Token KEY`"}


def documented(call: str, request: Any = None, **more: Any) -> Callable[[Method], Method]:
    """Put a route in the OpenAPI schema, under the name of mem0's method.

    The answers' shapes are mem0's to describe.
    """
    names: dict[str, Any] = {"operation_id": f"mem0_{call}", "summary": call, "tags": ["mem0"]}
    return extend_schema(request=request, responses=OpenApiTypes.ANY, **names, **more)


class FiltersField(Metadata):
    MOST_BYTES = MOST_BYTES


class OneId(Identifier):
    """One of mem0's ids, which may not be the wildcard."""

    def to_internal_value(self, data: Any) -> str:
        if data == ANY:
            raise ValidationError(
                "A wildcard is supported only in the filters of search and get_all, and in delete_all."
            )
        return super().to_internal_value(data)


class Scoped(Strict):
    """Its ids are all at the top by now, wherever they were sent."""

    user_id: Identifier = OneId(required=False)
    agent_id: Identifier = OneId(required=False)
    app_id: Identifier = OneId(required=False)
    run_id: Identifier = OneId(required=False)
    filters = FiltersField(required=False)


class NamedOwner(Scoped):
    """For a write or a delete, whose filters are nothing but ids."""

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        for name, value in conjuncts(attrs.pop("filters", {})):
            if name not in attrs or attrs[name] != sole_id(name, value):
                only = f"Only {', '.join(IDS)} are supported here, with one value each."
                raise ValidationError({"filters": [f"This condition on `{name[:80]}` cannot be met. {only}"]})
        if not ids_in(attrs):
            raise ValidationError({"user_id": [f"Give at least one of {', '.join(IDS)}."]})
        return attrs


class Mem0Route(Route):
    authentication_classes = [TokenAuthentication]
    per_user = True

    def handle_exception(self, exc: Exception) -> Response:
        """Add `detail` to an error, from which mem0's client makes its exception's message."""
        response = super().handle_exception(exc)
        response.data["detail"] = " ".join(map(_worded, response.data["errors"]))
        return response

    def http_method_not_allowed(self, request: Request, *args: Any, **kwargs: Any) -> NoReturn:  # type: ignore[override]
        detail = f"MemoryHub does not support mem0's {request.method} {request.path[:200]}. See docs/integrations.md."
        raise ValidationError(detail, "unsupported")

    def memory(self, id: str | UUID, *, to_change: bool = False) -> Memory:
        """Find a memory that mem0's calls may reach. Changing one of the whole workspace takes a reviewer's key."""
        memory = self.find(reachable(), our_id(id, "memory"))
        if to_change and memory.end_user_id is None:
            self.require_reviewer("Changing a memory of the whole workspace")
        return memory

    def _validated(self, shape: type[Strict], data: dict[str, Any]) -> dict[str, Any]:
        """Validate, after moving to the top each id that the filters insist on.

        That is where a bound key is checked and the audit looks.
        """
        if issubclass(shape, Scoped) and data.get("filters") is not None:
            filters = _parsed_filters(data["filters"])
            pinned = {name: id for name, value in conjuncts(filters) if (id := sole_id(name, value))}
            given = {name: value for name, value in data.items() if value is not None}
            self.sent = data = pinned | given | {"filters": filters}
        return super()._validated(shape, data)


class AnyParameters(Strict):
    ignores_unknown = True


class Unsupported(Mem0Route):
    """It has no method, so each is refused by name."""

    query_shape = delete_shape = post_shape = AnyParameters
    schema = None


def our_id(id: str | UUID, called: str) -> UUID:
    """Parse one of our ids, or answer 404."""
    try:
        return UUID(str(id))
    except ValueError as error:
        raise NotFound(f"This workspace has no {called} with that id.") from error


def _parsed_filters(filters: Any) -> dict[str, Any]:
    """Parse the filters. `delete_all` puts Python's spelling of them in the query string."""
    try:
        if isinstance(filters, str) and len(filters) <= MOST_BYTES:
            filters = json.loads(json.dumps(ast.literal_eval(filters), allow_nan=False))
        return FiltersField().to_internal_value(filters)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise ValidationError({"filters": ['Expected an object, such as {"user_id": "ada"}.']}) from error
    except ValidationError as error:
        raise ValidationError({"filters": error.detail}) from error


def _worded(error: dict[str, str]) -> str:
    if error["code"] == "unknown":
        return f"MemoryHub does not support `{error['attr']}` here."
    return error["detail"] if error["attr"] in (None, "non_field_errors") else f"{error['attr']}: {error['detail']}"
