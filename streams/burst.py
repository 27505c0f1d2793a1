"""While ingest is behind, scoring gives way: triage can't see a crisis that is still in Kafka."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streams.intake import BATCH

_LONGEST_PAUSE_SECONDS = 3.0  # Then a tick runs whatever is coming in.
_BETWEEN_BATCHES_SECONDS = 0.7


class Burst:
    def __init__(self) -> None:
        self._until = 0.0

    @contextmanager
    def storing(self, events: int) -> Iterator[None]:
        """Only a worker that is behind finds so many waiting."""
        if events >= BATCH // 2:
            self._until = math.inf
        try:
            yield
        finally:
            more_to_come = _BETWEEN_BATCHES_SECONDS if events >= BATCH else 0
            self._until = min(self._until, time.monotonic() + more_to_come)

    def give_way(self, stopping: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _LONGEST_PAUSE_SECONDS
        while time.monotonic() < min(deadline, self._until) and not stopping():
            time.sleep(0.05)
