"""Reads a range of one partition, outside any consumer group."""

from collections.abc import Iterator
from contextlib import contextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import KafkaError
from anyio.from_thread import BlockingPortal

from streams.kafka.clients import connection
from streams.kafka.records import Record, record_of
from streams.settings import Settings

_contains_abort_marker = PartitionRecords._contains_abort_marker


def _tolerate_empty_batch(self: PartitionRecords, batch: object) -> bool:
    """Compaction can leave a control batch with no record, on which aiokafka fails (KAFKA-7467)."""
    try:
        return bool(_contains_abort_marker(self, batch))
    except KafkaError:
        return False


PartitionRecords._contains_abort_marker = _tolerate_empty_batch


class Reader:
    """Sees only committed records. One thread may use it at a time."""

    def __init__(self, portal: BlockingPortal, consumer: AIOKafkaConsumer, partition: int) -> None:
        self._portal = portal
        self._consumer = consumer
        self._partition = partition

    def first(self, topic: str) -> int:
        """The first offset that is still kept."""
        place = TopicPartition(topic, self._partition)
        return int(self._portal.call(self._consumer.beginning_offsets, [place])[place])

    def end(self, topic: str) -> int:
        """The offset after the last that is settled."""
        place = TopicPartition(topic, self._partition)
        return int(self._portal.call(self._consumer.end_offsets, [place])[place])

    def read(self, topic: str, start: int, end: int, batch: int) -> Iterator[list[Record]]:
        place = TopicPartition(topic, self._partition)
        self._portal.call(self._go_to, place, start)
        try:
            while self._portal.call(self._consumer.position, place) < end:
                if records := self._portal.call(self._fetch, place, end, batch):
                    yield records
        finally:
            self._portal.call(self._consumer.unsubscribe)

    def _go_to(self, place: TopicPartition, offset: int) -> None:
        self._consumer.assign([place])
        self._consumer.seek(place, offset)

    async def _fetch(self, place: TopicPartition, end: int, batch: int) -> list[Record]:
        fetched = await self._consumer.getmany(timeout_ms=100, max_records=batch)
        return [record_of(read) for read in fetched.get(place, ()) if read.offset < end]


@contextmanager
def open_reader(portal: BlockingPortal, settings: Settings, partition: int) -> Iterator[Reader]:
    def create() -> AIOKafkaConsumer:
        return AIOKafkaConsumer(
            **connection(settings),
            isolation_level="read_committed",
            auto_offset_reset="none",
            enable_auto_commit=False,
            fetch_max_wait_ms=100,
            max_partition_fetch_bytes=8 * 2**20,
        )

    with portal.wrap_async_context_manager(portal.call(create)) as consumer:
        yield Reader(portal, consumer, partition)
