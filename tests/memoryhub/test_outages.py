import pytest
from django.db import OperationalError, connection
from django.test import Client
from django.utils import timezone

from layers.core import audit
from layers.core.api_keys import create_key
from layers.core.workspaces import ensure_workspace
from layers.language import dates
from memoryhub.warming import warm_up
from services.recall.query import read_query

pytestmark = pytest.mark.django_db


@pytest.fixture
def caller():
    key = create_key(workspace=ensure_workspace(name="outages", actor="test"), role="agent", actor="test")
    client = Client(raise_request_exception=False, headers={"Authorization": f"Bearer {key}"})
    client.cookies["memoryhub_session"] = "a" * 32
    return client


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.mark.parametrize(("path", "kind"), [("/console/", "text/html"), ("/metrics", "application/json")])
def test_routes_outside_the_api_answer_503_without_the_database(caller, path, kind):
    with connection.execute_wrapper(raising(OperationalError)):
        response = caller.get(path)

    assert response.status_code == 503
    assert response["Content-Type"].startswith(kind)


def test_a_database_lost_after_the_view_gives_the_answer_of_one_lost_before(caller, monkeypatch):
    monkeypatch.setattr(audit, "record_read", raising(OperationalError))

    after = caller.get("/api/v1/memories?user_id=ada")
    with connection.execute_wrapper(raising(OperationalError)):
        before = caller.get("/api/v1/memories?user_id=ada")

    assert (after.status_code, after.json()) == (503, before.json())


def test_a_bug_is_not_passed_off_as_an_outage(caller, monkeypatch):
    monkeypatch.setattr(audit, "record_read", raising(KeyError))

    assert caller.get("/api/v1/memories?user_id=ada").status_code == 500


def test_a_new_web_process_has_compiled_its_date_rules_before_the_first_recall():
    dates._groups.cache_clear()
    warm_up()
    compiled = dates._groups.cache_info().misses

    read_query("昨天 and yesterday", at=timezone.now(), speakers=())

    assert dates._groups.cache_info().misses == compiled
