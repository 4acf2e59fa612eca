"""Log lines that say what failed and where, and never what a user said or who they are."""

import copy
import logging
import traceback
from collections.abc import Iterator

from django.http import HttpRequest

from layers.core.errors import HubError
from layers.language.model_cache import ModelUnavailable


class DiscreetFormatter(logging.Formatter):
    """Leaves out exception messages and request URLs: either can quote a message or a `user_id`."""

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        # A copy, because other handlers get the same record.
        record = copy.copy(record)
        record.msg, record.args = _message(record), None
        record.exc_info = None
        record.exc_text = "".join(_frames(error, seen=set())).rstrip() if error else None
        return super().format(record)


def _message(record: logging.LogRecord) -> str:
    """Return a record's message, reworded where it could quote a URL, a task's arguments or an exception."""
    if isinstance(request := getattr(record, "request", None), HttpRequest):
        route = f"/{request.resolver_match.route}" if request.resolver_match else "(no route)"
        return f"{request.method} {route} answered {getattr(record, 'status_code', 'with an error')}"
    if record.name == "celery.app.trace" and isinstance(task := getattr(record, "data", None), dict):
        return f"Task {task.get('name')} {task.get('description', 'ended')}"
    if record.name == "gunicorn.error" and str(record.msg).startswith(("Invalid request", "Error handling request")):
        return "A request could not be handled"
    if isinstance(record.msg, BaseException):
        return _describe(record.msg)
    if isinstance(record.args, tuple):
        record.args = tuple(_describe(arg) if isinstance(arg, BaseException) else arg for arg in record.args)
    return record.getMessage()


def _frames(error: BaseException, seen: set[int]) -> Iterator[str]:
    """Yield the tracebacks of an error and its causes, without their messages."""
    seen.add(id(error))
    earlier = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if earlier and id(earlier) not in seen:
        yield from _frames(earlier, seen)
        yield "\nwhich led to:\n\n"
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(error.__traceback__)
    yield f"{_describe(error)}\n"


def _describe(error: BaseException) -> str:
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    # Our own errors are worded so as to be safe.
    return f"{name}: {error}" if isinstance(error, HubError | ModelUnavailable) else name
