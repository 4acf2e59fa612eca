"""Having the hub's database at hand for a while, whichever one it is."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import OperationalError, connection, connections

from memoryhub.environment import read_environment
from memoryhub.errors import StartupError
from memoryhub.home import Home
from memoryhub.local.postgres import PrivatePostgres


@contextmanager
def running_database() -> Iterator[PrivatePostgres | None]:
    """Yield the private Postgres, running, or None once the one in DATABASE_URL has answered."""
    environment = read_environment()
    if environment.database_url:
        _connect_outside()
        yield None
        return
    postgres = PrivatePostgres(home=Home(environment.home), cache=environment.cache)
    with postgres.in_use():
        try:
            yield postgres
        finally:
            connections.close_all()


def holding_database() -> AbstractContextManager[object]:
    """Keep the private Postgres running, but do not insist that an outside one answers right now."""
    return nullcontext() if read_environment().database_url else running_database()


def _connect_outside() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise StartupError(f"Cannot reach the database in DATABASE_URL: {error}") from error
    connection.close()
