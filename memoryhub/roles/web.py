"""The web server: gunicorn, with threads, on a socket that it is given."""

from typing import Any

from django.core.servers.basehttp import get_internal_wsgi_application
from gunicorn.app.base import BaseApplication

from memoryhub.environment import read_environment

THREADS = 8
# Less than the ten seconds that `up` and Docker allow before they kill.
STOP_SECONDS = 8


class WebServer(BaseApplication):
    def __init__(self, **options: Any) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return get_internal_wsgi_application()


def serve(descriptor: int | str) -> None:
    """Answer requests on a socket that is already listening."""
    WebServer(
        bind=f"fd://{descriptor}",
        workers=read_environment().web_processes,
        worker_class="gthread",
        threads=THREADS,
        timeout=120,  # includes loading the embedder, from a cold disk
        graceful_timeout=STOP_SECONDS,
        loglevel="warning",
        control_socket_disable=True,
    ).run()
