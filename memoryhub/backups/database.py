"""Dumping and loading the database, with Postgres's own programs."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from django.apps import apps
from django.conf import settings
from django.db import connection
from psycopg import pq, sql
from psycopg.conninfo import make_conninfo

from memoryhub.backups.archive import CHUNK, ArchiveManifest
from memoryhub.environment import StartupError
from memoryhub.local.postgres import MAJOR_VERSION, postgres_programs

Database = Mapping[str, Any]
Command = Sequence[str | Path]

QUEUE_SCHEMA = "pgmq"
# An empty table, made with the load and dropped when the restore ends. Every machine of the hub can see it.
UNFINISHED = "memoryhub_unfinished_restore"
# Postgres 17's programs begin with it, and older servers refuse it.
_NEWER_SETTING = b"SET transaction_timeout = 0;\n"


def dump(output: IO[bytes], *, snapshot: str, manifest: ArchiveManifest) -> None:
    """Dump the database as of a snapshot. The broker's messages are left out: the sweeper sends those again."""
    command: Command = [
        _program("pg_dump", manifest.postgres),
        *("--format=custom", f"--snapshot={snapshot}", f"--exclude-table-data={QUEUE_SCHEMA}.[qa]_*"),
        *(f"--schema={_quoted(schema)}" for schema in (manifest.database_schema, QUEUE_SCHEMA)),
        *_address(connection.settings_dict),
    ]
    with _running(command, connection.settings_dict, stdout=subprocess.PIPE) as pg_dump:
        shutil.copyfileobj(cast(IO[bytes], pg_dump.stdout), output, CHUNK)


def load(file: Path, database: Database, manifest: ArchiveManifest, *, as_unfinished: bool = False) -> None:
    """Replace the hub's tables with a dump's, in one transaction.

    The transaction is ours, since pg_restore's own could not drop newer tables.
    """
    schemas = (manifest.database_schema, QUEUE_SCHEMA)
    reading: Command = [
        _program("pg_restore", manifest.postgres),
        *("--clean", "--if-exists", "--no-owner", "--no-privileges", "--no-tablespaces", "--file=-"),
        *(f"--schema={schema}" for schema in schemas),
        file,
    ]
    writing: Command = [
        _program("psql", manifest.postgres),
        *("--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse", *_address(database)),
    ]
    with (
        _running(writing, database, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as psql,
        suppress(BrokenPipeError),  # psql has stopped, and says why
        cast(IO[bytes], psql.stdin) as script,
    ):
        script.write(_sql_before_load(manifest.database_schema).encode())
        with _running(reading, database, stdout=subprocess.PIPE) as pg_restore:
            statements = cast(IO[bytes], pg_restore.stdout)
            script.writelines(line for line in statements if line != _NEWER_SETTING)
        if as_unfinished:
            script.write(f"CREATE TABLE IF NOT EXISTS {_quoted(manifest.database_schema, UNFINISHED)} ();\n".encode())
        script.write(b"COMMIT;\nANALYZE;\n")


def finish_restore() -> None:
    """Remove the mark that `load` left with `as_unfinished`."""
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE {UNFINISHED}")


def require_no_unfinished_restore() -> None:
    if UNFINISHED in connection.introspection.table_names():
        raise StartupError(
            "A restore into this database was interrupted, so erased users and revoked keys may be back in it. "
            "Run `memoryhub restore FILE --replace` again, with the same home."
        )


def holds_a_hub() -> bool:
    return "django_migrations" in connection.introspection.table_names()


def current_schema() -> str:
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_schema()")
        return str(cursor.fetchone()[0])


def _sql_before_load(schema: str) -> str:
    """Return the SQL that begins a load, by dropping the hub's tables."""
    tables = ["django_migrations", *(model._meta.db_table for model in apps.get_models(include_auto_created=True))]
    return f"""
        BEGIN;
        SET client_min_messages = error;
        CREATE EXTENSION IF NOT EXISTS vector;
        DROP TABLE IF EXISTS {", ".join(_quoted(schema, table) for table in tables)} CASCADE;
        DROP SCHEMA IF EXISTS {QUEUE_SCHEMA} CASCADE;
        CREATE SCHEMA {QUEUE_SCHEMA};
    """


def _quoted(*names: str) -> str:
    return sql.Identifier(*names).as_string()


def _address(database: Database) -> list[str]:
    """Return the options that name the database, without the password: any user can read a command line."""
    known = {option.keyword.decode() for option in pq.Conninfo.get_defaults()} - {"password"}
    options = {name: value for name, value in database["OPTIONS"].items() if name in known}
    named = {"dbname": "NAME", "user": "USER", "host": "HOST", "port": "PORT"}
    given = {name: database[key] for name, key in named.items() if database.get(key)}
    return ["--no-password", f"--dbname={make_conninfo(**options | given)}"]


def _program(name: str, postgres: int) -> Path:
    """Find pg_dump, pg_restore or psql for a server's major version.

    Ours will not dump a later server, or read its dump.
    """
    if postgres <= MAJOR_VERSION:
        return postgres_programs(settings.MEMORYHUB_CACHE) / name
    if found := shutil.which(name):
        said = subprocess.run([found, "--version"], capture_output=True, text=True, check=False).stdout
        if (major := re.search(r"\d+", said)) and int(major[0]) >= postgres:
            return Path(found)
    raise StartupError(f"The database is Postgres {postgres}. Put its {name}, or a later one, on PATH.")


@contextmanager
def _running(command: Command, database: Database, **pipes: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Run one of Postgres's programs during the block, and raise with its own words if it fails."""
    password = database.get("PASSWORD") or database["OPTIONS"].get("password")
    environment = {**os.environ, **({"PGPASSWORD": password} if password else {})}
    with tempfile.TemporaryFile() as complaints:
        with subprocess.Popen(command, env=environment, stderr=complaints, **pipes) as process:
            yield process
        if process.returncode:
            complaints.seek(0)
            said = complaints.read().decode(errors="replace").strip() or f"it ended with status {process.returncode}"
            raise StartupError(f"{Path(command[0]).name} failed: {said}")
