"""A worker's DuckDB files, and how one catches up with the state topic."""

import logging
import shutil
import time
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import duckdb

from storage.cache import Cache
from storage.errors import WatershedError
from storage.store import Store, StoreInUseError, lock
from streams.kafka.reader import Reader
from streams.kafka.records import changes_of
from streams.kafka.topics import Layout

log = logging.getLogger(__name__)

_RESTORE_BATCH = 20_000
_ABANDONED_SECONDS = 10


def restore(caches: Path, partition: int, layout: Layout, reader: Reader) -> Store:
    """A store that holds all of the partition's state. Fence the previous owner first."""
    first, end = reader.first(layout.topics.state), reader.end(layout.topics.state)
    store = _adopt(caches, partition, layout, end) or Cache(caches / f"{partition}-{uuid4().hex}")
    start = max(first, store.state_offset())
    for records in reader.read(layout.topics.state, start, end, _RESTORE_BATCH):
        store.apply(changes_of(records), records[-1].offset + 1)
    return store


def _adopt(caches: Path, partition: int, layout: Layout, end: int) -> Store | None:
    """A usable cache from before, if there is one. The others go, even from under a frozen worker.

    Each cache has a folder of its own, so that a worker that wakes can't touch its successor's.
    """
    adopted = None
    for folder in caches.glob(f"{partition}-*"):
        if not adopted and (adopted := _open_if_current(folder, layout, end)):
            continue
        shutil.rmtree(folder, ignore_errors=True)
    return adopted


def _open_if_current(folder: Path, layout: Layout, end: int) -> Store | None:
    try:
        store = Cache(folder)
    except (WatershedError, duckdb.Error, FileNotFoundError) as error:
        log.warning("Rebuilding %s, which did not open (%s)", folder.name, type(error).__name__)
        return None
    ledger = store.ledger()
    # An older cache may have missed tombstones, and would keep an erased person.
    recent = ledger and datetime.now(UTC) - ledger.written_at < layout.tombstone_life
    if recent and store.state_offset() <= end:
        return store
    store.close()
    return None


def sweep(caches: Path, owned: Container[int]) -> None:
    """Delete the caches that no worker here is using: an erasure would never reach them."""
    for folder in caches.glob("*-*"):
        with suppress(StoreInUseError, FileNotFoundError):
            is_new = time.time() - folder.stat().st_mtime < _ABANDONED_SECONDS
            if int(folder.name.partition("-")[0]) not in owned and not is_new:
                held = lock(folder)
                shutil.rmtree(folder, ignore_errors=True)
                held.release()
