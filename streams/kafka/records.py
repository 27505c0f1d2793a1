"""Events and rows as Kafka records."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from aiokafka import ConsumerRecord
from aiokafka.partitioner import murmur2

from storage.changes import Changes
from storage.errors import WatershedError
from storage.events import Delivery, Event, Rejection, read_event, read_json
from storage.rows import FORMAT, TABLES

Headers = Sequence[tuple[str, bytes | None]]

FORMAT_HEADERS = [("format", str(FORMAT).encode())]
# `watershed send` reports a row that it could not read in these, so that it joins the dead letters.
_CAUSE, _ORIGIN = "watershed-cause", "watershed-origin"
_LATEST_SECONDS = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class Record(NamedTuple):
    offset: int
    key: bytes | None
    value: bytes | None
    seconds: float
    headers: Headers


def record_of(read: ConsumerRecord) -> Record:
    return Record(read.offset, read.key, read.value, (read.timestamp or 0) / 1000, read.headers)


def partition_of(user_id: str, partitions: int) -> int:
    """Where Java's, Faust's and kafka-python's producers all send this key."""
    return int(murmur2(user_id.encode()) & 0x7FFFFFFF) % partitions


def event_record(event: Event) -> tuple[bytes, bytes]:
    return event.user_id.encode(), event.model_dump_json(
        include={"type", *event.model_fields_set}
    ).encode()


def rejection_headers(rejection: Rejection, origin: str) -> Headers:
    return [(_CAUSE, rejection.cause.encode()), (_ORIGIN, origin.encode(errors="replace"))]


def delivery_of(record: Record, topic: str, partition: int) -> Delivery:
    known = 0 < record.seconds < _LATEST_SECONDS
    sent_at = datetime.fromtimestamp(record.seconds, UTC) if known else datetime.now(UTC)
    if not record.value:
        told = {key: (value or b"").decode(errors="replace") for key, value in record.headers}
        if _CAUSE in told and _ORIGIN in told:
            return Delivery(Rejection(told[_CAUSE]), told[_ORIGIN], sent_at, record.offset)
    origin = f"{topic} partition {partition} offset {record.offset}"
    return Delivery(read_event(read_json(record.value)), origin, sent_at, record.offset)


def state_records(changes: Changes) -> Iterator[tuple[bytes, bytes | None]]:
    """A row as JSON under ``table/id``, or a tombstone where it is removed."""
    for kind, rows in changes.rows.items():
        for number, row in rows.items():
            value = None if row is None else kind.__pydantic_serializer__.to_json(row)
            yield f"{kind.table}/{number}".encode(), value


def changes_of(records: Iterable[Record]) -> Changes:
    changes = Changes()
    for record in records:
        if list(record.headers) != FORMAT_HEADERS or not record.key:
            raise WatershedError(
                f"The state record at offset {record.offset} is not in format {FORMAT}, which this "
                "release reads. Upgrade Watershed, and let nothing else write to the state topic."
            )
        table, _, number = record.key.decode().partition("/")
        if record.value is None:
            changes.remove(TABLES[table], int(number))
        else:
            changes.put(TABLES[table].model_validate_json(record.value))
    return changes
