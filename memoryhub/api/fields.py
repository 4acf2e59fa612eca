"""Strict input: nothing unknown is ignored, and nothing reaches the database that it cannot store."""

import json
from collections.abc import Mapping
from copy import copy, deepcopy
from datetime import datetime, timedelta
from typing import Any, NoReturn

from django.db.models import Q
from django.utils.dateparse import parse_datetime
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from layers.core.models import Sensitivity, Workspace
from layers.core.models.owners import ID_LENGTH
from layers.language.text import is_storable, storable

DEEPEST_JSON = 32
EARLIEST_YEAR, LATEST_YEAR = 1000, 9000
SCALAR = {"oneOf": [{"type": "string"}, {"type": "number"}, {"type": "boolean"}]}


class Strict(serializers.Serializer[Any]):
    """Refuses unknown fields by name, and takes null for an optional field as leaving it out."""

    ignores_unknown = False

    def get_fields(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        """Copy the fields, deeply only those that were sent. The others are only asked for their default."""
        sent = getattr(self, "initial_data", None)
        if not isinstance(sent, Mapping):
            return super().get_fields()
        return {name: deepcopy(one) if name in sent else copy(one) for name, one in self._declared_fields.items()}

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return super().to_internal_value(data)
        if not self.ignores_unknown and (unknown := [name for name in data if name not in self.fields]):
            known = f"The known ones are: {', '.join(self.fields)}." if self.fields else "This request takes none."
            raise serializers.ValidationError(
                {storable(name[:80]): [f"Unknown field. {known}"] for name in unknown[:20]},
                code="unknown",
            )
        return super().to_internal_value({name: value for name, value in data.items() if value is not None})


@extend_schema_field({"type": "string", "minLength": 1, "maxLength": ID_LENGTH})
class Identifier(serializers.Field[str, Any, str, Any]):
    """An id that the caller chose. It is compared exactly, so it is never trimmed or mended."""

    def to_internal_value(self, data: Any) -> str:
        if isinstance(data, bool) or not isinstance(data, str | int):
            raise serializers.ValidationError("Expected a string.")
        if not 0 < len(text := str(data)) <= ID_LENGTH:
            raise serializers.ValidationError(f"Expected 1 to {ID_LENGTH} characters.")
        if not is_storable(text):
            raise serializers.ValidationError("An id cannot hold NUL or a lone surrogate.")
        return text


class ListedChoice(serializers.ChoiceField):
    """A choice whose refusal lists what it takes."""

    def fail(self, key: str, **details: Any) -> NoReturn:
        if key == "invalid_choice":
            given, known = str(details["input"])[:80], ", ".join(map(str, self.choices))
            raise serializers.ValidationError(f'"{given}" is not one of: {known}.', code=key)
        super().fail(key, **details)


class Text(serializers.CharField):
    """A string, untrimmed, with whatever Postgres cannot store mended."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)

    def to_internal_value(self, data: Any) -> str:
        return storable(super().to_internal_value(data))


@extend_schema_field(SCALAR)
class Scalar(serializers.Field[str, Any, str, Any]):
    """A string, number or boolean, as text."""

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str | int | float):
            raise serializers.ValidationError("Expected a string, number or boolean.")
        value = storable_json(data)
        if isinstance(value, float) and value.is_integer():  # 5.0 is 5 in JSON
            value = int(value)
        return value if isinstance(value, str) else json.dumps(value)


@extend_schema_field(OpenApiTypes.DATETIME)
class Moment(serializers.Field[datetime, Any, str, Any]):
    """An ISO 8601 time.

    It keeps its own offset, which decides what "yesterday" means. Without one, it is in the workspace's zone.
    """

    def to_internal_value(self, data: Any) -> datetime:
        try:
            moment = parse_datetime(data) if isinstance(data, str) else None
        except ValueError:
            moment = None
        if moment is None or not EARLIEST_YEAR <= moment.year <= LATEST_YEAR or not _is_real_offset(moment.utcoffset()):
            raise serializers.ValidationError(
                "Expected an ISO 8601 time such as 2025-03-01T09:30:00+08:00. In a URL, write + as %2B."
            )
        return moment if moment.tzinfo else moment.replace(tzinfo=self.context["workspace"].zone)


def _is_real_offset(offset: timedelta | None) -> bool:
    return offset is None or (abs(offset) <= timedelta(hours=15) and not offset % timedelta(minutes=1))


@extend_schema_field(OpenApiTypes.OBJECT)
class Metadata(serializers.Field[dict[str, Any], Any, dict[str, Any], Any]):
    """A JSON object of limited size and depth, mended so that Postgres can store it."""

    MOST_BYTES = 16_384

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Expected an object.")
        mended: dict[str, Any] = storable_json(data)
        if len(json.dumps(mended, ensure_ascii=False).encode()) > self.MOST_BYTES:
            raise serializers.ValidationError(f"Expected at most {self.MOST_BYTES} bytes of JSON.")
        return mended


def storable_json(value: Any, depth: int = 0) -> Any:
    """Mend every string of a JSON value for Postgres. Refuse one that is too deep, or has too large a number."""
    if depth > DEEPEST_JSON:
        raise serializers.ValidationError(f"Nested more than {DEEPEST_JSON} levels deep.")
    if isinstance(value, dict):
        return {storable(key): storable_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [storable_json(item, depth + 1) for item in value]
    if isinstance(value, int | float) and not abs(value) < 2**63:
        raise serializers.ValidationError("A number does not fit in 64 bits. Send it as a string.")
    return storable(value) if isinstance(value, str) else value


class Level(ListedChoice):
    """The `sensitivity` that a caller asks for. `of` names what it applies to, in the help text."""

    def __init__(self, of: str) -> None:
        help_text = f"The least for {of}; the policy may raise it. `medium` masks identifiers, and `high` encrypts."
        super().__init__(Sensitivity.values, required=False, help_text=help_text)


# --- Whose memories are meant, and who asks


class Asker(Strict):
    agent_id = Identifier(default="", help_text="Who asks.")


class OneOwner(Strict):
    user_id = Identifier(required=False)
    scope = ListedChoice(["workspace"], required=False, help_text="In place of `user_id`.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("user_id" in attrs) == ("scope" in attrs):
            raise serializers.ValidationError({"user_id": ["Give either user_id or scope=workspace."]})
        return attrs


def of_owner(workspace: Workspace, user_id: str | None) -> Q:
    """Return a condition for the rows of one user or, with None, of the workspace as a whole."""
    if user_id is None:
        return Q(workspace=workspace, end_user=None)
    return Q(workspace=workspace, end_user__workspace=workspace, end_user__external_id=user_id)
