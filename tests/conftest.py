"""Each test run has a home and a Postgres of its own, and shares only the cache of programs and models."""

import os
import shutil
import subprocess
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import django
import pytest
from django.conf import settings
from django.utils import translation
from filelock import FileLock

from memoryhub.database import PRIVATE_NAME
from memoryhub.home import Home
from memoryhub.local.postgres import running_database
from tests.support.hub import Hub, temporary_hub

pytest_plugins = [
    "tests.support.browser",
    "tests.support.chat",
    "tests.support.fixtures",
    "tests.support.runs",
    "tests.support.outside",
    "tests.support.llm_fixtures",
]

# A test that uses one of these fixtures, directly or through another, is marked slow, and takes about so many seconds.
SLOW_FIXTURES = {"make_hub": 10, "tiny_embedder": 10, "outside": 1, "live_server": 1}
# So is one that uses the database, unless it is marked smoke: each takes a moment, but there are two thousand.
DATABASE_FIXTURES = {"db", "transactional_db", "django_db_setup"}
# Fixtures that are slow to make. One process has all the tests of each.
SHARED = ["hub", "tiny_embedder"]


def scratch_folder():
    """In memory where there is room, so that no Postgres waits for the disk."""
    memory = Path("/dev/shm")
    return memory if os.access(memory, os.W_OK) and shutil.disk_usage(memory).free > 8 * 2**30 else Path("/tmp")


SCRATCH = scratch_folder()

# Done on import, because the plugins above import models.
HOME = Home(Path(tempfile.mkdtemp(prefix="memoryhub-tests-", dir=SCRATCH)).resolve())
HOME.path.chmod(0o711)
HOME.prepare()
# Parallel workers inherit the variable, and so share one.
TEMPLATE = Path(os.environ.setdefault("TESTS_TEMPLATE", str(HOME.path / "template")))
for name in list(os.environ):
    if name in {"DATABASE_URL", "CELERY_BROKER_URL"} or (name.startswith("MEMORYHUB_") and name != "MEMORYHUB_CACHE"):
        del os.environ[name]
os.environ.update(MEMORYHUB_HOME=str(HOME.path), DJANGO_SETTINGS_MODULE="memoryhub.settings")
django.setup()
# Or pytest-django would load the settings in each parallel worker before that has a home of its own.
del os.environ["DJANGO_SETTINGS_MODULE"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark each test by its fixtures, before `-m` selects and xdist groups."""
    for item in items:
        if is_slow(item):
            item.add_marker("slow")
        if "browser" in item.fixturenames:
            item.add_marker("browser")
        item.add_marker(pytest.mark.xdist_group(group_of(item)))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session):
    """Put the longest groups first, so that the processes finish together.

    This runs after pytest-django's own ordering, and before xdist reads the order.
    """
    lengths = Counter()
    for item in session.items:
        lengths[group_of(item)] += rough_seconds(item)
    session.items.sort(key=lambda item: (-lengths[group_of(item)], group_of(item)))


def is_slow(item):
    fixtures = set(item.fixturenames)
    uses_database = fixtures & DATABASE_FIXTURES or item.get_closest_marker("django_db")
    return bool(fixtures & SLOW_FIXTURES.keys() or (uses_database and not item.get_closest_marker("smoke")))


def group_of(item):
    """The tests of a group run in one process: those of a shared fixture, or else those of a module."""
    module_path = item.nodeid.partition("::")[0]
    return next((name for name in SHARED if name in item.fixturenames), module_path)


def rough_seconds(item):
    """Guess how long a test takes, by its fixtures or its mark. Only the order of the groups depends on it."""
    slow = item.get_closest_marker("slow")
    by_mark = slow.kwargs.get("seconds", 0.5) if slow else 0.02
    return max([by_mark, *(SLOW_FIXTURES.get(name, 0) for name in item.fixturenames)])


def pytest_unconfigure():
    shutil.rmtree(HOME.path)


def copy_migrated_cluster(home):
    """Migrating takes seconds, so a run does it once."""
    with FileLock(f"{TEMPLATE}.lock"):
        if not (TEMPLATE / "migrated").exists():
            Hub(TEMPLATE.parent, home=TEMPLATE.name).command("migrate")
            (TEMPLATE / "migrated").touch()
    home.prepare()
    subprocess.run(["cp", "-Rp", Home(TEMPLATE).cluster, home.cluster], check=True)  # it keeps the owner


@pytest.fixture(autouse=True)
def english():
    """A request in Chinese leaves that language active on its thread."""
    translation.deactivate()


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """pytest-django asks for this just before it creates the test database."""
    copy_migrated_cluster(HOME)
    settings.DATABASES["default"]["TEST"]["TEMPLATE"] = PRIVATE_NAME
    with running_database():
        yield


@pytest.fixture(scope="session")
def django_db_keepdb():
    """The database goes with the home. Dropping it first would fail on the broker's open connections."""
    return True


@pytest.fixture(scope="session")
def make_hub(django_db_blocker):
    from tests.support.inside import OpenHub  # needs the apps to be loaded

    return partial(temporary_hub, OpenHub, SCRATCH, blocker=django_db_blocker)


@pytest.fixture(scope="session")
def hub(make_hub):
    """A running hub with the demo workspace. Tests share it, so each writes to a workspace or user of its own."""
    with make_hub() as hub:
        yield hub.start("--demo")


@pytest.fixture
def new_hub(make_hub):
    """A hub with an empty home, not yet started."""
    with make_hub() as hub:
        yield hub


@pytest.fixture
def migrated_hub(new_hub):
    """A hub with no data but its tables, not yet started."""
    copy_migrated_cluster(Home(new_hub.home))
    return new_hub
