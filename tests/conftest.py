"""Each test run has a home and a Postgres of its own, and shares only the cache of programs and models."""

import os
import shutil
import tempfile
from pathlib import Path

import django
import pytest
from django.utils import translation

from memoryhub.home import Home
from memoryhub.local.connection import running_database
from tests.support.hub import temporary_hub

pytest_plugins = ["tests.support.fixtures", "tests.support.runs", "tests.support.llm_fixtures"]

# Done on import, because the plugins above import models.
HOME = Home(Path(tempfile.mkdtemp(prefix="memoryhub-tests-", dir="/tmp")).resolve())
HOME.path.chmod(0o711)
HOME.prepare()
for name in list(os.environ):
    if name in {"DATABASE_URL", "CELERY_BROKER_URL"} or (name.startswith("MEMORYHUB_") and name != "MEMORYHUB_CACHE"):
        del os.environ[name]
os.environ.update(MEMORYHUB_HOME=str(HOME.path), DJANGO_SETTINGS_MODULE="memoryhub.settings")
django.setup()
# Or pytest-django would load the settings in each parallel worker before that has a home of its own.
del os.environ["DJANGO_SETTINGS_MODULE"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process has all the tests of the shared hub, which is slow to start. Any other file stays together."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("hub" if "hub" in item.fixturenames else item.path.stem))


def pytest_unconfigure():
    shutil.rmtree(HOME.path)


@pytest.fixture(autouse=True)
def english():
    """A request in Chinese leaves that language active on its thread."""
    translation.deactivate()


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """pytest-django asks for this just before it creates the test database."""
    with running_database():
        yield


@pytest.fixture(scope="session")
def django_db_keepdb():
    """The database goes with the home. Dropping it first would fail on the broker's open connections."""
    return True


@pytest.fixture(scope="session")
def hub():
    """A running hub with the demo workspace. Tests share it, so each writes to a workspace or user of its own."""
    with temporary_hub() as hub:
        yield hub.start("--demo")


@pytest.fixture
def new_hub():
    """A hub with an empty home, not yet started."""
    with temporary_hub() as hub:
        yield hub
