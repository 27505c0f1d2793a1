"""How another process hands an event to the embedded monitor: as one file in a folder."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from storage.events import Delivery, Event, read_event, read_json
from storage.folder import DataFolder, write_atomically


def post(folder: DataFolder, event: Event) -> Path:
    """Leave an event. The file that is returned goes once the event is stored."""
    folder.inbox.mkdir(exist_ok=True)
    path = folder.inbox / f"{time.time_ns()}-{uuid4().hex}.json"
    write_atomically(path, event.model_dump_json().encode())
    return path


@contextmanager
def collect(folder: DataFolder) -> Iterator[list[Delivery]]:
    """The waiting events, oldest first. They stay in the inbox unless the block succeeds."""
    paths = sorted(folder.inbox.glob("*.json"))
    yield [
        Delivery(
            read_event(read_json(path.read_bytes())),
            f"inbox {path.name}",
            datetime.fromtimestamp(path.stat().st_mtime, UTC),
        )
        for path in paths
    ]
    for path in paths:
        path.unlink()
