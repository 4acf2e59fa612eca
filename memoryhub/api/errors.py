"""The layers' errors as HTTP answers, all in drf-standardized-errors' format."""

from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from drf_standardized_errors.handler import ExceptionHandler
from rest_framework.exceptions import APIException, NotFound, ValidationError
from rest_framework.response import Response

from layers.core.errors import AlreadyDecided, EmbedderMismatch, InvalidInput, MasterKeyMissing
from layers.core.models import Memory
from layers.language.model_cache import ModelUnavailable
from layers.language.text import storable

NO_DATABASE = "The database cannot be reached. It is safe to send this request again."


class Unavailable(APIException):
    status_code = 503
    default_code = "unavailable"


class TooLate(APIException):
    status_code = 409
    default_code = "conflict"


class ErrorHandler(ExceptionHandler):
    """Gives the layers' errors their HTTP status."""

    def convert_known_exceptions(self, exc: Exception) -> Exception:
        if isinstance(exc, InvalidInput):
            return ValidationError({exc.field: [str(exc)]})
        if isinstance(exc, AlreadyDecided):
            return TooLate(str(exc))
        if isinstance(exc, Memory.DoesNotExist):  # the route had found it, before it waited for its owner's lock
            return NotFound("This memory has just been deleted.")
        if isinstance(exc, EmbedderMismatch | MasterKeyMissing | ModelUnavailable):
            return Unavailable(str(exc))
        if isinstance(exc, OperationalError | InterfaceError):
            return Unavailable(NO_DATABASE)
        return super().convert_known_exceptions(exc)

    def format_exception(self, exc: APIException) -> dict[str, Any]:
        """Format an error, and mend its text: a refusal may quote half an emoji, which cannot be written as UTF-8."""
        formatted = super().format_exception(exc)
        for error in formatted["errors"]:
            error.update(detail=storable(error["detail"]), attr=error["attr"] and storable(error["attr"]))
        return formatted

    def report_exception(self, exc: APIException, response: Response) -> None:
        if not isinstance(exc, Unavailable):  # that one is no bug, and Django logs its status
            super().report_exception(exc, response)


def database_is_away() -> JsonResponse:
    """Return the API's 503 for a database that cannot be reached, for use outside a DRF view."""
    error = {"code": Unavailable.default_code, "detail": NO_DATABASE, "attr": None}
    return JsonResponse({"type": "server_error", "errors": [error]}, status=Unavailable.status_code)


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    """Answer an unknown path under /api/ with a 404 in the API's format."""
    detail = "There is no such route. /api/docs lists them; none ends in a slash, and our ids are UUIDs."
    error = {"code": "not_found", "detail": detail, "attr": None}
    return JsonResponse({"type": "client_error", "errors": [error]}, status=404)
