"""Django's connection settings, for the private Postgres or for the one in DATABASE_URL."""

from typing import Any

import dj_database_url

from memoryhub.environment import StartupError
from memoryhub.home import Home

ENGINE = "django.db.backends.postgresql"
PRIVATE_ROLE = "memoryhub"
PRIVATE_NAME = "postgres"  # made by initdb, so that a first start has no step to be interrupted in
PRIVATE_PORT = 5432  # only names the socket file; set so that PGPORT cannot


def database_settings(*, url: str, home: Home) -> dict[str, Any]:
    """Return Django's entry for the database at `url` or, if that is empty, for the home's private one."""
    database = _outside(url) if url else _private(home)
    options = {"connect_timeout": 10, **database.get("OPTIONS", {})}
    # Compiling a query takes longer than any of ours runs.
    options["options"] = f"-c jit=off {options.get('options', '')}".strip()
    return {**database, "OPTIONS": options, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}


def _private(home: Home) -> dict[str, Any]:
    return {
        "ENGINE": ENGINE,
        "HOST": str(home.sockets),
        "PORT": PRIVATE_PORT,
        "USER": PRIVATE_ROLE,
        "NAME": PRIVATE_NAME,
    }


def _outside(url: str) -> dict[str, Any]:
    # The URL holds a password, so neither it nor the parser's complaint about it is repeated.
    refusal = StartupError(
        "DATABASE_URL must look like postgres://USER:PASSWORD@HOST:PORT/NAME, with special characters percent-encoded."
    )
    try:
        database = dj_database_url.parse(url)
    except ValueError:
        raise refusal from None
    if database["ENGINE"] != ENGINE or not database["NAME"]:
        raise refusal
    return dict(database)
