import re
from pathlib import Path

import pytest
import yaml
from django.core.management import call_command, load_command_class
from django.db.migrations.recorder import MigrationRecorder

from memoryhub.environment import Environment, StartupError
from memoryhub.local.up import Child
from memoryhub.roles import workers
from memoryhub.roles.preparing import require_migrated
from memoryhub.roles.workers import WORKERS

COMPOSE = (Path(__file__).parents[2] / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]


@pytest.mark.parametrize("role", ["web", "worker", "scheduler"])
def test_a_role_does_not_fall_back_on_a_private_database(role, monkeypatch):
    monkeypatch.delenv("DATABASE_URL", raising=False)

    with pytest.raises(StartupError, match="Set DATABASE_URL"):
        call_command(role)


@pytest.mark.slow
def test_a_hubs_process_imports_nothing_from_the_folder_where_it_was_started(tmp_path, monkeypatch, capfd):
    (tmp_path / "memoryhub").mkdir()
    (tmp_path / "memoryhub/__init__.py").write_text("raise SystemExit('the wrong package')")
    monkeypatch.chdir(tmp_path)
    child = Child("A process without a role", ())

    with (tmp_path / "lock").open("w") as lock:
        child.start(inherited=lock)
    child.process.wait(90)
    child.process.stdin.close()

    # It fails for want of a role, and the traceback shows whose code ran.
    assert "memoryhub/local/child.py" in capfd.readouterr().err


@pytest.mark.django_db
def test_a_role_refuses_a_database_that_an_upgrade_has_not_reached():
    require_migrated()
    MigrationRecorder.Migration.objects.filter(app="memoryhub").delete()

    with pytest.raises(StartupError, match="memoryhub prepare"):
        require_migrated()


def test_a_heartbeat_does_not_replace_a_file_with_contents(tmp_path):
    (notes := tmp_path / "notes").write_text("mine")

    with pytest.raises(StartupError, match="holds something else"):
        workers.heartbeat_while_publishing(notes)
    assert notes.read_text() == "mine"


def test_compose_runs_commands_that_exist_and_a_worker_for_every_queue():
    queues = set()
    for program, name, *arguments in (service["command"] for service in SERVICES.values()):
        if program == "memoryhub":
            options = load_command_class("memoryhub", name).create_parser(program, name).parse_args(arguments)
            queues |= {options.queue} if name == "worker" else set()

    assert queues == set(WORKERS)


def test_compose_passes_on_every_setting_that_suits_a_container():
    settings = {field.alias for field in Environment.model_fields.values()}

    assert settings - set(SERVICES["web"]["environment"]) == {"MEMORYHUB_HOME", "MEMORYHUB_CACHE", "MEMORYHUB_DEBUG"}


def test_compose_has_no_default_password():
    assert set(re.findall(r"\$\{\w+_PASSWORD(..)", COMPOSE)) == {":?"}
