"""Reads the alert topics."""

from collections.abc import Iterator
from contextlib import closing

from kafka import KafkaConsumer, TopicPartition

from storage.alerts import Alert
from streams.kafka.clients import connection, kafka_errors
from streams.kafka.topics import ensure_topics
from streams.settings import Settings

_PATIENCE_MS = 10_000
_CHECK_POLLS = 6


def read_alerts(settings: Settings, new: bool, follow: bool) -> Iterator[list[Alert]]:
    topics = ensure_topics(settings).topics
    with kafka_errors(settings), closing(_consumer(settings, new)) as consumer:
        places = [
            TopicPartition(topic, partition)
            for topic in (topics.alerts("change"), topics.alerts("severity"))
            for partition in consumer.partitions_for_topic(topic)
        ]
        consumer.assign(places)
        ends = consumer.end_offsets(places, _PATIENCE_MS)
        quiet = 0
        while follow or any(consumer.position(place) < ends[place] for place in places):
            polled = consumer.poll(timeout_ms=500).values()
            records = sorted((r for batch in polled for r in batch), key=lambda r: r.timestamp)
            yield [Alert.model_validate_json(record.value) for record in records]
            quiet = 0 if records else quiet + 1
            if quiet and quiet % _CHECK_POLLS == 0:
                # Raises if the broker is gone, which must not look like a quiet day.
                consumer.end_offsets(places, _PATIENCE_MS)


def _consumer(settings: Settings, new: bool) -> KafkaConsumer:
    return KafkaConsumer(
        **connection(settings),
        isolation_level="read_committed",
        auto_offset_reset="latest" if new else "earliest",
        enable_auto_commit=False,
    )
