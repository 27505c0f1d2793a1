"""The lock on a partition's rows, which also has the partitions of one process take turns.

Scoring and DuckDB give up the GIL thousands of times a second. Side by side, partitions spend more
on handing it to each other than on their work.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_python = threading.Lock()


class Turn:
    def __init__(self) -> None:
        self._rows = threading.Lock()

    def __enter__(self) -> None:
        self._rows.acquire()
        _python.acquire()

    def __exit__(self, *_: object) -> None:
        _python.release()
        self._rows.release()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Keep the rows, and let other partitions work, while Kafka or the disk does."""
        _python.release()
        try:
            yield
        finally:
            _python.acquire()
