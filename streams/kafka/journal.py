"""Commits one partition's changes to Kafka: state, alerts and dead letters in one transaction."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from aiokafka import AIOKafkaProducer
from aiokafka.errors import InvalidProducerEpoch, ProducerFenced
from anyio.from_thread import BlockingPortal

from storage.changes import Changes
from storage.errors import WatershedError
from storage.rows import RaisedAlert, StoredDeadLetter
from streams.kafka.clients import MAX_MESSAGE_BYTES, connection
from streams.kafka.records import FORMAT_HEADERS, event_record, state_records
from streams.kafka.topics import Topics
from streams.settings import Settings


class KafkaJournal:
    def __init__(
        self, portal: BlockingPortal, producer: AIOKafkaProducer, topics: Topics, partition: int
    ) -> None:
        self._portal = portal
        self._producer = producer
        self._topics = topics
        self._partition = partition

    def __call__(self, changes: Changes) -> int:
        try:
            return self._portal.call(self._commit, changes)
        except (ProducerFenced, InvalidProducerEpoch):
            raise WatershedError(
                f"Another worker has taken over partition {self._partition}, or this one was "
                "paused for too long. Nothing is lost: start it again."
            ) from None

    async def _commit(self, changes: Changes) -> int:
        # No abort on failure: the process ends, and the next owner's producer aborts.
        await self._producer.begin_transaction()
        sent = [await self._producer.send(*message) for message in self._messages(changes)]
        batch = self._producer.create_batch()
        for key, value in state_records(changes):
            while not batch.append(key=key, value=value, timestamp=None, headers=FORMAT_HEADERS):
                sent.append(await self._send_state(batch))
                batch = self._producer.create_batch()
        sent.append(await self._send_state(batch))
        # A send only enqueues. Its future is the one place where a failed delivery shows.
        *_, last = await asyncio.gather(*sent)
        await self._producer.commit_transaction()
        return int(last.offset + batch.record_count())

    async def _send_state(self, batch: object) -> "asyncio.Future[object]":
        delivery: asyncio.Future[object] = await self._producer.send_batch(
            batch, self._topics.state, partition=self._partition
        )
        return delivery

    def _messages(self, changes: Changes) -> Iterator[tuple[str, bytes, bytes | None]]:
        """Topic, value and key."""
        for alert in changes.written(RaisedAlert):
            yield self._topics.alerts(alert.kind), alert.to_json().encode(), alert.user_id.encode()
        for letter in changes.written(StoredDeadLetter):
            yield self._topics.dead_letters, letter.to_json().encode(), None
        for event in changes.forwarded:
            key, value = event_record(event)
            yield self._topics.posts, value, key


@contextmanager
def open_journal(
    portal: BlockingPortal, settings: Settings, partition: int
) -> Iterator[KafkaJournal]:
    """Opening it fences the partition's previous owner, which Faust's own producer would not."""
    topics = Topics(settings.prefix)

    def create() -> AIOKafkaProducer:
        return AIOKafkaProducer(
            **connection(settings),
            transactional_id=f"{topics.state}-{partition}",
            max_batch_size=900_000,  # Under Kafka's default limit, which the other topics may have.
            max_request_size=MAX_MESSAGE_BYTES,
            retry_backoff_ms=20,
        )

    with portal.wrap_async_context_manager(portal.call(create)) as producer:
        yield KafkaJournal(portal, producer, topics, partition)
