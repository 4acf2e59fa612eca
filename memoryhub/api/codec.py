"""The API's JSON parser and renderer."""

import json
from collections.abc import Mapping
from typing import IO, Any, NoReturn
from uuid import UUID

import orjson
from django.conf import settings
from django.utils.functional import Promise
from rest_framework import parsers, renderers
from rest_framework.exceptions import APIException, ParseError


class TooLarge(APIException):
    status_code = 413
    default_code = "too_large"


class Parser(parsers.BaseParser):
    """Parses with the standard library, which unlike orjson takes half an emoji. The fields then mend it."""

    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if int((parser_context or {})["request"].META["CONTENT_LENGTH"]) > limit:
            raise TooLarge(f"The body is larger than {limit // 2**20} MB. Send it in several requests.")
        try:
            return json.loads(stream.read(), parse_constant=_refuse_constant)
        except UnicodeDecodeError as error:
            raise ParseError("The body is not UTF-8.") from error
        except RecursionError as error:
            raise ParseError("The body is nested too deeply.") from error
        except ValueError as error:
            raise ParseError(f"The body is not valid JSON: {error}.") from error


class Renderer(renderers.BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> bytes:
        return b"" if data is None else orjson.dumps(data, default=_as_text, option=orjson.OPT_UTC_Z)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _as_text(value: object) -> str:
    if isinstance(value, Promise | UUID):
        return str(value)
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
