"""How another process hands events to the embedded monitor: as one file in a folder."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from pydantic_core import to_json

from storage.events import Delivery, Event, Rejection, read_event, read_json
from storage.folder import DataFolder, write_atomically


def post(folder: DataFolder, events: Iterable[Event | Rejection]) -> Path:
    """Leave events. The file that is returned goes once they are stored."""
    folder.inbox.mkdir(exist_ok=True)
    path = folder.inbox / f"{time.time_ns()}-{uuid4().hex}.json"
    write_atomically(path, b"\n".join(map(to_json, events)))
    return path


@contextmanager
def collect(folder: DataFolder) -> Iterator[list[Delivery]]:
    """The waiting events, oldest first. They stay in the inbox unless the block succeeds."""
    paths = sorted(folder.inbox.glob("*.json"))
    yield [delivery for path in paths for delivery in _deliveries(path)]
    for path in paths:
        path.unlink()


def _deliveries(path: Path) -> Iterator[Delivery]:
    sent_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    for number, line in enumerate(path.read_bytes().splitlines(), start=1):
        fields = read_json(line)
        if not isinstance(fields, Rejection) and "cause" in fields:
            fields = Rejection(fields["cause"])
        yield Delivery(read_event(fields), f"inbox {path.name} event {number}", sent_at)
