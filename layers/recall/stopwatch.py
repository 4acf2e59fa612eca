from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter

Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class Stopwatch:
    """Milliseconds by stage."""

    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self._last = perf_counter()

    def lap(self, stage: str) -> None:
        now = perf_counter()
        self.laps[stage] = round(self.laps.get(stage, 0) + 1000 * (now - self._last), 2)
        if listener := _listener.get():
            listener(stage, now - self._last)
        self._last = now


@contextmanager
def reporting_laps(listener: Listener) -> Iterator[None]:
    """Within the block, the listener hears of each stage as it ends, with its seconds."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
