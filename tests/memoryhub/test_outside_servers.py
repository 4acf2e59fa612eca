"""The test run's own Postgres plays the outside one."""

from tests.support.hub import Client


def test_an_ordinary_role_is_told_what_to_ask_for_and_can_then_run_a_hub(new_hub, outside):
    new_hub.environment["DATABASE_URL"] = outside.url

    refused = new_hub.run("up", "--port", "0")
    assert refused.returncode == 1
    assert "CREATE EXTENSION vector;" in refused.stderr

    outside.administer("CREATE EXTENSION vector")
    agent = Client(new_hub.start().url, new_hub.key)
    outside.administer("ALTER TABLE core_memory ADD COLUMN written_by integer DEFAULT pg_backend_pid()")
    agent.tell("ada", "My cello teacher is called Imogen.")
    assert "Imogen" in agent.post("recall", user_id="ada", query="Who is my cello teacher?")["context"]
    assert not (new_hub.home / "postgres").exists()
    agent.tell("bo", "I keep bees.")
    assert len(outside.administer("SELECT DISTINCT written_by FROM core_memory")) == 1, "the worker reconnected"

    outside.administer(f"ALTER ROLE {outside.name} NOLOGIN")
    outside.administer(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '{outside.name}'")
    assert agent.request("GET", "/readyz").status == 503
    outside.administer(f"ALTER ROLE {outside.name} LOGIN")
    agent.tell("ada", "My lesson has moved to Thursdays.")


def test_a_role_that_may_not_create_tables_is_told_so(new_hub, outside):
    outside.administer(f"ALTER DATABASE {outside.name} OWNER TO CURRENT_USER")

    refused = new_hub.run("migrate", DATABASE_URL=outside.url)

    assert refused.returncode == 1
    assert f"OWNER TO {outside.name};" in refused.stderr


def test_an_unreachable_database_is_named_without_its_password(new_hub, closed_port):
    refused = new_hub.run("up", "--port", "0", DATABASE_URL=f"postgres://ada:hunter2@127.0.0.1:{closed_port}/hub")

    assert refused.returncode == 1
    assert "Cannot reach the database in DATABASE_URL" in refused.stderr
    assert "hunter2" not in refused.stderr


def test_an_unreachable_broker_is_named(new_hub, outside, closed_port):
    broker = f"redis://127.0.0.1:{closed_port}/0"

    refused = new_hub.run("up", "--port", "0", DATABASE_URL=outside.url, CELERY_BROKER_URL=broker)

    assert refused.returncode == 1
    assert "Cannot use the broker in CELERY_BROKER_URL" in refused.stderr
