"""Faust's consumer, made to hand its agent whole fetches of committed records.

Faust spends as long on passing one message along as ingest does on storing it.
"""

from dataclasses import replace
from typing import Any

from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from streams.kafka.records import Record, record_of

# The broker gathers posts for this long. Any less, and the commits' fixed costs would hold alerts
# up by more than the wait does.
_GATHER_MS = 300
_ENOUGH_BYTES = 256 * 1024

Fetch = dict[TP, list[Record]]


class _Thread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> Any:
        """Faust has no settings for these, and would read the posts of aborted transactions."""
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        consumer._fetch_max_wait_ms, consumer._fetch_min_bytes = _GATHER_MS, _ENOUGH_BYTES
        return consumer


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        """One message for each partition, at its last offset. All have the one fetch as value."""
        fetched = await super()._getmany(active_partitions, timeout)
        fetch = {place: list(map(record_of, records)) for place, records in fetched.items()}
        return {place: [replace(records[-1], value=fetch)] for place, records in fetched.items()}

    def on_buffer_full(self, tp: TP) -> None:
        """A full queue holds fetching back by itself. Faust would also pause for a second."""

    def _new_offset(self, tp: TP) -> int | None:
        """The agent works in order, so an acknowledgement covers every offset before it."""
        acked, self._acked[tp], self._acked_index[tp] = self._acked[tp], [], set()
        return max(acked) + 1 if acked else None

    async def _add_gap(self, *_: object) -> None:
        """So no gap needs keeping."""


class Transport(driver.Transport):
    Consumer = _Consumer
