import os
import runpy
import subprocess
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

import memoryhub.settings
from layers.core.models import AuditEntry
from memoryhub.api import authentication
from memoryhub.environment import StartupError, read_environment
from tests.support.fixtures import Api
from tests.support.hub import COMMAND
from tests.support.tables import tables_holding

PUBLIC = "https://hub.example"
PASSWORD = "the right password"


@pytest.fixture
def account(db, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return User.objects.create_superuser("admin", password=PASSWORD)


@pytest.fixture
def behind_tls(settings, monkeypatch):
    monkeypatch.setenv("MEMORYHUB_PUBLIC_URL", PUBLIC)
    for name, value in runpy.run_path(memoryhub.settings.__file__).items():
        if name.startswith(("SECURE_", "SESSION_", "CSRF_", "ALLOWED_")):
            setattr(settings, name, value)


def log_in(password, username="admin", address="192.0.2.1", **headers):
    form = {"username": username, "password": password, "next": "/console/users/?q=leaver-5521"}
    return Client().post("/console/login/?next=leaver-5521", form, REMOTE_ADDR=address, headers=headers)


def through_the_proxy(password, forwarded):
    return log_in(
        password, address="127.0.0.1", Host="hub.example", X_Forwarded_Proto="https", X_Forwarded_For=forwarded
    )


def test_ten_failures_pause_an_address_for_a_while_and_nobody_else(account):
    statuses = [log_in("guess-7731", username=name).status_code for name in ["admin"] * 9 + ["guess-7731"]]
    assert statuses == [200] * 9 + [429]
    paused = log_in(PASSWORD, X_Forwarded_For="192.0.2.9")
    assert (paused.status_code, paused["Retry-After"]) == (429, "900")
    assert "paused for up to 15 minutes" in paused.text
    assert log_in(PASSWORD, address="192.0.2.2").status_code == 302
    assert tables_holding("guess-7731") == tables_holding(PASSWORD) == tables_holding("leaver-5521") == []

    entries = AuditEntry.objects.order_by("pk").values_list("action", "actor", "target", "details__address")
    assert list(entries) == [
        *[("session.refuse", "anonymous", f"user:{account.pk}", "192.0.2.1")] * 9,
        ("session.refuse", "anonymous", "", "192.0.2.1"),
        ("session.sign_in", "user:admin", f"user:{account.pk}", "192.0.2.2"),
    ]
    for expected in (429, 302):  # trying during the pause does not prolong it
        AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=8))
        assert log_in(PASSWORD).status_code == expected


def test_behind_a_proxy_the_address_is_the_one_that_the_proxy_saw(account, behind_tls):
    for number in range(10):
        through_the_proxy("wrong", f"192.0.2.{number}, 2001:db8::{number}")
    assert through_the_proxy(PASSWORD, "2001:db8::ff").status_code == 429
    assert through_the_proxy(PASSWORD, "2001:db8::1, 192.0.2.1").status_code == 302
    assert through_the_proxy(PASSWORD, "nonsense").status_code == 302


def test_behind_tls_only_the_health_check_answers_over_plain_http(account, behind_tls):
    plain = Client(headers={"Host": "localhost"})
    assert plain.get("/readyz").status_code == 200
    assert plain.get("/console/?a=1").url == f"{PUBLIC}/console/?a=1"
    entered = through_the_proxy(PASSWORD, "192.0.2.1")
    assert entered.cookies["memoryhub_session"]["secure"] and entered.cookies["csrftoken"]["secure"]
    assert entered["Strict-Transport-Security"].startswith("max-age=31536000")


@pytest.mark.slow
def test_behind_tls_djangos_deployment_check_is_clean():
    environment = os.environ | {"MEMORYHUB_PUBLIC_URL": PUBLIC}
    checked = subprocess.run([COMMAND, "check", "--deploy"], env=environment, capture_output=True, text=True)
    assert (checked.stderr, checked.stdout) == ("", "System check identified no issues (0 silenced).\n")


def test_a_public_url_is_an_https_origin():
    assert read_environment({"MEMORYHUB_PUBLIC_URL": "https://Hub.example:8443/"}).host_names == ["hub.example"]
    for wrong in ("http://hub.example", "hub.example", "https://hub.example/hub", "https://*.example"):
        with pytest.raises(StartupError, match="MEMORYHUB_PUBLIC_URL"):
            read_environment({"MEMORYHUB_PUBLIC_URL": wrong})


def test_a_key_over_its_rate_is_told_how_long_to_wait(api, workspace, settings, monkeypatch):
    settings.MEMORYHUB_RATE_LIMIT = 3
    monkeypatch.setattr(authentication, "monotonic", lambda: 0)
    assert [api.read("attributes").status_code for _ in range(4)] == [200, 200, 200, 429]
    refused = api.read("attributes")
    assert (refused["Retry-After"], refused.json()["errors"][0]["code"]) == ("20", "throttled")
    assert Api(workspace).read("attributes").status_code == 200

    monkeypatch.setattr(authentication, "monotonic", lambda: 20)
    assert [api.read("attributes").status_code for _ in range(2)] == [200, 429]
    settings.MEMORYHUB_RATE_LIMIT = 0
    assert api.read("attributes").status_code == 200


def test_every_response_has_the_protective_headers(api):
    for url in ("/console/login/", "/api/docs", "/api/v1/attributes", "/nowhere"):
        headers = api.get(url).headers
        assert "script-src 'self';" in headers["Content-Security-Policy"], url
        assert (headers["X-Content-Type-Options"], headers["X-Frame-Options"]) == ("nosniff", "DENY"), url
        assert "no-store" in headers["Cache-Control"], url
    assert "no-store" not in api.get("/static/console/base.css")["Cache-Control"]
