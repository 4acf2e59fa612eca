import os
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from django.conf import settings
from django.db import DataError, connection

from memoryhub.environment import StartupError
from memoryhub.home import Home
from memoryhub.local.postgres import PrivatePostgres


def postgres_in(path):
    home = Home(path)
    home.prepare()
    return PrivatePostgres(home=home, cache=settings.MEMORYHUB_CACHE)


def ask(postgres, query):
    with psycopg.connect(host=str(postgres.home.sockets), port=5432, user="memoryhub", dbname="postgres") as session:
        return session.execute(query).fetchone()[0]


def test_postgres_runs_until_its_last_user_leaves(new_hub):
    starter, guest = postgres_in(new_hub.home), postgres_in(new_hub.home)
    starting = starter.in_use()
    starting.__enter__()

    with guest.in_use():
        starting.__exit__(None, None, None)
        assert ask(guest, "SHOW listen_addresses") == ""

    assert not starter.is_running()


def test_first_commands_may_come_all_at_once(new_hub):
    with ThreadPoolExecutor() as pool:
        keys = set(pool.map(lambda _: new_hub.command("create_key", "team", "--role", "reviewer"), range(3)))

    assert len(keys) == 3
    assert all(len(key.split()) == 1 for key in keys)
    assert not postgres_in(new_hub.home).is_running()


@pytest.mark.parametrize("name", ["Application Support", "很长的名字" * 10])
def test_a_home_may_have_spaces_or_be_too_long_for_a_socket(new_hub, name):
    postgres = postgres_in(new_hub.folder / name)

    with postgres.in_use():
        assert ask(postgres, "SELECT lower('ÄRGER')") == "ärger"
        assert postgres.home.sockets.stat().st_mode & 0o077 == 0

    assert not postgres.home.sockets.exists()


def test_a_pid_file_that_names_a_stranger_is_ignored(new_hub):
    postgres = postgres_in(new_hub.home)
    with postgres.in_use():
        written = (postgres.home.cluster / "postmaster.pid").read_text().splitlines()
    (postgres.home.cluster / "postmaster.pid").write_text("\n".join([str(os.getpid()), *written[1:]]))

    with postgres.in_use():
        assert ask(postgres, "SELECT 1") == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs Postgres as another user")
def test_a_home_that_postgres_cannot_reach_is_refused_and_not_opened_up(new_hub):
    new_hub.folder.chmod(0o700)

    with pytest.raises(StartupError, match=f"may not enter {new_hub.folder}"), postgres_in(new_hub.home).in_use():
        pass

    assert new_hub.folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.django_db
def test_a_failed_statement_stays_out_of_the_postgres_log():
    with pytest.raises(DataError, match="quetzalcoatl"), connection.cursor() as cursor:
        cursor.execute("SELECT 'quetzalcoatl'::int")

    assert "quetzalcoatl" not in Home(settings.MEMORYHUB_HOME).postgres_log.read_text()
