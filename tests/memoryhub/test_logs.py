import logging

import pytest
from django.http import HttpResponse
from django.urls import path

from layers.core.errors import EmbedderMismatch
from memoryhub.celery import app
from memoryhub.logs import DiscreetFormatter

PRIVATE = "quetzalcoatl"
logger = logging.getLogger(__name__)


def fail(text):
    try:
        int(text)
    except ValueError as error:
        raise LookupError(text) from error


def handler500(request):
    return HttpResponse(status=500)


urlpatterns = [path("users/<user_id>", lambda request, user_id: HttpResponse(fail(user_id)))]


@pytest.fixture
def log(caplog):
    caplog.handler.setFormatter(DiscreetFormatter())
    return caplog


@pytest.mark.urls(__name__)
def test_a_failed_request_is_logged_by_its_route_frames_and_error_types(client, log):
    client.raise_request_exception = False

    client.get(f"/users/{PRIVATE}?query={PRIVATE}")

    assert "GET /users/<user_id> answered 500" in log.text
    assert "in fail" in log.text
    assert log.text.index("\nValueError\n") < log.text.index("\nLookupError\n")
    assert PRIVATE not in log.text


def test_a_failed_task_is_logged_without_its_error_message(log):
    app.task(fail, name="probe", shared=False).apply([PRIVATE])

    assert "Task probe raised unexpected" in log.text
    assert "LookupError" in log.text
    assert PRIVATE not in log.text


def test_an_error_given_as_an_argument_is_named_only(log):
    logger.warning("Gave up after %d tries: %s", 3, ValueError(PRIVATE))

    assert log.text == "Gave up after 3 tries: ValueError\n"


def test_our_own_errors_keep_their_advice(log):
    logger.warning("%s", EmbedderMismatch("Run reembed."))

    assert "Run reembed." in log.text
