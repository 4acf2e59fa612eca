"""Celery's queue, in the hub's own database."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection
from kombu.transport import pgmq
from pgmq import PGMQueue
from psycopg_pool import ConnectionPool

PATIENCE_SECONDS = 0.5

# Kombu silences this around each call, in a way that fails when two threads connect at once.
warnings.filterwarnings("ignore", r"list_queues\(\) now returns", UserWarning)


class Channel(pgmq.Channel):
    """Kombu's PGMQ channel, mended so that neither a new connection nor a failed acknowledgement stalls a worker."""

    def _new_queue(self, queue: str, **options: Any) -> None:
        # Every new connection declares the queue, and creating it again would wait out the worker's long poll.
        if not self._has_queue(queue):  # type: ignore[no-untyped-call]
            super()._new_queue(queue, **options)  # type: ignore[no-untyped-call]

    def basic_ack(self, delivery_tag: Any, multiple: bool = False) -> None:
        with self._releasing(delivery_tag):
            super().basic_ack(delivery_tag, multiple)  # type: ignore[no-untyped-call]

    def basic_reject(self, delivery_tag: Any, requeue: bool = False) -> None:
        with self._releasing(delivery_tag):
            super().basic_reject(delivery_tag, requeue)  # type: ignore[no-untyped-call]

    @contextmanager
    def _releasing(self, delivery_tag: Any) -> Iterator[None]:
        """Stop counting a task even if settling it fails. Otherwise a full worker would never poll or reconnect."""
        try:
            yield
        finally:
            self.qos.ack(delivery_tag)


class Transport(pgmq.Transport):
    """Kombu's PGMQ transport, connected the way Django is.

    On its own it rebuilds the connection string from five unquoted fields, which loses `sslmode` and breaks on a
    space in a password or in the socket's folder.
    """

    Channel = Channel
    _pool: ConnectionPool | None = None

    def _create_pgmq_client(self) -> PGMQueue:
        self._pool = ConnectionPool(
            kwargs=_libpq_parameters(),
            min_size=1,
            max_size=2,
            timeout=PATIENCE_SECONDS,
            check=ConnectionPool.check_connection,
            # Give up on a lost connection soon, or the growing pauses between attempts outlast the outage.
            reconnect_timeout=2,
            open=True,
        )
        return PGMQueue(pool=self._pool, init_extension=False)

    def close_connection(self, connection: object) -> None:
        try:
            super().close_connection(connection)
        finally:
            if self._pool:
                self._pool.close()


def _libpq_parameters() -> dict[str, Any]:
    parameters = connection.get_connection_params()
    # Django's adapters hand JSON back unparsed.
    return {name: value for name, value in parameters.items() if name not in {"context", "cursor_factory"}}
