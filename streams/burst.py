"""While ingest is behind, scoring gives way: triage can't see a crisis that is still in Kafka."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_BEHIND_EVENTS = 1000
_LONGEST_PAUSE_SECONDS = 3.0  # Then a tick runs whatever is coming in.
_NEXT_BATCH_SECONDS = 1.5  # None may come, since aborted events count as unread.


class Burst:
    def __init__(self) -> None:
        self._until = 0.0

    @contextmanager
    def storing(self, events: int, unread: int) -> Iterator[None]:
        """``unread`` events are in Kafka behind these."""
        if events + unread >= _BEHIND_EVENTS:
            self._until = math.inf
        try:
            yield
        finally:
            self._until = time.monotonic() + _NEXT_BATCH_SECONDS * (unread >= _BEHIND_EVENTS)

    def give_way(self, stopping: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _LONGEST_PAUSE_SECONDS
        while time.monotonic() < min(deadline, self._until) and not stopping():
            time.sleep(0.05)
