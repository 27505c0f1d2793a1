"""The monitor without a broker: one partition, whose DuckDB file is the truth."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

from storage import inbox
from storage.changes import Changes
from storage.events import Delivery
from storage.folder import EMBEDDED
from storage.store import Store
from streams.loading import Serving
from streams.monitor import Monitor
from streams.settings import Settings

_BATCH = 2000
_READ_AHEAD = 50_000
_IDLE_SECONDS = 0.5
_INBOX_SECONDS = 0.05


@contextmanager
def embedded_monitor(settings: Settings, announce: Callable[[Changes], None]) -> Iterator[Monitor]:
    """``announce`` sees each commit before it is stored: an alert it fails on is raised again."""

    def journal(changes: Changes) -> int:
        announce(changes)
        return 0

    serving = Serving(settings)
    settings.folder.claim(EMBEDDED)
    store = Store(settings.folder.store)
    with closing(Monitor(store, serving, settings, journal, alone=True)) as monitor:
        yield monitor


def play(
    monitor: Monitor,
    settings: Settings,
    records: Iterable[list[Delivery]],
    progress: Callable[[float], None] = lambda _: None,
) -> None:
    """Ingest and score the records to their end, reporting how many are done."""
    read = waiting = 0
    failure = None
    arrivals = _as_they_arrive(records, lambda: bool(waiting))
    while True:
        drain_inbox(monitor, settings)
        try:
            batch = next(arrivals, None) if waiting < _READ_AHEAD else []
        except Exception as error:  # What was read before it still gets its alerts.
            batch, failure = None, error
        if batch:
            monitor.ingest([delivery for record in batch for delivery in record])
            read, waiting = read + len(batch), waiting + len(batch)
        # What can be read at once is stored first, so that triage sees all of a burst.
        if len(batch or ()) < _BATCH:
            scored = len(monitor.score())
            waiting = max(1, waiting - scored) if scored else 0
            progress(read - waiting)
        monitor.tend()
        if batch is None and not waiting:
            break
    if failure:
        raise failure


def serve(monitor: Monitor, settings: Settings, stop: threading.Event) -> None:
    """Work on whatever comes through the inbox."""
    while not stop.is_set():
        drain_inbox(monitor, settings)
        scored = monitor.score()
        monitor.tend()
        if not scored:
            stop.wait(_INBOX_SECONDS)


def drain_inbox(monitor: Monitor, settings: Settings) -> None:
    with inbox.collect(settings.folder) as deliveries:
        monitor.ingest(deliveries)


def _as_they_arrive(
    records: Iterable[list[Delivery]], busy: Callable[[], bool]
) -> Iterator[list[list[Delivery]]]:
    """Batches of whatever has been read so far, and an empty one now and then while none has."""
    arrived: queue.Queue[list[Delivery] | Exception | None] = queue.Queue(_BATCH)

    def read() -> None:
        try:
            for record in records:
                arrived.put(record)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, name="reader", daemon=True).start()
    while True:
        batch: list[list[Delivery]] = []
        try:
            item = arrived.get(timeout=0 if busy() else _IDLE_SECONDS)
            while isinstance(item, list):
                batch.append(item)
                if len(batch) == _BATCH:
                    raise queue.Empty
                item = arrived.get_nowait()
        except queue.Empty:
            yield batch
            continue
        yield batch
        if item is not None:
            raise item
        return
