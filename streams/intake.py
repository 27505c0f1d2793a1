"""From the posts topic into a partition's monitor, each offset exactly once.

The ledger holds the offset to store next, and commits it with the events. That, and not Faust's
bookkeeping, decides what is new and what is missing.
"""

import logging
import threading
from collections.abc import Sequence

from storage.events import Event
from streams.ingest import dead_letter
from streams.kafka.reader import Reader
from streams.kafka.records import Record, delivery_of, partition_of
from streams.kafka.topics import Layout
from streams.metrics import EXPIRED_EVENTS
from streams.monitor import Monitor

log = logging.getLogger(__name__)

_BATCH = 2000


class Intake:
    def __init__(self, monitor: Monitor, reader: Reader, layout: Layout, partition: int) -> None:
        self._monitor = monitor
        self._reader = reader
        self._layout = layout
        self._topic = layout.topics.posts
        self._partition = partition
        self._turn = threading.Lock()
        self._last_checked: int | None = None
        if monitor.ledger.input_topic_id != layout.posts_id:
            with monitor.transaction() as changes:
                changes.ledger.input_topic_id, changes.ledger.input_offset = layout.posts_id, 0

    @property
    def offset(self) -> int:
        return self._monitor.ledger.input_offset

    def receive(self, records: Sequence[Record]) -> None:
        """Returns once these records, and all before them, are stored."""
        with self._turn:
            new = [record for record in records if record.offset >= self.offset]
            if all(record.offset == due for due, record in enumerate(new, self.offset)):
                self._ingest(new)
            else:
                # A gap is a transaction's marker, or something lost. Only the broker knows which.
                self._fetch_up_to(max(record.offset for record in new) + 1)

    def check(self) -> int:
        """The lag, from the broker. If nothing has come since the last check, go and fetch it."""
        with self._turn:
            end = self._reader.end(self._topic)
            if end < self.offset:
                log.error("%s lost its end on the broker. Reading it again.", self._topic)
                first = self._reader.first(self._topic)
                with self._monitor.transaction() as changes:
                    changes.ledger.input_offset = first
            if self.offset == self._last_checked and self.offset < end:
                self._fetch_up_to(min(end, self.offset + _BATCH))
            self._last_checked = self.offset
            return max(0, end - self.offset)

    def _fetch_up_to(self, end: int) -> None:
        first = self._reader.first(self._topic)
        if first > self.offset:
            self._report_expired(first)
        for records in self._reader.read(self._topic, self.offset, end, _BATCH):
            self._ingest(records)
        with self._monitor.transaction() as changes:
            changes.ledger.input_offset = max(end, self.offset)

    def _report_expired(self, first: int) -> None:
        count = first - self.offset
        origin = f"{self._topic} partition {self._partition} offsets {self.offset}-{first - 1}"
        cause = f"up to {count:,} events expired before they were read: send them again"
        log.error("INPUT LOST: %s: %s", origin, cause)
        EXPIRED_EVENTS.inc(count)
        with self._monitor.transaction() as changes:
            dead_letter(changes, cause, origin)
            changes.ledger.input_offset = first

    def _ingest(self, records: Sequence[Record]) -> None:
        deliveries = [delivery_of(record, self._topic, self._partition) for record in records]
        self._monitor.ingest(deliveries, self._belongs)

    def _belongs(self, event: Event) -> bool:
        return partition_of(event.user_id, self._layout.partitions) == self._partition
