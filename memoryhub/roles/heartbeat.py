"""A file whose age tells a health check whether a process without a port is doing its work."""

from pathlib import Path
from typing import Any

from celery import bootsteps, signals

from memoryhub.celery import app
from memoryhub.errors import StartupError

EVERY_SECONDS = 5


def while_consuming(file: Path) -> None:
    """A worker touches it between tasks, for as long as it is connected to the broker."""
    _clear(file)

    class Heartbeat(bootsteps.StartStopStep):
        requires = ("celery.worker.consumer.tasks:Tasks",)
        entry: Any = None

        def start(self, parent: Any) -> None:
            file.touch()
            self.entry = parent.timer.call_repeatedly(EVERY_SECONDS, file.touch)

        def stop(self, parent: Any) -> None:
            if self.entry:
                self.entry.cancel()

    app.steps["consumer"].add(Heartbeat)


def while_publishing(file: Path) -> None:
    """The scheduler touches it whenever the broker has taken a task."""
    _clear(file)
    signals.after_task_publish.connect(lambda **_: file.touch(), weak=False)


def _clear(file: Path) -> None:
    """The last run's heartbeat says nothing of this one."""
    try:
        file.touch()
        if not file.is_file() or file.stat().st_size:
            raise StartupError(f"{file} holds something else. Give --heartbeat the name of a new file.")
        file.unlink()
    except OSError as error:
        raise StartupError(f"Cannot write the heartbeat file {file}: {error.strerror}.") from error
