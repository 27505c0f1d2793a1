"""One partition for as long as a worker owns it: a thread that restores, then scores."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from datetime import UTC, datetime

from anyio.from_thread import start_blocking_portal

from storage.changes import Changes
from storage.interval import Interval
from streams import caches, metrics
from streams.burst import Burst
from streams.failure import exit_on_failure
from streams.intake import Intake
from streams.kafka.journal import open_journal
from streams.kafka.reader import open_reader
from streams.kafka.records import Record
from streams.kafka.topics import Layout
from streams.loading import Serving
from streams.monitor import Backlog, Monitor
from streams.settings import Settings

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.5
_CHECK_SECONDS = 3.0
_HEARTBEAT_SECONDS = 60.0


class Partition:
    def __init__(
        self, number: int, settings: Settings, layout: Layout, serving: Serving, burst: Burst
    ) -> None:
        self.number = number
        self.lag = 0
        self.backlog = Backlog(0, None)
        self.progressed_at = time.monotonic()  # When it last scored, or had nothing left to do.
        self._settings = settings
        self._layout = layout
        self._serving = serving
        self._burst = burst
        self._intake: Future[Intake] = Future()
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=f"partition-{number}", daemon=True)
        self._thread.start()

    def receive(self, records: Sequence[Record]) -> None:
        self._intake.result().receive(records)
        self._wake.set()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        # The inner guard ends the process before any clean-up can hang on a broken connection.
        with exit_on_failure(), ExitStack() as stack, exit_on_failure():
            monitor, intake = self._take_over(stack)
            self._intake.set_result(intake)
            self._serve(monitor, intake)

    def _take_over(self, stack: ExitStack) -> tuple[Monitor, Intake]:
        started, settings = time.monotonic(), self._settings
        portal = stack.enter_context(start_blocking_portal())
        # 1. Fence the previous owner, so that the state topic can't grow behind the restore.
        commit = stack.enter_context(open_journal(portal, settings, self.number))
        # 2. Bring the cache up to the end of the state topic.
        reader = stack.enter_context(open_reader(portal, settings, self.number))
        store = caches.restore(settings.folder.caches, self.number, self._layout, reader)

        def journal(changes: Changes) -> int:
            state_offset = commit(changes)
            metrics.count_sent(changes)
            return state_offset

        # 3. Publish it, and only then take events.
        monitor = Monitor(store, self._serving, settings, journal, self.number)
        stack.enter_context(closing(monitor))
        intake = Intake(monitor, reader, self._layout, self.number)
        log.info("Partition %d is ready after %.1f s", self.number, time.monotonic() - started)
        return monitor, intake

    def _serve(self, monitor: Monitor, intake: Intake) -> None:
        checking = Interval(_CHECK_SECONDS)
        heartbeat = min(_HEARTBEAT_SECONDS, self._settings.compaction_hours * 3600)
        offset = intake.offset
        while not self._stopping:
            self._burst.give_way(lambda: self._stopping)
            self._wake.clear()
            scored = monitor.score()
            metrics.time_scored(scored)
            monitor.tend(self.lag)
            self.backlog = monitor.published_backlog
            if checking.due():
                self.lag = intake.check()
                checking.restart()
            if scored or intake.offset > offset or not self.lag:
                self.progressed_at, offset = time.monotonic(), intake.offset
            if (datetime.now(UTC) - monitor.ledger.written_at).total_seconds() > heartbeat:
                # Kafka compacts only when a new record closes a segment, and erasure waits on that.
                with monitor.transaction() as changes:
                    changes.put(changes.ledger)
            if not scored and not self._stopping:
                self._wake.wait(_IDLE_SECONDS)
