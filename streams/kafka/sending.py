"""Produces events to the posts topic."""

from collections import deque
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from kafka import KafkaProducer

from storage.events import Delivery, Rejection
from streams.kafka.clients import MAX_MESSAGE_BYTES, connection, kafka_errors
from streams.kafka.records import event_record, rejection_headers
from streams.kafka.topics import ensure_topics
from streams.settings import Settings

_UNCONFIRMED = 4000  # kafka-python's buffer has no limit of its own.
_PATIENCE_MS = 12_000


def send(settings: Settings, deliveries: Iterable[Delivery], own: bool = False) -> None:
    """Returns once the broker has confirmed every event, and raises if it has not.

    With ``own``, only to the Kafka whose workers fill this data folder.
    """
    layout = ensure_topics(settings)
    if own:
        settings.folder.check_open_to(layout.owner)
    topic = layout.topics.posts
    with kafka_errors(settings), closing(_producer(settings)) as producer:
        unconfirmed: deque[Any] = deque()
        for delivery in deliveries:
            if isinstance(delivery.event, Rejection):
                headers = rejection_headers(delivery.event, delivery.origin)
                unconfirmed.append(producer.send(topic, b"", headers=headers))
            else:
                key, value = event_record(delivery.event)
                unconfirmed.append(producer.send(topic, value, key))
            while unconfirmed and (unconfirmed[0].is_done or len(unconfirmed) > _UNCONFIRMED):
                unconfirmed.popleft().get()
        for confirmation in unconfirmed:
            confirmation.get()


def _producer(settings: Settings) -> KafkaProducer:
    return KafkaProducer(
        **connection(settings),
        acks="all",
        enable_idempotence=True,
        linger_ms=20,
        batch_size=256_000,
        max_request_size=MAX_MESSAGE_BYTES,
        max_block_ms=_PATIENCE_MS,
        request_timeout_ms=_PATIENCE_MS // 2,
        delivery_timeout_ms=_PATIENCE_MS,
    )
