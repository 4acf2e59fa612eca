"""The headers of every response, beyond those that Django's own middleware sets."""

import re
from collections.abc import Callable
from uuid import uuid4

from django.http import HttpRequest, HttpResponseBase

from layers.core import request_ids
from layers.core.models.audit import REQUEST_ID_LENGTH

Handler = Callable[[HttpRequest], HttpResponseBase]

REQUEST_ID = "X-Request-ID"
# Without a colon, so that a caller cannot pass for a job.
WELL_FORMED = re.compile(rf"[A-Za-z0-9][A-Za-z0-9._-]{{0,{REQUEST_ID_LENGTH - 1}}}")
CONTENT_POLICY = [
    "default-src 'self'",
    "script-src 'self'",
    "style-src 'self' 'unsafe-inline'",  # Plotly and Swagger UI write their own styles
    "img-src 'self' data:",
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
]
PROTECTIVE = {
    "Content-Security-Policy": "; ".join(CONTENT_POLICY),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), geolocation=(), microphone=()",
    "Cache-Control": "no-store",
}


def request_id(get_response: Handler) -> Handler:
    def identified(request: HttpRequest) -> HttpResponseBase:
        given = request.headers.get(REQUEST_ID, "")
        with request_ids.serving(given if WELL_FORMED.fullmatch(given) else uuid4().hex):
            response = get_response(request)
            response[REQUEST_ID] = request_ids.current()
        return response

    return identified


def protective(get_response: Handler) -> Handler:
    """A header that the view has set, such as a static file's `Cache-Control`, is left as it is."""

    def protected(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        for name, value in PROTECTIVE.items():
            response.setdefault(name, value)
        return response

    return protected
