"""A page that needs encrypted text says so when the master key is missing."""

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from layers.core.errors import MasterKeyMissing


class MissingKeyMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, MasterKeyMissing):
            return HttpResponse(str(error), status=503, content_type="text/plain; charset=utf-8")
        return None
