"""How far a long command has got: one line that is redrawn on a terminal, and a line for each tenth in a log."""

import time

from django.core.management.base import OutputWrapper


class Meter:
    """Shows the share of some work that is done, and the time that is left."""

    def __init__(self, stream: OutputWrapper, doing: str) -> None:
        self._stream, self._doing = stream, doing
        self._started = time.monotonic()
        self._tenths = 0
        self._width = 0

    def show(self, share: float) -> None:
        if not 0 < share < 1:
            return
        minutes = round((time.monotonic() - self._started) * (1 - share) / share / 60)
        line = f"{self._doing}: {share:.0%}" + f", about {minutes:,} min left" * (minutes > 0)
        if self._stream.isatty():
            self._draw(line)
        elif int(share * 10) > self._tenths:
            self._tenths = int(share * 10)
            self._stream.write(line, style_func=str)

    def close(self) -> None:
        if self._width:
            self._draw("")

    def _draw(self, line: str) -> None:
        self._stream.write(f"\r{line:<{self._width}}\r", style_func=str, ending="")
        self._stream.flush()
        self._width = len(line)
