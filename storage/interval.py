"""For work that is done now and then."""

import time


class Interval:
    """Due each time that ``seconds`` have passed, and by default at once."""

    def __init__(self, seconds: float, at_once: bool = True) -> None:
        self._seconds = seconds
        self._next = 0.0 if at_once else time.monotonic() + seconds

    def due(self) -> bool:
        return time.monotonic() >= self._next

    def restart(self) -> None:
        self._next = time.monotonic() + self._seconds
