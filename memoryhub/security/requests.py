"""Protecting every request and response, beyond what Django's own middleware does."""

import codecs
import re
from collections.abc import Callable, Iterable
from uuid import uuid4
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import orjson
from django.http import HttpRequest, HttpResponseBase
from django.utils.http import parse_header_parameters

from layers.core import request_ids
from layers.core.request_ids import REQUEST_ID_LENGTH

# --- The request's charset

_ERROR = {"code": "unsupported_media_type", "detail": "This charset is not one for text. Send UTF-8.", "attr": None}
_REFUSAL = orjson.dumps({"type": "client_error", "errors": [_ERROR]})


def with_readable_charset(application: WSGIApplication) -> WSGIApplication:
    """Wrap the application so that it refuses a charset that is not one for text.

    Django decodes a query string by the charset that the request names, before any middleware could refuse it.
    """

    def respond(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if _is_readable(environ.get("CONTENT_TYPE", "")):
            return application(environ, start_response)
        start_response("415 Unsupported Media Type", [("Content-Type", "application/json")])
        return [_REFUSAL]

    return respond


def _is_readable(content_type: str) -> bool:
    """Whether the charset, if there is one, is for text. Python also has codecs such as hex and punycode."""
    try:
        if charset := _codec_name(parse_header_parameters(content_type)[1].get("charset", "")):
            b"\xff".decode(charset, "replace")
    except (LookupError, ValueError):
        return False
    return charset != "punycode"


def _codec_name(charset: str) -> str:
    """Return Python's name for a charset, or "" if it knows none. Django ignores such a charset."""
    try:
        return codecs.lookup(charset).name
    except LookupError:
        return ""


# --- Response headers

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
    """Middleware that gives each request an id, the caller's if it is well formed, and returns it in a header."""

    def identified(request: HttpRequest) -> HttpResponseBase:
        given = request.headers.get(REQUEST_ID, "")
        with request_ids.serving(given if WELL_FORMED.fullmatch(given) else uuid4().hex):
            response = get_response(request)
            response[REQUEST_ID] = request_ids.current()
        return response

    return identified


def protective(get_response: Handler) -> Handler:
    """Middleware that adds the `PROTECTIVE` headers.

    A header that the view has set, such as a static file's `Cache-Control`, is left as it is.
    """

    def protected(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        for name, value in PROTECTIVE.items():
            response.setdefault(name, value)
        return response

    return protected
