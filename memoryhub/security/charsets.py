"""Django decodes a query string by the charset that the request names, before any middleware could refuse it."""

import codecs
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import orjson
from django.utils.http import parse_header_parameters

_ERROR = {"code": "unsupported_media_type", "detail": "This charset is not one for text. Send UTF-8.", "attr": None}
_REFUSAL = orjson.dumps({"type": "client_error", "errors": [_ERROR]})


def with_readable_charset(application: WSGIApplication) -> WSGIApplication:
    def respond(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if _is_readable(environ.get("CONTENT_TYPE", "")):
            return application(environ, start_response)
        start_response("415 Unsupported Media Type", [("Content-Type", "application/json")])
        return [_REFUSAL]

    return respond


def _is_readable(content_type: str) -> bool:
    """Python also has codecs such as hex and punycode."""
    try:
        if charset := _known(parse_header_parameters(content_type)[1].get("charset", "")):
            b"\xff".decode(charset, "replace")
    except (LookupError, ValueError):
        return False
    return charset != "punycode"


def _known(charset: str) -> str:
    """Django ignores a name that Python does not know."""
    try:
        return codecs.lookup(charset).name
    except LookupError:
        return ""
